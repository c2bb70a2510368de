/* Follows programs from their source to their build. */
#pragma once
#include "opencl.h"
#include "origin.h"

/* That of its last build. The caller releases it. */
Origin* origin_of_program(cl_program program);
