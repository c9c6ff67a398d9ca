/* Functions that give up the ends of the range for speed. */
#ifndef ROWKERN_MATH_QUICK_H
#define ROWKERN_MATH_QUICK_H

#include <rowkern/math/polynomials.h>

/* 1 / x, correctly rounded, unless x or the result is subnormal.
 *
 * On the GPU it is the estimate and the Newton step by which CUDA's own IEEE division finds such a
 * reciprocal, without that one's test of the range and its branch. For 0 and infinity the estimate
 * is exact and the error NaN, which fminf replaces. */
RK_INLINE float rk_quick_reciprocalf(float x)
{
#ifdef __CUDACC__
    float estimate;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(x));
    return rk_fmaf(estimate, fminf(rk_fmaf(-x, estimate, 1), 1), estimate);
#else
    return 1 / x;
#endif
}

/* The same, but the GPU gives NaN for 0 and infinity. */
RK_INLINE float rk_math_normal_reciprocalf(float x)
{
#ifdef __CUDACC__
    float estimate;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(x));
    return rk_fmaf(estimate, rk_fmaf(-x, estimate, 1), estimate);
#else
    return 1 / x;
#endif
}

/* The same as rk_sqrtf. */
RK_INLINE float rk_quick_sqrtf(float x)
{
    return rk_sqrtf(x);
}

/* 1 / sqrt x for any x, within 1.5 ulp. */
RK_INLINE float rk_quick_rsqrtf(float x)
{
    return rk_quick_reciprocalf(rk_sqrtf(x));
}

/* 2^x for |x| <= 1/2, within 1.5 ulp. */
RK_INLINE float rk_quick_exp2f(float x)
{
    return rk_poly_exp2f(x);
}

/* `power`, which is x^n; but a product, which spares its exponential, if n is 2. The GPU branches
 * around it only if it stands in the choice, and on the CPU RK_EXPONENT drops it. */
#ifdef __CUDACC__
#define rk_math_square_orf(n, x, power) ((n) == 2 ? (x) * (x) : (power))
#else
RK_INLINE float rk_math_square_orf(float n, float x, float power)
{
    return n == 2 ? x * x : power;
}
#endif

#endif
