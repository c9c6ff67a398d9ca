/* Reading an objective's parameters, and suggesting names. */
#ifndef RK_OBJECTIVES_PARAMETERS_H
#define RK_OBJECTIVES_PARAMETERS_H

#include "objective.h"

/* Sets `values`, `list` and `text`, given the kind. What it allocates stays in the objective even
 * if it fails. The thread must be under RK_PLAIN_TEXT. */
rk_status rk_parameters_read(rk_objective *objective, const char *text);

/* The closest so far of some names to a mistaken one. Start from {wanted, length}. */
typedef struct rk_nearest {
    const char *wanted;
    size_t length;
    const char *name;
    int distance;
} rk_nearest;

void rk_nearest_consider(rk_nearest *nearest, const char *name);

#endif
