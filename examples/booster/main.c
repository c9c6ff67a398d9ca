/* A gradient booster for handwritten digits. rowkern supplies the objective, on the best device.
 *
 * Under MPI each rank has a part of the images, and all grow the same trees.
 *
 * usage: booster [rows of the large input]
 *        mpirun -n 4 booster-mpi [rows of the large input] */
#include "cluster.h"
#include "tree.h"

#include <rowkern.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const image digits[] = {
#include "digits.inc"
};

enum { IMAGES = sizeof digits / sizeof *digits, HELD_OUT = IMAGES / 5, TRAIN = IMAGES - HELD_OUT };
enum { CLASSES = 10, ROUNDS = 50 };

/* This rank's part of the training images, and then those that are held out. */
typedef struct part {
    rk_collective cluster;
    int count;
    image images[IMAGES];
    float margins[IMAGES][CLASSES];
} part;

static void check(rk_status status)
{
    if (status != RK_OK) {
        fprintf(stderr, "booster: %s\n", rk_last_error());
        exit(EXIT_FAILURE);
    }
}

static void *checked(void *handle)
{
    check(handle ? RK_OK : rk_last_status());
    return handle;
}

/* Acquiring brings a vector's current values to the host, wherever they were computed. */
static float *acquire(rk_vector *vector, rk_access access)
{
    rk_shard shard = {.size = sizeof shard};
    check(rk_vector_acquire(vector, RK_HOST, access, &shard));
    return shard.data;
}

typedef struct dataset {
    rk_vector *margin, *grad, *hess;
    rk_targets targets;
} dataset;

/* Row i has the label of image i % count, and margins of 0. */
static dataset dataset_new(rk_context *context, const part *p, int64_t rows)
{
    const dataset d = {.margin = checked(rk_vector_new(context, RK_F32, rows, CLASSES, NULL)),
                       .grad = checked(rk_vector_new(context, RK_F32, rows, CLASSES, NULL)),
                       .hess = checked(rk_vector_new(context, RK_F32, rows, CLASSES, NULL)),
                       .targets.size = sizeof d.targets,
                       .targets.label = checked(rk_vector_new(context, RK_F32, rows, 1, NULL))};
    float *label = acquire(d.targets.label, RK_WRITE);
    for (int64_t i = 0; i < rows; i++)
        label[i] = (float)p->images[i % p->count].digit;
    check(rk_vector_release(d.targets.label));
    return d;
}

static void dataset_free(const dataset *d)
{
    rk_vector *const vectors[] = {d->margin, d->grad, d->hess, d->targets.label};
    for (int k = 0; k < 4; k++)
        check(rk_vector_free(vectors[k]));
}

/* One round: a tree for each class, added to the margins of all the images. */
static void boost(const rk_objective *softmax, const dataset *d, part *p)
{
    check(rk_objective_gradient(softmax, d->margin, &d->targets, d->grad, d->hess, NULL));
    const float *grad = acquire(d->grad, RK_READ), *hess = acquire(d->hess, RK_READ);
    for (int k = 0; k < CLASSES; k++) {
        int nodes[TRAIN];
        const tree t = tree_grow(p->images, p->count, grad + k, hess + k, CLASSES, nodes);
        for (int i = 0; i < p->count + HELD_OUT; i++)
            p->margins[i][k] += tree_predict(&t, &p->images[i]);
    }
    check(rk_vector_release(d->grad));
    check(rk_vector_release(d->hess));
    check(rk_vector_scatter(d->margin, 0, p->count, p->margins));
}

static double held_out_accuracy(const part *p)
{
    int right = 0;
    for (int i = p->count; i < p->count + HELD_OUT; i++) {
        int best = 0;
        for (int k = 1; k < CLASSES; k++)
            best = p->margins[i][k] > p->margins[i][best] ? k : best;
        right += best == p->images[i].digit;
    }
    return 100.0 * right / HELD_OUT;
}

