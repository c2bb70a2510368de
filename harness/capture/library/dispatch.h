/* Puts hooks in the driver's own dispatch tables, through which every loader calls it.

   The program so keeps the driver's real objects, and a function without a hook costs nothing. */
#pragma once
#include <stdbool.h>

#include "opencl.h"

typedef void (*Function)(void);

typedef struct {
    int slot;
    Function function;
} Hook;

/* The conditional makes the compiler check the hook's type. */
#define HOOK(name, hook) {name##_slot, (Function)(1 ? hook : (name##_type)0)}

/* Each list ends with an empty hook. */
extern const Hook platform_hooks[], context_hooks[], memory_hooks[], sampler_hooks[],
    program_hooks[], kernel_hooks[], event_hooks[], launch_hooks[], extension_hooks[];

/* Comes first, since a platform's version tells how long the tables are. */
void adopt_platform(cl_platform_id platform);
/* Hooks the table of an object, if there is one, and returns the object. */
void* adopt(void* object);

/* The driver's own function for an object, or null if it has none. */
Function real_function(const void* object, int slot);
#define REAL(name, object) ((name##_type)real_function(object, name##_slot))
/* Calls it, with the object as its first argument. */
#define CALL(name, object, ...) REAL(name, object)(object, __VA_ARGS__)
/* Whether a query filled the variable. */
#define QUERY(name, object, question, variable) \
    (CALL(name, object, question, sizeof(variable), &(variable), NULL) == CL_SUCCESS)
