#define ACTIVATE_QUICK_GELU(width, v) (v / (1.0f + exp(-ACTIVATION_M * v)))
