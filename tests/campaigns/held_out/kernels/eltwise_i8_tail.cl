__kernel void add_sub_i8(__global const char* a, __global const char* b, __global char* dst,
                         const int count, const int subtract)
{
    const int item = get_global_id(0);
    if (item * 16 + 16 <= count) {
        const char16 x = vload16(item, a), y = vload16(item, b);
        vstore16(subtract ? sub_sat(x, y) : add_sat(x, y), item, dst);
        return;
    }
    for (int i = item * 16; i < count; ++i) {
#ifdef FAULTY
        const char term = subtract ? -b[i] : b[i];
#else
        const int term = subtract ? -b[i] : b[i];
#endif
        dst[i] = convert_char_sat(a[i] + term);
    }
}
