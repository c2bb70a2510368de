/* Comparisons stand in for clamp, which would turn NaN into a number. */
#define ACTIVATE_HARD_SIGMOID(width, v) WITHIN_0_AND_1(width, ACTIVATE_LINEAR(width, v))
#define WITHIN_0_AND_1(width, v) (v > 1.0f ? SPLAT(width, 1.0f) : ACTIVATE_RELU(width, v))
