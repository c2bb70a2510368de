/* Appends to the file that cases/traces/file.py reads, in turn with other processes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { BYTES_RECORD = 1, LAUNCH_RECORD, MISS_RECORD } RecordKind;

typedef struct {
    uint32_t kind, checksum;
    uint64_t size;
} RecordHeader;

typedef struct {
    int file;
    /* The length in the file's header, and that with what has been appended since. */
    uint64_t committed, end;
    /* A write failed, so nothing will be committed. */
    bool failed;
} TraceFile;

/* Takes the trace for this thread alone. False if it is gone, or is another one now. */
bool open_trace(TraceFile* trace);
/* Commits all that was appended, or none of it, and says which. */
bool close_trace(TraceFile* trace);

/* Returns where the record starts. */
uint64_t append_record(TraceFile* trace, RecordHeader header, const void* payload);
bool payload_equals(const TraceFile* trace, uint64_t place, const void* payload, size_t size);
/* No checksum covers the kind. So this takes no room on the disk, and a kill cannot split it. */
void change_kind(const TraceFile* trace, uint64_t place, RecordKind kind);

/* Gives each committed record once, whichever process wrote it. Returns its place, or 0. */
uint64_t next_unseen_record(const TraceFile* trace, RecordHeader* header);
