/* Makes a source stand alone, by putting the headers that it includes in place. */
#pragma once
#include "origin.h"

/* One that is given to clCompileProgram. */
typedef struct {
    const char* name;
    const Text* source;
} EmbeddedHeader;

Origin* origin_of_source(const Text* source, const char* options, const EmbeddedHeader* headers,
                         size_t header_count);
