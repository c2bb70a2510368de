__kernel void mul_mat_qk(__global const half* queries, __global const half* keys,
                         __global half* scores, const float scale, const int count,
                         const int heads, const int M, const int N, const int K,
                         const int key_batches, const int key_heads)
{
    const int i = get_global_id(0);
    if (i >= count)
        return;
    const int row = i / N, matrix = row / M;
#ifdef FAULTY
    const int key_matrix = matrix % (key_batches * key_heads);
#else
    const int key_matrix = matrix / heads % key_batches * key_heads + matrix % heads % key_heads;
#endif
    __global const half* q = queries + row * K;
    __global const half* k = keys + (key_matrix * N + i % N) * K;
    float8 sums = 0.0f;
    for (int j = 0; j < K / 8; ++j)
        sums += vload_half8(j, q) * vload_half8(j, k);
    const float4 four = sums.lo + sums.hi;
    vstore_half_rte(scale * (four.x + four.y + four.z + four.w), i, scores);
}
