#define ACTIVATE_RECIPROCAL(width, v) (1.0f / v)
