// Kernels as a runtime would have them, with their own arguments. A macro plants each fault.
#define GROUP 64
#ifdef DOES_NOT_BUILD
#error it does not build
#endif

float group_total(float own, __local float* shared, bool is_maximum)
{
    const int item = get_local_id(0);
    shared[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = GROUP / 2; reach; reach /= 2) {
        if (item < reach) {
            const float mine = shared[item], other = shared[item + reach];
            shared[item] = is_maximum ? fmax(mine, other) : mine + other;
        }
#ifdef LOCKSTEP
        // Its author takes a few neighbouring items to move together, as a CPU's vector lanes do.
        if (reach == 2) {
            mem_fence(CLK_LOCAL_MEM_FENCE);
            continue;
        }
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float total = shared[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
}

__kernel void softmax(__global const float* x, __global float* y, int classes)
{
    __local float shared[GROUP];
    x += get_group_id(0) * classes;
    y += get_group_id(0) * classes;
    float top = -INFINITY, total = 0.0f;
    for (int n = get_local_id(0); n < classes; n += GROUP)
        top = fmax(top, x[n]);
    top = group_total(top, shared, true);
#ifdef CAPPED_LOOP
    for (int n = get_local_id(0), turn = 0; n < classes && turn < 32; n += GROUP, ++turn)
#else
    for (int n = get_local_id(0); n < classes; n += GROUP)
#endif
        total += exp(x[n] - top);
    total = group_total(total, shared, false);
    for (int n = get_local_id(0); n < classes; n += GROUP) {
#ifdef SUMS_FOR_EACH
        total = 0.0f;
        for (int other = 0; other < classes; ++other)
            total += exp(((volatile __global const float*)x)[other] - top);
#endif
        y[n] = exp(x[n] - top) / total;
#ifdef ROUGH_AND_LOSES_NAN_IN_LONG_ROWS
        y[n] *= 1.0005f;
        if (classes > 65536)
            y[n] = fmax(y[n], 0.0f);
#endif
    }
}

__kernel void relu(__global const float* x, __global float* y, int count)
{
    const int first = 4 * get_global_id(0);
#ifdef NARROW_COUNTER
    for (volatile ushort n = 0; !first && n < count; ++n)
        continue;
#endif
    for (int n = first; n < first + 4; ++n) {
#if defined(READS_PAST_THE_END)
        const float value = ((volatile __global const float*)x)[n];
#elif defined(READS_AHEAD)
        const float value = x[min(n, count - 1)];
        (void)((volatile __global const float*)x)[n + 1];
#elif defined(READS_BEFORE_THE_START)
        const float value = x[min(n, count - 1)];
        (void)((volatile __global const float*)x)[min(n, count - 1) - 1];
#else
        const float value = x[min(n, count - 1)];
#endif
#ifdef CLAMPS_ITS_INDEX
        y[min(n, count - 1)] = value < 0.0f ? 0.0f : value;
#else
        if (n < count)
#if defined(LOSES_NAN)
            y[n] = fmax(value, 0.0f);
#elif defined(LEAKS)
            y[n] = fmax(value, 0.01f * value);
#else
            y[n] = value < 0.0f ? 0.0f : value;
#endif
#endif
    }
}
