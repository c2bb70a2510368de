#include "events.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "dispatch.h"

enum { LEAST_PATIENCE_US = 10000, LONGEST_PAUSE_US = 1000 };

static const char FAILED[] = "the driver reported an error in it, or in a command before it";

static atomic_int unset_user_events, running_callbacks;
static _Thread_local int callback_depth;
/* It halves whenever it runs out, so a program that always holds its launches back loses little. */
static atomic_long patience_us = 500000;

bool in_callback(void)
{
    return callback_depth;
}

/* What may be keeping a command from starting. A callback may be waiting for the program's lock. */
static const char* obstacle(void)
{
    if (unset_user_events > 0)
        return "it was waiting while a user event was not set";
    return running_callbacks ? "it was waiting while an event's callback ran" : NULL;
}

/* Oclgrind runs a queue's commands within clFlush, which so would wait for the user event. */
static bool flush_may_hang(cl_command_queue queue)
{
    cl_device_id device;
    char name[1024];
    return unset_user_events > 0 && QUERY(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device)
        && QUERY(clGetDeviceInfo, device, CL_DEVICE_NAME, name) && strstr(name, "Oclgrind");
}

const char* await_event(cl_event event)
{
    cl_command_queue queue = NULL;
    if (!event || !QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE, queue))
        return FAILED;
    for (long pause_us = 10, held_us = 0;; pause_us += pause_us < LONGEST_PAUSE_US ? 10 : 0) {
        cl_int status;
        if (!QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, status) || status < 0)
            return FAILED;
        if (status == CL_COMPLETE)
            return NULL;
        if (queue && !flush_may_hang(queue))
            REAL(clFlush, queue)(queue);
        queue = NULL;
        const char* held = status == CL_RUNNING ? NULL : obstacle();
        held_us = held ? held_us + pause_us : 0;
        if (held_us > patience_us) {
            if (patience_us > LEAST_PATIENCE_US)
                patience_us /= 2;
            return held;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000 * pause_us}, NULL);
    }
}

const char* await_queue(cl_command_queue queue)
{
    cl_event marker = NULL;
    const cl_int status = REAL(clEnqueueMarkerWithWaitList, queue)
                            ? CALL(clEnqueueMarkerWithWaitList, queue, 0, NULL, &marker)
                            : CALL(clEnqueueMarker, queue, &marker);
    if (status != CL_SUCCESS)
        return FAILED;
    const char* problem = await_event(adopt(marker));
    REAL(clReleaseEvent, marker)(marker);
    return problem;
}

static cl_event create_user_event(cl_context context, cl_int* status)
{
    const cl_event event = CALL(clCreateUserEvent, context, status);
    unset_user_events += event != NULL;
    return adopt(event);
}

static cl_int set_user_event(cl_event event, cl_int execution_status)
{
    const cl_int status = CALL(clSetUserEventStatus, event, execution_status);
    unset_user_events -= status == CL_SUCCESS;
    return status;
}

typedef struct {
    EventCallback notify;
    void* data;
} Callback;

static void call_back(cl_event event, cl_int status, void* data)
{
    const Callback callback = *(Callback*)data;
    free(data);
    callback_depth++;
    running_callbacks++;
    callback.notify(event, status, callback.data);
    running_callbacks--;
    callback_depth--;
}

static cl_int set_callback(cl_event event, cl_int when, EventCallback notify, void* data)
{
    Callback* callback = notify ? malloc(sizeof *callback) : NULL;
    if (!callback)
        return CALL(clSetEventCallback, event, when, notify, data);
    *callback = (Callback){notify, data};
    const cl_int status = CALL(clSetEventCallback, event, when, call_back, callback);
    if (status != CL_SUCCESS)
        free(callback);
    return status;
}

const Hook event_hooks[] = {
    HOOK(clCreateUserEvent, create_user_event),
    HOOK(clSetUserEventStatus, set_user_event),
    HOOK(clSetEventCallback, set_callback),
    {0},
};
