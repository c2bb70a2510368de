/* What `clverify capture` says through the environment. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *driver, *trace;
    /* The folder that holds the source of each binary. */
    const char* origins;
    uint64_t keep, most_bytes;
} Settings;

extern Settings settings;

bool read_settings(void);
