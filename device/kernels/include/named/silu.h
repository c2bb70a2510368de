#define ACTIVATE_SILU(width, v) (v / (1.0f + exp(-v)))
