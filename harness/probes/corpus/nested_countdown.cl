// global size 1, local size 1
// out[1]
// nested loops that count down, one of them from an id
__kernel void test(__global int* out)
{
    int acc2 = 1;
    for (int j = 2; j--;)
        for (int k = 1 - get_local_id(0); k--;)
            acc2 = acc2 * 5u;
    out[0] = acc2;
}
