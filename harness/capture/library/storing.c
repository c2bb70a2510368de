#include "storing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "misses.h"
#include "settings.h"

const char ENOUGH_KEPT[] = "enough of its kind are kept";
const char ALREADY_KEPT[] = "an identical one is kept";
static const char UNWRITABLE[] = "the trace could not be written; the disk may be full";

/* The source and the options, and then each region before and after. */
enum { SOURCE_BLOB, OPTIONS_BLOB, FIRST_REGION_BLOB };

typedef struct {
    const void* data;
    RecordHeader header;
    uint64_t place;
    bool is_new;
} Blob;

static const char* refusal(const TraceFile* trace, Digests digests, uint64_t bytes)
{
    if (launches_with(digests.launch) >= settings.keep)
        return ENOUGH_KEPT;
    if (launches_with(digests.inputs))
        return ALREADY_KEPT;
    if (bytes > settings.most_bytes / 4)
        return "a launch needs over a quarter of --max-size";
    if (trace->committed > settings.most_bytes / 2 && launches_with(digests.kernel))
        return "half of --max-size was used, and the rest is for kernels with no launch yet";
    if (trace->committed + bytes > most_bytes_for_launches())
        return "the trace had reached --max-size";
    return NULL;
}

const char* refusal_to_store(Digests digests, uint64_t bytes)
{
    TraceFile trace;
    if (!open_contents(&trace))
        return UNWRITABLE;
    const char* problem = refusal(&trace, digests, bytes);
    close_trace(&trace);
    return problem;
}

static Blob blob_of(const void* data, size_t size)
{
    return (Blob){.data = data, .header = header_for(BYTES_RECORD, data, size)};
}

static void fill_blobs(Blob* blobs, const Recording* recording)
{
    const Origin* origin = recording->launch->kernel->origin;
    blobs[SOURCE_BLOB] = blob_of(text_string(&origin->source), origin->source.size);
    blobs[OPTIONS_BLOB] = blob_of(text_string(&origin->options), origin->options.size);
    Blob* pair = blobs + FIRST_REGION_BLOB;
    for (size_t index = 0; index < recording->region_count; index++, pair += 2) {
        const Region* region = &recording->regions[index];
        const size_t size = region->end - region->start;
        pair[0] = blob_of(region->before, size);
        const bool changed = memcmp(region->before, region->after, size);
        pair[1] = changed ? blob_of(region->after, size) : pair[0];
    }
}

static bool are_equal(const Blob* first, const Blob* second)
{
    return !memcmp(&first->header, &second->header, sizeof first->header)
        && (first->data == second->data || !memcmp(first->data, second->data, first->header.size));
}

/* Returns how many bytes the new ones will take. */
static uint64_t place_blobs(const TraceFile* trace, Blob* blobs, size_t count)
{
    uint64_t end = trace->end;
    for (Blob* blob = blobs; blob < blobs + count; blob++) {
        for (const Blob* other = blobs; other < blob && !blob->place; other++)
            if (are_equal(blob, other))
                blob->place = other->place;
        if (!blob->place)
            blob->place = find_record(trace, blob->header, blob->data);
        if ((blob->is_new = !blob->place)) {
            blob->place = end;
            end += sizeof blob->header + blob->header.size;
        }
    }
    return end - trace->end;
}

static Text launch_json(Digests digests, const Text* description, const Blob* blobs, size_t count)
{
    Text json = {.failed = description->failed};
    text_print(&json, "{");
    add_digests(&json, digests);
    text_add(&json, description->data, description->size);
    text_print(&json, ",\"source\":%" PRIu64 ",\"options\":%" PRIu64 ",\"memory\":[",
               blobs[SOURCE_BLOB].place, blobs[OPTIONS_BLOB].place);
    for (size_t index = FIRST_REGION_BLOB; index < count; index += 2)
        text_print(&json, "%s{\"before\":%" PRIu64 ",\"after\":%" PRIu64 "}",
                   index > FIRST_REGION_BLOB ? "," : "", blobs[index].place,
                   blobs[index + 1].place);
    text_print(&json, "]}");
    return json;
}

static const char* store(Blob* blobs, size_t count, Digests digests, const Text* description)
{
    TraceFile trace;
    if (!open_contents(&trace))
        return UNWRITABLE;
    const uint64_t blob_bytes = place_blobs(&trace, blobs, count);
    Text json = launch_json(digests, description, blobs, count);
    const uint64_t bytes = blob_bytes + sizeof(RecordHeader) + json.size;
    const char* problem = json.failed ? NO_MEMORY : refusal(&trace, digests, bytes);
    if (!problem) {
        for (const Blob* blob = blobs; blob < blobs + count; blob++)
            if (blob->is_new)
                append_record(&trace, blob->header, blob->data);
        append_record(&trace, header_for(LAUNCH_RECORD, json.data, json.size), json.data);
    }
    text_free(&json);
    return close_trace(&trace) ? problem : UNWRITABLE;
}

const char* store_launch(const Recording* recording, Digests digests, const Text* description)
{
    const size_t count = FIRST_REGION_BLOB + 2 * recording->region_count;
    Blob* blobs = calloc(count, sizeof *blobs);
    if (!blobs)
        return NO_MEMORY;
    fill_blobs(blobs, recording);
    const char* problem = store(blobs, count, digests, description);
    free(blobs);
    return problem;
}
