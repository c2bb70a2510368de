/* Launches with every kind of argument. */
#include "scenes.h"

static void plain(void)
{
    const cl_mem buffer = counting(8, 0);
    launch(add(buffer, 5), 8);
    print_first(buffer);
}

static void values(void)
{
    const char* parts[] = {
        "typedef struct { char c; float f; } S;\nnot this",
        "kernel void values(global int* x, short s, int4 v, S t, local int* l, global int* none,"
        " global int* nothing, ulong handle, ulong wild) { x[get_global_id(0)] = s + v.w + K; }",
    };
    const size_t sizes[] = {strlen(parts[0]) - strlen("not this"), 0};
    const cl_program program = clCreateProgramWithSource(context, 2, parts, sizes, NULL);
    cl_kernel kernel;
    OK(clCreateKernelsInProgram(built(program, "-DK=100 -cl-kernel-arg-info"), 1, &kernel, NULL));
    OK(clReleaseProgram(program));
    const cl_mem buffer = counting(8, 0), none = NULL;
    const cl_short s = -2;
    const cl_int v[] = {1, 2, 3, 4}, t[] = {7, 0x3f800000};
    const cl_ulong wild = 0x1000;
    SET(kernel, 0, buffer);
    SET(kernel, 1, s);
    SET(kernel, 2, v);
    SET(kernel, 3, t);
    OK(clSetKernelArg(kernel, 4, 48, NULL));
    SET(kernel, 5, none);
    OK(clSetKernelArg(kernel, 6, sizeof none, NULL));
    SET(kernel, 7, buffer);
    SET(kernel, 8, wild);
    const size_t offset[] = {2, 0}, items[] = {4, 1}, group[] = {2, 1};
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, offset, items, group, 0, NULL, NULL));
}

static cl_mem part_of(cl_mem parent, size_t start, size_t size)
{
    const cl_buffer_region region = {start, size};
    return clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
}

static cl_mem image_of(cl_image_desc description, cl_mem_flags flags, void* pixels)
{
    const cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    const cl_mem image = clCreateImage(context, flags, &format, &description, pixels, NULL);
    REQUIRE(image);
    return image;
}

static void overlaps(void)
{
    const char* source = "kernel void overlaps(global int* a, global int* b, global int* apart,"
                         " global int* bridge, global int* x, global int* y, read_only"
                         " image1d_buffer_t view) { *b = -1; *y = read_imagei(view, 1).x; }";
    const cl_kernel kernel = kernel_of(built(from_source(source), NULL), "overlaps");
    const cl_mem parent = counting(8192, 0), twice = counting(8, 0);
    const cl_image_desc view = {CL_MEM_OBJECT_IMAGE1D_BUFFER, 2, .buffer = twice};
    const cl_mem all[] = {
        part_of(parent, 12288, 64),
        part_of(parent, 4096, 4100),
        part_of(parent, 16384, 16),
        part_of(parent, 8192, 4100),
        twice,
        twice,
        image_of(view, CL_MEM_READ_ONLY, NULL),
    };
    for (int index = 0; index < 7; index++)
        SET(kernel, index, all[index]);
    OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
}

static void images(void)
{
    const char* source =
        "kernel void images(read_only image1d_t a, read_only image1d_array_t b, read_only image2d_t"
        " c, read_only image2d_array_t d, read_only image3d_t e, read_only image2d_t c_again,"
        " write_only image2d_t out, sampler_t s)"
        " { write_imagei(out, (int2)(1, 1), read_imagei(c, s, (int2)(9, 0))); }";
    const cl_kernel kernel = kernel_of(built(from_source(source), NULL), "images");
    static int pixels[256];
    for (int index = 0; index < 256; index++)
        pixels[index] = index;
    const cl_mem_flags copy = CL_MEM_COPY_HOST_PTR;
    const cl_image_desc with_gaps = {CL_MEM_OBJECT_IMAGE2D, 2, 3, .image_row_pitch = 64};
    const cl_mem flat = image_of(with_gaps, copy, pixels);
    const cl_mem all[] = {
        image_of((cl_image_desc){CL_MEM_OBJECT_IMAGE1D, .image_width = 5}, copy, pixels),
        image_of((cl_image_desc){CL_MEM_OBJECT_IMAGE1D_ARRAY, 2, .image_array_size = 4}, copy,
                 pixels),
        flat,
        image_of((cl_image_desc){CL_MEM_OBJECT_IMAGE2D_ARRAY, 2, 3, .image_array_size = 4}, copy,
                 pixels),
        image_of((cl_image_desc){CL_MEM_OBJECT_IMAGE3D, 4, 3, .image_depth = 2}, copy, pixels),
        flat,
        image_of((cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 2, .image_height = 2},
                 copy | CL_MEM_HOST_NO_ACCESS, pixels),
    };
    const cl_sampler sampler =
        clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, NULL);
    for (int index = 0; index < 7; index++)
        SET(kernel, index, all[index]);
    SET(kernel, 7, sampler);
    launch(kernel, 1);
}

