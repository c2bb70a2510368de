/* A team streams SET_WIDTH rows of the weights, decodes them in registers, and multiplies them by
 * TEAM_ROWS rows of the input. Neighbouring lanes take neighbouring pieces of 16 terms. */
#include "../reduction/teams.h"
#include "products.h"

#define FOR_EACH_ROW UNROLL for (int r = 0; r < TEAM_ROWS; ++r)
#define FOR_EACH_COLUMN UNROLL for (int c = 0; c < SET_WIDTH; ++c)

typedef union {
    float16 whole;
    values_t parts[PARTS];
} piece_t;

TEAM_KERNEL(KERNEL_NAME)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const index_t team = get_group_id(0) * TEAMS + TEAM;
    const index_t first_row = team / COLUMN_TEAMS * TEAM_ROWS;
    const index_t first_column = team % COLUMN_TEAMS * SET_WIDTH;

    /* Rows and columns past the end repeat the last one, and are not stored. */
    index_t rows[TEAM_ROWS], columns[SET_WIDTH];
    values_t sums[TEAM_ROWS][SET_WIDTH];
    FOR_EACH_ROW {
        rows[r] = min(first_row + r, (index_t)ROWS - 1);
        FOR_EACH_COLUMN sums[r][c] = 0.0f;
    }
    FOR_EACH_COLUMN
        columns[c] = MATRIX_OF(rows[0]) * COLUMNS + min(first_column + c, (index_t)COLUMNS - 1);

    NO_UNROLL for (index_t k = 16 * LANE; k < WEIGHT_TERMS; k += 16 * LANES) {
        piece_t factors[SET_WIDTH];
        FOR_EACH_COLUMN factors[c].whole = load_weights(columns[c], k, PASS_BUFFERS);
        FOR_EACH_ROW {
            const piece_t values = {load_inputs(rows[r], k, PASS_BUFFERS)};
            UNROLL for (int i = 0; i < PARTS; ++i)
                FOR_EACH_COLUMN sums[r][c] += values.parts[i] * factors[c].parts[i];
        }
    }

    FOR_EACH_ROW {
        union {
            per_set_t vector;
            float parts[SET_WIDTH];
        } totals;
        FOR_EACH_COLUMN totals.parts[c] = FOLD(WIDTH, ADD, sums[r][c]);
        totals.vector = team_sum(totals.vector, shared);
        NO_UNROLL for (int c = LANE; c < SET_WIDTH; c += LANES)
            if (first_row + r < ROWS && first_column + c < COLUMNS)
                store_sum(totals.parts[c], first_row + r, first_column + c, PASS_BUFFERS);
    }
}
