/* Laying out a model's rounds as forest.h describes. */
#include "forest.h"

#include "predict.h"

typedef struct layout {
    const rk_model *model;
    const rk_tree *trees;
    int64_t tree_count, nodes, set_words;
    uint32_t longest_set;
    rk_forest_header header;
    uint8_t *slots; /* for each feature and way for missing values: 1 + its slot, or 0 */
    uint32_t questions[RK_MOST_SLOTS];
    uint32_t *depths; /* of each node of one tree */
} layout;

/* The set of the nodes that have none. */
enum { EMPTY_SET_WORDS = 2, SET_EXTRA_WORDS = 3 };

static uint32_t question_of(const rk_tree_node *node)
{
    return (uint32_t)node->feature << RK_ASK_SHIFT | (node->set_words      ? RK_ASK_CATEGORY
                                                      : node->missing_left ? RK_ASK_MISSING_LEFT
                                                                           : 0);
}

static uint8_t *slot_of(const layout *l, uint32_t question)
{
    return &l->slots[2 * (question >> RK_ASK_SHIFT) + (question & RK_ASK_MISSING_LEFT)];
}

static uint32_t depth_of(const layout *l, const rk_tree *tree)
{
    uint32_t deepest = l->depths[0] = 0;
    for (int32_t n = 0; n < tree->count; n++) {
        const int32_t left = tree->nodes[n].left;
        if (left)
            l->depths[left] = l->depths[left + 1] = l->depths[n] + 1;
        deepest = l->depths[n] > deepest ? l->depths[n] : deepest;
    }
    return deepest;
}

static void survey(layout *l)
{
    rk_forest_header *h = &l->header;
    int64_t steps = 0;
    h->staged = true;
    l->set_words = EMPTY_SET_WORDS;
    for (const rk_tree *tree = l->trees; tree < l->trees + l->tree_count; tree++) {
        l->nodes += tree->count;
        steps += depth_of(l, tree);
        for (const rk_tree_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
            l->set_words += node->set_words ? node->set_words + SET_EXTRA_WORDS : 0;
            if ((uint32_t)node->set_words >= l->longest_set)
                l->longest_set = (uint32_t)node->set_words + 1;
            const uint32_t question = question_of(node);
            if (!node->left || *slot_of(l, question))
                continue;
            h->staged &= h->slots < RK_MOST_SLOTS;
            if (h->staged) {
                l->questions[h->slots] = question;
                *slot_of(l, question) = (uint8_t)++h->slots;
            }
        }
    }
    h->has_sets = l->set_words > EMPTY_SET_WORDS;
    /* Staging must cost no more than reading a feature at each step. */
    h->staged &= h->slots <= steps && l->nodes <= UINT32_MAX >> RK_NODE_LEFT_SHIFT;
}

/* Returns the place of an array of so many 4-byte values. */
static int64_t reserve(int64_t *words, int64_t values)
{
    const int64_t place = *words;
    *words += (values + 1) / 2;
    return place;
}

static int64_t place_arrays(layout *l)
{
    rk_forest_header *h = &l->header;
    int64_t words = (int64_t)(sizeof *h / sizeof(uint64_t)) + l->nodes;
    h->trees = reserve(&words, 3 * l->tree_count);
    h->values = reserve(&words, l->nodes * h->leaf_width);
    h->questions = reserve(&words, h->staged ? h->slots : l->nodes);
    h->intercept = reserve(&words, h->outputs);
    h->sets = reserve(&words, l->set_words);
    return words;
}

/* Returns the place of the set, which it moves `*end` past. */
static uint32_t write_set(uint32_t *sets, uint32_t *end, const rk_tree *tree,
                          const rk_tree_node *node)
{
    const uint32_t place = *end;
    sets[place] = (uint32_t)node->set_words + 1;
    sets[place + 1] = !node->missing_left;
    memcpy(&sets[place + 2], &tree->sets[node->set], (size_t)node->set_words * sizeof *sets);
    *end += (uint32_t)node->set_words + SET_EXTRA_WORDS;
    return place;
}

