/* Kernels that compute each result from the elements at its own place. Each is one paragraph, and
   is built alone, after the macros that its probe defines. */

__kernel void unary(__global const IN* x, __global OUT* out)
{
    const size_t i = get_global_id(0);
    const IN v = x[i];
    out[i] = RESULT;
}

__kernel void ternary(__global const TYPE* x, __global const TYPE* y, __global const TYPE* z,
                      __global TYPE* out)
{
    const size_t i = get_global_id(0);
    const TYPE a = x[i], b = y[i], c = z[i];
    out[i] = RESULT;
}

/* CONVERT(mode) names the conversion. */
__kernel void in_each_mode(__global const IN* x, __global OUT* out)
{
    const size_t i = get_global_id(0);
    out[4 * i] = CONVERT(rte)(x[i]);
    out[4 * i + 1] = CONVERT(rtz)(x[i]);
    out[4 * i + 2] = CONVERT(rtp)(x[i]);
    out[4 * i + 3] = CONVERT(rtn)(x[i]);
}

__kernel void load_half(__global const half* x, __global TYPE* out)
{
    out[get_global_id(0)] = LOAD(get_global_id(0), x);
}

__kernel void store_half(__global const TYPE* x, __global half* out)
{
    STORE(x[get_global_id(0)], get_global_id(0), out);
}

__kernel void halves_through_private(__global const ushort8* x, __global ushort8* out)
{
    const ushort8 bits = x[get_global_id(0)];
    ushort8 stored;
    vstore_half8_rte(vload_half8(0, (__private const half*)&bits), 0, (__private half*)&stored);
    out[get_global_id(0)] = stored;
}
