/* A lone item multiplies ITEM_ROWS rows of the input by ITEM_PANELS panels, one after another.
 * It adds up the products of a span of codes, and scales only their sum. */
#include "panels.h"

#define FOR_EACH_ROW UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
/* Few rows keep several sums each, so that no multiply-add waits for the last. */
#define CHAINS (ITEM_ROWS > 2 ? 1 : 2)
#define FOR_EACH_PIECE UNROLL for (int piece = 0; piece < SPAN / 16; ++piece)

/* Some inputs of one row, as floats, and with zeros past its end. */
typedef floats_t span_t[SPAN / 16];

#if DENORMAL_CODES
/* Scales a span to the top of f32's range, so that its products with denormal codes are normal.
 * Gives the power of two by which 2^23 times their sum is to be multiplied. All this is exact, but
 * for inputs below 2^-100 of the span's largest. An infinity makes the sum NaN. */
INLINE float lift(__local floats_t* span)
{
    uint16 exponents = as_uint(FLT_MIN);
    FOR_EACH_PIECE exponents = max(exponents, as_uint16(span[piece].all) & EXPONENT_BITS);
    const uint unit = FOLD(16, max, exponents);
    const float two_over_unit = as_float(EXPONENT_BITS - unit);
    words_t powers;
    UNROLL for (int i = 0; i < 16; ++i)
        powers.of[i] = (127 + 125 - PLACE(i)) << 23;
    FOR_EACH_PIECE span[piece].all = span[piece].all * two_over_unit * as_float16(powers.all);
    return as_float(unit);
}
#endif

/* A CPU's own prefetcher stops at each page, and OpenCL's `prefetch` gains nothing. These go to the
 * second cache, and do not fault past the end of a buffer. */
INLINE void fetch_ahead(index_t panel, index_t run, BUFFERS)
{
#if HAS_PREFETCH
    const index_t later = run + 16;
    UNROLL for (int word = 0; word < CODE_BITS; ++word)
        __builtin_prefetch(code_panels + CODES_AT(panel, later) + 16 * word, 0, 2);
    __builtin_prefetch(scale_panels + SHARED_AT(panel, 32 * later, CODE_GROUP), 0, 2);
#if HAS_OFFSETS || HAS_ZERO_POINTS
    __builtin_prefetch(shift_panels + SHARED_AT(panel, 32 * later, CODE_GROUP), 0, 2);
#endif
#endif
}

LONE_KERNEL(KERNEL_NAME)(BUFFERS)
{
    __local span_t staged[CHUNK_RUNS * 32 / SPAN][ITEM_ROWS];
    __local float totals[CHUNK_RUNS * 32 / SPAN][ITEM_ROWS];
#if DENORMAL_CODES
    __local float units[CHUNK_RUNS * 32 / SPAN][ITEM_ROWS];
#endif

    const index_t first_row = get_group_id(0) / PANEL_BLOCKS * ITEM_ROWS;
    const index_t first_panel = get_group_id(0) % PANEL_BLOCKS * ITEM_PANELS;
    const int rows = min(ROWS - first_row, (index_t)ITEM_ROWS);
    const int panels = min(PANELS - first_panel, (index_t)ITEM_PANELS);
    floats_t sums[ITEM_PANELS][ITEM_ROWS];
    NO_UNROLL for (int p = 0; p < panels; ++p)
        FOR_EACH_ROW sums[p][r].all = 0.0f;

    NO_UNROLL for (index_t first_run = 0; first_run < RUNS; first_run += CHUNK_RUNS) {
        const int runs = min(RUNS - first_run, (index_t)CHUNK_RUNS);
        NO_UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
            NO_UNROLL for (int span = 0; span < runs * 32 / SPAN; ++span) {
                float16 total = 0.0f;
                FOR_EACH_PIECE {
                    const index_t k = 32 * first_run + SPAN * span + 16 * piece;
                    float16 values = 0.0f;
                    if (r < rows && k < WEIGHT_TERMS)
                        values = load_inputs(first_row + r, k, PASS_BUFFERS);
                    total += staged[span][r][piece].all = values;
                }
                totals[span][r] = FOLD(16, ADD, total);
#if DENORMAL_CODES
                units[span][r] = lift(staged[span][r]);
#endif
            }

        NO_UNROLL for (int p = 0; p < panels; ++p) {
            const index_t panel = MATRIX_OF(first_row) * PANELS + first_panel + p;
            NO_UNROLL for (int place = 0; place < runs; ++place) {
                const index_t run = first_run + place;
                __global const uint16* words =
                    (__global const uint16*)(code_panels + CODES_AT(panel, run));
                fetch_ahead(panel, run, PASS_BUFFERS);
                UNROLL for (int first = 0; first < 32; first += SPAN) {
                    const int span = place * (32 / SPAN) + first / SPAN;
#if HAS_OFFSETS || HAS_ZERO_POINTS
                    const float16 shift = LOAD_SHARED(shift, panel, 32 * run + first);
#endif
                    float16 parts[ITEM_ROWS][CHAINS];
                    UNROLL for (int i = 0; i < SPAN; ++i) {
                        float16 code = code_of(words, first + i);
#if HAS_ZERO_POINTS && !DENORMAL_CODES
                        code -= shift;
#endif
                        FOR_EACH_ROW {
                            /* Adding 0 avoids a plain multiplication, which denormals slow. */
                            const float16 before = i < CHAINS ? 0.0f : parts[r][i % CHAINS];
                            const float value = staged[span][r][i / 16].of[i % 16];
                            parts[r][i % CHAINS] = before + code * value;
                        }
                    }
                    const float16 scale = LOAD_SHARED(scale, panel, 32 * run + first);
                    FOR_EACH_ROW {
                        UNROLL for (int chain = 1; chain < CHAINS; ++chain)
                            parts[r][0] += parts[r][chain];
#if DENORMAL_CODES
                        parts[r][0] = parts[r][0] * 0x1p23f * units[span][r];
#if HAS_ZERO_POINTS
                        parts[r][0] -= shift * totals[span][r];
#elif CODE_ZERO
                        parts[r][0] -= CODE_ZERO * totals[span][r];
#endif
#endif
                        sums[p][r].all += scale * parts[r][0];
#if HAS_OFFSETS
                        sums[p][r].all += shift * totals[span][r];
#endif
                    }
                }
            }
        }
    }

    const int columns = min(COLUMNS - 16 * first_panel, (index_t)16 * ITEM_PANELS);
    NO_UNROLL for (int r = 0; r < rows; ++r)
        NO_UNROLL for (int c = 0; c < columns; ++c) {
            const float sum = sums[c / 16][r].of[c % 16];
            store_sum(sum, first_row + r, 16 * first_panel + c, PASS_BUFFERS);
        }
}
