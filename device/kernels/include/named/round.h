/* Ties go to the even neighbour. */
#define ACTIVATE_ROUND(width, v) rint(v)
