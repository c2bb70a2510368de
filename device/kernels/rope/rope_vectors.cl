/* An item takes the same columns of one token in ITEM_HEADS heads: two vectors that hold WIDTH
 * pairs, or one vector that is only copied. */
#include "activation.h"
#include "angles.h"

#define TURNED_COLUMNS (PAIRS / WIDTH)
#define COLUMNS (INPUT_X / WIDTH - TURNED_COLUMNS)

#if HEADS_FIRST
#define PLACE(AT, x) AT(b, head, 0, s, x)
#else
#define PLACE(AT, x) AT(b, s, 0, head, x)
#endif
#define LOAD_COLUMN(x) LOAD_VECTOR(WIDTH, input, PLACE(INPUT_AT, x))
#define STORE_COLUMN(x, v)                                                                         \
    STORE_VECTOR(WIDTH, output, PLACE(OUTPUT_AT, x), ACTIVATE_VECTOR(WIDTH, v))

/* Where pair i starts, how far on its partner is once loaded, and how far on the second load is. */
#if PAIRS_HALVES
#define FIRST_OF(i) (i)
#define TO_PARTNER WIDTH
#define TO_SECOND_VECTOR PAIRS
#else
#define FIRST_OF(i) (2 * (i))
#define TO_PARTNER 1
#define TO_SECOND_VECTOR WIDTH
#endif

#define FOR_EACH_PAIR UNROLL for (int i = 0; i < WIDTH; ++i)
#define FOR_EACH_HEAD for (index_t head = first_head; head < end_head; ++head)

typedef VECTOR(float, WIDTH) values_t;
typedef union {
    values_t vectors[2];
    float parts[2 * WIDTH];
} two_vectors_t;

VECTORISED(VECTOR(float, WIDTH)) KERNEL(rope_vectors)(BUFFERS)
{
    const uindex_t item = get_global_id(0);
    const index_t column = item % COLUMNS, token = item / COLUMNS % (INPUT_B * TOKENS);
    const index_t first_head = item / COLUMNS / (INPUT_B * TOKENS) * ITEM_HEADS;
    const index_t end_head = min(first_head + ITEM_HEADS, (index_t)HEADS);
    const index_t b = token / TOKENS, s = token % TOKENS;

#if 2 * PAIRS < INPUT_X
    if (column >= TURNED_COLUMNS) {
        const index_t x = PAIRS + column * WIDTH;
        FOR_EACH_HEAD {
            const values_t values = LOAD_COLUMN(x);
            STORE_COLUMN(x, values);
        }
        return;
    }
#endif

    /* The cosines, and then the sines. */
    two_vectors_t turn;
    const index_t pair = column * WIDTH;
#ifdef COSINES_SIZE
    turn.vectors[0] = LOAD_VECTOR(WIDTH, cosines, TABLE_PLACE(token, pair));
    turn.vectors[1] = LOAD_VECTOR(WIDTH, sines, TABLE_PLACE(token, pair));
#else
    /* Oclgrind 21.10 cannot run sincos. */
    FOR_EACH_PAIR {
        const float angle = angle_of(token, pair + i, PASS_BUFFERS);
        turn.parts[i] = MAGNITUDE * cos(angle);
        turn.parts[WIDTH + i] = MAGNITUDE * sin(angle);
    }
#endif

    const index_t x = FIRST_OF(pair);
    FOR_EACH_HEAD {
        two_vectors_t pairs;
        pairs.vectors[0] = LOAD_COLUMN(x);
        pairs.vectors[1] = LOAD_COLUMN(x + TO_SECOND_VECTOR);
        FOR_EACH_PAIR {
            const int one = FIRST_OF(i), other = one + TO_PARTNER;
            const float first = pairs.parts[one], second = pairs.parts[other];
            pairs.parts[one] = first * turn.parts[i] - second * turn.parts[WIDTH + i];
            pairs.parts[other] = first * turn.parts[WIDTH + i] + second * turn.parts[i];
        }
        const values_t lower = pairs.vectors[0], upper = pairs.vectors[1];
        STORE_COLUMN(x, lower);
        STORE_COLUMN(x + TO_SECOND_VECTOR, upper);
    }
}
