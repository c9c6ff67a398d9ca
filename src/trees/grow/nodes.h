/* A growing tree as kernels and the host both see it. Each struct lies in a table of int64_t. */
#ifndef RK_TREES_GROW_NODES_H
#define RK_TREES_GROW_NODES_H

#include "rowkern/math.h"
#include "rowkern/random.h"

/* Gradients and hessians in fixed point. */
typedef struct __attribute__((aligned(16))) rk_sums {
    int64_t g, h;
} rk_sums;

/* A node has a plane for each output and, where rows are counted, one whose gradients are all 1. */
typedef struct rk_plane {
    rk_sums total, left;
    double lower, upper; /* bounds on the output's weight */
    double unit[2];      /* of g and of h: powers of two, the same throughout a tree */
    float scale[2];      /* their inverses */
} rk_plane;

/* Its planes follow it; then a bit for each interaction set that has all features on its path; then
 * a bit for each category that goes right. Siblings are neighbours, the lighter one first. */
typedef struct __attribute__((aligned(16))) rk_node {
    uint64_t key;         /* random, and a function of its path */
    uint64_t tree_key;    /* random, and the same throughout a tree */
    double gain;          /* of its best split; 0 if it has none */
    int32_t feature, cut; /* the bins below `cut` go left */
    int32_t depth, parent_feature;
    int32_t slot; /* of its histogram in the pool */
    bool exists, is_right, missing_left;
} rk_node;

/* A row goes to node `next`, or to the one after it if cell - low < span, with wrap-around. In a
 * categorical split `feature` is complemented, `span` counts the categories, and `low` says whether
 * those in the set go to `next`. */
typedef struct __attribute__((aligned(16))) rk_route {
    int32_t next, feature;
    uint32_t low, span;
} rk_route;

/* The cell of a value that sparse data lacks. */
enum { RK_ABSENT_CELL = 1 << 16 };

typedef enum rk_split_kind { RK_BY_THRESHOLD, RK_ONE_HOT, RK_BY_PARTITION } rk_split_kind;

/* Splits are weighed a chunk of bins at a time. A device has a fine chunk for each row of the
 * search, to run many side by side, and the CPU a long stretch of chunks. The result is the same.
 */
enum { RK_CHUNK_BINS = 16, RK_FINE_CHUNK_BINS = 4, RK_LONG_STRETCH_BINS = 256 };

/* A row of the pool has spare bins at both ends, so that any chunk can be read whole, with the bin
 * before it. */
enum { RK_POOL_LEAD = 4, RK_POOL_PADDING = RK_POOL_LEAD + RK_CHUNK_BINS };

typedef struct rk_feature {
    int32_t start, bins; /* those that hold values */
    /* The pool has running sums that start afresh after 2^this bins, a chunk or more. */
    int32_t segment_bits;
    int32_t order; /* where its categories' keys begin */
    int8_t kind, monotone;
    bool gaps;
} rk_feature;

/* Some of a feature's bins, from `first` on. */
typedef struct rk_stretch {
    int32_t feature, first;
} rk_stretch;

/* What stays the same from tree to tree. The arrays follow it, so many bytes from its start. */
typedef struct rk_split_rules {
    double lambda, alpha, gamma, min_child_weight, max_delta_step;
    int64_t min_child_rows, node_bytes;
    int32_t features, bins, outputs, planes, most_categories;
    int32_t sampled[3]; /* features for a tree, a level and a node */
    int32_t mask_words, set_words;
    int32_t stretch_bins, stretches, segments, categoricals, categories;
    bool bounded;
    int64_t features_at, stretches_at, segments_at, categoricals_at, masks_at, owners_at;
} rk_split_rules;

