/* A job's scores never leave the registers: as fragments they are one side of the product with the
 * values. Keys and values take turns in one ring. */
#include "tile_weights.h"

#define KEY_SLABS ((HEAD_SIZE + 63) / 64)
#define VALUE_SLABS ((VALUE_SIZE + 63) / 64)
#define STAGE_SLABS (KEY_SLABS > VALUE_SLABS ? KEY_SLABS : VALUE_SLABS)
#define SUMS (RESULT_COLUMNS / 2)
#define FOR_EACH_SUM UNROLL_ON_GPU for (int i = 0; i < SUMS; ++i)

INLINE place_t corner_at(int line, int head, int b)
{
    const place_t corner = {{0, head, line, b, 0}};
    return corner;
}
#define OWN_CORNER corner_at(job.first.query, job.first.head, job.first.b)

#define LOAD_SLABS(to, slabs, lines, name, corner, signals)                                        \
    UNROLL_ON_GPU for (int slab = 0; slab < slabs; ++slab)                                         \
        LOAD_BOX(to + slab * lines * LINE_CHUNKS, lines, name, moved(corner, 0, 64 * slab), signals)
#define FILL_QUERIES LOAD_SLABS(queries, KEY_SLABS, RESULT_LINES, QUERY, OWN_CORNER, of_queries)
#define FILL(name, at, n)                                                                          \
    LOAD_SLABS(ring[at.stage], name##_SLABS, TILE_KEYS, name,                                      \
               corner_at(job.first_key + (n) * TILE_KEYS, (uint)job.first.head / GROUP,            \
                         job.first.b), signals + at.stage)

#if OVERLAPS && CREWS > 1
/* Crews take turns to start their products, so that one weighs while the others multiply. */
#define AWAIT_TURN() __asm__ volatile("bar.sync %0, 256;" ::"r"(2 + crew) : "memory")
#define PASS_TURN()                                                                                \
    __asm__ volatile("bar.arrive %0, 256;" ::"r"(crew + 1 < CREWS ? 3 + crew : 2) : "memory")
#else
#define AWAIT_TURN()
#define PASS_TURN()
#endif

#if SLICES > 1
#define TILE_ROWS (TILE_HEADS * TILE_QUERIES)
/* A row's sums, then its largest logit and its total. */
#define KEPT (VALUE_SIZE + 4)
#define KEPT_ROW(slice, line)                                                                      \
    (slice_sums + (((index_t)job.tile * TILE_ROWS + (line)) * SLICES + (slice)) * KEPT)

INLINE void join_slices(job_t job, BUFFERS)
{
    NO_UNROLL for (uint place = ITEM; place < TILE_ROWS * VALUE_SIZE / 4; place += STORING_ITEMS) {
        const uint line = place / (VALUE_SIZE / 4), column = place % (VALUE_SIZE / 4) * 4;
        if (job.first.query + line / TILE_HEADS >= QUERIES)
            break;
        float2 scales[SLICES];
        float4 parts[SLICES], sum = 0.0f;
        float top = LOWEST_TOP, total = 0.0f;
        UNROLL_ON_GPU for (int slice = 0; slice < SLICES; ++slice) {
            scales[slice] = READ(float, 2, KEPT_ROW(slice, line) + VALUE_SIZE);
            parts[slice] = READ(float, 4, KEPT_ROW(slice, line) + column);
            top = fmax(top, scales[slice].x);
        }
        UNROLL_ON_GPU for (int slice = 0; slice < SLICES; ++slice) {
            const float factor = power_of_two((scales[slice].x - top) * M_LOG2E_F);
            total += factor * scales[slice].y;
            sum += factor * parts[slice];
        }
        const row_t row = row_in(job.first, line);
        sum *= 1.0f / divisor_of(row, top, total, PASS_BUFFERS);
        UNROLL for (int i = 0; i < 4; ++i)
            STORE(output, RESULT_AT(row, column + i), ((const float*)&sum)[i]);
    }
}
#endif

