#define GROUP 8
#define LANES ((int8)(0, 1, 2, 3, 4, 5, 6, 7))

// Eight values from `at`, with zeros past the end of the row.
inline float8 load_block(__global const half* row, const int at, const int cols)
{
    if (at + 8 <= cols)
        return vload_half8(0, row + at);
    float part[8];
    for (int i = 0; i < 8; ++i)
        part[i] = at + i < cols ? vload_half(at + i, row) : 0.0f;
    return vload8(0, part);
}

inline void store_block(float8 value, __global half* row, const int at, const int cols)
{
    if (at + 8 <= cols) {
        vstore_half8_rte(value, 0, row + at);
        return;
    }
    for (int i = at; i < cols; ++i) {
        vstore_half_rte(value.s0, i, row);
        value = value.s12345670;
    }
}

inline float sum_of_lanes(const float8 v)
{
    return dot(v.lo + v.hi, (float4)(1.0f));
}

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void layernorm_h8(__global const half* src,
#if AFFINE
                  __global const half* gamma, __global const half* beta,
#endif
                  __global half* dst, const int cols, const float epsilon)
{
    __local float sums[GROUP], squares[GROUP];
    const int lid = get_local_id(0);
    src += get_group_id(0) * cols;
    dst += get_group_id(0) * cols;

    float8 acc = (float8)(0.0f);
    for (int at = lid * 8; at < cols; at += GROUP * 8)
        acc += load_block(src, at, cols);
    sums[lid] = sum_of_lanes(acc);
    barrier(CLK_LOCAL_MEM_FENCE);
    const float mean = sum_of_lanes(vload8(0, sums)) / cols;

    acc = (float8)(0.0f);
    for (int at = lid * 8; at < cols; at += GROUP * 8) {
#ifdef FAULTY
        const float8 centred = load_block(src, at, cols) - mean;
#else
        const float8 centred =
            select((float8)(0.0f), load_block(src, at, cols) - mean, at + LANES < cols);
#endif
        acc = fma(centred, centred, acc);
    }
    squares[lid] = sum_of_lanes(acc);
    barrier(CLK_LOCAL_MEM_FENCE);
    const float inverse = rsqrt(sum_of_lanes(vload8(0, squares)) / cols + epsilon);

    for (int at = lid * 8; at < cols; at += GROUP * 8) {
        float8 value = (load_block(src, at, cols) - mean) * inverse;
#if AFFINE
        value = fma(value, load_block(gamma, at, cols), load_block(beta, at, cols));
#endif
        store_block(value, dst, at, cols);
    }
}
