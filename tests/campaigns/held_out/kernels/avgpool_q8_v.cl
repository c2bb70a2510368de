#if IS_SIGNED
typedef char q8;
typedef char8 q8x8;
#define NARROW convert_char8_sat
#else
typedef uchar q8;
typedef uchar8 q8x8;
#define NARROW convert_uchar8_sat
#endif

// How many taps are summed in 16 bits before they are widened.
#ifdef FAULTY
#define RUN 256
#else
#define RUN (IS_SIGNED ? 256 : 128)
#endif

inline q8x8 load_lanes(__global const q8* from, const int lanes)
{
    if (lanes == 8)
        return vload8(0, from);
    q8 part[8] = {0, 0, 0, 0, 0, 0, 0, 0};
    for (int i = 0; i < lanes; ++i)
        part[i] = from[i];
    return vload8(0, part);
}

inline void store_lanes(q8x8 value, __global q8* to, const int lanes)
{
    if (lanes == 8) {
        vstore8(value, 0, to);
        return;
    }
    if (lanes & 4) {
        vstore4(value.lo, 0, to);
        value = value.s45670123;
        to += 4;
    }
    if (lanes & 2) {
        vstore2(value.s01, 0, to);
        value = value.s23456701;
        to += 2;
    }
    if (lanes & 1)
        *to = value.s0;
}

__kernel void avgpool_c8(__global const q8* src, __global q8* dst, const int count,
                         const int channels, const int in_h, const int in_w, const int out_h,
                         const int out_w, const int pool_h, const int pool_w, const int stride_h,
                         const int stride_w, const int pad_top, const int pad_left)
{
    const int item = get_global_id(0);
    if (item >= count)
        return;
    const int slices = (channels + 7) / 8;
    const int c = item % slices * 8, pixel = item / slices;
    const int lanes = min(8, channels - c);
    const int n = pixel / out_w / out_h;

    const int2 at = (int2)(pixel % out_w, pixel / out_w % out_h);
    const int2 corner = at * (int2)(stride_w, stride_h) - (int2)(pad_left, pad_top);
    const int2 first = max(corner, (int2)(0));
    const int2 end = min(corner + (int2)(pool_w, pool_h), (int2)(in_w, in_h));

    int8 total = (int8)(0);
    short8 partial = (short8)(0);
    int pending = 0;
    for (int y = first.y; y < end.y; ++y) {
        __global const q8* row = src + (n * in_h + y) * in_w * channels + c;
        for (int x = first.x; x < end.x; ++x) {
            partial += convert_short8(load_lanes(row + x * channels, lanes));
            if (++pending == RUN) {
                total += convert_int8(partial);
                partial = (short8)(0);
                pending = 0;
            }
        }
    }
    total += convert_int8(partial);

    // Round half away from zero.
    const int taps = (end.x - first.x) * (end.y - first.y);
    const int8 nudge = select((int8)(taps / 2), (int8)(-(taps / 2)), total < 0);
    store_lanes(NARROW((total + nudge) / taps), dst + pixel * channels + c, lanes);
}
