inline uchar4 load_lanes(__global const uchar* from, const int lanes)
{
    if (lanes == 4)
        return vload4(0, from);
    uchar4 value = (uchar4)(from[0]);
    if (lanes > 1)
        value.y = from[1];
    if (lanes > 2)
        value.z = from[2];
    return value;
}

inline void store_lanes(const uchar4 value, __global uchar* to, const int lanes)
{
    if (lanes == 4)
        vstore4(value, 0, to);
    else if (lanes == 3)
#ifdef FAULTY
        vstore4(value.xyzz, 0, to);
#else
        vstore3(value.xyz, 0, to);
#endif
    else if (lanes == 2)
        vstore2(value.xy, 0, to);
    else
        *to = value.x;
}

__kernel void transpose4(__global const uchar* src, __global uchar* dst, const int count,
                         const int rows, const int cols)
{
    const int item = get_global_id(0);
    if (item >= count)
        return;
    const int across = (cols + 3) / 4, down = (rows + 3) / 4;
    const int x = item % across * 4, y = item / across % down * 4;
    const int plane = item / across / down * rows * cols;
    const int width = min(4, cols - x), height = min(4, rows - y);

    // Rows past the last repeat it, and are not stored.
    const int4 lines = min(y + (int4)(0, 1, 2, 3), (int4)(rows - 1));
    const int4 at = plane + lines * cols + x;
    const uchar8 upper = (uchar8)(load_lanes(src + at.s0, width), load_lanes(src + at.s1, width));
    const uchar8 lower = (uchar8)(load_lanes(src + at.s2, width), load_lanes(src + at.s3, width));
    const uchar16 tile =
        shuffle2(upper, lower, (uchar16)(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));

    dst += plane + x * rows + y;
    store_lanes(tile.s0123, dst, height);
    if (width > 1)
        store_lanes(tile.s4567, dst + rows, height);
    if (width > 2)
        store_lanes(tile.s89ab, dst + 2 * rows, height);
    if (width > 3)
        store_lanes(tile.scdef, dst + 3 * rows, height);
}
