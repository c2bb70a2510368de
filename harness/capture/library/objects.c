#include "objects.h"

#include <stdlib.h>

#include "dispatch.h"
#include "locks.h"
#include "map.h"

typedef struct {
    Object object;
    unsigned references;
} Held;

static Map by_handle;
static uint64_t last_serial;

static Held* held_as(const void* handle)
{
    return (Held*)(uintptr_t)map_get(&by_handle, (uintptr_t)handle);
}

static void free_details(const Object* object)
{
    if (object->details)
        object->free_details(object->details);
}

static void free_held(Held* held)
{
    if (held)
        free_details(&held->object);
    free(held);
}

void* track(void* handle, Object object)
{
    Held* held = adopt(handle) ? malloc(sizeof *held) : NULL;
    if (!held) {
        free_details(&object);
        return handle;
    }
    pthread_mutex_lock(&tables_lock);
    object.serial = ++last_serial;
    if (!object.owner)
        object.owner = object.serial;
    *held = (Held){object, 1};
    Held* unwanted = held_as(handle);
    if (!map_set(&by_handle, (uintptr_t)handle, (uintptr_t)held))
        unwanted = held;
    pthread_mutex_unlock(&tables_lock);
    free_held(unwanted);
    return handle;
}

Object tracked(const void* handle)
{
    pthread_mutex_lock(&tables_lock);
    const Held* held = held_as(handle);
    const Object object = held ? held->object : (Object){0};
    pthread_mutex_unlock(&tables_lock);
    return object;
}

void* details_of(const void* handle, ObjectKind kind)
{
    const Object object = tracked(handle);
    return object.kind == kind ? object.details : NULL;
}

void note_retain(const void* handle)
{
    pthread_mutex_lock(&tables_lock);
    Held* held = held_as(handle);
    if (held)
        held->references++;
    pthread_mutex_unlock(&tables_lock);
}

void note_release(const void* handle)
{
    pthread_mutex_lock(&tables_lock);
    Held* held = held_as(handle);
    const bool is_last = held && !--held->references;
    if (is_last)
        map_set(&by_handle, (uintptr_t)handle, 0);
    pthread_mutex_unlock(&tables_lock);
    if (is_last)
        free_held(held);
}
