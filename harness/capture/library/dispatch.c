#include "dispatch.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "locks.h"
#include "misses.h"

typedef struct Table {
    const Function* hooked;
    Function real[OPENCL_3_0_SLOTS];
    const struct Table* earlier;
} Table;

static const Hook* const HOOKS[] = {
    platform_hooks, context_hooks, memory_hooks, sampler_hooks,   program_hooks,
    kernel_hooks,   event_hooks,   launch_hooks, extension_hooks,
};

/* It only grows, so it is read without a lock. */
static _Atomic(const Table*) latest;
static atomic_int slot_count;

static Function* table_of(const void* object)
{
    return *(Function* const*)object;
}

static bool is_hooked(const Function* table)
{
    return table[platform_hooks->slot] == platform_hooks->function;
}

static bool hook_table(Function* hooked)
{
    const uintptr_t page = (uintptr_t)hooked & -(uintptr_t)getpagesize();
    const int slots = slot_count;
    if (mprotect((void*)page, (uintptr_t)(hooked + slots) - page, PROT_READ | PROT_WRITE))
        return false;
    Table* table = calloc(1, sizeof *table);
    if (!table)
        return false;
    *table = (Table){.hooked = hooked, .earlier = latest};
    for (int slot = 0; slot < slots; slot++)
        table->real[slot] = hooked[slot];
    latest = table;
    for (size_t list = 0; list < sizeof HOOKS / sizeof *HOOKS; list++)
        for (const Hook* hook = HOOKS[list]; hook->function; hook++)
            if (hook->slot < slots && hooked[hook->slot])
                hooked[hook->slot] = hook->function;
    hooked[platform_hooks->slot] = platform_hooks->function; /* even if that slot was empty */
    return true;
}

void* adopt(void* object)
{
    if (!object)
        return NULL;
    pthread_mutex_lock(&tables_lock);
    const bool hooked = is_hooked(table_of(object)) || hook_table(table_of(object));
    pthread_mutex_unlock(&tables_lock);
    if (!hooked)
        record_miss("the driver's calls", "its dispatch table could not be changed");
    return object;
}

static int slots_of_version(int major, int minor)
{
    if (major >= 3)
        return OPENCL_3_0_SLOTS;
    if (major == 2)
        return minor ? OPENCL_2_1_SLOTS : OPENCL_2_0_SLOTS;
    return minor >= 2 ? OPENCL_1_2_SLOTS : minor ? OPENCL_1_1_SLOTS : OPENCL_1_0_SLOTS;
}

void adopt_platform(cl_platform_id platform)
{
    char version[1024] = "";
    int major = 1, minor = 0;
    if (QUERY(clGetPlatformInfo, platform, CL_PLATFORM_VERSION, version))
        sscanf(version, "OpenCL %d.%d", &major, &minor);
    const int slots = slots_of_version(major, minor);
    if (!slot_count || slots < slot_count)
        slot_count = slots;
    adopt(platform);
}

Function real_function(const void* object, int slot)
{
    const Table* table = latest;
    const Function* hooked = object ? table_of(object) : NULL;
    /* The first table also serves the copies that a driver makes of it. */
    while (table && table->hooked != hooked && table->earlier)
        table = table->earlier;
    if (hooked && (!table || (table->hooked != hooked && !is_hooked(hooked))))
        return !slot_count || slot < slot_count ? hooked[slot] : NULL;
    return table ? table->real[slot] : NULL;
}
