#include "growth_problem.h"

#include <math.h>
#include <string.h>

#include "binning_reference.h"

problem problem_new(int rows, int width, int outputs)
{
    problem p = {.rows = rows,
                 .width = width,
                 .x = calloc((size_t)rows * width + 1, sizeof(double)),
                 .outputs = outputs,
                 .pairs = calloc((size_t)rows * outputs + 1, 2 * sizeof(float)),
                 .growth = {.eta = 0.3,
                            .lambda = 1,
                            .min_child_weight = 1,
                            .subsample = 1,
                            .colsample_bytree = 1,
                            .colsample_bylevel = 1,
                            .colsample_bynode = 1,
                            .max_depth = 6,
                            .max_cat_to_onehot = 4,
                            .max_cat_threshold = 64,
                            .outputs = outputs}};
    for (int k = 0; k < rows * outputs; k++)
        p.pairs[2 * k + 1] = 1;
    return p;
}

void problem_free(problem *p)
{
    free(p->x);
    free(p->pairs);
    free(p->weight);
}

/* ---- Random problems ---- */

#define PICK(random, ...) \
    ((const double[]){__VA_ARGS__}[random_below(random, COUNT(((const double[]){__VA_ARGS__})))])

static bool one_in(test_random *random, int n)
{
    return !random_below(random, n);
}

static void draw_feature(problem *p, int f, bool wide, test_random *random)
{
    const bool categorical = one_in(random, 3);
    const int values = wide && f == 0 ? 400 : (int)PICK(random, 1, 2, 3, 4, 5, 9, 20, 40, 70);
    const double gaps = p->sparse ? 0.91 : PICK(random, 0, 0, 0.05, 0.4);
    p->categories[f] = categorical ? values : 0;
    if (!categorical && one_in(random, 2))
        p->monotone[f] = one_in(random, 2) ? 1 : -1;
    for (int row = 0; row < p->rows; row++) {
        const int k = (int)random_below(random, values);
        *cell(p, row, f) = random_between(random, 0, 1) < gaps && row ? NAN
                           : categorical                              ? k
                                                                      : (float)(0.1 * (k - 3));
    }
    /* A missing category has a bin only if a row with weight has one, as the first two do. */
    if (categorical && gaps && p->rows > 1)
        *cell(p, 1, f) = NAN;
}

/* A signal in the first features and in their gaps, under noise. Unit hessians with whole weights
 * meet min_child_weight exactly. */
static void draw_pairs(problem *p, test_random *random)
{
    const bool unit = one_in(random, 2);
    const double shift = PICK(random, 0, 0.5, -2);
    if (one_in(random, 2))
        p->weight = calloc((size_t)p->rows, sizeof(float));
    for (int row = 0; row < p->rows; row++) {
        const double weight = p->weight && row > 1 ? PICK(random, 0, 0.5, 1, 1, 3) : 1;
        if (p->weight)
            p->weight[row] = (float)weight;
        for (int k = 0; k < p->outputs; k++) {
            double g = shift + random_between(random, -1, 1);
            for (int f = 0; f < p->width && f < 5; f++)
                g += isnan(*cell(p, row, f)) ? 0.3 * (f - 2) : sin(*cell(p, row, f) * (1 + k) + f);
            float *to = &p->pairs[2 * (row * p->outputs + k)];
            to[0] = (float)(weight * g);
            to[1] = (float)(weight * (unit ? 1 : random_between(random, 0.05, 2)));
        }
    }
}

static void draw_parameters(problem *p, test_random *random)
{
    rk_growth *g = &p->growth;
    g->eta = PICK(random, 0.3, 1, 0.05);
    g->lambda = PICK(random, 1, 1, 0, 7.5);
    g->alpha = PICK(random, 0, 0, 0, 0.7, 4);
    g->gamma = PICK(random, 0, 0, 0, 0.4, 3);
    g->min_child_weight = PICK(random, 1, 1, 0, 3, 10);
    g->max_delta_step = PICK(random, 0, 0, 0, 0.8, 2);
    g->max_depth = (int)PICK(random, 0, 0, 1, 2, 3, 4, 6, 6, 12);
    g->max_leaves = (int)PICK(random, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 5, 5, 8, 8, 13, 13, 31, 31);
    g->leaf_wise = one_in(random, 2);
    g->min_child_rows = (int)PICK(random, 0, 0, 0, 1, 2, 7);
    g->max_cat_to_onehot = (int)PICK(random, 4, 4, 1, 10, 1000);
    g->max_cat_threshold = (int)PICK(random, 64, 64, 1, 2, 5);
    if (!one_in(random, 3))
        memset(p->monotone, 0, sizeof p->monotone);
    g->interaction_sets = one_in(random, 4) ? 1 + (int)random_below(random, MOST_SETS) : 0;
    for (int k = 0; k < g->interaction_sets * p->width; k++)
        p->interactions[k] = one_in(random, 2);
}

