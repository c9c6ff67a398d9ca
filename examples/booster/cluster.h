/* The processes that train together: one (cluster_alone.c), or those of MPI (cluster_mpi.c). */
#ifndef BOOSTER_CLUSTER_H
#define BOOSTER_CLUSTER_H

#include <rowkern.h>

rk_collective cluster_join(void);
void cluster_leave(void);

/* Replaces each value with its sum over the ranks. */
void cluster_sum(int64_t *values, size_t count);

#endif
