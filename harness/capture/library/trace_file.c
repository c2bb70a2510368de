#include "trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"
#include "locks.h"
#include "settings.h"

typedef struct {
    char magic[16];
    uint32_t format, zero;
    uint64_t length;
} FileHeader;

static const FileHeader EXPECTED = {.magic = "clverify trace\n", .format = 1};

static uint64_t seen = sizeof(FileHeader);

/* A process may outlive its capture, and must leave the next one's file alone. */
static bool is_own_file(int file)
{
    static ino_t inode;
    struct stat status;
    if (fstat(file, &status))
        return false;
    if (!inode)
        inode = status.st_ino;
    return inode == status.st_ino;
}

bool open_trace(TraceFile* trace)
{
    pthread_mutex_lock(&trace_lock);
    const int file = open_file(settings.trace, O_RDWR);
    /* This kind of lock ends with its process, and no child inherits it. */
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    FileHeader header;
    if (file >= 0 && is_own_file(file) && !TEMP_FAILURE_RETRY(fcntl(file, F_SETLKW, &whole))
        && read_at(file, 0, &header, sizeof header)
        && !memcmp(&header, &EXPECTED, offsetof(FileHeader, length)) && header.length >= seen) {
        *trace = (TraceFile){file, header.length, header.length, false};
        return true;
    }
    if (file >= 0)
        close(file);
    pthread_mutex_unlock(&trace_lock);
    return false;
}

bool close_trace(TraceFile* trace)
{
    if (!trace->failed && trace->end > trace->committed)
        trace->failed =
            !write_at(trace->file, offsetof(FileHeader, length), &trace->end, sizeof trace->end);
    /* The program may need the room on the disk. */
    if (trace->failed)
        TEMP_FAILURE_RETRY(ftruncate(trace->file, trace->committed));
    close(trace->file);
    pthread_mutex_unlock(&trace_lock);
    return !trace->failed;
}

uint64_t append_record(TraceFile* trace, RecordHeader header, const void* payload)
{
    const uint64_t place = trace->end;
    trace->failed = trace->failed || !write_at(trace->file, place, &header, sizeof header)
                 || !write_at(trace->file, place + sizeof header, payload, header.size);
    trace->end += sizeof header + header.size;
    return place;
}

bool payload_equals(const TraceFile* trace, uint64_t place, const void* payload, size_t size)
{
    static char part[1 << 16]; /* under the trace's lock, and too large for some threads' stacks */
    for (size_t done = 0; done < size; done += sizeof part) {
        const size_t count = size - done < sizeof part ? size - done : sizeof part;
        if (!read_at(trace->file, place + sizeof(RecordHeader) + done, part, count)
            || memcmp(part, (const char*)payload + done, count))
            return false;
    }
    return true;
}

void change_kind(const TraceFile* trace, uint64_t place, RecordKind kind)
{
    write_at(trace->file, place, &(uint8_t){kind}, 1);
}

uint64_t next_unseen_record(const TraceFile* trace, RecordHeader* header)
{
    const uint64_t place = seen;
    if (place >= trace->committed || !read_at(trace->file, place, header, sizeof *header)
        || header->size > trace->committed - place)
        return 0;
    seen += sizeof *header + header->size;
    return place;
}
