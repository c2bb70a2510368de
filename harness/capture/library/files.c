#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int open_file(const char* path, int flags)
{
    const int file = open(path, flags | O_CLOEXEC, 0600);
    if (file < 0 || file > STDERR_FILENO)
        return file;
    /* The program has closed a standard stream, and may still print to it. */
    const int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return moved;
}

bool read_at(int file, uint64_t place, void* data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t part =
            TEMP_FAILURE_RETRY(pread(file, (char*)data + done, size - done, place + done));
        if (part <= 0)
            return false;
        done += part;
    }
    return true;
}

bool write_at(int file, uint64_t place, const void* data, size_t size)
{
    /* A write past this limit would end the program with SIGXFSZ. */
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && place + size > limit.rlim_cur)
        return false;
    for (size_t done = 0; done < size;) {
        const ssize_t part =
            TEMP_FAILURE_RETRY(pwrite(file, (const char*)data + done, size - done, place + done));
        if (part <= 0)
            return false;
        done += part;
    }
    return true;
}

bool read_file(const char* path, Text* content)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    const int file = open_file(path, O_RDONLY);
    if (file < 0)
        return false;
    char part[4096];
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(read(file, part, sizeof part))) > 0)
        text_add(content, part, size);
    close(file);
    content->failed |= size < 0;
    return true;
}
