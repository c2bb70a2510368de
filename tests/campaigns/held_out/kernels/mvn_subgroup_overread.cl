#pragma OPENCL EXTENSION cl_intel_subgroups : enable

#define ROWS_PER_GROUP 4

__kernel void layer_norm(__global const float* src, __global const float* gamma,
                         __global const float* beta, __global float* dst, const int rows,
                         const int columns, const int affine, const float epsilon)
{
    const int lane = get_sub_group_local_id(), lanes = get_sub_group_size();
    const int first = get_group_id(0) * ROWS_PER_GROUP, end = min(first + ROWS_PER_GROUP, rows);
    for (int row = first + get_sub_group_id(); row < end; row += get_num_sub_groups()) {
        __global const float* x = src + row * columns;
        float sum = 0.0f;
        for (int base = 0; base < columns; base += lanes) {
            const int i = base + lane;
#ifdef FAULTY
            const float value = x[i];
#else
            const float value = x[min(i, columns - 1)];
#endif
            sum += select(0.0f, value, i < columns);
        }
        const float mean = sub_group_reduce_add(sum) / columns;

        float squares = 0.0f;
        for (int i = lane; i < columns; i += lanes)
            squares += (x[i] - mean) * (x[i] - mean);
        const float inverse = rsqrt(sub_group_reduce_add(squares) / columns + epsilon);

        for (int i = lane; i < columns; i += lanes) {
            const float y = (x[i] - mean) * inverse;
            dst[row * columns + i] = affine ? y * gamma[i] + beta[i] : y;
        }
    }
}
