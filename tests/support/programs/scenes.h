/* What the programs that tests capture share. Each runs the scenes that its arguments name. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) \
    ((condition) ? 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(99), 0))
#define OK(call) REQUIRE((call) == CL_SUCCESS)
#define SET(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof(value), &(value)))
#define SCENE(name) {#name, name}

typedef struct {
    const char* name;
    void (*play)(void);
} Scene;

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static const char* ADD = "kernel void add(global int* x, int n) { x[get_global_id(0)] += n; }";

static inline cl_program from_source(const char* source)
{
    return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static inline cl_program built(cl_program program, const char* options)
{
    OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return program;
}

static inline cl_kernel kernel_of(cl_program program, const char* name)
{
    const cl_kernel kernel = clCreateKernel(program, name, NULL);
    REQUIRE(kernel);
    return kernel;
}

/* A buffer of the ints 0, 1, 2 and so on. */
static inline cl_mem counting(size_t count, cl_mem_flags flags)
{
    int* values = malloc(count * sizeof *values);
    for (size_t index = 0; index < count; index++)
        values[index] = index;
    const cl_mem buffer =
        clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, count * sizeof *values, values, NULL);
    free(values);
    return buffer;
}

static inline cl_kernel adding(cl_kernel kernel, cl_mem buffer, int amount)
{
    SET(kernel, 0, buffer);
    SET(kernel, 1, amount);
    return kernel;
}

/* A new kernel each time, of one program. */
static inline cl_kernel add(cl_mem buffer, int amount)
{
    static cl_program program;
    if (!program)
        program = built(from_source(ADD), NULL);
    return adding(kernel_of(program, "add"), buffer, amount);
}

static inline void launch(cl_kernel kernel, size_t items)
{
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

static inline void print_first(cl_mem buffer)
{
    int first;
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    printf("%d\n", first);
}

static inline int play(const Scene* scenes, char** names)
{
    cl_uint platform_count;
    OK(clGetPlatformIDs(1, &platform, &platform_count));
    REQUIRE(platform_count == 1);
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    for (; *names; names++) {
        const Scene* scene = scenes;
        while (scene->name && strcmp(scene->name, *names))
            scene++;
        REQUIRE(scene->name);
        scene->play();
        OK(clFinish(queue));
    }
    return 0;
}
