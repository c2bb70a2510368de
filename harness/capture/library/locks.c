#include "locks.h"

pthread_rwlock_t launch_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER, tables_lock = PTHREAD_MUTEX_INITIALIZER;

static void before_fork(void)
{
    pthread_mutex_lock(&trace_lock);
    pthread_mutex_lock(&tables_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&tables_lock);
    pthread_mutex_unlock(&trace_lock);
}

static void in_child(void)
{
    after_fork();
    /* A fork must not wait for a kernel, and this lock's holder is not in the child. */
    pthread_rwlock_init(&launch_lock, NULL);
}

void prepare_for_forks(void)
{
    pthread_atfork(before_fork, after_fork, in_child);
}
