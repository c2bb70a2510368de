#include "programs.h"

#include <stdlib.h>
#include <string.h>

#include "binaries.h"
#include "dispatch.h"
#include "includes.h"
#include "locks.h"
#include "objects.h"
#include "options.h"

typedef struct {
    /* Only a program that was made from source gets a new origin with each build. */
    bool has_source;
    Text source;
    Origin* origin;
} Program;

static void free_program(void* details)
{
    Program* program = details;
    text_free(&program->source);
    release_origin(program->origin);
    free(program);
}

static cl_program follow(cl_program handle, Program program)
{
    Program* details = malloc(sizeof *details);
    if (details) {
        *details = program;
    } else {
        text_free(&program.source);
        release_origin(program.origin);
    }
    return track(handle,
                 (Object){.kind = PROGRAM, .details = details, .free_details = free_program});
}

Origin* origin_of_program(cl_program handle)
{
    const Program* program = details_of(handle, PROGRAM);
    pthread_mutex_lock(&tables_lock);
    Origin* origin = program ? share_origin(program->origin) : NULL;
    pthread_mutex_unlock(&tables_lock);
    return origin;
}

static Origin* swap_origin(Program* program, Origin* origin)
{
    pthread_mutex_lock(&tables_lock);
    Origin* earlier = program->origin;
    program->origin = origin;
    pthread_mutex_unlock(&tables_lock);
    return earlier;
}

static cl_program create_with_source(cl_context context, cl_uint count, const char** strings,
                                     const size_t* sizes, cl_int* status)
{
    const cl_program handle =
        CALL(clCreateProgramWithSource, context, count, strings, sizes, status);
    Text source = {0};
    /* Some programs count the final zero in a string's size. */
    for (cl_uint index = 0; handle && index < count; index++)
        text_add(&source, strings[index],
                 sizes && sizes[index] ? strnlen(strings[index], sizes[index])
                                       : strlen(strings[index]));
    return follow(handle, (Program){.has_source = true, .source = source});
}

static cl_program create_with_binary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* sizes, const unsigned char** binaries,
                                     cl_int* statuses, cl_int* status)
{
    const cl_program handle =
        CALL(clCreateProgramWithBinary, context, count, devices, sizes, binaries, statuses, status);
    return handle ? follow(handle, (Program){.origin = origin_of_binary(*binaries, *sizes)}) : NULL;
}

static cl_program create_with_il(cl_context context, const void* il, size_t size, cl_int* status)
{
    return follow(CALL(clCreateProgramWithIL, context, il, size, status),
                  (Program){.origin = unknown_origin("it came from SPIR-V, which has no source")});
}

static cl_program create_built_in(cl_context context, cl_uint count, const cl_device_id* devices,
                                  const char* names, cl_int* status)
{
    return follow(CALL(clCreateProgramWithBuiltInKernels, context, count, devices, names, status),
                  (Program){.origin = unknown_origin("it is built into the driver")});
}

/* The origin is set before a build, whose callback may make kernels. A failure undoes that. */
static cl_int end_build(Program* program, Origin* earlier, cl_int status)
{
    release_origin(status == CL_SUCCESS ? earlier : swap_origin(program, earlier));
    return status;
}

static cl_int build(cl_program handle, cl_uint count, const cl_device_id* devices,
                    const char* options, ProgramCallback notify, void* data)
{
    Program* program = details_of(handle, PROGRAM);
    if (!program || !program->has_source)
        return CALL(clBuildProgram, handle, count, devices, options, notify, data);
    note_retain(handle); /* the callback may also release the program */
    Origin* earlier = swap_origin(program, origin_of_source(&program->source, options, NULL, 0));
    const cl_int status = end_build(
        program, earlier, CALL(clBuildProgram, handle, count, devices, options, notify, data));
    note_release(handle);
    return status;
}

