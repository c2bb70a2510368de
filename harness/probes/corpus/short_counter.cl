// global size 8, local size 8
// n4 = 0, out[8]
// a branch on the id in a do loop with a 16-bit counter
__kernel void test(int n4, __global int* out)
{
    const int gid = get_global_id(0);
    int acc = 0;
    ushort k = 0;
    do {
        if (gid)
            acc = 1;
        k++;
    } while (k <= n4);
    out[gid] = acc;
}
