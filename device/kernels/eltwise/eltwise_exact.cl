#include "../reorder/exact_stores.h"

typedef VECTOR(OPERAND_TYPE, WIDTH) operands_t;

/* Only unsigned arithmetic is sure to wrap. The store then drops the high bits. */
typedef VECTOR(JOIN(u, WHOLE_TYPE), WIDTH) bits_t;
#define BITS(v) CONVERT(JOIN(u, WHOLE_TYPE), WIDTH, )(v)
#define WHOLES(v) CONVERT(WHOLE_TYPE, WIDTH, )(v)

INLINE wholes_t power(wholes_t base, wholes_t exponent)
{
    bits_t result = 1, square = BITS(base);
    for (bits_t rest = BITS(exponent); FOLD(WIDTH, max, rest); rest >>= 1) {
        result *= (rest & 1) != 0 ? square : (bits_t)1;
        square *= square;
    }
    /* A negative exponent keeps its parity as unsigned, which is all that 1 and -1 need. */
    return (exponent < 0) & (base != 1) & (base != -1) ? (wholes_t)0 : WHOLES(result);
}

INLINE wholes_t floored_remainder(wholes_t dividend, wholes_t divisor)
{
    const wholes_t rest = dividend % divisor;
    return rest + ((rest != 0) & ((rest ^ divisor) < 0) ? divisor : (wholes_t)0);
}

#define COMBINE_SUM(a, b) WHOLES(BITS(a) + BITS(b))
#define COMBINE_SUB(a, b) WHOLES(BITS(a) - BITS(b))
#define COMBINE_PROD(a, b) WHOLES(BITS(a) * BITS(b))
#define COMBINE_DIV(a, b) (a / b)
#define COMBINE_POW power
#define COMBINE_MAX max
#define COMBINE_MIN min
#define COMBINE_MOD floored_remainder
#if INTEGER_SUM
#define COMBINE_FMOD(a, b) (a % b)
#else
#define COMBINE_FMOD fmod
#endif
#define COMBINE_AND(a, b) (a & b)
#define COMBINE_OR(a, b) (a | b)
#define COMBINE_XOR(a, b) (a ^ b)
#define COMBINE_EQUAL(a, b) (a == b)
#define COMBINE_NOT_EQUAL(a, b) (a != b)
#define COMBINE_LESS(a, b) (a < b)
#define COMBINE_LESS_EQUAL(a, b) (a <= b)
#define COMBINE_GREATER(a, b) (a > b)
#define COMBINE_GREATER_EQUAL(a, b) (a >= b)
#define COMBINED(a, b) JOIN(COMBINE_, MODE)(a, b)

/* An input that is stretched along the vector has a width of 1, and fills every component. */
#define LOADED(buffer, tensor)                                                                     \
    LOAD_VECTOR(tensor##_WIDTH, buffer, tensor##_OFFSET + tensor##_ELEMENT(first))
#define OPERAND(buffer, tensor) ((operands_t)(LOADED(buffer, tensor)))

VECTORISED(VECTOR(float, WIDTH)) KERNEL(eltwise_exact)(BUFFERS)
{
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    if (first >= OUTPUT_SIZE)
        return;
    const index_t target = OUTPUT_OFFSET + OUTPUT_ELEMENT(first);

#if SELECTS
    const VECTOR(int, WIDTH) conditions = LOADED(input, INPUT);
    const operands_t chosen = OPERAND(input_1, INPUT_1), otherwise = OPERAND(input_2, INPUT_2);
    STORE_EXACTLY(target, WHOLES(conditions) != 0 ? chosen : otherwise);
#elif COMPARES
    STORE_EXACTLY(target, COMBINED(OPERAND(input, INPUT), OPERAND(input_1, INPUT_1)));
#else
    operands_t results = OPERAND(input, INPUT);
#define TAKE(buffer, tensor) results = COMBINED(results, OPERAND(buffer, tensor));
    FOR_EACH_INPUT(TAKE)
    STORE_EXACTLY(target, results);
#endif
}
