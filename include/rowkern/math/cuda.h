/* The elementary functions on the GPU are CUDA's own, which use its special function units. */
#ifndef ROWKERN_MATH_CUDA_H
#define ROWKERN_MATH_CUDA_H

#include <rowkern/portable.h>

/* A row kernel is unrolled over its cells. A formula's asks for calls to the long functions of
 * doubles, and then compiles up to ten times as fast. */
#ifdef RK_MATH_CALL_DOUBLES
#define RK_MATH_OF_DOUBLES static __device__ __noinline__ __attribute__((unused))
#else
#define RK_MATH_OF_DOUBLES RK_INLINE
#endif

#define RK_MATH_UNARY(name)                       \
    RK_INLINE float rk_##name##f(float x)         \
    {                                             \
        return name##f(x);                        \
    }                                             \
    RK_MATH_OF_DOUBLES double rk_##name(double x) \
    {                                             \
        return name(x);                           \
    }

#define RK_MATH_BINARY(name)                                \
    RK_INLINE float rk_##name##f(float x, float y)          \
    {                                                       \
        return name##f(x, y);                               \
    }                                                       \
    RK_MATH_OF_DOUBLES double rk_##name(double x, double y) \
    {                                                       \
        return name(x, y);                                  \
    }

RK_MATH_UNARY(exp)
RK_MATH_UNARY(exp2)
RK_MATH_UNARY(expm1)
RK_MATH_UNARY(tanh)
RK_MATH_UNARY(log)
RK_MATH_UNARY(log2)
RK_MATH_UNARY(log1p)
RK_MATH_UNARY(erf)
RK_MATH_UNARY(erfc)
RK_MATH_UNARY(erfcx)
RK_MATH_BINARY(pow)
RK_MATH_BINARY(hypot)

#undef RK_MATH_OF_DOUBLES
#undef RK_MATH_UNARY
#undef RK_MATH_BINARY

RK_INLINE float rk_exp_nonpositivef(float x)
{
    return expf(x);
}

#endif
