/* Follows kernels, and the arguments that are set on them. */
#pragma once
#include "opencl.h"
#include "origin.h"

/* What the program last gave for one parameter. */
typedef struct {
    size_t size;
    /* Empty for local memory. */
    Text value;
    /* Of the object whose handle the value was at that time, or 0. */
    uint64_t serial;
    const char* problem;
} Given;

typedef struct {
    char* name;
    /* The program lives as long as its kernels, whoever releases it. */
    cl_program program;
    Origin* origin;
    /* Of the origin and the name. */
    uint64_t digest;
    const char* problem;
    cl_uint count;
    Given given[];
} Kernel;

/* For shared virtual memory, and for Intel's kind of it. */
void note_pointer_argument(cl_kernel handle, cl_uint index, const void* pointer);
