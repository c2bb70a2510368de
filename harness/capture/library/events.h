/* Waits for commands, but never for ever on something that only the waiting program can do.

   Both functions return null, or why the launch cannot be recorded. */
#pragma once
#include <stdbool.h>

#include "opencl.h"

/* Whether the driver called this thread's code, which then must not wait. */
bool in_callback(void);

const char* await_event(cl_event event);
/* All that the queue holds. */
const char* await_queue(cl_command_queue queue);
