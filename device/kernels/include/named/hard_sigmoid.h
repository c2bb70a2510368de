#define ACTIVATE_HARD_SIGMOID(width, v) WITHIN_0_AND_1(ACTIVATE_LINEAR(width, v))
/* clamp would turn NaN into a number. */
#define WITHIN_0_AND_1(v) (isnan(v) ? (v) : clamp(v, 0.0f, 1.0f))
