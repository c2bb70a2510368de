/* (1 + tanh(t)) / 2 is the logistic function of 2t, which is quicker and does not cancel. */
#define ACTIVATE_GELU_TANH(width, v)                                                               \
    (v / (1.0f + exp(-M_SQRT2_F * M_2_SQRTPI_F * v * (1.0f + 0.044715f * v * v))))
