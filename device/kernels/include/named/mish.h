#define ACTIVATE_MISH(width, v) (v * tanh(log1p(exp(v))))