GROUP_OF(GROUP_SIZE) VECTORISED(int4)
KERNEL(attention_tensor_tiles)(BUFFERS)
{
    __local chunk_t ring[STAGES][STAGE_SLABS * TILE_KEYS * LINE_CHUNKS] SLABS_ALIGNED;
    __local chunk_t queries[KEY_SLABS * RESULT_LINES * LINE_CHUNKS] SLABS_ALIGNED;
    DECLARE_STAGING;
    __local signals_t signals[STAGES + 1];
    __local signals_t* of_queries = signals + STAGES;
    DECLARE_EXCHANGE(STORING_ITEMS);
    const uint crew = own_crew();
    uint number = get_group_id(0);
    cursor_t at = {0, 0}, query_at = {0, 0};
#if HAS_BULK
    /* Jobs differ in length, so a counter deals them out. The number comes with the queries. */
    __local volatile uint dealt;
#endif
    open_ring(signals, STAGES + 1, PASS_BUFFERS);

#if HAS_BULK
    if (crew == CREWS) {
        YIELD_REGISTERS();
        if (ITEM == STORING_ITEMS)
            NO_UNROLL for (;; query_at = next_stage(query_at, 1)) {
                const job_t job = job_of(min(number, (uint)JOBS - 1), PASS_BUFFERS);
                AWAIT_EMPTY(of_queries, query_at);
                dealt = number;
                const uint query_bytes = 128 * KEY_SLABS * lines_of(QUERY_VIEW);
                EXPECT(of_queries, query_at, number < JOBS ? query_bytes : 0);
                if (number >= JOBS)
                    break;
                FILL_QUERIES;
#define SEND(name)                                                                                 \
    AWAIT_EMPTY(signals, at);                                                                      \
    EXPECT(signals, at, 128 * name##_SLABS * TILE_KEYS);                                           \
    FILL(name, at, n);                                                                             \
    at = next_stage(at, STAGES)
                NO_UNROLL for (int n = 0; n < job.count; ++n) {
                    SEND(KEY);
                    SEND(VALUE);
                }
#if JOBS > WORKERS
                number = WORKERS + counted(counters + COUNTERS_SIZE - 1, JOBS);
#else
                break;
#endif
            }
        return;
    }
#define TAKE_NEXT_JOB                                                                              \
    (JOBS > WORKERS && (await_phase(&of_queries->full, query_at.phase), number = dealt) < JOBS)
#else
#define TAKE_NEXT_JOB ((number += WORKERS) < JOBS)
#endif
    TAKE_REGISTERS();
    if (crew == CREWS - 1)
        PASS_TURN();

    const uint line = 64 * crew + OWN_LINE(0);
    const operand_t own_queries = operand(queries + 64 * crew * LINE_CHUNKS, RESULT_LINES, false);
    NO_UNROLL do {
        const job_t job = job_of(number, PASS_BUFFERS);
        FETCH_COUNTER(job.tile);
        float sums[SUMS];
        uint4 weights[TILE_KEYS / 16];
        float2 top = LOWEST_TOP, total = 0.0f, factor;
        FOR_EACH_SUM sums[i] = 0.0f;
        RECEIVE(of_queries, query_at, FILL_QUERIES);

#define START_SCORES(at, n)                                                                        \
    float scores[SCORES];                                                                          \
    RECEIVE(signals, at, FILL(KEY, at, n));                                                        \
    BEGIN_PRODUCTS();                                                                              \
    UNROLL_ON_GPU for (int part = 0; part < (HEAD_SIZE + 15) / 16; ++part)                         \
        MULTIPLY(WITH_KEYS, scores, TILE_KEYS, own_queries,                                        \
                 operand(ring[at.stage], TILE_KEYS, false), part, part > 0);                       \
    END_PRODUCTS()
#define WEIGH_SCORES(at, n)                                                                        \
    PIN("+f", scores, SCORES);                                                                     \
    free_stage(signals, at);                                                                       \
    if (n + 1 == job.count)                                                                        \
        free_stage(of_queries, query_at);                                                          \
    float2 largest = masked(scores, job, job.first_key + n * TILE_KEYS, line, PASS_BUFFERS);       \
    COMBINE_IN_QUAD(fmax, largest);                                                                \
    factor = weighed(scores, largest, &top, &total)
#define ROUND_WEIGHTS                                                                              \
    UNROLL_ON_GPU for (int pair = 0; pair < SCORES / 2; ++pair)                                    \
        ((uint*)weights)[pair] = rounded_pair(vload2(pair, scores))
#define START_SUMS(at, n)                                                                          \
    FOR_EACH_SUM sums[i] *= OF_ROW(factor, i);                                                     \
    RECEIVE(signals, at, FILL(VALUE, at, n));                                                      \
    PIN("+f", sums, SUMS);                                                                         \
    PIN("+r", (uint*)weights, SCORES / 2);                                                         \
    BEGIN_PRODUCTS();                                                                              \
    UNROLL_ON_GPU for (int part = 0; part < TILE_KEYS / 16; ++part)                                \
        MULTIPLY_HELD(WITH_VALUES, sums, RESULT_COLUMNS, weights[part],                            \
                      operand(ring[at.stage], TILE_KEYS, true), part, true);                       \
    END_PRODUCTS()
#define END_SUMS(at)                                                                               \
    AWAIT_PRODUCTS(0);                                                                             \
    PIN("+f", sums, SUMS);                                                                         \
    free_stage(signals, at)

        int n = 0;
        /* PoCL 5.0 miscompiles a barrier in a loop that might not run. */
        NO_UNROLL do {
            START_SCORES(at, n);
            AWAIT_PRODUCTS(0);
            WEIGH_SCORES(at, n);
            ROUND_WEIGHTS;
            at = next_stage(at, STAGES);
#if OVERLAPS
            /* The tensor cores add up one tile's values while the next one's scores are weighed. */
            NO_UNROLL while (++n < job.count) {
                const cursor_t ahead = next_stage(at, STAGES);
                AWAIT_TURN();
                START_SCORES(ahead, n);
                START_SUMS(at, n - 1);
                PASS_TURN();
                AWAIT_PRODUCTS(1);
                WEIGH_SCORES(ahead, n);
                PIN("+f", scores, SCORES);
                /* This returns at once. Without its loop, the compiler waits before it weighs. */
                RECEIVE(signals, at, );
                END_SUMS(at);
                ROUND_WEIGHTS;
                at = next_stage(ahead, STAGES);
            }
#endif
            START_SUMS(at, n);
            END_SUMS(at);
            at = next_stage(at, STAGES);
        } while (!OVERLAPS && ++n < job.count);
        query_at = next_stage(query_at, 1);
        COMBINE_IN_QUAD(ADD, total);
        top = fmax(top * LOGIT_SCALE, LOWEST_TOP);

#if SLICES > 1
        UNROLL_ON_GPU for (int pair = 0; pair < VALUE_SIZE / 4; ++pair)
            if (line + pair % 2 * 8 < TILE_ROWS) {
                __global float* kept = KEPT_ROW(job.slice, line + pair % 2 * 8);
                WRITE(float, 2, kept + pair / 2 * 8 + 2 * MEMBER) = vload2(pair, sums);
                if (pair < 2 && MEMBER == 0)
                    WRITE(float, 2, kept + VALUE_SIZE) =
                        (float2)(OF_ROW(top, 2 * pair), OF_ROW(total, 2 * pair));
            }
        if (is_last_slice(job.tile, job.slice, PASS_BUFFERS))
            join_slices(job, PASS_BUFFERS);
#else
        factor.x = 1.0f / divisor_of(row_in(job.first, line), top.x, total.x, PASS_BUFFERS);
        factor.y = 1.0f / divisor_of(row_in(job.first, line + 8), top.y, total.y, PASS_BUFFERS);
        FOR_EACH_SLAB {
            const place_t start = moved(OWN_CORNER, 0, SLAB_START(slab));
            BEGIN_SLAB();
            UNROLL_ON_GPU for (int pair = 0; pair < SLAB_COLUMNS / 4; ++pair) {
                const float2 results =
                    vload2(SLAB_START(slab) / 4 + pair, sums) * OF_ROW(factor, 2 * pair);
                PUT_PAIR(start, line + pair % 2 * 8, pair / 2 * 8 + 2 * MEMBER, results);
            }
            END_SLAB(start);
        }
#endif
    } while (TAKE_NEXT_JOB);
    AWAIT_STORES(0);
}
