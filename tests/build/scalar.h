/* What the check of vectorisation must tell apart. */
#ifndef TEST_SCALAR_H
#define TEST_SCALAR_H

#include <rowkern/kernel.h>

RK_KERNEL(plain, RK_IN(float, x), RK_OUT(float, y))
{
    *y = x * x + 1;
}

/* No compiler vectorises an assembly statement. */
RK_INLINE float scalar_square(float x)
{
    float square = x * x;
#if defined(__x86_64__) && !defined(__CUDACC__)
    __asm__("" : "+x"(square));
#endif
    return square;
}

RK_KERNEL(stubborn, RK_IN(float, x), RK_OUT(float, y))
{
    *y = scalar_square(x) + 1;
}

RK_ROW_KERNEL(one_stubborn_step, RK_IN(float, x), RK_OUT(float, y))
{
    RK_ROW_SUM(float, total, x[j]);
    RK_ROWS total[i] = scalar_square(total[i]);
    RK_CELLS y[j] = x[j] * total[i];
}

RK_INDEXED_KERNEL(exempt, RK_IN(float, x), RK_OUT(float, y))
{
    RK_AT(y, rk_row) = RK_AT(x, rk_row) + 1;
}

#endif
