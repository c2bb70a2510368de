__kernel void pulse(__global int* out)
{
    out[get_global_id(0)] = get_global_id(0) + 1;
}
