/* ACTIVATE(v) applies the case's activation to a float variable, and ACTIVATE_VECTOR to a vector.
 *
 * Comparisons stand in for fmax and fmin, which would turn NaN into a number. */
#include "memory.h"

#define ACTIVATE(v) ACTIVATE_VECTOR(1, v)
#define ACTIVATE_VECTOR(width, v) JOIN(ACTIVATE_, ACTIVATION)(width, v)

#define SPLAT(width, value) ((VECTOR(float, width))(value))
#define BY_COMPONENT(width, function, v) JOIN(BY_COMPONENT_, width)(function, v)
#define BY_COMPONENT_1(f, v) f(v)
/* Components are named one by one, because Oclgrind 21.10 crashes on `lo` and `hi` here. */
#define FIRST_4(f, v) f(v.s0), f(v.s1), f(v.s2), f(v.s3)
#define FIRST_8(f, v) FIRST_4(f, v), f(v.s4), f(v.s5), f(v.s6), f(v.s7)
#define LAST_8(f, v) f(v.s8), f(v.s9), f(v.sa), f(v.sb), f(v.sc), f(v.sd), f(v.se), f(v.sf)
#define BY_COMPONENT_2(f, v) ((float2)(f(v.s0), f(v.s1)))
#define BY_COMPONENT_4(f, v) ((float4)(FIRST_4(f, v)))
#define BY_COMPONENT_8(f, v) ((float8)(FIRST_8(f, v)))
#define BY_COMPONENT_16(f, v) ((float16)(FIRST_8(f, v), LAST_8(f, v)))

#define ACTIVATE_NONE(width, v) (v)
#define ACTIVATE_RELU(width, v) (v < 0.0f ? SPLAT(width, 0.0f) : v)
#define ACTIVATE_RELU_NEGATIVE_SLOPE(width, v)                                                     \
    (v < 0.0f ? (isinf(ACTIVATION_M) ? SPLAT(width, -ACTIVATION_M) : ACTIVATION_M * v) : v)
#define ACTIVATE_ELU(width, v) (v < 0.0f ? ACTIVATION_M * expm1(v) : v)
#define ACTIVATE_CLAMP(width, v)                                                                   \
    (v < ACTIVATION_M ? SPLAT(width, ACTIVATION_M)                                                 \
                      : v > ACTIVATION_N ? SPLAT(width, ACTIVATION_N) : v)
#define ACTIVATE_LINEAR(width, v) (ACTIVATION_M * v + ACTIVATION_N)
#define ACTIVATE_LOGISTIC(width, v) (1.0f / (1.0f + exp(-v)))
#define ACTIVATE_HYPERBOLIC_TAN(width, v) tanh(v)
#define ACTIVATE_ERF(width, v) erf(v)
#define ACTIVATE_GELU(width, v) (0.5f * v * (1.0f + erf(v * M_SQRT1_2_F)))
/* This form does not overflow for large v. */
#define ACTIVATE_SOFTRELU(width, v) (ACTIVATE_RELU(width, v) + log1p(exp(-fabs(v))))
#define ACTIVATE_SQUARE(width, v) (v * v)
#define ACTIVATE_SQRT(width, v) sqrt(v)
#define ACTIVATE_ABS(width, v) fabs(v)
#define ACTIVATE_NEGATIVE(width, v) (-v)
#define ACTIVATE_NOT(width, v) (v == 0.0f ? SPLAT(width, 1.0f) : SPLAT(width, 0.0f))
#define ACTIVATE_FLOOR(width, v) floor(v)
#define ACTIVATE_CEIL(width, v) ceil(v)
#define ACTIVATE_EXP(width, v) exp(v)
#define ACTIVATE_LOG(width, v) log(v)
#define ACTIVATE_LOG2(width, v) log2(v)
/* PoCL 3.1's vector forms of these three are wrong beside a huge component (docs/devices.md). */
#define ACTIVATE_SIN(width, v) BY_COMPONENT(width, sin, v)
#define ACTIVATE_COS(width, v) BY_COMPONENT(width, cos, v)
#define ACTIVATE_TAN(width, v) BY_COMPONENT(width, tan, v)
#define ACTIVATE_ASIN(width, v) asin(v)
#define ACTIVATE_ACOS(width, v) acos(v)
#define ACTIVATE_ATAN(width, v) atan(v)
#define ACTIVATE_SINH(width, v) sinh(v)
#define ACTIVATE_COSH(width, v) cosh(v)

/* A gradient gives the factor by which the gradient of the output is multiplied. */
#define ACTIVATE_NONE_GRAD(width, v) SPLAT(width, 1.0f)
#define ACTIVATE_RELU_GRAD(width, v) (v > 0.0f ? SPLAT(width, 1.0f) : SPLAT(width, 0.0f))
#define ACTIVATE_RELU_NEGATIVE_SLOPE_GRAD(width, v)                                                \
    (v <= 0.0f ? SPLAT(width, ACTIVATION_M) : ACTIVATE_RELU_GRAD(width, v))
