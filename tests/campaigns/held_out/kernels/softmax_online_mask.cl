__kernel void attention_softmax(__global const half* scores, __global half* weights,
                                const int rows, const int keys)
{
    const int row = get_global_id(0);
    if (row >= rows)
        return;
    const int first = row * keys;
    float top = -INFINITY, sum = 0.0f;
    for (int i = 0; i < keys; ++i) {
        const float score = vload_half(first + i, scores);
#ifndef FAULTY
        if (score == -INFINITY)
            continue;
#endif
        const float next = fmax(top, score);
        sum = sum * exp(top - next) + exp(score - next);
        top = next;
    }
    for (int i = 0; i < keys; ++i)
        vstore_half_rte(exp(vload_half(first + i, scores) - top) / sum, first + i, weights);
}
