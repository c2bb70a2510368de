/* What the trace holds so far, from all processes. Every call needs the trace to be open. */
#pragma once
#include "text.h"
#include "trace_file.h"

/* They open a launch's JSON, so that other processes can count it without parsing that. */
typedef struct {
    /* Each covers more than the last: the kernel, its work sizes, and all its inputs. */
    uint64_t kernel, launch, inputs;
} Digests;

void add_digests(Text* json, Digests digests);

/* As open_trace, and catches up with what has been added. */
bool open_contents(TraceFile* trace);
/* How many launches have that digest, of whichever kind. */
uint64_t launches_with(uint64_t digest);
/* The place of an equal record, or 0. */
uint64_t find_record(const TraceFile* trace, RecordHeader header, const void* payload);
RecordHeader header_for(RecordKind kind, const void* payload, size_t size);
