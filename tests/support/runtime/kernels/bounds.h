/* A kernel with the bounds checks of a debug build, in any build. */
#ifndef TEST_KERNELS_BOUNDS_H
#define TEST_KERNELS_BOUNDS_H

#undef NDEBUG
#include <rowkern/kernel.h>

/* Row `stray` reads, or writes, `down` rows further and at `column`. */
RK_INDEXED_KERNEL(wander, RK_PARAM(int64_t, stray), RK_PARAM(int64_t, down),
                  RK_PARAM(int32_t, column), RK_PARAM(int32_t, writes), RK_IN(float, x),
                  RK_OUT(float, y))
{
    /* One access stands within another, which must not trip -Wshadow. */
    RK_AT(y, rk_row) = RK_AT(x, rk_row + (RK_AT(x, rk_row) > 1e30F));
    if (rk_row == stray && writes)
        RK_CELL(y, rk_row + down, column) = 0;
    else if (rk_row == stray)
        RK_AT(y, rk_row) = RK_CELL(x, rk_row + down, column);
}

#endif