problem problem_random(uint64_t seed)
{
    test_random random = {seed};
    const bool sparse = seed % 4 == 1, wide = seed % 8 == 2;
    const int rows = wide || sparse ? 600 : (int)PICK(&random, 1, 3, 17, 100, 100, 257, 257, 500);
    const int width = (int)(sparse ? PICK(&random, 6, 20) : PICK(&random, 1, 3, 3, 5, 5, 17, 33));
    problem p = problem_new(rows, wide && width > 5 ? 9 : width, (int)PICK(&random, 1, 1, 2, 3));
    p.sparse = sparse;
    p.max_bin = wide ? 1000 : (int)PICK(&random, 256, 256, 256, 16, 2);
    for (int f = 0; f < p.width; f++)
        draw_feature(&p, f, wide, &random);
    draw_pairs(&p, &random);
    draw_parameters(&p, &random);
    if (one_in(&random, 2)) {
        p.growth.outputs = 1;
        p.output = (int)random_below(&random, p.outputs);
    }
    return p;
}

/* ---- Growing ---- */

static rk_dataset *bin(rk_context *context, const problem *p, rk_vector *weight)
{
    rk_feature_info features[MOST_FEATURES] = {{0}};
    for (int f = 0; f < p->width; f++)
        features[f] =
            (rk_feature_info){.categorical = p->categories[f] > 0, .categories = p->categories[f]};
    const rk_targets targets = {.size = sizeof targets, .weight = weight};
    const rk_dataset_options options = {
        .size = sizeof options, .max_bin = p->max_bin, .features = features, .targets = &targets};
    const matrix x = {.type = RK_F32, .rows = p->rows, .width = p->width, .expected = p->x};
    raw_rows raw = raw_rows_new(context, &x, 0, p->rows, p->sparse, OWNED);
    rk_dataset *data = ASSERT_MADE(rk_dataset_new(context, &raw.features, &options));
    raw_rows_free(&raw);
    ASSERT(!data->binned.cells == p->sparse, "the problem misses its form");
    return data;
}

nursery nursery_new(rk_context *context, const problem *p)
{
    nursery n = {.problem = p, .leaves = calloc((size_t)p->rows + 1, sizeof(int32_t))};
    n.pairs = ASSERT_MADE(rk_vector_new(context, RK_F32, p->rows, 2 * p->outputs, NULL));
    if (p->weight) {
        n.weight = ASSERT_MADE(rk_vector_new(context, RK_F32, p->rows, 1, NULL));
        ASSERT_OK(rk_vector_scatter(n.weight, 0, p->rows, p->weight));
    }
    n.data = bin(context, p, n.weight);

    rk_growth growth = p->growth;
    for (int f = 0; f < p->width; f++)
        if (p->monotone[f])
            growth.monotone = p->monotone;
    growth.interactions = growth.interaction_sets ? p->interactions : NULL;
    ASSERT_OK(rk_grower_new(&n.data->binned, &growth, &n.grower));
    return n;
}

void nursery_grow(nursery *n, int64_t round)
{
    const problem *p = n->problem;
    rk_tree_clear(&n->tree);
    ASSERT_OK(rk_vector_scatter(n->pairs, 0, p->rows, p->pairs));
    ASSERT_OK(rk_grower_grow(n->grower, n->pairs, n->weight, round, p->output, 1, &n->tree));

    rk_context *context = n->data->binned.context;
    rk_vector *leaves = ASSERT_MADE(rk_vector_new(context, RK_I32, p->rows, 1, NULL));
    ASSERT_OK(rk_grower_leaves(n->grower, leaves));
    ASSERT_OK(rk_vector_gather(leaves, 0, p->rows, n->leaves));
    ASSERT_OK(rk_vector_free(leaves));
}

void nursery_free(nursery *n)
{
    rk_grower_free(n->grower);
    rk_dataset_free(n->data);
    ASSERT_OK(rk_vector_free(n->pairs));
    ASSERT_OK(rk_vector_free(n->weight));
    rk_tree_clear(&n->tree);
    free(n->leaves);
}

