#include "kernels.h"

#include <stdlib.h>
#include <string.h>

#include "digest.h"
#include "dispatch.h"
#include "objects.h"
#include "programs.h"

static const char SHARED_MEMORY[] = "it uses shared virtual memory";

static void free_kernel(void* details)
{
    Kernel* kernel = details;
    for (cl_uint index = 0; index < kernel->count; index++)
        text_free(&kernel->given[index].value);
    release_origin(kernel->origin);
    /* So that the program can still be followed if it is fetched from a kernel. */
    note_release(kernel->program);
    free(kernel->name);
    free(kernel);
}

static char* name_of(cl_kernel handle)
{
    size_t size = 0;
    CALL(clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char* name = calloc(size + 1, 1);
    if (name)
        CALL(clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
    return name;
}

static cl_kernel follow(cl_kernel handle, cl_program program)
{
    cl_uint count = 0;
    if (!adopt(handle) || !QUERY(clGetKernelInfo, handle, CL_KERNEL_NUM_ARGS, count))
        return handle;
    Kernel* kernel = calloc(1, sizeof *kernel + count * sizeof *kernel->given);
    if (!kernel || !(kernel->name = name_of(handle))) {
        free(kernel);
        return handle;
    }
    note_retain(kernel->program = program);
    const Origin* origin = kernel->origin = origin_of_program(program);
    kernel->digest = digest_bytes(origin ? origin->digest : 0, kernel->name, strlen(kernel->name));
    kernel->problem = origin_problem(origin);
    kernel->count = count;
    return track(handle, (Object){.kind = KERNEL, .details = kernel, .free_details = free_kernel});
}

static cl_kernel create(cl_program program, const char* name, cl_int* status)
{
    return follow(CALL(clCreateKernel, program, name, status), program);
}

static cl_int create_all(cl_program program, cl_uint most, cl_kernel* handles, cl_uint* count)
{
    cl_uint own_count = 0, *made = count ? count : &own_count;
    const cl_int status = CALL(clCreateKernelsInProgram, program, most, handles, made);
    for (cl_uint index = 0; status == CL_SUCCESS && handles && index < *made; index++)
        follow(handles[index], program);
    return status;
}

static cl_kernel clone_kernel(cl_kernel handle, cl_int* status)
{
    const cl_kernel copy = CALL(clCloneKernel, handle, status);
    const Kernel* from = details_of(handle, KERNEL);
    Kernel* to = from ? details_of(follow(copy, from->program), KERNEL) : NULL;
    if (!to)
        return copy;
    to->problem = from->problem;
    for (cl_uint index = 0; index < to->count && index < from->count; index++) {
        const Given* given = &from->given[index];
        to->given[index] = *given;
        to->given[index].value = (Text){.failed = given->value.failed};
        text_add(&to->given[index].value, given->value.data, given->value.size);
    }
    return copy;
}

/* OpenCL lets only one thread at a time set a kernel's arguments, so these need no lock. */
static void note_argument(cl_kernel handle, cl_uint index, size_t size, const void* value,
                          const char* problem)
{
    Kernel* kernel = details_of(handle, KERNEL);
    if (!kernel || index >= kernel->count)
        return;
    Given* given = &kernel->given[index];
    const void* object = NULL;
    if (value && size == sizeof object)
        memcpy(&object, value, size);
    given->size = size;
    given->serial = object ? tracked(object).serial : 0;
    given->problem = problem;
    given->value.size = 0;
    text_add(&given->value, value, value ? size : 0);
}

void note_pointer_argument(cl_kernel handle, cl_uint index, const void* pointer)
{
    note_argument(handle, index, sizeof pointer, NULL, pointer ? SHARED_MEMORY : NULL);
}

static cl_int set_argument(cl_kernel handle, cl_uint index, size_t size, const void* value)
{
    const cl_int status = CALL(clSetKernelArg, handle, index, size, value);
    if (status == CL_SUCCESS)
        note_argument(handle, index, size, value, NULL);
    return status;
}

static cl_int set_pointer(cl_kernel handle, cl_uint index, const void* pointer)
{
    const cl_int status = CALL(clSetKernelArgSVMPointer, handle, index, pointer);
    if (status == CL_SUCCESS)
        note_pointer_argument(handle, index, pointer);
    return status;
}

static cl_int set_execution_info(cl_kernel handle, cl_uint name, size_t size, const void* value)
{
    const cl_int status = CALL(clSetKernelExecInfo, handle, name, size, value);
    Kernel* kernel = details_of(handle, KERNEL);
    const bool lists_pointers =
        name == CL_KERNEL_EXEC_INFO_SVM_PTRS || name == CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL;
    if (status == CL_SUCCESS && kernel && lists_pointers && size)
        kernel->problem = SHARED_MEMORY;
    return status;
}

static cl_int retain(cl_kernel handle)
{
    note_retain(handle);
    return REAL(clRetainKernel, handle)(handle);
}

static cl_int release(cl_kernel handle)
{
    note_release(handle);
    return REAL(clReleaseKernel, handle)(handle);
}

const Hook kernel_hooks[] = {
    HOOK(clCreateKernel, create),
    HOOK(clCreateKernelsInProgram, create_all),
    HOOK(clCloneKernel, clone_kernel),
    HOOK(clSetKernelArg, set_argument),
    HOOK(clSetKernelArgSVMPointer, set_pointer),
    HOOK(clSetKernelExecInfo, set_execution_info),
    HOOK(clRetainKernel, retain),
    HOOK(clReleaseKernel, release),
    {0},
};
