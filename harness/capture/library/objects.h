/* What is known of each object that the program holds. A handle that is not here is never used:
   it may be a number, or belong to an object that is gone. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef enum { NO_OBJECT, MEMORY, SAMPLER, DEVICE_QUEUE, PROGRAM, KERNEL } ObjectKind;

typedef struct {
    ObjectKind kind;
    /* Unlike a handle, this is never given out again. */
    uint64_t serial;
    /* Why no launch that takes it can be recorded, if so. */
    const char* problem;
    /* Of memory: the serial of the object that owns its bytes, and where among those it starts. */
    uint64_t owner, start;
    /* Of a program or a kernel. */
    void* details;
    void (*free_details)(void*);
} Object;

/* Returns the handle, which may be null. Without an owner, an object is its own. */
void* track(void* handle, Object object);
/* All zero if there is none. */
Object tracked(const void* handle);
/* Null if there is none of that kind. */
void* details_of(const void* handle, ObjectKind kind);

void note_retain(const void* handle);
/* Comes before the driver's release, after which another thread may be given the same handle. */
void note_release(const void* handle);
