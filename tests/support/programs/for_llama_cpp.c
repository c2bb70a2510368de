/* For LD_PRELOAD: lets llama.cpp's back end run on Intel's CPU runtime.

   It wants "Intel" in the device's name, and that runtime cannot link some functions of a half
   under -cl-fast-relaxed-math. This sits above the loader, so a trace has the
   device's true name, and the options that the driver got. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value,
                       size_t* used)
{
    static const char disguise[] = "Intel CPU runtime";
    if (name != CL_DEVICE_NAME)
        return NEXT(clGetDeviceInfo)(device, name, size, value, used);
    if (value && size < sizeof disguise)
        return CL_INVALID_VALUE;
    if (value)
        strcpy(value, disguise);
    if (used)
        *used = sizeof disguise;
    return CL_SUCCESS;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void(CL_CALLBACK* notify)(cl_program, void*), void* data)
{
    static const char unwanted[] = "-cl-fast-relaxed-math";
    char* kept = strdup(options ? options : "");
    for (char* found; (found = strstr(kept, unwanted));)
        memmove(found, found + strlen(unwanted), strlen(found + strlen(unwanted)) + 1);
    const cl_int status = NEXT(clBuildProgram)(program, count, devices, kept, notify, data);
    free(kept);
    return status;
}
