#include "origin.h"

#include <stdlib.h>

#include "digest.h"

Origin* new_origin(Text source, Text options)
{
    Origin* origin = malloc(sizeof *origin);
    if (!origin) {
        text_free(&source);
        text_free(&options);
        return NULL;
    }
    const uint64_t of_source = digest_bytes(0, source.data, source.size);
    *origin = (Origin){
        .source = source,
        .options = options,
        .digest = digest_bytes(of_source, options.data, options.size),
        .problem = source.failed || options.failed ? NO_MEMORY : NULL,
        .references = 1,
    };
    return origin;
}

Origin* unknown_origin(const char* problem)
{
    Origin* origin = new_origin((Text){0}, (Text){0});
    if (origin) {
        origin->problem = problem;
        origin->digest = (uintptr_t)problem;
    }
    return origin;
}

Origin* share_origin(Origin* origin)
{
    if (origin)
        origin->references++;
    return origin;
}

void release_origin(Origin* origin)
{
    if (origin && !--origin->references) {
        text_free(&origin->source);
        text_free(&origin->options);
        free(origin);
    }
}

const char* origin_problem(const Origin* origin)
{
    return origin ? origin->problem : "an extension made its program";
}
