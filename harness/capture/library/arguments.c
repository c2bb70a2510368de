/* Finds out what each argument is. */
#include <string.h>

#include "dispatch.h"
#include "launch.h"
#include "objects.h"

static const char UNDESCRIBED[] = "the driver did not describe one of its arguments";

static const struct {
    cl_uint type;
    const char* name;
    /* The queries for its extents. */
    cl_uint extents[3];
} IMAGE_TYPES[] = {
    {CL_MEM_OBJECT_IMAGE1D, "1d", {CL_IMAGE_WIDTH}},
    {CL_MEM_OBJECT_IMAGE1D_BUFFER, "1d_buffer", {CL_IMAGE_WIDTH}},
    {CL_MEM_OBJECT_IMAGE1D_ARRAY, "1d_array", {CL_IMAGE_WIDTH, CL_IMAGE_ARRAY_SIZE}},
    {CL_MEM_OBJECT_IMAGE2D, "2d", {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT}},
    {CL_MEM_OBJECT_IMAGE2D_ARRAY,
     "2d_array",
     {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_ARRAY_SIZE}},
    {CL_MEM_OBJECT_IMAGE3D, "3d", {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH}},
};

typedef enum { NOT_TOLD, TAKES_VALUE, TAKES_MEMORY } Parameter;

/* A driver need not tell, unless the program was built with -cl-kernel-arg-info. */
static Parameter parameter_of(cl_kernel kernel, cl_uint index)
{
    cl_uint space, access;
    char type[256] = "";
    const clGetKernelArgInfo_type ask = REAL(clGetKernelArgInfo, kernel);
    if (!ask || ask(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL)
        || ask(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, NULL)
        || ask(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type - 1, type, NULL))
        return NOT_TOLD;
    if (space != CL_KERNEL_ARG_ADDRESS_PRIVATE || access != CL_KERNEL_ARG_ACCESS_NONE)
        return TAKES_MEMORY;
    /* Samplers and queues are private too, and a typedef may give them any name. */
    const char* signed_type = type + (*type == 'u');
    return strcmp(signed_type, "long") && strcmp(type, "double") ? NOT_TOLD : TAKES_VALUE;
}

static const char* describe_image(Argument* image)
{
    size_t row_pitch = 0, kind = 0;
    while (IMAGE_TYPES[kind].type != image->type)
        if (++kind == sizeof IMAGE_TYPES / sizeof *IMAGE_TYPES)
            return UNDESCRIBED;
    if (!QUERY(clGetImageInfo, image->memory, CL_IMAGE_FORMAT, image->format)
        || !QUERY(clGetImageInfo, image->memory, CL_IMAGE_ELEMENT_SIZE, image->size)
        || !QUERY(clGetImageInfo, image->memory, CL_IMAGE_ROW_PITCH, row_pitch))
        return UNDESCRIBED;
    if (image->format.image_channel_order < CL_R || image->format.image_channel_order > CL_ABGR)
        return "it takes an image in a vendor's own format";
    image->kind = IMAGE_ARGUMENT;
    image->type_name = IMAGE_TYPES[kind].name;
    for (int axis = 0; axis < 3; axis++) {
        const cl_uint question = IMAGE_TYPES[kind].extents[axis];
        image->extents[axis] = 1;
        if (question && !QUERY(clGetImageInfo, image->memory, question, image->extents[axis]))
            return UNDESCRIBED;
        image->extent_count += question != 0;
        image->size *= image->extents[axis];
    }
    const size_t with_gaps = image->extent_count == 2 ? row_pitch * image->extents[1] : 0;
    image->end = image->start + (with_gaps > image->size ? with_gaps : image->size);
    return image->size ? NULL : UNDESCRIBED;
}

static const char* describe_memory(Argument* argument, cl_mem memory, const Object* object)
{
    argument->memory = memory;
    argument->owner = object->owner;
    argument->start = object->start;
    if (!QUERY(clGetMemObjectInfo, memory, CL_MEM_TYPE, argument->type))
        return UNDESCRIBED;
    if (argument->type != CL_MEM_OBJECT_BUFFER)
        return describe_image(argument);
    argument->kind = BUFFER_ARGUMENT;
    if (!QUERY(clGetMemObjectInfo, memory, CL_MEM_SIZE, argument->size) || !argument->size)
        return UNDESCRIBED;
    argument->end = argument->start + argument->size;
    return NULL;
}

static const char* describe_sampler(Argument* argument, cl_sampler sampler)
{
    argument->kind = SAMPLER_ARGUMENT;
    const bool described =
        QUERY(clGetSamplerInfo, sampler, CL_SAMPLER_NORMALIZED_COORDS, argument->normalised)
        && QUERY(clGetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE, argument->addressing)
        && QUERY(clGetSamplerInfo, sampler, CL_SAMPLER_FILTER_MODE, argument->filter);
    return described ? NULL : UNDESCRIBED;
}

static const char* describe(Argument* argument, cl_kernel kernel, cl_uint index)
{
    const Given* given = argument->given;
    if (given->problem || given->value.failed)
        return given->problem ? given->problem : NO_MEMORY;
    if (!given->size)
        return "an extension set one of its arguments";
    argument->kind = given->value.size ? VALUE_ARGUMENT : LOCAL_ARGUMENT;
    void* handle = NULL;
    if (given->value.size == sizeof handle)
        memcpy(&handle, given->value.data, sizeof handle);
    const Parameter parameter = handle ? parameter_of(kernel, index) : TAKES_VALUE;
    if (parameter == TAKES_VALUE)
        return NULL;
    if (!given->serial)
        return parameter == TAKES_MEMORY ? "it takes memory that an extension made" : NULL;
    const Object object = tracked(handle);
    if (object.serial != given->serial)
        return "one of its arguments was released before the launch";
    if (object.problem)
        return object.problem;
    if (object.kind == MEMORY)
        return describe_memory(argument, handle, &object);
    return object.kind == SAMPLER ? describe_sampler(argument, handle) : NULL;
}

const char* describe_arguments(Recording* recording)
{
    const Launch* launch = recording->launch;
    const char* problem = NULL;
    for (cl_uint index = 0; !problem && index < launch->kernel->count; index++) {
        recording->arguments[index].given = &launch->kernel->given[index];
        problem = describe(&recording->arguments[index], launch->handle, index);
    }
    return problem;
}