#define RK_RULES_ARRAY(type, rules, name) \
    ((const type *)((const char *)(rules) + (rules)->name##_at))

RK_INLINE rk_feature rk_feature_of(const rk_split_rules *rules, int32_t feature)
{
    return RK_RULES_ARRAY(rk_feature, rules, features)[feature];
}

/* The interaction sets that have the feature. */
RK_INLINE const uint64_t *rk_sets_of(const rk_split_rules *rules, int32_t feature)
{
    return RK_RULES_ARRAY(uint64_t, rules, masks) + (int64_t)feature * rules->mask_words;
}

RK_INLINE rk_node *rk_node_at(const rk_split_rules *rules, const void *nodes, int64_t node)
{
    return (rk_node *)((const char *)nodes + node * rules->node_bytes);
}

RK_INLINE rk_plane *rk_planes_of(const rk_node *node)
{
    return (rk_plane *)(node + 1);
}

RK_INLINE uint64_t *rk_mask_of(const rk_split_rules *rules, const rk_node *node)
{
    return (uint64_t *)(rk_planes_of(node) + rules->planes);
}

RK_INLINE uint32_t *rk_set_of(const rk_split_rules *rules, const rk_node *node)
{
    return (uint32_t *)(rk_mask_of(rules, node) + rules->mask_words);
}

RK_INLINE rk_sums rk_plus(rk_sums a, rk_sums b)
{
    const rk_sums sum = {a.g + b.g, a.h + b.h};
    return sum;
}

RK_INLINE rk_sums rk_minus(rk_sums a, rk_sums b)
{
    const rk_sums difference = {a.g - b.g, a.h - b.h};
    return difference;
}

/* A gradient sum after L1's pull towards zero. */
RK_INLINE double rk_shrunk(double g, double alpha)
{
    return rk_copysign(rk_max(rk_abs(g) - alpha, 0), g);
}

RK_INLINE double rk_free_weight(const rk_split_rules *rules, double g, double h)
{
    return h > 0 ? -rk_shrunk(g, rules->alpha) / (h + rules->lambda) : 0;
}

RK_INLINE double rk_bounded_weight(const rk_split_rules *rules, const rk_plane *plane, double g,
                                   double h)
{
    return rk_clip(rk_free_weight(rules, g, h), plane->lower, plane->upper);
}

/* The weight that `sums` of the plane would get in its node. */
RK_INLINE double rk_weight_of(const rk_split_rules *rules, const rk_plane *plane, rk_sums sums)
{
    return rk_bounded_weight(rules, plane, (double)sums.g * plane->unit[0],
                             (double)sums.h * plane->unit[1]);
}

/* The best weight that two children can share, each with its own penalties. An output of a vector
 * leaf gets it where their own weights would break a monotone constraint. */
RK_INLINE double rk_shared_weight(const rk_split_rules *rules, const rk_plane *plane)
{
    return rk_bounded_weight(rules, plane, (double)plane->total.g * plane->unit[0] / 2,
                             (double)plane->total.h * plane->unit[1] / 2);
}

RK_INLINE uint64_t rk_mix(uint64_t key, uint64_t value)
{
    key += (value + 1) * 0x9e3779b97f4a7c15ULL;
    key = (key ^ key >> 32) * 0xd6e8feb86659fd93ULL;
    key = (key ^ key >> 32) * 0xd6e8feb86659fd93ULL;
    return key ^ key >> 32;
}

RK_INLINE uint64_t rk_tree_key(uint64_t seed, int64_t round, int32_t output)
{
    return rk_random_bits64(seed, (uint64_t)round, output);
}

/* A step weighs `count` nodes from `first` on. Of the first `paired`, only each lighter sibling has
 * its rows summed, and the other gets what is left of their parent's histogram. */
typedef struct rk_growth_step {
    int32_t first, paired, count;
} rk_growth_step;

/* The group whose histogram a row of `node` goes to, or -1. */
RK_INLINE int32_t rk_group_of(int32_t node, int32_t first, int32_t paired, int32_t count)
{
    const uint32_t k = (uint32_t)node - (uint32_t)first;
    const uint32_t in_pair = 0U - (k < (uint32_t)paired), beyond = 0U - (k >= (uint32_t)count);
    return (int32_t)((in_pair & (k >> 1 | (0U - (k & 1)))) |
                     (~in_pair & (k - (uint32_t)paired / 2)) | beyond);
}

/* A sum of up to 2^33 of these fits. A hessian above 0 stays so. */
RK_INLINE int32_t rk_fixed(float value, float scale, bool hessian)
{
    float scaled = value * scale;
    scaled = scaled < 0x1p30F ? scaled : 0x1p30F;
    scaled = scaled > -0x1p30F ? scaled : -0x1p30F;
    const int32_t rounded = (int32_t)(scaled + rk_copysignf(0.5F, scaled));
    return rounded | (hessian & (rounded == 0) & (value > 0));
}

#endif
