/* Finding out which ranks of a collective use the same GPU. A launcher's variables cannot tell: a
 * rank does not know what CUDA_VISIBLE_DEVICES shows the others. */
#ifndef RK_CORE_CENSUS_H
#define RK_CORE_CENSUS_H

#include "ranks.h"

/* How many places this rank needs in a census: its GPUs, or 0 once they have been counted. */
int rk_census_places(const rk_context *context);

/* A step of a collective call, with the most `places` that any rank needs. It gives each GPU's
 * ranks equal parts of its memory. */
rk_status rk_census_take(rk_context *context, int64_t places);

#endif
