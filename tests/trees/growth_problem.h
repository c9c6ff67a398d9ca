/* A table with gradients, on the host, and a grower of trees for it in any context. */
#ifndef RK_TEST_GROWTH_PROBLEM_H
#define RK_TEST_GROWTH_PROBLEM_H

#include "test.h"
#include "trees/data/dataset.h"
#include "trees/grow.h"

enum { MOST_FEATURES = 40, MOST_OUTPUTS = 3, MOST_SETS = 3 };

typedef struct problem {
    int rows, width;
    double *x;                     /* rows x width, each a float */
    int categories[MOST_FEATURES]; /* 0 for a numerical feature */
    int max_bin;
    bool sparse;

    int outputs, output; /* the model's, and the first of the tree's */
    float *pairs;        /* rows x outputs x 2 */
    float *weight;       /* or NULL */

    rk_growth growth; /* its two arrays are the next two, and are set by nursery_new() */
    int8_t monotone[MOST_FEATURES];
    bool interactions[MOST_SETS * MOST_FEATURES];
} problem;

/* Features and gradients of 0, hessians of 1, and common parameters. */
problem problem_new(int rows, int width, int outputs);
/* Of every kind of data and with any parameters, apart from sampling. */
problem problem_random(uint64_t seed);
void problem_free(problem *p);

static inline double *cell(const problem *p, int row, int feature)
{
    return &p->x[(int64_t)row * p->width + feature];
}

/* A row's gradient and hessian for one of the tree's outputs. */
static inline float *pair(const problem *p, int row, int output)
{
    return &p->pairs[2 * ((int64_t)row * p->outputs + p->output + output)];
}

typedef struct nursery {
    const problem *problem;
    rk_dataset *data;
    rk_grower *grower;
    rk_vector *pairs, *weight;

    /* The last tree, and what rk_grower_leaves() said of it. */
    rk_tree tree;
    int32_t *leaves;
} nursery;

nursery nursery_new(rk_context *context, const problem *p);
/* Grows a tree on the problem's gradients as they are now. */
void nursery_grow(nursery *n, int64_t round);
void nursery_free(nursery *n);

/* By the rules of tree.h, on raw values. */
bool goes_left(const rk_tree *tree, int32_t node, double value);
int32_t leaf_of(const rk_tree *tree, const double *row);

/* rk_grower_add() gives each row the value of its leaf in the last tree. */
void check_margins(const nursery *n);

/* The last trees are the same bit for bit, with the same rows in their leaves. */
void expect_same_growth(const nursery *one, const nursery *other);

/* Grows, leaf-wise, a tree in which every split has a leaf for a child. */
void expect_chain(int leaves);

/* The parts of the suite `growth`. */
void add_sampling_tests(void);
void add_scenario_tests(void);
void add_cpu_tests(void);

#endif
