// global size 1x2, local size 1x2
// n = 1, out[2]
// one choice inside another, in a helper that is not inlined
__attribute__((noinline)) void helper(int lid, const int n, int gid_z, int* acc, int gid_y, int i)
{
    if (1 >= gid_z)
        *acc = gid_y || lid * 2 + n ? (i / 2 ? 1 : 0.0f) : 4.0f;
}
__kernel void test(const int n, __global int* out)
{
    int acc = 0;
    for (int i = 2 + 1; i > 1 && n; --i)
        helper(get_local_id(0), n, get_global_id(1), &acc, get_global_id(1), i);
    *(out + get_global_id(1)) = acc;
}
