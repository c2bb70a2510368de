/* Joins the arguments that overlap, and copies their bytes from the device. */
#include <stdlib.h>

#include "dispatch.h"
#include "events.h"
#include "launch.h"

/* Any other image is in a layout of the driver's own. */
static bool is_linear(const Argument* argument)
{
    return argument->type == CL_MEM_OBJECT_BUFFER || argument->type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
}

static bool overlaps(const Argument* argument, uint64_t owner, uint64_t start, uint64_t end)
{
    return argument->memory && argument->owner == owner && argument->start < end
        && start < argument->end;
}

static const char* separate_image(Recording* recording, const Argument* image)
{
    for (cl_uint index = 0; index < recording->launch->kernel->count; index++) {
        const Argument* other = &recording->arguments[index];
        if (other == image || !overlaps(other, image->owner, image->start, image->end))
            continue;
        if (other->memory != image->memory)
            return "it takes a 2D image together with the memory that it is made from";
        image->region->has_twin = true;
    }
    return NULL;
}

static void take_in_overlaps(Recording* recording, Region* region)
{
    for (bool grown = true; grown;) {
        grown = false;
        for (cl_uint index = 0; index < recording->launch->kernel->count; index++) {
            Argument* other = &recording->arguments[index];
            if (other->region || !is_linear(other)
                || !overlaps(other, region->owner, region->start, region->end))
                continue;
            other->region = region;
            region->start = other->start < region->start ? other->start : region->start;
            region->end = other->end > region->end ? other->end : region->end;
            grown = true;
        }
    }
}

const char* find_regions(Recording* recording)
{
    const char* problem = NULL;
    for (cl_uint index = 0; !problem && index < recording->launch->kernel->count; index++) {
        Argument* argument = &recording->arguments[index];
        if (!argument->memory || argument->region)
            continue;
        argument->region = &recording->regions[recording->region_count++];
        *argument->region = (Region){
            .owner = argument->owner,
            .start = argument->start,
            .end = argument->start + argument->size,
        };
        if (is_linear(argument))
            take_in_overlaps(recording, argument->region);
        else
            problem = separate_image(recording, argument);
    }
    return problem;
}

static const size_t CORNER[3] = {0};

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, size_t size, void* into)
{
    return CALL(clEnqueueReadBuffer, queue, buffer, CL_TRUE, 0, size, into, 0, NULL, NULL);
}

static cl_int read_through_copy(const Recording* recording, const Argument* argument, void* into)
{
    const cl_command_queue queue = recording->reading_queue;
    const size_t size = argument->size;
    cl_int status;
    const cl_mem copy =
        CALL(clCreateBuffer, recording->context, CL_MEM_READ_WRITE, size, NULL, &status);
    if (!copy)
        return status;
    if (argument->kind == IMAGE_ARGUMENT)
        status = CALL(clEnqueueCopyImageToBuffer, queue, argument->memory, copy, CORNER,
                      argument->extents, 0, 0, NULL, NULL);
    else
        status =
            CALL(clEnqueueCopyBuffer, queue, argument->memory, copy, 0, 0, size, 0, NULL, NULL);
    /* The queue may be out of order. */
    if (status == CL_SUCCESS)
        status = await_queue(queue) ? CL_INVALID_OPERATION : read_buffer(queue, copy, size, into);
    REAL(clReleaseMemObject, copy)(copy);
    return status;
}

/* Through its own handle, since the program may have released that of its parent. */
static const char* read_argument(const Recording* recording, const Argument* argument, void* into)
{
    cl_uint maps = 0;
    if (QUERY(clGetMemObjectInfo, argument->memory, CL_MEM_MAP_COUNT, maps) && maps)
        return "the program had some of its memory mapped";
    cl_ulong flags = 0;
    cl_int status;
    if (!QUERY(clGetMemObjectInfo, argument->memory, CL_MEM_FLAGS, flags)
        || flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY))
        status = read_through_copy(recording, argument, into);
    else if (argument->kind == IMAGE_ARGUMENT)
        status = CALL(clEnqueueReadImage, recording->reading_queue, argument->memory, CL_TRUE,
                      CORNER, argument->extents, 0, 0, into, 0, NULL, NULL);
    else
        status = read_buffer(recording->reading_queue, argument->memory, argument->size, into);
    return status == CL_SUCCESS ? NULL : "the driver could not read its memory";
}

static bool repeats_earlier(const Argument* argument, const Argument* first)
{
    for (const Argument* other = first; other < argument; other++)
        if (other->memory == argument->memory && other->region == argument->region)
            return true;
    return false;
}

const char* read_regions(Recording* recording, bool after)
{
    const char* problem = NULL;
    for (cl_uint index = 0; !problem && index < recording->launch->kernel->count; index++) {
        const Argument* argument = &recording->arguments[index];
        Region* region = argument->region;
        if (!region || repeats_earlier(argument, recording->arguments))
            continue;
        void** bytes = after ? &region->after : &region->before;
        if (!*bytes && !(*bytes = malloc(region->end - region->start)))
            return NO_MEMORY;
        problem =
            read_argument(recording, argument, (char*)*bytes + (argument->start - region->start));
    }
    return problem;
}
