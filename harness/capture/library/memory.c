/* Follows buffers and images, and which of them share their bytes. */
#include "dispatch.h"
#include "objects.h"

static cl_mem plain(cl_mem memory)
{
    return track(memory, (Object){.kind = MEMORY});
}

static cl_mem unrecordable(cl_mem memory, const char* problem)
{
    return track(memory, (Object){.kind = MEMORY, .problem = problem});
}

static cl_mem view(cl_mem memory, cl_mem parent, size_t start)
{
    Object object = tracked(parent);
    if (object.kind != MEMORY)
        return unrecordable(memory, "it takes memory that an extension made");
    object.start += start;
    return track(memory, object);
}

static cl_mem image(cl_mem memory, const cl_image_desc* description)
{
    if (!memory)
        return NULL;
    if (description->num_mip_levels > 1 || description->num_samples)
        return unrecordable(memory, "it takes an image with several levels or samples");
    return description->buffer ? view(memory, description->buffer, 0) : plain(memory);
}

static cl_mem create_buffer(cl_context context, cl_ulong flags, size_t size, void* host,
                            cl_int* status)
{
    return plain(CALL(clCreateBuffer, context, flags, size, host, status));
}

static cl_mem create_buffer_with(cl_context context, const cl_ulong* properties, cl_ulong flags,
                                 size_t size, void* host, cl_int* status)
{
    return plain(
        CALL(clCreateBufferWithProperties, context, properties, flags, size, host, status));
}

static cl_mem create_sub_buffer(cl_mem parent, cl_ulong flags, cl_uint type, const void* region,
                                cl_int* status)
{
    const cl_mem memory = CALL(clCreateSubBuffer, parent, flags, type, region, status);
    return memory ? view(memory, parent, ((const cl_buffer_region*)region)->origin) : NULL;
}

static cl_mem create_image(cl_context context, cl_ulong flags, const cl_image_format* format,
                           const cl_image_desc* description, void* host, cl_int* status)
{
    return image(CALL(clCreateImage, context, flags, format, description, host, status),
                 description);
}

static cl_mem create_image_with(cl_context context, const cl_ulong* properties, cl_ulong flags,
                                const cl_image_format* format, const cl_image_desc* description,
                                void* host, cl_int* status)
{
    return image(CALL(clCreateImageWithProperties, context, properties, flags, format, description,
                      host, status),
                 description);
}

static cl_mem create_image_2d(cl_context context, cl_ulong flags, const cl_image_format* format,
                              size_t width, size_t height, size_t row, void* host, cl_int* status)
{
    return plain(CALL(clCreateImage2D, context, flags, format, width, height, row, host, status));
}

static cl_mem create_image_3d(cl_context context, cl_ulong flags, const cl_image_format* format,
                              size_t width, size_t height, size_t depth, size_t row, size_t slice,
                              void* host, cl_int* status)
{
    return plain(CALL(clCreateImage3D, context, flags, format, width, height, depth, row, slice,
                      host, status));
}

static cl_mem create_pipe(cl_context context, cl_ulong flags, cl_uint packet_size, cl_uint packets,
                          const intptr_t* properties, cl_int* status)
{
    return unrecordable(
        CALL(clCreatePipe, context, flags, packet_size, packets, properties, status),
        "it takes a pipe");
}

static const char SHARED_WITH_GL[] = "it takes memory that is shared with OpenGL";

#define FROM_GL_BUFFER(hook, name) \
    static cl_mem hook(cl_context context, cl_ulong flags, cl_uint buffer, cl_int* status) \
    { \
        return unrecordable(CALL(name, context, flags, buffer, status), SHARED_WITH_GL); \
    }
#define FROM_GL_TEXTURE(hook, name) \
    static cl_mem hook(cl_context context, cl_ulong flags, cl_uint target, cl_int level, \
                       cl_uint texture, cl_int* status) \
    { \
        return unrecordable(CALL(name, context, flags, target, level, texture, status), \
                            SHARED_WITH_GL); \
    }
FROM_GL_BUFFER(from_gl_buffer, clCreateFromGLBuffer)
FROM_GL_BUFFER(from_gl_renderbuffer, clCreateFromGLRenderbuffer)
FROM_GL_TEXTURE(from_gl_texture, clCreateFromGLTexture)
FROM_GL_TEXTURE(from_gl_texture_2d, clCreateFromGLTexture2D)
FROM_GL_TEXTURE(from_gl_texture_3d, clCreateFromGLTexture3D)

static cl_int retain(cl_mem memory)
{
    note_retain(memory);
    return REAL(clRetainMemObject, memory)(memory);
}

static cl_int release(cl_mem memory)
{
    note_release(memory);
    return REAL(clReleaseMemObject, memory)(memory);
}

const Hook memory_hooks[] = {
    HOOK(clCreateBuffer, create_buffer),
    HOOK(clCreateBufferWithProperties, create_buffer_with),
    HOOK(clCreateSubBuffer, create_sub_buffer),
    HOOK(clCreateImage, create_image),
    HOOK(clCreateImageWithProperties, create_image_with),
    HOOK(clCreateImage2D, create_image_2d),
    HOOK(clCreateImage3D, create_image_3d),
    HOOK(clCreatePipe, create_pipe),
    HOOK(clCreateFromGLBuffer, from_gl_buffer),
    HOOK(clCreateFromGLRenderbuffer, from_gl_renderbuffer),
    HOOK(clCreateFromGLTexture, from_gl_texture),
    HOOK(clCreateFromGLTexture2D, from_gl_texture_2d),
    HOOK(clCreateFromGLTexture3D, from_gl_texture_3d),
    HOOK(clRetainMemObject, retain),
    HOOK(clReleaseMemObject, release),
    {0},
};
