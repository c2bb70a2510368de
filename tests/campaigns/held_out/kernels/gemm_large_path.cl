#define GEMM_ARGUMENTS                                                                      \
    __global const float* a, __global const float* b, __global float* c, const float alpha, \
        const int M, const int N, const int K, const int a_m, const int a_k, const int b_k, \
        const int b_n

__kernel void sgemm_direct(GEMM_ARGUMENTS)
{
    const int n = get_global_id(0), m = get_global_id(1);
    if (m >= M || n >= N)
        return;
    float sum = 0.0f;
    for (int k = 0; k < K; ++k)
        sum += a[m * a_m + k * a_k] * b[k * b_k + n * b_n];
    c[m * N + n] = alpha * sum;
}

#define ACCUMULATE(k)                                              \
    for (int i = 0; i < 4; ++i)                                    \
        for (int j = 0; j < 4; ++j)                                \
            sums[i][j] += a[min(m + i, M - 1) * a_m + (k) * a_k] * \
                          b[(k) * b_k + min(n + j, N - 1) * b_n]

__kernel void sgemm_tiled(GEMM_ARGUMENTS)
{
    const int n = get_global_id(0) * 4, m = get_global_id(1) * 4;
    if (m >= M || n >= N)
        return;
    float sums[4][4] = {{0.0f}};
    int k = 0;
    for (; k + 4 <= K; k += 4) {
        ACCUMULATE(k);
        ACCUMULATE(k + 1);
        ACCUMULATE(k + 2);
        ACCUMULATE(k + 3);
    }
#ifndef FAULTY
    for (; k < K; ++k)
        ACCUMULATE(k);
#endif
    for (int i = 0; i < 4 && m + i < M; ++i)
        for (int j = 0; j < 4 && n + j < N; ++j)
            c[(m + i) * N + n + j] = alpha * sums[i][j];
}
