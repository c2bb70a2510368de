// The last one to three values of a row, filled up with zeros.
inline float4 load_rest(__global const float* from, const int rest)
{
    if (rest == 3)
        return (float4)(vload2(0, from), from[2], 0.0f);
    if (rest == 2)
        return (float4)(vload2(0, from), 0.0f, 0.0f);
    return (float4)(from[0], 0.0f, 0.0f, 0.0f);
}

__kernel void matmul_nt(__global const float* a, __global const float* b, __global float* c,
                        const int count, const int m, const int n, const int k, const int a_outer,
                        const int a_inner, const int b_outer, const int b_inner)
{
    const int item = get_global_id(0);
    if (item >= count)
        return;
    const int tiles = (n + 3) / 4;
    const int col = item % tiles * 4, row = item / tiles % m, batch = item / tiles / m;
    const int inners = max(a_inner, b_inner);
    const int outer = batch / inners, inner = batch % inners;

    const int a_matrix = outer % a_outer * a_inner + inner % a_inner;
#ifdef FAULTY
    const int b_matrix = batch % (b_outer * b_inner);
#else
    const int b_matrix = outer % b_outer * b_inner + inner % b_inner;
#endif

    // Columns past the last repeat it, and are not stored.
    const int4 rows = (b_matrix * n + min(col + (int4)(0, 1, 2, 3), (int4)(n - 1))) * k;
    a += (a_matrix * m + row) * k;

    float4 acc = (float4)(0.0f);
    int i = 0;
    for (; i + 4 <= k; i += 4) {
        const float4 x = vload4(0, a + i);
        const int4 at = rows + i;
        acc += (float4)(dot(x, vload4(0, b + at.x)), dot(x, vload4(0, b + at.y)),
                        dot(x, vload4(0, b + at.z)), dot(x, vload4(0, b + at.w)));
    }
    if (i < k) {
        const int rest = k - i;
        const float4 x = load_rest(a + i, rest);
        const int4 at = rows + i;
        acc += (float4)(dot(x, load_rest(b + at.x, rest)), dot(x, load_rest(b + at.y, rest)),
                        dot(x, load_rest(b + at.z, rest)), dot(x, load_rest(b + at.w, rest)));
    }

    c += (batch * m + row) * n + col;
    const int left = n - col;
    if (left >= 4)
        vstore4(acc, 0, c);
    else if (left == 3)
        vstore3(acc.xyz, 0, c);
    else if (left == 2)
        vstore2(acc.xy, 0, c);
    else
        *c = acc.x;
}
