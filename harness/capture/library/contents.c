#include "contents.h"

#include <inttypes.h>
#include <stdio.h>

#include "digest.h"
#include "files.h"
#include "map.h"

#define DIGESTS_FORMAT "\"digests\":\"%" PRIx64 " %" PRIx64 " %" PRIx64 "\","

static Map places, launch_counts;

static uint64_t digest_header(RecordHeader header)
{
    return digest_bytes(0, &header, sizeof header);
}

void add_digests(Text* json, Digests digests)
{
    text_print(json, DIGESTS_FORMAT, digests.kernel, digests.launch, digests.inputs);
}

static void count_launch(const TraceFile* trace, uint64_t place)
{
    char start[80] = "";
    uint64_t digests[3];
    if (read_at(trace->file, place + sizeof(RecordHeader), start, sizeof start - 1)
        && sscanf(start, "{" DIGESTS_FORMAT, &digests[0], &digests[1], &digests[2]) == 3)
        for (int index = 0; index < 3; index++)
            map_set(&launch_counts, digests[index], launches_with(digests[index]) + 1);
}

bool open_contents(TraceFile* trace)
{
    if (!open_trace(trace))
        return false;
    RecordHeader header;
    for (uint64_t place; (place = next_unseen_record(trace, &header));) {
        if (header.kind == LAUNCH_RECORD)
            count_launch(trace, place);
        else
            map_set(&places, digest_header(header), place);
    }
    return true;
}

uint64_t launches_with(uint64_t digest)
{
    return map_get(&launch_counts, digest);
}

uint64_t find_record(const TraceFile* trace, RecordHeader header, const void* payload)
{
    const uint64_t place = map_get(&places, digest_header(header));
    return place && payload_equals(trace, place, payload, header.size) ? place : 0;
}

RecordHeader header_for(RecordKind kind, const void* payload, size_t size)
{
    return (RecordHeader){kind, checksum_of(payload, size), size};
}
