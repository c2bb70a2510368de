/* ACTIVATE(type, v) applies the case's activation to a variable of a float or float vector type.
 *
 * Comparisons stand in for fmax and fmin, which would turn NaN into a number. */
#include "common.h"

#define ACTIVATE(type, v) JOIN(ACTIVATE_, ACTIVATION)(type, v)

#define ACTIVATE_NONE(type, v) (v)
#define ACTIVATE_RELU(type, v) (v < 0.0f ? (type)(0.0f) : v)
#define ACTIVATE_RELU_NEGATIVE_SLOPE(type, v)                                                      \
    (v < 0.0f ? (isinf(ACTIVATION_M) ? (type)(-ACTIVATION_M) : ACTIVATION_M * v) : v)
#define ACTIVATE_ELU(type, v) (v < 0.0f ? ACTIVATION_M * expm1(v) : v)
#define ACTIVATE_CLAMP(type, v)                                                                    \
    (v < ACTIVATION_M ? (type)(ACTIVATION_M) : v > ACTIVATION_N ? (type)(ACTIVATION_N) : v)
#define ACTIVATE_LINEAR(type, v) (ACTIVATION_M * v + ACTIVATION_N)
#define ACTIVATE_LOGISTIC(type, v) (1.0f / (1.0f + exp(-v)))
#define ACTIVATE_HYPERBOLIC_TAN(type, v) tanh(v)
/* This form does not overflow for large v. */
#define ACTIVATE_SOFTRELU(type, v) (ACTIVATE_RELU(type, v) + log1p(exp(-fabs(v))))
#define ACTIVATE_SQUARE(type, v) (v * v)
#define ACTIVATE_SQRT(type, v) sqrt(v)
#define ACTIVATE_ABS(type, v) fabs(v)
#define ACTIVATE_NEGATIVE(type, v) (-v)
#define ACTIVATE_NOT(type, v) (v == 0.0f ? (type)(1.0f) : (type)(0.0f))
#define ACTIVATE_FLOOR(type, v) floor(v)
#define ACTIVATE_CEIL(type, v) ceil(v)
#define ACTIVATE_EXP(type, v) exp(v)
#define ACTIVATE_LOG(type, v) log(v)
#define ACTIVATE_LOG2(type, v) log2(v)
#define ACTIVATE_SIN(type, v) sin(v)
#define ACTIVATE_COS(type, v) cos(v)
#define ACTIVATE_TAN(type, v) tan(v)
#define ACTIVATE_ASIN(type, v) asin(v)
#define ACTIVATE_ACOS(type, v) acos(v)
#define ACTIVATE_ATAN(type, v) atan(v)
#define ACTIVATE_SINH(type, v) sinh(v)
#define ACTIVATE_COSH(type, v) cosh(v)

/* A gradient gives the factor by which the gradient of the output is multiplied. */
#define ACTIVATE_NONE_GRAD(type, v) ((type)(1.0f))
#define ACTIVATE_RELU_GRAD(type, v) (v > 0.0f ? (type)(1.0f) : (type)(0.0f))
#define ACTIVATE_RELU_NEGATIVE_SLOPE_GRAD(type, v)                                                 \
    (v <= 0.0f ? (type)(ACTIVATION_M) : ACTIVATE_RELU_GRAD(type, v))
