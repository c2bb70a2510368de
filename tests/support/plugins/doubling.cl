#ifndef SPINS
#define SPINS 1
#endif

__kernel void twice(__global const volatile float* input, __global float* output)
{
    const size_t i = get_global_id(0);
    float value = 0.0f;
    for (int spin = 0; spin < SPINS; ++spin)
        value = input[i];
    output[i] = 2.0f * value;
}