static void train(rk_context *context, const rk_objective *softmax, part *p)
{
    const bool speaks = p->cluster.rank == 0;
    if (speaks)
        printf("training on %d handwritten digits, holding out %d\n", TRAIN, HELD_OUT);
    const dataset d = dataset_new(context, p, p->count);
    for (int round = 0; round <= ROUNDS; round++) {
        if (round > 0)
            boost(softmax, &d, p);
        if (round < 3 || round % 10 == 0) {
            double loss = 0;
            check(rk_objective_loss(softmax, d.margin, &d.targets, &loss, NULL));
            if (speaks)
                printf("round %2d  loss %.4f\n", round, loss);
        }
    }
    if (speaks)
        printf("held-out accuracy: %.1f%%\n", held_out_accuracy(p));
    dataset_free(&d);
}

static double now(void)
{
    struct timespec t;
    timespec_get(&t, TIME_UTC);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* The digits are too few to time, so this repeats them. */
static void time_gradient(rk_context *context, const rk_objective *softmax, const part *p,
                          int64_t rows)
{
    enum { CALLS = 5 };
    const int64_t own = (rows + p->cluster.rank) / p->cluster.ranks;
    const dataset d = dataset_new(context, p, own);
    float *margin = acquire(d.margin, RK_WRITE);
    for (int64_t i = 0; i < own; i++)
        memcpy(margin + i * CLASSES, p->margins[i % p->count], sizeof *p->margins);
    check(rk_vector_release(d.margin));

    /* The first call moves the data to the device, where it stays. */
    check(rk_objective_gradient(softmax, d.margin, &d.targets, d.grad, d.hess, NULL));
    const double start = now();
    for (int call = 0; call < CALLS; call++)
        check(rk_objective_gradient(softmax, d.margin, &d.targets, d.grad, d.hess, NULL));
    const double seconds = (now() - start) / CALLS;
    const double bytes = (double)rows * (3 * CLASSES + 1) * sizeof(float);
    if (p->cluster.rank == 0)
        printf("gradient of %lld rows x %d classes, with the data in place: %.3g ms, %.1f GB/s\n",
               (long long)rows, CLASSES, 1e3 * seconds, 1e-9 * bytes / seconds);
    dataset_free(&d);
}

static void print_device(const rk_context *context)
{
    rk_context_info info = {.size = sizeof info};
    check(rk_context_get_info(context, &info));
    if (info.devices == 0)
        printf("device: cpu (%s), threads: %d\n", info.cpu_level, info.threads);
    for (int k = 0; k < info.devices; k++) {
        rk_device_info device = {.size = sizeof device};
        check(rk_device_get_info(context, k, &device));
        printf("device: %s\n", device.name);
    }
    printf("why: %s\n", info.reason);
}

int main(int argc, char **argv)
{
    char *end = "";
    const int64_t large_rows = argc > 1 ? strtoll(argv[1], &end, 10) : 4000000;
    if (argc > 2 || *end || large_rows < 1) {
        fputs("usage: booster [rows of the large input]\n", stderr);
        return EXIT_FAILURE;
    }

    /* Every fifth image is held out, and the others are dealt to the ranks in turn. */
    static part p;
    p.cluster = cluster_join();
    for (int i = 0; i < IMAGES; i++)
        if (i % 5 != 4 && (i - i / 5) % p.cluster.ranks == p.cluster.rank)
            p.images[p.count++] = digits[i];
    for (int i = 0; i < HELD_OUT; i++)
        p.images[p.count + i] = digits[5 * i + 4];
    if (p.count == 0) {
        fputs("booster: there are more ranks than images\n", stderr);
        return EXIT_FAILURE;
    }

    const rk_context_options options = {.size = sizeof options, .collective = &p.cluster};
    rk_context *context = checked(rk_context_new("auto", &options));
    rk_objective *softmax = checked(rk_objective_new("multi:softprob", "num_class=10"));
    print_device(context);
    train(context, softmax, &p);
    time_gradient(context, softmax, &p, large_rows);
    rk_objective_free(softmax);
    check(rk_context_free(context));
    cluster_leave();
    return EXIT_SUCCESS;
}
