/* A grower's life, and its choice of steps. */
#include "grower.h"

#include <string.h>

#include "../calls.h"
#include "rowkern/memory.h"

enum {
    /* Histograms take at most this many MiB, and a quarter of the first device. */
    HISTOGRAM_MIB = 2048,
    /* Growing by levels has a record for every node that could be. */
    DEEPEST_BY_LEVELS = 10,
    LEVELS_BYTES = 4 << 20,
    /* Trees share their steps only while the histograms of a whole level take less than this. */
    FOREST_BYTES = 128 << 20,
    ROWS_FOR_COLUMNS = 1 << 19,
    WIDTH_FOR_COLUMNS = 64
};

static const rk_distribution first_device = {.size = sizeof first_device, .devices = 1};
const rk_run_options rk_queued = {.size = sizeof rk_queued, .flags = RK_ASYNC};
const rk_run_options rk_over_ranks = {.size = sizeof rk_over_ranks,
                                      .flags = RK_ASYNC | RK_OVER_RANKS};
const rk_run_options rk_on_first_device = {
    .size = sizeof rk_on_first_device, .flags = RK_ASYNC, .distribution = &first_device};

rk_status rk_reserve_rows(rk_vector *vector, int64_t rows)
{
    int64_t room = rk_info_of(vector).rows;
    if (room >= rows)
        return RK_OK;
    room += room / 2;
    return rk_vector_resize(vector, room > rows ? room : rows);
}

static rk_status resize(void *array, int64_t count, size_t size)
{
    void *old = NULL;
    memcpy(&old, array, sizeof old);
    void *larger = realloc(old, (size_t)count * size);
    RK_TRY(rk_allocated(larger, "a tree's nodes"));
    memcpy(array, &larger, sizeof larger);
    return RK_OK;
}

rk_status rk_reserve_nodes(rk_grower *grower, int64_t count)
{
    if (count <= grower->capacity)
        return RK_OK;
    if (count > INT32_MAX / 2)
        return rk_fail(RK_ESHAPE, "a tree may have 2^30 nodes; set max_depth or max_leaves");
    const int64_t capacity = count + grower->capacity;
    RK_TRY(rk_reserve_rows(grower->nodes, capacity));
    RK_TRY(rk_reserve_rows(grower->routes, capacity));
    RK_TRY(resize((void *)&grower->records, capacity, (size_t)grower->rules->node_bytes));
    RK_TRY(resize((void *)&grower->marks, capacity, sizeof *grower->marks));
    RK_TRY(resize((void *)&grower->numbered, capacity, sizeof *grower->numbered));
    grower->capacity = (int32_t)capacity;
    return RK_OK;
}

static rk_status make_vectors(rk_grower *grower, int64_t rules_words)
{
    rk_context *context = grower->context;
    const rk_binned *data = grower->data;
    const rk_split_rules *rules = grower->rules;
    RK_TRY(
        rk_make_table(context, RK_I64, rules_words, 1, "split rules", rules, &grower->rules_table));
    RK_TRY(rk_make_table(context, RK_I32, data->features + 1, 1, "starts", data->starts,
                         &grower->starts));
    RK_TRY(rk_make_vector(context, RK_I64, 2 * (int64_t)rules->outputs * grower->most_trees, 256,
                          "exponents", &grower->exponents));
    RK_TRY(rk_make_vector(context, RK_I64, 0, 2 * (int64_t)(rules->bins + RK_POOL_PADDING),
                          "histograms", &grower->pool));
    RK_TRY(rk_make_vector(context, RK_U64, 0, 1, "best splits", &grower->best));
    RK_TRY(rk_make_vector(context, RK_I64, 0, rules->node_bytes / 8, "nodes", &grower->nodes));
    RK_TRY(rk_make_vector(context, RK_I64, 0, sizeof(rk_route) / 8, "routes", &grower->routes));
    RK_TRY(rk_make_vector(context, RK_I32, 0, sizeof(rk_task) / 4, "tasks", &grower->tasks));
    RK_TRY(rk_make_vector(context, RK_F32, 0, rules->outputs, "leaf values", &grower->values));
    RK_TRY(rk_make_vector(context, RK_I32, 0, 1, "leaf numbers", &grower->numbers));
    if (rules->categories)
        RK_TRY(rk_make_vector(context, RK_F32, 0, rules->categories, "categories' keys",
                              &grower->order));
    if (!data->entries)
        return RK_OK;
    /* Ranks must add up their sums before these enter the pool. And bands take a pass over the
     * rows, which does not pay if most are empty. */
    if (data->bands && rk_context_info_of(context).ranks == 1 &&
        rk_info_of(data->entries).rows + rules->bins >= data->rows / 2)
        RK_TRY(rk_open_bands(grower));
    RK_TRY(rk_make_vector(context, RK_U64, data->rows, 1, "rows' cells", &grower->found));
    return rk_make_vector(context, RK_I64, 1, 2, "root's sums", &grower->root_sums);
}

