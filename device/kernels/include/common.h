/* Entry points, index types and coordinates. */

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#define KERNEL(name) __kernel void JOIN(name, ENTRY_SUFFIX)
#define GROUP_OF(size) __attribute__((reqd_work_group_size(size, 1, 1)))
/* Tells a CPU compiler that the code is vectorised already. */
#define VECTORISED(type) __attribute__((vec_type_hint(type)))
#if FORCE_INLINING
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#if WIDE_INDEX
typedef long index_t;
typedef ulong uindex_t;
#else
typedef int index_t;
typedef uint uindex_t;
#endif

#if INTEGER_SUM
#define SUM_TYPE int
#else
#define SUM_TYPE float
#endif
typedef SUM_TYPE sum_t;

/* Combines the components of a vector into one. */
#define FOLD(width, combine, v) JOIN(FOLD_, width)(combine, v)
#define FOLD_1(combine, v) (v)
#define FOLD_2(combine, v) combine((v).lo, (v).hi)
#define FOLD_4(combine, v) FOLD_2(combine, combine((v).lo, (v).hi))
#define FOLD_8(combine, v) FOLD_4(combine, combine((v).lo, (v).hi))
/* Oclgrind 21.10 takes component 11 for uninitialised in any swizzle but `.sb`. */
#define FOLD_16(combine, v)                                                                        \
    combine(FOLD_4(combine, combine(combine((v).s0123, (v).s4567), (v).scdef)),                    \
            combine(FOLD_2(combine, (v).s89), combine((v).sa, (v).sb)))
#define ADD(a, b) ((a) + (b))

/* The slowest axis does not wrap round, which saves a division, and lets a surplus item show. */
#define COORDINATE(tensor, axis, n)                                                                \
    (tensor##_RUN_##axis < tensor##_SIZE / tensor##_##axis                                         \
         ? (uindex_t)(n) / tensor##_RUN_##axis % tensor##_##axis                                   \
         : (uindex_t)(n) / tensor##_RUN_##axis)

/* Declares b, f, z, y and x of a tensor's n-th element in memory order. */
#define UNRAVEL(tensor, n)                                                                         \
    const index_t b = COORDINATE(tensor, B, n), f = COORDINATE(tensor, F, n),                      \
                  z = COORDINATE(tensor, Z, n), y = COORDINATE(tensor, Y, n),                      \
                  x = COORDINATE(tensor, X, n)