static Origin* origin_with_headers(const Program* program, const char* options, cl_uint count,
                                   const cl_program* handles, const char** names)
{
    EmbeddedHeader* headers = calloc(count + 1, sizeof *headers);
    if (!headers)
        return unknown_origin(NO_MEMORY);
    for (cl_uint index = 0; handles && names && index < count; index++) {
        const Program* header = details_of(handles[index], PROGRAM);
        if (header && names[index])
            headers[index] = (EmbeddedHeader){names[index], &header->source};
    }
    Origin* origin = origin_of_source(&program->source, options, headers, count);
    free(headers);
    return origin;
}

static cl_int compile(cl_program handle, cl_uint count, const cl_device_id* devices,
                      const char* options, cl_uint header_count, const cl_program* headers,
                      const char** names, ProgramCallback notify, void* data)
{
    Program* program = details_of(handle, PROGRAM);
    if (!program || !program->has_source)
        return CALL(clCompileProgram, handle, count, devices, options, header_count, headers, names,
                    notify, data);
    note_retain(handle);
    Origin* earlier =
        swap_origin(program, origin_with_headers(program, options, header_count, headers, names));
    const cl_int status = end_build(program, earlier,
                                    CALL(clCompileProgram, handle, count, devices, options,
                                         header_count, headers, names, notify, data));
    note_release(handle);
    return status;
}

/* As if it were built in one step, which takes those options of a link that concern arithmetic. */
static Origin* linked_origin(cl_program input, const char* link_options)
{
    Origin* compiled = origin_of_program(input);
    if (origin_problem(compiled))
        return compiled;
    Text source = {0}, options = {0}, word = {0};
    text_add(&source, compiled->source.data, compiled->source.size);
    text_add(&options, compiled->options.data, compiled->options.size);
    while (next_option(&link_options, &word))
        if (!strncmp(text_string(&word), "-cl-", strlen("-cl-")))
            text_print(&options, " %s", word.data);
    release_origin(compiled);
    return new_origin(source, options);
}

static cl_program link_programs(cl_context context, cl_uint count, const cl_device_id* devices,
                                const char* options, cl_uint input_count, const cl_program* inputs,
                                ProgramCallback notify, void* data, cl_int* status)
{
    Origin* origin = input_count == 1 && inputs
                       ? linked_origin(*inputs, options)
                       : unknown_origin("its program was linked from several sources");
    return follow(CALL(clLinkProgram, context, count, devices, options, input_count, inputs, notify,
                       data, status),
                  (Program){.origin = origin});
}

static void remember_binaries(cl_program handle, unsigned char* const* binaries, size_t count)
{
    Origin* origin = origin_of_program(handle);
    size_t *sizes = calloc(count, sizeof *sizes), size = count * sizeof *sizes;
    if (origin && sizes
        && CALL(clGetProgramInfo, handle, CL_PROGRAM_BINARY_SIZES, size, sizes, NULL) == CL_SUCCESS)
        for (size_t index = 0; index < count; index++)
            if (sizes[index] && binaries[index])
                remember_binary(binaries[index], sizes[index], origin);
    free(sizes);
    release_origin(origin);
}

static cl_int program_info(cl_program handle, cl_uint name, size_t size, void* value, size_t* used)
{
    const cl_int status = CALL(clGetProgramInfo, handle, name, size, value, used);
    if (status == CL_SUCCESS && name == CL_PROGRAM_BINARIES && value)
        remember_binaries(handle, value, size / sizeof(void*));
    return status;
}

static cl_int retain(cl_program handle)
{
    note_retain(handle);
    return REAL(clRetainProgram, handle)(handle);
}

static cl_int release(cl_program handle)
{
    note_release(handle);
    return REAL(clReleaseProgram, handle)(handle);
}

const Hook program_hooks[] = {
    HOOK(clCreateProgramWithSource, create_with_source),
    HOOK(clCreateProgramWithBinary, create_with_binary),
    HOOK(clCreateProgramWithIL, create_with_il),
    HOOK(clCreateProgramWithBuiltInKernels, create_built_in),
    HOOK(clBuildProgram, build),
    HOOK(clCompileProgram, compile),
    HOOK(clLinkProgram, link_programs),
    HOOK(clGetProgramInfo, program_info),
    HOOK(clRetainProgram, retain),
    HOOK(clReleaseProgram, release),
    {0},
};
