#include <rowkern/kernel.h>

/* Neither fallback is a float: one is rounded, and the other is subnormal too. */
RK_KERNEL(fall_back, RK_OPTIONAL(RK_IN(float, tenth), 0.1), RK_OPTIONAL(RK_IN(float, tiny), 1e-40),
          RK_OUT(float, first), RK_OUT(float, second))
{
    *first = tenth;
    *second = tiny;
}
