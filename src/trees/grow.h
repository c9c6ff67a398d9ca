/* Growing trees on gradients. */
#ifndef RK_TREES_GROW_H
#define RK_TREES_GROW_H

#include "data/binned.h"
#include "tree.h"

/* XGBoost's parameters, already checked. */
typedef struct rk_growth {
    double eta, lambda, alpha, gamma, min_child_weight, max_delta_step;
    double subsample, colsample_bytree, colsample_bylevel, colsample_bynode;
    int32_t max_depth, max_leaves; /* 0: no limit */
    bool leaf_wise;
    int64_t min_child_rows; /* that are sampled and have weight; 0: no limit */
    int32_t max_cat_to_onehot, max_cat_threshold;
    const int8_t *monotone; /* -1, 0 or 1 for each feature, or NULL */
    /* interaction_sets x features: whether each set has each feature. */
    const bool *interactions;
    int32_t interaction_sets;
    uint64_t seed;
    int32_t outputs; /* of a leaf */
    int32_t trees;   /* that the caller can take at once; 0 stands for 1 */
} rk_growth;

enum { RK_MOST_TREES_AT_ONCE = 16 };

typedef struct rk_grower rk_grower;

/* `data` must outlive it; `growth` is copied. */
rk_status rk_grower_new(const rk_binned *data, const rk_growth *growth, rk_grower **grower);
void rk_grower_free(rk_grower *grower);
void rk_grower_set_eta(rk_grower *grower, double eta);

/* How many trees it can grow in the same passes over the rows. Each is the tree that it would be
 * alone. */
int32_t rk_grower_trees_at_once(const rk_grower *grower);

/* Grows `count` trees of a round, for the outputs from `output` on. `pairs` is RK_F32 and has each
 * of the model's outputs' gradient and hessian. `weight` is RK_F32 or NULL, and only says which
 * rows count. It is a collective call: it fails on every rank or on none. */
rk_status rk_grower_grow(rk_grower *grower, rk_vector *pairs, rk_vector *weight, int64_t round,
                         int32_t output, int32_t count, rk_tree *trees);

/* ---- These are about the trees that were grown last, and are one rank's own. Their work is
 * queued.
 */

/* Adds to each row of `margin`, which is RK_F32, the value of its leaf in each of the trees. */
rk_status rk_grower_add(rk_grower *grower, const rk_tree *trees, rk_vector *margin);

/* The last two need a tree that was grown alone. */

/* Writes each row's leaf to a vector of RK_I32; its complement, ~leaf, if the row did not count. */
rk_status rk_grower_leaves(rk_grower *grower, rk_vector *leaves);

/* The nearest to `value` that monotone constraints and max_delta_step allow a node to add to
 * one of the tree's outputs. Like the tree's own values, it includes eta. */
float rk_grower_bound(const rk_grower *grower, int32_t node, int32_t output, double value);

#endif
