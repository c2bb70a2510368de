#include "options.h"

#include <ctype.h>

bool next_option(const char** options, Text* word)
{
    const char* next = *options ? *options : "";
    text_free(word);
    while (isspace((unsigned char)*next))
        next++;
    if (!*next)
        return false;
    for (bool quoted = false; *next && (quoted || !isspace((unsigned char)*next)); next++) {
        if (*next == '"')
            quoted = !quoted;
        else
            text_add(word, next, 1);
    }
    *options = next;
    return true;
}
