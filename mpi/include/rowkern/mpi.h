/* MPI as a context's collective. It is all in this header, so it is compiled with the program's own
 * MPI, and the library needs none. In CMake: find_package(rowkern COMPONENTS mpi), rowkern::mpi. */
#ifndef ROWKERN_MPI_H
#define ROWKERN_MPI_H

#include <limits.h>
#include <mpi.h>
#include <rowkern.h>

/* The `allreduce` of rk_mpi_collective. It returns MPI's error code. */
static inline int rk_mpi_allreduce(void *user, int64_t *values, size_t count, rk_reduction op)
{
    int finished = 0;
    if (MPI_Finalized(&finished) != MPI_SUCCESS || finished)
        return MPI_ERR_OTHER;
    if (count > INT_MAX)
        return MPI_ERR_COUNT;
    return MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_INT64_T,
                         op == RK_REDUCE_SUM ? MPI_SUM : MPI_MAX,
                         MPI_Comm_f2c((MPI_Fint)(intptr_t)user));
}

/* The ranks of `communicator`, which must last as long as the context's collective calls. Each of
 * those is a series of MPI_Allreduce on it, from the calling thread. Before MPI_Init, or for
 * MPI_COMM_NULL, the result has no ranks, and rk_context_new refuses it. */
static inline rk_collective rk_mpi_collective(MPI_Comm communicator)
{
    rk_collective collective = {sizeof collective, NULL, 0, 0, rk_mpi_allreduce};
    int started = 0;
    if (MPI_Initialized(&started) != MPI_SUCCESS || !started || communicator == MPI_COMM_NULL)
        return collective;
    /* As Fortran's integer, any MPI's handle fits in a pointer. */
    collective.user = (void *)(intptr_t)MPI_Comm_c2f(communicator); // NOLINT(*-no-int-to-ptr)
    MPI_Comm_rank(communicator, &collective.rank);
    MPI_Comm_size(communicator, &collective.ranks);
    return collective;
}

#endif
