/* A loader takes this library for a driver. It loads the real one, and hands out its platforms. */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "digest.h"
#include "dispatch.h"
#include "extensions.h"
#include "locks.h"
#include "misses.h"
#include "settings.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "a trace is little-endian"
#endif

static void* (*real_extension)(const char*);
static clGetPlatformIDs_type real_platforms;

static void load_driver(void)
{
    if (!read_settings())
        return;
    prepare_for_forks();
    void* driver = dlopen(settings.driver, RTLD_LAZY);
    if (driver && (real_extension = dlsym(driver, "clGetExtensionFunctionAddress")))
        real_platforms = real_extension("clIcdGetPlatformIDsKHR");
    if (!real_platforms)
        record_miss("the driver's calls", "the driver did not load in the program's process");
}

static cl_int platforms(cl_uint most, cl_platform_id* found, cl_uint* count)
{
    cl_uint all = 0;
    const cl_int status = real_platforms(most, found, &all);
    for (cl_uint index = 0; status == CL_SUCCESS && found && index < all && index < most; index++)
        adopt_platform(found[index]);
    if (count)
        *count = all;
    return status;
}

static int count_unloads(struct dl_phdr_info* library, size_t size, void* count)
{
    (void)size;
    *(uint64_t*)count = library->dlpi_subs;
    return 1;
}

/* A loader that is closed and opened again counts as another, even at the same address. */
static uint64_t loader_at(const void* address)
{
    Dl_info library = {0};
    uint64_t unloads = 0;
    dladdr(address, &library);
    dl_iterate_phdr(count_unloads, &unloads);
    return digest_number(digest_number(0, unloads), (uintptr_t)library.dli_fbase);
}

/* Two variables name this library, as no one variable suits all loaders. A loader that reads both
   would list each platform twice, so it gets none the second time. */
static cl_int platforms_for_loader(cl_uint most, cl_platform_id* found, cl_uint* count)
{
    static _Atomic uint64_t served;
    if (!found && count && loader_at(__builtin_return_address(0)) == served) {
        *count = 0;
        return CL_PLATFORM_NOT_FOUND_KHR;
    }
    const cl_int status = platforms(most, found, count);
    if (found)
        served = loader_at(__builtin_return_address(0));
    return status;
}

static cl_int platform_info(cl_platform_id platform, cl_uint name, size_t size, void* value,
                            size_t* used)
{
    return CALL(clGetPlatformInfo, platform, name, size, value, used);
}

__attribute__((visibility("default"))) void* clGetExtensionFunctionAddress(const char* name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    if (!real_platforms)
        return NULL;
    if (!strcmp(name, "clIcdGetPlatformIDsKHR"))
        return platforms_for_loader;
    if (!strcmp(name, "clGetPlatformInfo"))
        return platform_info;
    /* The others would let the loader call through a table of its own, past the hooks. */
    if (!strncmp(name, "clIcd", strlen("clIcd")))
        return NULL;
    return hooked_extension(name, real_extension(name));
}

/* No loader calls this slot. It marks a table as hooked, and replaces the tag by which a driver
   asks for the loader's own table. */
const Hook platform_hooks[] = {HOOK(clGetPlatformIDs, platforms), {0}};
