/* Kernels that measure the device itself. VECTOR is its native float vector, and VECTOR4 is
   that or, if it is narrower, float4. */

/* Tells a CPU compiler that the code is vectorised already. */
#define VECTORISED __attribute__((vec_type_hint(VECTOR))) __kernel void

VECTORISED copy(__global const VECTOR4* from, __global VECTOR4* to)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}

/* The buffer holds zeros, so nothing is written, and the cache is left clean. */
VECTORISED read_through(__global VECTOR4* lines)
{
    if (any(lines[get_global_id(0)] > 1.0f))
        lines[0] = 0.0f;
}

#define FOUR(each, n) each(n##0) each(n##1) each(n##2) each(n##3)
#define EACH_CHAIN(each) FOUR(each, a) FOUR(each, b) FOUR(each, c)
#define DECLARE(name) VECTOR name = (start += 1.0f);
#define STEP(name) name = name * factor + addend;
#define COLLECT(name) +name

/* Twelve independent chains hide the latency of a multiply-add. */
VECTORISED multiply_add(__global VECTOR* results, float factor, float addend, int rounds)
{
    /* From memory, or the compiler would see that a vector's components are equal. */
    VECTOR start = results[get_global_id(0)];
    EACH_CHAIN(DECLARE)
    for (int round = 0; round < rounds; ++round) {
        EACH_CHAIN(STEP) EACH_CHAIN(STEP) EACH_CHAIN(STEP) EACH_CHAIN(STEP)
    }
    results[get_global_id(0)] = EACH_CHAIN(COLLECT);
}
