/* The source and options that a program was built from. Its kernels and binaries share them. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

#include "text.h"

typedef struct {
    Text source, options;
    uint64_t digest;
    /* Why the source is not known, if it is not. */
    const char* problem;
    atomic_uint references;
} Origin;

/* Takes both texts over. Null, here and below, stands for an origin that nothing is known of. */
Origin* new_origin(Text source, Text options);
Origin* unknown_origin(const char* problem);
Origin* share_origin(Origin* origin);
void release_origin(Origin* origin);
/* Null if it has a source. */
const char* origin_problem(const Origin* origin);
