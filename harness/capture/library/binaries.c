/* An entry on disk is a checksum, the options, a zero and the source. It may be damaged. */
#include "binaries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "digest.h"
#include "files.h"
#include "locks.h"
#include "map.h"
#include "settings.h"

/* For when the folder cannot be written. */
static Map by_digest;

static Text entry_path(uint64_t digest, size_t size)
{
    Text path = {0};
    text_print(&path, "%s/%016" PRIx64 "-%zu", settings.origins, digest, size);
    return path;
}

static void write_entry(const char* path, const Origin* origin)
{
    Text entry = {0}, draft = {0};
    text_add(&entry, text_string(&origin->options), origin->options.size + 1);
    text_add(&entry, origin->source.data, origin->source.size);
    text_print(&draft, "%s-%ld.part", path, (long)getpid());
    const int file = open_file(text_string(&draft), O_WRONLY | O_CREAT | O_EXCL);
    if (file >= 0) {
        const uint32_t checksum = checksum_of(entry.data, entry.size);
        const bool whole = !entry.failed && write_at(file, 0, &checksum, sizeof checksum)
                        && write_at(file, sizeof checksum, entry.data, entry.size);
        if (close(file) || !whole || rename(draft.data, path))
            unlink(draft.data);
    }
    text_free(&entry);
    text_free(&draft);
}

static Origin* read_entry(const char* path)
{
    Origin* origin = NULL;
    Text entry = {0};
    uint32_t checksum;
    if (read_file(path, &entry) && entry.size > sizeof checksum) {
        const char* body = entry.data + sizeof checksum;
        const size_t size = entry.size - sizeof checksum, options_size = strlen(body);
        memcpy(&checksum, entry.data, sizeof checksum);
        if (options_size < size && checksum == checksum_of(body, size)) {
            Text source = {0}, options = {0};
            text_add(&options, body, options_size);
            text_add(&source, body + options_size + 1, size - options_size - 1);
            origin = new_origin(source, options);
            utimes(path, NULL); /* the oldest entries are deleted first */
        }
    }
    text_free(&entry);
    return origin;
}

void remember_binary(const void* binary, size_t size, Origin* origin)
{
    const uint64_t digest = digest_bytes(0, binary, size);
    pthread_mutex_lock(&tables_lock);
    Origin* unwanted = (Origin*)(uintptr_t)map_get(&by_digest, digest);
    if (!map_set(&by_digest, digest, (uintptr_t)share_origin(origin)))
        unwanted = origin;
    pthread_mutex_unlock(&tables_lock);
    release_origin(unwanted);
    Text path = entry_path(digest, size);
    if (!origin_problem(origin) && !path.failed)
        write_entry(path.data, origin);
    text_free(&path);
}

Origin* origin_of_binary(const void* binary, size_t size)
{
    const uint64_t digest = digest_bytes(0, binary, size);
    pthread_mutex_lock(&tables_lock);
    Origin* origin = share_origin((Origin*)(uintptr_t)map_get(&by_digest, digest));
    pthread_mutex_unlock(&tables_lock);
    if (!origin) {
        Text path = entry_path(digest, size);
        origin = read_entry(text_string(&path));
        text_free(&path);
    }
    return origin ? origin
                  : unknown_origin("it came from a binary whose source was never seen; clear the "
                                   "program's kernel cache, and capture again");
}
