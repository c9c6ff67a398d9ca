/* The intercept of absolute error, which is the median, of labels that no one rank has. */
#include <rowkern/mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const rk_collective world = rk_mpi_collective(MPI_COMM_WORLD);
    const rk_context_options options = {.size = sizeof options, .collective = &world};
    rk_context *context = rk_context_new("cpu", &options);
    if (!context) {
        fprintf(stderr, "%s\n", rk_last_error());
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }

    float own[3];
    for (int i = 0; i < 3; i++)
        own[i] = (float)(3 * world.rank + i);
    rk_objective *l1 = rk_objective_new("regression_l1", NULL);
    rk_vector *label = rk_vector_wrap(context, RK_F32, 3, 1, own, NULL);
    rk_status status = rk_context_agree(context, l1 && label ? RK_OK : rk_last_status(), NULL);

    const rk_targets targets = {.size = sizeof targets, .label = label};
    double median = 0;
    if (status == RK_OK)
        status = rk_objective_base_margin(l1, &targets, &median, 1, NULL);
    if (status != RK_OK)
        fprintf(stderr, "%s\n", rk_last_error());
    else if (world.rank == 0)
        printf("the median of %d ranks' labels is %g\n", world.ranks, median);

    rk_vector_free(label);
    rk_objective_free(l1);
    rk_context_free(context);
    MPI_Finalize();
    return status != RK_OK;
}
