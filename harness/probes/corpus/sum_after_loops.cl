// global size 16, local size 16
// n = 1, out2[16]
// a sub-group's sum after loops that do nothing
#pragma OPENCL EXTENSION cl_intel_subgroups : enable
__kernel __attribute__((intel_reqd_sub_group_size(16))) void test(const int n, __global int* out2)
{
    for (int i = 0; i < 1; i = n) {
        for (int j = 1; j >= 0; j -= 1) {}
    }
    out2[get_global_id(0)] = sub_group_reduce_add(1);
}
