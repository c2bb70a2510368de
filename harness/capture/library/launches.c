/* Sees every launch, and lets those that are not wanted pass at once. */
#include "digest.h"
#include "dispatch.h"
#include "events.h"
#include "locks.h"
#include "map.h"
#include "misses.h"
#include "objects.h"
#include "storing.h"

/* Each try stalls the queue, and a loop may repeat one launch on the same data for ever. */
enum { MOST_FRUITLESS_TRIES = 8 };

/* By the launch's digest. */
static Map fruitless_tries;
/* A driver may call its own functions through the table. */
static _Thread_local bool is_launching;

cl_int enqueue(const Launch* launch, cl_event* event)
{
    if (launch->is_task)
        return CALL(clEnqueueTask, launch->queue, launch->handle, launch->wait_count, launch->waits,
                    event);
    return CALL(clEnqueueNDRangeKernel, launch->queue, launch->handle, launch->dimensions,
                launch->offset, launch->global_size, launch->local_size, launch->wait_count,
                launch->waits, event);
}

static bool has_work(const Launch* launch)
{
    if (!launch->global_size || launch->dimensions < 1 || launch->dimensions > 3)
        return false;
    for (cl_uint axis = 0; axis < launch->dimensions; axis++)
        if (!launch->global_size[axis])
            return false;
    return true;
}

/* Null if the trace can hold its sizes. */
static const char* size_problem(const Launch* launch)
{
    const uint64_t most = 1ull << 48;
    for (cl_uint axis = 0; axis < launch->dimensions; axis++)
        if (launch->global_size[axis] > most || (launch->offset && launch->offset[axis] > most)
            || (launch->local_size && launch->local_size[axis] - 1 >= most))
            return "its work sizes are out of range";
    return NULL;
}

static uint64_t digest_launch(const Launch* launch)
{
    const size_t size = launch->dimensions * sizeof(size_t);
    const uint64_t digest = digest_bytes(launch->kernel->digest, launch->global_size, size);
    return digest_bytes(digest, launch->local_size, launch->local_size ? size : 0);
}

/* Returns the new count. */
static uint64_t add_fruitless_tries(const Launch* launch, uint64_t more)
{
    pthread_mutex_lock(&tables_lock);
    const uint64_t count = map_get(&fruitless_tries, launch->digest) + more;
    if (more)
        map_set(&fruitless_tries, launch->digest, count);
    pthread_mutex_unlock(&tables_lock);
    return count;
}

static cl_int pass_on(const Launch* launch, const char* subject, const char* problem)
{
    /* The launch that is being recorded may be waiting for this callback to end. */
    const bool in_turn = !in_callback();
    if (in_turn)
        pthread_rwlock_rdlock(&launch_lock);
    const cl_int status = enqueue(launch, launch->event);
    if (in_turn)
        pthread_rwlock_unlock(&launch_lock);
    if (problem && status == CL_SUCCESS)
        record_miss(subject, problem);
    return status;
}

static cl_int try_to_record(const Launch* launch)
{
    cl_int status;
    pthread_rwlock_wrlock(&launch_lock);
    const char* problem = record_launch(launch, &status);
    pthread_rwlock_unlock(&launch_lock);
    if (problem)
        add_fruitless_tries(launch, problem == ENOUGH_KEPT ? MOST_FRUITLESS_TRIES : 1);
    if (problem && problem != ENOUGH_KEPT && problem != ALREADY_KEPT && status == CL_SUCCESS)
        record_miss(launch->kernel->name, problem);
    return status;
}

static cl_int choose_way(Launch* launch)
{
    if (!has_work(launch))
        return pass_on(launch, NULL, NULL);
    if (!(launch->kernel = details_of(launch->handle, KERNEL)))
        return pass_on(launch, "a kernel", "its making was not seen");
    launch->digest = digest_launch(launch);
    if (add_fruitless_tries(launch, 0) >= MOST_FRUITLESS_TRIES)
        return pass_on(launch, NULL, NULL);
    const char* problem =
        in_callback() ? "it was launched from an event's callback" : size_problem(launch);
    return problem ? pass_on(launch, launch->kernel->name, problem) : try_to_record(launch);
}

static cl_int intercept(Launch launch)
{
    if (is_launching)
        return enqueue(&launch, launch.event);
    is_launching = true;
    const cl_int status = choose_way(&launch);
    is_launching = false;
    return status;
}

static cl_int launch_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                           const size_t* offset, const size_t* global_size,
                           const size_t* local_size, cl_uint wait_count, const cl_event* waits,
                           cl_event* event)
{
    return intercept((Launch){queue, kernel, dimensions, offset, global_size, local_size,
                              wait_count, waits, event, .is_task = false});
}

static cl_int launch_task(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count,
                          const cl_event* waits, cl_event* event)
{
    static const size_t one = 1;
    return intercept(
        (Launch){queue, kernel, 1, NULL, &one, &one, wait_count, waits, event, .is_task = true});
}

static cl_int launch_native(cl_command_queue queue, void (*function)(void*), void* data,
                            size_t size, cl_uint count, const cl_mem* memory, const void** places,
                            cl_uint wait_count, const cl_event* waits, cl_event* event)
{
    const cl_int status = CALL(clEnqueueNativeKernel, queue, function, data, size, count, memory,
                               places, wait_count, waits, event);
    if (status == CL_SUCCESS)
        record_miss("a native kernel", "it is a function of the program's own");
    return status;
}

const Hook launch_hooks[] = {
    HOOK(clEnqueueNDRangeKernel, launch_range),
    HOOK(clEnqueueTask, launch_task),
    HOOK(clEnqueueNativeKernel, launch_native),
    {0},
};
