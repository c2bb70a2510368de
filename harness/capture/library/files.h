/* Files, used in ways that the program does not notice. None is kept open between calls, since
   a program may close every descriptor, and then open a file of its own under that number. */
#pragma once
#include <stdint.h>

#include "text.h"

/* Only its owner can read one that this creates. */
int open_file(const char* path, int flags);
bool read_at(int file, uint64_t place, void* data, size_t size);
bool write_at(int file, uint64_t place, const void* data, size_t size);
/* False unless it is an ordinary file. */
bool read_file(const char* path, Text* content);
