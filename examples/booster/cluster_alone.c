#include "cluster.h"

static int keep(void *user, int64_t *values, size_t count, rk_reduction op)
{
    (void)user, (void)values, (void)count, (void)op;
    return 0;
}

rk_collective cluster_join(void)
{
    return (rk_collective){.size = sizeof(rk_collective), .ranks = 1, .allreduce = keep};
}

void cluster_leave(void) {}

void cluster_sum(int64_t *values, size_t count)
{
    (void)values, (void)count;
}
