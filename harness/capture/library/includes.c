/* Conditions are not evaluated. So a header that is not found stays an #include: either it is the
   compiler's own, or the compiler never gets to that line. */
#include "includes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "digest.h"
#include "files.h"
#include "options.h"

enum { MOST_SOURCE_BYTES = 64 << 20, MOST_DEPTH = 100 };

typedef struct {
    const char* options;
    const EmbeddedHeader* headers;
    size_t header_count;
    Text whole;
    const char* problem;
} Expansion;

typedef struct File {
    Text path, content;
    /* Alike for all the paths to one file. */
    uint64_t identity;
    const struct File* includer;
    int depth;
} File;

static void expand(Expansion* expansion, const File* file, const Text* content);

static const char* past_comment(const char* start)
{
    const char* end = strstr(start + 2, "*/");
    return end ? end + 2 : strchr(start, 0);
}

static const char* past_blanks(const char* next)
{
    for (;;) {
        next += strspn(next, " \t\r\f\v");
        if (!strncmp(next, "/*", 2))
            next = past_comment(next);
        else if (!strncmp(next, "\\\n", 2))
            next += 2;
        else
            return next;
    }
}

/* Null unless the word comes next. */
static const char* past_word(const char* next, const char* word)
{
    if (!next || strncmp(next = past_blanks(next), word, strlen(word)))
        return NULL;
    return past_blanks(next + strlen(word));
}

/* A line goes on after a backslash, and through a comment. */
static const char* past_line(const char* next)
{
    bool in_line_comment = false;
    for (char quote = 0; *next && *next != '\n';) {
        if (*next == '\\' && next[1]) {
            next += strncmp(next + 1, "\r\n", 2) ? 2 : 3;
        } else if (in_line_comment || quote) {
            quote = *next++ == quote ? 0 : quote;
        } else if (!strncmp(next, "/*", 2)) {
            next = past_comment(next);
        } else {
            in_line_comment = !strncmp(next, "//", 2);
            quote = *next == '"' || *next == '\'' ? *next : 0;
            next++;
        }
    }
    return *next ? next + 1 : next;
}

static bool open_in(const char* folder, int folder_size, const char* name, File* file)
{
    text_free(&file->path);
    if (folder_size && *name != '/')
        text_print(&file->path, "%.*s/", folder_size, folder);
    text_print(&file->path, "%s", name);
    if (!read_file(text_string(&file->path), &file->content))
        return false;
    char* real = realpath(text_string(&file->path), NULL);
    const char* path = real ? real : text_string(&file->path);
    file->identity = digest_bytes(0, path, strlen(path));
    free(real);
    return true;
}

static bool open_embedded(const Expansion* expansion, const char* name, File* file)
{
    for (size_t index = 0; index < expansion->header_count; index++) {
        const EmbeddedHeader* header = &expansion->headers[index];
        if (header->source && !strcmp(header->name, name)) {
            text_free(&file->path);
            text_print(&file->path, "%s", name);
            text_add(&file->content, header->source->data, header->source->size);
            file->identity = index + 1;
            return true;
        }
    }
    return false;
}

static bool open_by_options(const char* options, const char* name, File* file)
{
    bool found = false;
    Text word = {0};
    while (!found && next_option(&options, &word)) {
        const char* text = text_string(&word);
        if (!strcmp(text, "-I"))
            found = next_option(&options, &word) && open_in(word.data, word.size, name, file);
        else if (!strncmp(text, "-I", 2))
            found = open_in(text + 2, word.size - 2, name, file);
    }
    text_free(&word);
    return found;
}

static bool open_header(const Expansion* expansion, const char* name, bool quoted, File* file)
{
    const char *includer = text_string(&file->includer->path), *slash = strrchr(includer, '/');
    if (quoted && slash) {
        if (open_in(includer, slash - includer, name, file))
            return true;
        Text beside = {0};
        text_print(&beside, "%.*s/%s", (int)(slash - includer), includer, name);
        const bool found = open_embedded(expansion, text_string(&beside), file);
        text_free(&beside);
        if (found)
            return true;
    }
    return open_embedded(expansion, name, file) || (quoted && !slash && open_in("", 0, name, file))
        || open_by_options(expansion->options, name, file) || open_in("", 0, name, file);
}

static bool includes_itself(const File* file)
{
    for (const File* outer = file->includer; outer; outer = outer->includer)
        if (outer->identity == file->identity)
            return true;
    return false;
}

/* Whether the header was found, given what follows the word `include`. */
static bool include(Expansion* expansion, const File* includer, const char* operand)
{
    if (*operand != '"' && *operand != '<') {
        expansion->problem = "its source names a header by a macro";
        return false;
    }
    Text name = {0};
    text_add(&name, operand + 1, strcspn(operand + 1, "\">\n"));
    File file = {.includer = includer, .depth = includer->depth + 1};
    const bool found = open_header(expansion, text_string(&name), *operand == '"', &file);
    if (name.failed || file.path.failed || file.content.failed)
        expansion->problem = "a header of its source could not be read";
    else if (file.depth > MOST_DEPTH || expansion->whole.size > MOST_SOURCE_BYTES)
        expansion->problem = "its source is too large with its headers in place";
    else if (found && !includes_itself(&file)) /* which its guard would make empty */
        expand(expansion, &file, &file.content);
    text_free(&name);
    text_free(&file.path);
    text_free(&file.content);
    return found;
}

static void expand(Expansion* expansion, const File* file, const Text* content)
{
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    Text* whole = &expansion->whole;
    const char* line = text_string(content);
    if (file->includer && !strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        line += strlen(BYTE_ORDER_MARK);
    bool guarded = false;
    for (const char* end; *line && !expansion->problem; line = end) {
        end = past_line(line);
        const char *directive = past_word(line, "#"), *operand = past_word(directive, "include");
        if (file->includer && !guarded && past_word(past_word(directive, "pragma"), "once")) {
            guarded = true;
            const uint64_t digest = digest_bytes(0, content->data, content->size);
            text_print(whole, "#ifndef ONCE_%" PRIX64 "\n#define ONCE_%" PRIX64 "\n", digest,
                       digest);
        } else if (!operand || !include(expansion, file, operand)) {
            text_add(whole, line, end - line);
        }
    }
    if (file->includer)
        text_print(whole, guarded ? "\n#endif\n" : "\n");
}

Origin* origin_of_source(const Text* source, const char* options, const EmbeddedHeader* headers,
                         size_t header_count)
{
    Expansion expansion = {options, headers, header_count, {.failed = source->failed}, NULL};
    expand(&expansion, &(File){0}, source);
    Text word = {0};
    for (const char* rest = options; next_option(&rest, &word);)
        if (!strcmp(text_string(&word), "-include"))
            expansion.problem = "its options name a header with -include";
    if (expansion.problem) {
        text_free(&expansion.whole);
        return unknown_origin(expansion.problem);
    }
    Text copy = {0};
    text_print(&copy, "%s", options ? options : "");
    return new_origin(expansion.whole, copy);
}
