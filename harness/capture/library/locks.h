/* Every lock, so that all of them can be made safe for a fork. They nest in this order. */
#pragma once
#include <pthread.h>

/* A launch that is being recorded holds it alone, so no other changes its memory meanwhile. */
extern pthread_rwlock_t launch_lock;
/* The driver is never called under these two. */
extern pthread_mutex_t trace_lock, tables_lock;

void prepare_for_forks(void);