static void write_trees(const layout *l, uint64_t *words)
{
    const rk_forest_header *h = &l->header;
    uint32_t *questions = (uint32_t *)(words + h->questions), *sets = (uint32_t *)(words + h->sets);
    rk_forest_tree *trees = (rk_forest_tree *)(words + h->trees);
    rk_forest_node *nodes = (rk_forest_node *)((rk_forest_header *)words + 1);
    uint32_t root = 0, sets_end = EMPTY_SET_WORDS;
    for (int64_t t = 0; t < l->tree_count; t++) {
        const rk_tree *tree = &l->trees[t];
        trees[t % h->trees_per_round * h->rounds + t / h->trees_per_round] =
            (rk_forest_tree){root, depth_of(l, tree), 0};
        memcpy((float *)(words + h->values) + (size_t)root * h->leaf_width, tree->values,
               (size_t)tree->count * h->leaf_width * sizeof(float));
        for (int32_t n = 0; n < tree->count; n++) {
            const rk_tree_node *node = &tree->nodes[n];
            const uint32_t question = question_of(node);
            /* The NaN of a leaf has the greatest key. */
            const float threshold = node->left ? node->threshold : rk_math_from_bitsf(INT32_MAX);
            const uint32_t upper = node->set_words ? write_set(sets, &sets_end, tree, node)
                                   : h->staged     ? rk_number_key(threshold)
                                                   : rk_math_bitsf(threshold);
            uint32_t lower = root + (uint32_t)(node->left ? node->left : n);
            if (h->staged)
                lower = lower << RK_NODE_LEFT_SHIFT | (node->set_words ? RK_NODE_HAS_SET : 0) |
                        (node->left ? *slot_of(l, question) - 1u : 0);
            else
                questions[root + n] = node->left ? question : RK_ASK_MISSING_LEFT;
            nodes[root + n] = (rk_forest_node){lower, upper};
        }
        root += (uint32_t)tree->count;
    }
    for (int64_t t = 0; t + RK_SIDE_BY_SIDE <= l->tree_count; t++)
        for (int64_t next = t; next < t + RK_SIDE_BY_SIDE; next++)
            if (trees[next].depth > trees[t].depth_with_next)
                trees[t].depth_with_next = trees[next].depth;
    if (h->staged)
        memcpy(questions, l->questions, (size_t)h->slots * sizeof *questions);
}

static rk_status lay_out(rk_forest *forest, rk_context *context, layout *l)
{
    int32_t largest = 0;
    for (int64_t t = 0; t < l->tree_count; t++)
        largest = l->trees[t].count > largest ? l->trees[t].count : largest;
    RK_MAKE(l->depths, rk_zeros((size_t)largest, sizeof *l->depths));
    RK_MAKE(l->slots, rk_zeros((size_t)l->model->width, 2));
    survey(l);
    const int64_t count = place_arrays(l);
    RK_MAKE(forest->words, rk_zeros((size_t)count, sizeof *forest->words));
    forest->nodes = l->nodes;
    forest->longest_set = l->longest_set;
    memcpy(forest->words, &l->header, sizeof l->header);
    write_trees(l, forest->words);
    for (int32_t k = 0; k < l->model->outputs; k++)
        ((float *)(forest->words + l->header.intercept))[k] = (float)l->model->intercept[k];
    return rk_make_table(context, RK_U64, count, 1, "forest", forest->words, &forest->table);
}

rk_status rk_forest_build(rk_forest *forest, rk_context *context, const rk_model *model,
                          int64_t begin, int64_t end)
{
    static const rk_tree none;
    const int32_t each = rk_model_trees_per_round(model);
    layout l = {.model = model,
                .trees = begin < end ? &model->trees[begin * each] : &none,
                .tree_count = (end - begin) * each,
                .header = {.outputs = model->outputs,
                           .leaf_width = rk_model_leaf_width(model),
                           .trees_per_round = each,
                           .rounds = end - begin}};
    *forest = (rk_forest){.rounds = end - begin};
    const rk_status status = lay_out(forest, context, &l);
    free(l.slots);
    free(l.depths);
    return status;
}

void rk_forest_clear(rk_forest *forest)
{
    free(forest->words);
    rk_vector_free(forest->table);
    *forest = (rk_forest){0};
}
