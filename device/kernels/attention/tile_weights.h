/* The running softmax of a tile of scores, which items hold as the sums of crews.h. */
#include "tile_jobs.h"

#define SCORES (TILE_KEYS / 2)
/* Each item has a share of two rows, and a float2 holds a number for each. */
#define OF_ROW(pair, i) ((i) / 2 % 2 ? (pair).y : (pair).x)
#define KEY_OF_SCORE(i) ((i) / 4 * 8 + (i) % 2)
#define HAS_EARLY_KEYS (WINDOW + HAS_LENGTHS + SLICES > 1)
#define FOR_EACH_SCORE UNROLL_ON_GPU for (int i = 0; i < SCORES; ++i)

#if HAS_MMA
INLINE float power_of_two(float exponent)
{
    __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
    return exponent;
}
#else
#define power_of_two exp2
#endif

/* Without a cap or an added mask, logits stay unscaled until they become exponents. */
#if defined(SOFTCAP) || ADDED_MASK
#define LOGIT(score) SCORE(score)
#define LOGIT_SCALE 1.0f
#else
#define LOGIT(score) (score)
#define LOGIT_SCALE SCALE
#endif
/* One fma would do, but for huge logits its rounding makes the largest weight overflow. */
#define EXPONENT(logit, top) (((logit) - (top)) * (LOGIT_SCALE * M_LOG2E_F))

/* Turns scores into logits, and gives the largest of each row. */
INLINE float2 masked(float* scores, job_t job, int first_key, uint line, BUFFERS)
{
    const int own_key = first_key + 2 * MEMBER;
    FOR_EACH_SCORE scores[i] = LOGIT(scores[i]);
#if BOOL_MASK || ADDED_MASK
    FOR_EACH_SCORE {
        const int key = clamp(own_key + KEY_OF_SCORE(i), 0, (int)KEYS - 1);
        scores[i] += bias_of(row_in(job.first, line + i / 2 % 2 * 8), key, PASS_BUFFERS);
    }
#endif
    if (first_key < job.common.first || first_key + TILE_KEYS > job.common.stop)
        UNROLL_ON_GPU for (int second = 0; second < 2; ++second) {
            const band_t band = band_of(row_in(job.first, line + 8 * second), PASS_BUFFERS);
            const int first = band.first - own_key, stop = band.stop - own_key;
            FOR_EACH_SCORE {
                const bool is_early = HAS_EARLY_KEYS ? KEY_OF_SCORE(i) < first : false;
                if (i / 2 % 2 == second && (is_early || KEY_OF_SCORE(i) >= stop))
                    scores[i] = -INFINITY;
            }
        }
    float4 largest = vload4(0, scores);
    UNROLL_ON_GPU for (int four = 1; four < SCORES / 4; ++four)
        largest = fmax(largest, vload4(four, scores));
    return fmax(largest.xz, largest.yw);
}

/* Turns logits into weights, and gives the factor of the earlier sums. */
INLINE float2 weighed(float* scores, float2 largest, float2* top, float2* total)
{
    const float2 raised = fmax(*top, largest), fall = EXPONENT(*top, raised);
    const float2 factor = (float2)(power_of_two(fall.x), power_of_two(fall.y));
    FOR_EACH_SCORE scores[i] = power_of_two(EXPONENT(scores[i], OF_ROW(raised, i)));
    float4 added = vload4(0, scores);
    UNROLL_ON_GPU for (int four = 1; four < SCORES / 4; ++four)
        added += vload4(four, scores);
    *top = raised;
    *total = *total * factor + (added.xz + added.yw);
    return factor;
}