/* ---- Reading trees ---- */

bool goes_left(const rk_tree *tree, int32_t node, double value)
{
    const rk_tree_node *at = &tree->nodes[node];
    if (isnan(value))
        return at->missing_left;
    if (!at->set_words)
        return (float)value < at->threshold;
    const int category = (int)value;
    return category / 32 >= at->set_words ||
           !(tree->sets[at->set + category / 32] >> category % 32 & 1);
}

int32_t leaf_of(const rk_tree *tree, const double *row)
{
    int32_t node = 0;
    while (tree->nodes[node].left)
        node = tree->nodes[node].left + !goes_left(tree, node, row[tree->nodes[node].feature]);
    return node;
}

void check_margins(const nursery *n)
{
    const problem *p = n->problem;
    const int outputs = p->growth.outputs;
    rk_vector *margin =
        ASSERT_MADE(rk_vector_new(n->data->binned.context, RK_F32, p->rows, p->outputs, NULL));
    float *got = calloc((size_t)p->rows * p->outputs, sizeof(float));
    ASSERT_OK(rk_vector_fill(margin, 0.5));
    ASSERT_OK(rk_grower_add(n->grower, &n->tree, margin));
    ASSERT_OK(rk_vector_gather(margin, 0, p->rows, got));
    for (int row = 0; row < p->rows; row++) {
        const float *leaf = &n->tree.values[leaf_of(&n->tree, cell(p, row, 0)) * outputs];
        for (int k = -p->output; k < p->outputs - p->output; k++)
            ASSERT(got[row * p->outputs + p->output + k] ==
                       (k >= 0 && k < outputs ? 0.5F + leaf[k] : 0.5F),
                   "row %d has the wrong margin", row);
    }
    free(got);
    ASSERT_OK(rk_vector_free(margin));
}

void expect_same_growth(const nursery *one, const nursery *other)
{
    const rk_tree *a = &one->tree, *b = &other->tree;
    ASSERT(a->count == b->count && a->outputs == b->outputs, "%d nodes against %d", a->count,
           b->count);
    for (int32_t k = 0; k < a->count; k++) {
        const rk_tree_node *x = &a->nodes[k], *y = &b->nodes[k];
        ASSERT(x->left == y->left && x->feature == y->feature && x->threshold == y->threshold &&
                   x->missing_left == y->missing_left && x->set_words == y->set_words,
               "node %d: %d on feature %d at %g against %d on feature %d at %g", k, x->left,
               x->feature, x->threshold, y->left, y->feature, y->threshold);
        for (int32_t word = 0; word < x->set_words; word++)
            ASSERT(a->sets[x->set + word] == b->sets[y->set + word], "node %d: other sets", k);
        ASSERT(x->gain == y->gain && x->cover == y->cover, "node %d: another gain or cover", k);
    }
    ASSERT(!memcmp(a->values, b->values, sizeof(float) * a->count * a->outputs), "other values");
    ASSERT(!memcmp(one->leaves, other->leaves, sizeof(int32_t) * one->problem->rows),
           "rows are in other leaves");
}

/* Where gradients alternate, the best split takes one row off an end. */
void expect_chain(int leaves)
{
    problem p = problem_new(leaves, 1, 1);
    for (int row = 0; row < leaves; row++) {
        *cell(&p, row, 0) = row;
        pair(&p, row, 0)[0] = row % 2 ? 1 : -1;
    }
    p.max_bin = RK_MAX_BIN;
    p.growth.eta = 1;
    p.growth.lambda = 0;
    p.growth.max_depth = 0;
    p.growth.leaf_wise = true;
    nursery n = nursery_new(test_context(), &p);
    nursery_grow(&n, 0);
    int depth = 0;
    for (int32_t left = n.tree.nodes[0].left; left; depth++)
        left = n.tree.nodes[left].left ? n.tree.nodes[left].left : n.tree.nodes[left + 1].left;
    ASSERT(n.tree.count == 2 * leaves - 1 && depth == leaves - 1, "%d nodes, %d deep", n.tree.count,
           depth);
    for (int row = 0; row < leaves; row++)
        ASSERT(n.tree.values[n.leaves[row]] == -pair(&p, row, 0)[0], "row %d's leaf", row);
    nursery_free(&n);
    problem_free(&p);
}
