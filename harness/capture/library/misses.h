/* Lists in the trace what could not be recorded. */
#pragma once
#include <stdint.h>

/* Launches stop short of --max-size, to leave room for misses. */
uint64_t most_bytes_for_launches(void);

/* It is listed once, however often it happens. The reason is a constant. */
void record_miss(const char* subject, const char* reason);

/* Lists a kernel as missed while it runs, since nothing can be written once it ends the program.
   Returns what to pass to the second function. */
uint64_t mark_running(const char* kernel);
void mark_ended(uint64_t mark);
