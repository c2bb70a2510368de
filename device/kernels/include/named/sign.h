/* OpenCL's sign turns NaN into 0. */
#define ACTIVATE_SIGN(width, v) (isnan(v) ? v : sign(v))
