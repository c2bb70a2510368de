/* One launch, and all that is gathered to record it.

   Each function that returns text returns null, or why the launch cannot be recorded. */
#pragma once
#include "kernels.h"

typedef struct {
    cl_command_queue queue;
    cl_kernel handle;
    cl_uint dimensions;
    const size_t *offset, *global_size, *local_size;
    cl_uint wait_count;
    const cl_event* waits;
    cl_event* event;
    /* It came through clEnqueueTask. */
    bool is_task;
    const Kernel* kernel;
    /* Of the kernel and the work sizes: alike for all launches that --keep counts together. */
    uint64_t digest;
} Launch;

typedef enum {
    VALUE_ARGUMENT,
    LOCAL_ARGUMENT,
    SAMPLER_ARGUMENT,
    BUFFER_ARGUMENT,
    IMAGE_ARGUMENT,
} ArgumentKind;

/* The bytes of some arguments that overlap. */
typedef struct {
    uint64_t owner, start, end;
    void *before, *after;
    /* Another region is the same image. */
    bool has_twin;
} Region;

typedef struct {
    ArgumentKind kind;
    const Given* given;
    cl_uint normalised, addressing, filter;

    cl_mem memory;
    /* Where it lies among its owner's bytes. With gaps between its rows, `end` is past `size`. */
    uint64_t owner, start, end;
    size_t size;
    Region* region;

    cl_uint type;
    const char* type_name;
    cl_image_format format;
    size_t extents[3];
    cl_uint extent_count;
} Argument;

typedef struct {
    const Launch* launch;
    cl_context context;
    cl_device_id device;
    /* If possible not the program's, where a read could get behind another thread's commands. */
    cl_command_queue reading_queue;
    /* Both have room for each of the kernel's parameters. */
    Argument* arguments;
    Region* regions;
    size_t region_count;
} Recording;

/* arguments.c */
const char* describe_arguments(Recording* recording);

/* regions.c */
const char* find_regions(Recording* recording);
const char* read_regions(Recording* recording, bool after);

/* description.c: the JSON of all but the digests, the blobs and the braces around it. */
Text describe_launch(const Recording* recording);

/* recording.c: makes the launch, whether it can be recorded or not. */
const char* record_launch(const Launch* launch, cl_int* status);

/* launches.c */
cl_int enqueue(const Launch* launch, cl_event* event);
