#include "settings.h"

#include <stdlib.h>
#include <string.h>

Settings settings;

/* A copy, because the program may change its environment. */
static const char* text(const char* name)
{
    const char* value = getenv(name);
    return value ? strdup(value) : NULL;
}

static uint64_t number(const char* name)
{
    const char* value = getenv(name);
    return value ? strtoull(value, NULL, 10) : 0;
}

bool read_settings(void)
{
    settings = (Settings){
        .driver = text("CLVERIFY_CAPTURE_DRIVER"),
        .trace = text("CLVERIFY_CAPTURE_TRACE"),
        .origins = text("CLVERIFY_CAPTURE_ORIGINS"),
        .keep = number("CLVERIFY_CAPTURE_KEEP"),
        .most_bytes = number("CLVERIFY_CAPTURE_BYTES"),
    };
    return settings.driver && settings.trace && settings.origins;
}
