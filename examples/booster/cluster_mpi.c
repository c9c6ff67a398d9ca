#include "cluster.h"

#include <rowkern/mpi.h>

rk_collective cluster_join(void)
{
    /* rowkern has threads, and none of them calls MPI. */
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    return rk_mpi_collective(MPI_COMM_WORLD);
}

void cluster_leave(void)
{
    MPI_Finalize();
}

void cluster_sum(int64_t *values, size_t count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
}