/* Each buffer is of another size, and may get the handle of the one before. */
static void variants(void)
{
    static _Alignas(4096) int host[64] = {0, 1};
    for (size_t count = 1; count <= 4; count++) {
        int values[4] = {0, 1, 2, 3};
        const cl_mem buffer =
            count == 1   ? counting(1, CL_MEM_HOST_NO_ACCESS)
            : count == 2 ? clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 8, host, NULL)
            : count == 3 ? counting(3, CL_MEM_HOST_WRITE_ONLY)
                         : clCreateBufferWithProperties(context, NULL, CL_MEM_COPY_HOST_PTR,
                                                        sizeof values, values, NULL);
        OK(clRetainMemObject(buffer));
        OK(clReleaseMemObject(buffer));
        const cl_kernel kernel = add(buffer, 5), clone = clCloneKernel(kernel, NULL);
        OK(clReleaseKernel(kernel));
        launch(clone, count);
        OK(clFinish(queue));
        OK(clReleaseKernel(clone));
        OK(clReleaseMemObject(buffer));
    }
}

/* Its queue and buffer keep it alive. */
static void released_context(void)
{
    const cl_kernel kernel = add(counting(5, 0), 5);
    OK(clReleaseContext(context));
    launch(kernel, 5);
}

static void shared_memory(void)
{
    const cl_kernel kernel = add(counting(8, 0), 5);
    OK(clSetKernelArgSVMPointer(kernel, 0, clSVMAlloc(context, CL_MEM_READ_WRITE, 32, 0)));
    launch(kernel, 8);
}

static void mapped(void)
{
    const cl_mem buffer = counting(8, 0);
    void* view =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 28, 4, 0, NULL, NULL, NULL);
    launch(add(buffer, 1), 2);
    OK(clEnqueueUnmapMemObject(queue, buffer, view, 0, NULL, NULL));
    launch(add(buffer, 1), 3);
}

static void do_nothing(void* data)
{
    (void)data;
}

static void native(void)
{
    OK(clEnqueueNativeKernel(queue, do_nothing, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
}

/* The scenes from here on need Intel's runtime. */
static void image_and_its_buffer(void)
{
    const char* source = "kernel void aliased(global int* x, read_only image2d_t view) {}";
    const cl_kernel kernel = kernel_of(built(from_source(source), NULL), "aliased");
    const cl_mem buffer = counting(4096, 0);
    const cl_mem view =
        image_of((cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 256, 4, .buffer = buffer}, 0, NULL);
    SET(kernel, 0, buffer);
    SET(kernel, 1, view);
    launch(kernel, 1);
}

static void pipes(void)
{
    const char* source = "kernel void piped(write_only pipe int p) {}";
    const cl_kernel kernel = kernel_of(built(from_source(source), "-cl-std=CL2.0"), "piped");
    const cl_mem ints = clCreatePipe(context, 0, sizeof(int), 4, NULL, NULL);
    SET(kernel, 0, ints);
    launch(kernel, 1);
}

static void global_variable(void)
{
    const char* source = "global int total; kernel void stateful(global int* x, int n)"
                         " { *x = total += n; }";
    const cl_program program = built(from_source(source), "-cl-std=CL2.0");
    launch(adding(kernel_of(program, "stateful"), counting(1, 0), 1), 1);
}

static void constant_table(void)
{
    const char* source = "constant int table[] = {3, 1, 4}; kernel void look_up(global int* x,"
                         " int n) { *x = table[n]; }";
    const cl_program program = built(from_source(source), "-cl-std=CL2.0");
    launch(adding(kernel_of(program, "look_up"), counting(1, 0), 1), 1);
}

int main(int count, char** words)
{
    (void)count;
    const Scene scenes[] = {
        SCENE(plain),
        SCENE(values),
        SCENE(overlaps),
        SCENE(images),
        SCENE(variants),
        SCENE(shared_memory),
        SCENE(mapped),
        SCENE(native),
        SCENE(pipes),
        SCENE(constant_table),
        SCENE(global_variable),
        SCENE(image_and_its_buffer),
        SCENE(released_context),
        {0},
    };
    return play(scenes, words + 1);
}
