/* COMBINED(a, b) applies the case's mode to two float variables, or two vectors. */
#include "result.h"

#define COMBINED(a, b) JOIN(COMBINE_, MODE)(a, b)
#define COMBINE_SUM(a, b) (a + b)
#define COMBINE_SUB(a, b) (a - b)
#define COMBINE_PROD(a, b) (a * b)
#define COMBINE_DIV(a, b) (a / b)
#define COMBINE_POW(a, b) pow(a, b)
#define COMBINE_MAX(a, b) LARGER(a, b)
#define COMBINE_MIN(a, b) SMALLER(a, b)
