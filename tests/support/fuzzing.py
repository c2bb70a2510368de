"""A saved kernel, and the options of a driver that gets it wrong."""

PLANTED = "-Dhadd=rhadd"
KERNEL = """// global size 12, local size 4, options -cl-mad-enable
// a[99], out[24], n = 3
__kernel void test(__global const int* restrict a, __global int* out, int n)
{
    const int gid = get_global_id(0);
    int sum = 0, top = 0;
    for (int i = 0; i < n; ++i) {
        top = max(top, a[gid + i]);
        for (int j = 4; j > 0; --j)
            sum += HALVED * j;
    }
    out[gid] = sum;
    out[12 + gid] = top;
}
"""


def saved(folder, halved="hadd(a[gid * n + j], top)"):
    (path := folder / "saved.cl").write_text(KERNEL.replace("HALVED", halved))
    return path
