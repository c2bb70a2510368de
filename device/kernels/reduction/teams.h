/* A team of LANES work items shares SET_WIDTH sets; see teams.py. */
#include "memory.h"

#define GROUP_SIZE (LANES * TEAMS)
#define TEAM_KERNEL(name) GROUP_OF(GROUP_SIZE) VECTORISED(VECTOR(float, WIDTH)) KERNEL(name)

typedef VECTOR(float, WIDTH) values_t;     /* one load */
typedef VECTOR(float, SET_WIDTH) per_set_t; /* one number for each of the team's sets */

/* Neighbouring work items read neighbouring memory. */
#if ACROSS_SETS
#define LANE_PITCH TEAMS
#define TEAM_PITCH 1
#else
#define LANE_PITCH 1
#define TEAM_PITCH LANES
#endif
#define LANE ((int)((uint)get_local_id(0) / LANE_PITCH % LANES))
#define TEAM ((int)((uint)get_local_id(0) / TEAM_PITCH % TEAMS))

/* A surplus team must still reach the barriers, so it repeats the last one and stores nothing. */
#define WANTED_SET (((index_t)((uindex_t)get_group_id(0) % SET_GROUPS) * TEAMS + TEAM) * SET_WIDTH)
#define TEAM_IS_NEEDED (SETS % (TEAMS * SET_WIDTH) == 0 || WANTED_SET < SETS)
#define FIRST_SET (TEAM_IS_NEEDED ? WANTED_SET : SETS - SET_WIDTH)

#define LOAD_MEMBERS(set, member)                                                                  \
    LOAD_REAL(WIDTH, input, INPUT_OFFSET + INPUT_SET(set) + INPUT_MEMBER(member))
#define STORE_MEMBERS(set, member, values)                                                         \
    STORE_VECTOR(WIDTH, output, OUTPUT_OFFSET + OUTPUT_SET(set) + OUTPUT_MEMBER(member), values)

#if ACROSS_SETS
#define PER_SET(combine, values) (values)
#else
#define PER_SET(combine, values) FOLD(WIDTH, combine, values)
#endif

/* DEFINE_TEAM_REDUCTION combines one value from each lane in a fixed order, and gives the result to
 * all of them. */
#if SHUFFLES
/* The value of the item whose number differs in that bit. */
INLINE per_set_t shuffled(per_set_t value, int bit)
{
    union {
        per_set_t vector;
        float parts[SET_WIDTH];
    } passed = {value};
    UNROLL for (int i = 0; i < SET_WIDTH; ++i)
        __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(passed.parts[i]) : "r"(bit));
    return passed.vector;
}

/* The lanes of a team that are in one warp need no barrier. */
#define WARP_LANES (LANE_PITCH >= 32 ? 1 : LANE_PITCH * LANES > 32 ? 32 / LANE_PITCH : LANES)
#define DEFINE_TEAM_REDUCTION(name, combine)                                                       \
    INLINE per_set_t name(per_set_t value, __local per_set_t* shared)                              \
    {                                                                                              \
        UNROLL for (int reach = 1; reach < WARP_LANES; reach *= 2) {                               \
            /* Every lane must shuffle once, however often `combine` uses its operands. */         \
            const per_set_t other = shuffled(value, reach * LANE_PITCH);                           \
            value = combine(value, other);                                                         \
        }                                                                                          \
        if (LANES == WARP_LANES)                                                                   \
            return value;                                                                          \
        shared[get_local_id(0)] = value;                                                           \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        value = shared[TEAM * TEAM_PITCH];                                                         \
        UNROLL for (int lane = WARP_LANES; lane < LANES; lane += WARP_LANES)                       \
            value = combine(value, shared[TEAM * TEAM_PITCH + lane * LANE_PITCH]);                 \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return value;                                                                              \
    }
#else
#define DEFINE_TEAM_REDUCTION(name, combine)                                                       \
    INLINE per_set_t name(per_set_t value, __local per_set_t* shared)                              \
    {                                                                                              \
        if (LANES == 1)                                                                            \
            return value;                                                                          \
        const int mine = get_local_id(0);                                                          \
        shared[mine] = value;                                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        for (int reach = LANES / 2; reach > 0; reach /= 2) {                                       \
            if (LANE < reach)                                                                      \
                shared[mine] = combine(shared[mine], shared[mine + reach * LANE_PITCH]);           \
            barrier(CLK_LOCAL_MEM_FENCE);                                                          \
        }                                                                                          \
        value = shared[TEAM * TEAM_PITCH];                                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return value;                                                                              \
    }
#endif

DEFINE_TEAM_REDUCTION(team_sum, ADD)
DEFINE_TEAM_REDUCTION(team_max, fmax)
