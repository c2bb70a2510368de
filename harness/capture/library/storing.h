/* Decides which launches the trace has room for, and adds them.

   Each function returns null, or why not. */
#pragma once
#include "contents.h"
#include "launch.h"

/* These two reasons are no misses. */
extern const char ENOUGH_KEPT[], ALREADY_KEPT[];

/* Before any work is spent on it. A digest of 0 is one that is not known yet. */
const char* refusal_to_store(Digests digests, uint64_t bytes);
const char* store_launch(const Recording* recording, Digests digests, const Text* description);
