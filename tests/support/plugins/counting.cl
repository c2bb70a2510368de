__kernel void count(__global T* output)
{
    output[get_global_id(0)] = ((T)1 << POWER) + OFF;
}
