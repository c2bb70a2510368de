/* Other extensions, and NVIDIA's inline PTX. Each kernel is one paragraph, and is built alone, after
   the macros that its probe defines. */

/* `out` starts as zeros. Each addend has bits in both halves of the sum. */
__kernel void long_atomics(__global const int* x, volatile __global long* out)
{
    atom_add(out, (long)x[get_global_id(0)] * 0x10000001);
}

__kernel void ptx_dot(__global const int* x, __global const int* y, __global const int* z,
                      __global int* out)
{
    const size_t i = get_global_id(0);
    int sum;
    __asm__("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(sum) : "r"(x[i]), "r"(y[i]), "r"(z[i]));
    out[i] = sum;
}

/* Only every second warp shuffles. */
__kernel void ptx_shuffle(__global const int* x, __global int* out)
{
    int value = x[get_global_id(0)];
    if (get_local_id(0) / 32 % 2)
        __asm__ volatile("shfl.sync.bfly.b32 %0, %0, 31, 31, 0xffffffff;" : "+r"(value));
    out[get_global_id(0)] = value;
}
