/* A miss that may be needed when nothing can be added is stored beforehand as plain bytes, which
   a reader passes over. It is then switched on by a change of its kind. */
#include "misses.h"

#include <string.h>
#include <unistd.h>

#include "contents.h"
#include "digest.h"
#include "locks.h"
#include "map.h"
#include "settings.h"

enum { MOST_RESERVED_BYTES = 1 << 20 };

/* Under the tables' lock. */
static Map listed, running_marks;
static _Atomic uint64_t last_resort;

uint64_t most_bytes_for_launches(void)
{
    const uint64_t share = settings.most_bytes / 16;
    return settings.most_bytes - (share < MOST_RESERVED_BYTES ? share : MOST_RESERVED_BYTES);
}

/* Returns its place, or 0. A miss that is `shared` may be one that another process wrote. */
static uint64_t store(RecordKind kind, const char* subject, const char* reason, bool shared,
                      uint64_t most_bytes)
{
    Text json = {0};
    text_print(&json, "{\"subject\":");
    text_quote(&json, subject);
    text_print(&json, ",\"reason\":");
    text_quote(&json, reason);
    text_print(&json, "}");
    uint64_t place = 0;
    TraceFile trace;
    if (!json.failed && open_contents(&trace)) {
        const RecordHeader header = header_for(kind, json.data, json.size);
        place = shared ? find_record(&trace, header, json.data) : 0;
        if (!place && trace.end + sizeof header + json.size <= most_bytes)
            place = append_record(&trace, header, json.data);
        if (!close_trace(&trace))
            place = 0;
    }
    text_free(&json);
    return place;
}

static void switch_kind(uint64_t place, RecordKind kind)
{
    TraceFile trace;
    if (place && open_trace(&trace)) {
        change_kind(&trace, place, kind);
        close_trace(&trace);
    }
}

static uint64_t known(const Map* map, uint64_t key)
{
    pthread_mutex_lock(&tables_lock);
    const uint64_t value = map_get(map, key);
    pthread_mutex_unlock(&tables_lock);
    return value;
}

static uint64_t remember(Map* map, uint64_t key, uint64_t value)
{
    pthread_mutex_lock(&tables_lock);
    map_set(map, key, value);
    pthread_mutex_unlock(&tables_lock);
    return value;
}

static void prepare_last_resort(void)
{
    if (!last_resort)
        last_resort = store(BYTES_RECORD, "other launches", "there was no room even to name them",
                            true, settings.most_bytes);
}

void record_miss(const char* subject, const char* reason)
{
    const uint64_t digest = digest_bytes((uintptr_t)reason, subject, strlen(subject));
    if (known(&listed, digest))
        return;
    remember(&listed, digest, true);
    prepare_last_resort();
    if (!store(MISS_RECORD, subject, reason, true, settings.most_bytes))
        switch_kind(last_resort, MISS_RECORD);
}

uint64_t mark_running(const char* kernel)
{
    prepare_last_resort();
    /* Each process has its own, so that none switches off the mark of one that died. */
    const uint64_t digest = digest_bytes(getpid(), kernel, strlen(kernel));
    const uint64_t mark = known(&running_marks, digest);
    switch_kind(mark, MISS_RECORD);
    return mark ? mark
                : remember(&running_marks, digest,
                           store(MISS_RECORD, kernel, "the program ended while it ran", false,
                                 most_bytes_for_launches()));
}

void mark_ended(uint64_t mark)
{
    switch_kind(mark, BYTES_RECORD);
}
