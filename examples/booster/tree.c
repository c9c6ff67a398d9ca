#include "tree.h"

#include <string.h>

#include "cluster.h"

static const double learning_rate = 0.5, l2_penalty = 1;

/* Sums are integers in this unit, so that the trees do not depend on which rank has which rows. */
static const double unit = 0x1p-40;

typedef struct sums {
    int64_t grad, hess;
} sums;

static void add(sums *to, sums more)
{
    to->grad += more.grad;
    to->hess += more.hess;
}

static double newton_step(sums s)
{
    return -unit * (double)s.grad / (unit * (double)s.hess + l2_penalty);
}

/* In proportion to the fall in loss that the step promises. */
static double gain(sums s)
{
    return -(double)s.grad * newton_step(s);
}

static int child(const tree *t, int node, const image *x)
{
    return 2 * node + (x->pixels[t->pixel[node]] - 'a' > t->level[node]);
}

static void choose_split(tree *t, int node, sums histogram[PIXELS][LEVELS])
{
    double best = -1;
    sums all = {0}, sides[2] = {{0}};
    for (int level = 0; level < LEVELS; level++)
        add(&all, histogram[0][level]);
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        sums left = {0};
        for (int level = 0; level < LEVELS; level++) {
            add(&left, histogram[pixel][level]);
            const sums right = {all.grad - left.grad, all.hess - left.hess};
            if (gain(left) + gain(right) > best) {
                best = gain(left) + gain(right);
                t->pixel[node] = pixel;
                t->level[node] = level;
                sides[0] = left;
                sides[1] = right;
            }
        }
    }
    for (int side = 0; 2 * node >= LEAVES && side < 2; side++)
        t->leaf[2 * node + side - LEAVES] = (float)(learning_rate * newton_step(sides[side]));
}

tree tree_grow(const image *images, int count, const float *grad, const float *hess, int stride,
               int *nodes)
{
    static sums histograms[LEAVES / 2][PIXELS][LEVELS];
    tree t = {0};
    for (int i = 0; i < count; i++)
        nodes[i] = 1;

    /* The nodes of one depth are those from `first` to 2 x first - 1. */
    for (int first = 1; first < LEAVES; first *= 2) {
        const size_t bytes = (size_t)first * sizeof *histograms;
        memset(histograms, 0, bytes);
        for (int i = 0; i < count; i++) {
            const sums row = {(int64_t)(grad[i * stride] / unit),
                              (int64_t)(hess[i * stride] / unit)};
            for (int pixel = 0; pixel < PIXELS; pixel++)
                add(&histograms[nodes[i] - first][pixel][images[i].pixels[pixel] - 'a'], row);
        }
        cluster_sum((int64_t *)histograms, bytes / sizeof(int64_t));
        for (int node = first; node < 2 * first; node++)
            choose_split(&t, node, histograms[node - first]);
        for (int i = 0; i < count; i++)
            nodes[i] = child(&t, nodes[i], &images[i]);
    }
    return t;
}

float tree_predict(const tree *t, const image *x)
{
    int node = 1;
    while (node < LEAVES)
        node = child(t, node, x);
    return t->leaf[node - LEAVES];
}