/* The trees of a round are dealt into lots that are as even as can be. */
static int32_t trees_at_once(const rk_grower *grower)
{
    const rk_split_rules *rules = grower->rules;
    const int32_t trees = grower->growth.trees;
    if (trees <= 1 || !grower->by_levels || !grower->sums_move)
        return 1;
    const int32_t slots = 1 << (grower->growth.max_depth - 1);
    const size_t bytes =
        (size_t)slots * (size_t)rules->planes * (size_t)rules->bins * sizeof(rk_sums);
    int32_t most = RK_MOST_TREES_AT_ONCE;
    while (most > 1 && (most * slots > grower->most_slots || (size_t)most * bytes > FOREST_BYTES))
        most--;
    return (trees - 1) / ((trees - 1) / most + 1) + 1;
}

static rk_status choose_steps(rk_grower *grower)
{
    rk_context_info info = {.size = sizeof info};
    rk_memory_usage usage = {.size = sizeof usage};
    RK_TRY(rk_context_get_info(grower->context, &info));
    RK_TRY(rk_memory_get_usage(grower->context, info.devices ? 0 : RK_HOST, &usage));
    const rk_split_rules *rules = grower->rules;
    const size_t quarter = (usage.limit < usage.total ? usage.limit : usage.total) / 4,
                 most = (size_t)HISTOGRAM_MIB << 20;
    const size_t copies = (size_t)rules->planes + 2 +
                          (size_t)(info.devices > 1 || info.ranks > 1 ? info.devices + 1 : 0);
    const size_t slots =
        (quarter < most ? quarter : most) / (copies * (size_t)rules->bins * sizeof(rk_sums));
    grower->most_slots = slots < 2 ? 2 : slots > RK_MOST_SLOTS ? RK_MOST_SLOTS : (int32_t)slots;
    grower->sharded = info.devices > 1;

    const int32_t depth = grower->growth.max_depth, leaves = grower->growth.max_leaves;
    grower->by_levels = info.devices && info.ranks == 1 && depth >= 1 &&
                        depth <= DEEPEST_BY_LEVELS && 1 << (depth - 1) <= grower->most_slots &&
                        rules->node_bytes << (depth + 1) <= LEVELS_BYTES &&
                        (!leaves || 1 << depth >> 2 <= leaves);

    /* Moving a row reads one of its cells. The CPU does that best from a copy by columns, in a pass
     * that leaves the histogram's vectorised. A device saves the pass, and has a copy only of many
     * short rows, for one tree at a time, and where there is room. */
    const rk_vector_info cells = rk_info_of(grower->data->cells);
    grower->sums_move = info.devices && cells.type == RK_U8;
    grower->most_trees = trees_at_once(grower);
    const bool pays = grower->most_trees == 1 && cells.rows >= ROWS_FOR_COLUMNS &&
                      cells.width <= WIDTH_FOR_COLUMNS &&
                      (size_t)(cells.rows * cells.width) < quarter / 2;
    if (grower->data->cells && (!info.devices || pays))
        RK_TRY(rk_copy_columns(grower, !info.devices));
    if (info.devices || cells.type != RK_U8)
        return RK_OK;
    RK_TRY(rk_open_blocks(grower));
    for (int k = 0; k < 2 && rules->planes == 1; k++)
        RK_TRY(rk_make_vector(grower->context, RK_I32, cells.rows, 1, "fixed pairs",
                              &grower->fixed[k]));
    return RK_OK;
}

static rk_status open_grower(rk_grower *grower, const rk_growth *growth)
{
    int64_t words = 0;
    RK_TRY(rk_rules_new(grower->data, growth, &grower->rules, &words));
    RK_TRY(choose_steps(grower));
    return make_vectors(grower, words);
}

rk_status rk_grower_new(const rk_binned *data, const rk_growth *growth, rk_grower **grower)
{
    *grower = calloc(1, sizeof **grower);
    RK_TRY(rk_allocated(*grower, "a grower"));
    **grower = (rk_grower){.data = data, .context = data->context, .growth = *growth};
    (*grower)->growth.monotone = NULL;
    (*grower)->growth.interactions = NULL;
    const rk_status status = open_grower(*grower, growth);
    if (status != RK_OK) {
        rk_grower_free(*grower);
        *grower = NULL;
    }
    return status;
}

void rk_grower_free(rk_grower *grower)
{
    if (!grower)
        return;
    rk_vector *vectors[] = {
        grower->columns,   grower->rules_table, grower->starts,  grower->where,  grower->found,
        grower->exponents, grower->root_sums,   grower->pool,    grower->order,  grower->best,
        grower->nodes,     grower->routes,      grower->tasks,   grower->values, grower->numbers,
        grower->summed,    grower->addends,     grower->tallies, grower->turns,  grower->fixed[0],
        grower->fixed[1]};
    for (size_t k = 0; k < sizeof vectors / sizeof(rk_vector *); k++)
        rk_vector_free(vectors[k]);
    for (int size = 0; size < RK_SIZE_CLASSES; size++)
        rk_vector_free(grower->fresh[size]);
    free(grower->rules);
    free(grower->records);
    free(grower->marks);
    free(grower->numbered);
    free(grower);
}

int32_t rk_grower_trees_at_once(const rk_grower *grower)
{
    return grower->most_trees;
}

static rk_status grow(rk_grower *grower, rk_vector *weight, rk_tree *trees)
{
    if (rk_info_of(grower->where).width != grower->trees) {
        rk_vector_free(grower->where);
        RK_TRY(rk_make_vector(grower->context, RK_I32, grower->data->rows, grower->trees,
                              "rows' nodes", &grower->where));
    }
    RK_TRY(rk_agree_on_slots(grower));
    RK_TRY(rk_survey_rows(grower, weight));
    RK_TRY(rk_grow_nodes(grower, trees));
    RK_TRY(rk_find_entries(grower));
    return rk_wait(grower->context);
}

rk_status rk_grower_grow(rk_grower *grower, rk_vector *pairs, rk_vector *weight, int64_t round,
                         int32_t output, int32_t count, rk_tree *trees)
{
    memset(trees, 0, (size_t)count * sizeof *trees);
    grower->pairs = pairs;
    grower->round = round;
    grower->output = output;
    grower->trees = count;
    grower->all_know = false;
    rk_status status = grow(grower, weight, trees);
    if (!grower->all_know)
        status = rk_context_agree(grower->context, status, NULL);
    for (int32_t tree = 0; status != RK_OK && tree < count; tree++)
        rk_tree_clear(&trees[tree]);
    return status;
}

void rk_grower_set_eta(rk_grower *grower, double eta)
{
    grower->growth.eta = eta;
}
