/* The grower's parts.
 *
 * A tree grows in steps. Each passes over the rows once, to move them a level down and sum the new
 * nodes' histograms, and then finds those nodes' best splits on the first device. A tree of bounded
 * depth takes a step for each level, with no word from the host. For any other the host picks the
 * nodes of each step, which may include some that the finished tree has no room for.
 *
 * Several trees of bounded depth share their steps. Their roots are the first nodes, and each row
 * has a node in each of them. */
#ifndef RK_TREES_GROW_GROWER_H
#define RK_TREES_GROW_GROWER_H

#include "../grow.h"
#include "../vectors.h"
#include "nodes.h"

/* Histograms are summed into a vector of 2^k groups, the least that will do. */
enum { RK_SIZE_CLASSES = 13, RK_MOST_SLOTS = 1 << (RK_SIZE_CLASSES - 1) };

/* What the host knows of a node besides its record. */
typedef struct rk_mark {
    int32_t parent, children; /* the first of the two, or 0 */
    int32_t tree, number;     /* the number is -1 if the finished tree lacks the node */
} rk_mark;

/* A node to split, and the slots of its lighter and its heavier child. */
typedef struct rk_task {
    int32_t parent, slots[2];
} rk_task;

struct rk_grower {
    const rk_binned *data;
    rk_context *context;
    rk_growth growth; /* without its arrays */
    rk_split_rules *rules;
    int32_t most_slots, most_trees;
    bool slots_agreed, by_levels, sharded;
    bool sums_move; /* a step's first histogram also moves the rows down */

    rk_vector *rules_table, *starts;
    rk_vector *columns; /* the cells once more, column-major; or NULL */
    rk_vector *where;   /* each row's node in each tree, complemented if the row does not count */
    rk_vector *found;   /* sparse data: for each row, 1 + the cell that its node splits on, or 0 */
    rk_vector *summed, *addends, *tallies; /* NULL unless the data is summed by bands */
    rk_vector *turns;                      /* NULL unless the rows can go down by blocks */
    rk_vector *fixed[2]; /* the tree's gradients and hessians in fixed point, if it has turns and
                            one plane */
    rk_vector *exponents, *root_sums, *fresh[RK_SIZE_CLASSES], *pool, *order, *best;
    rk_vector *nodes, *routes, *tasks, *values, *numbers;

    /* The trees in hand. */
    rk_vector *pairs;
    int64_t round;
    int32_t output, trees;
    bool all_know; /* of the failure: it was a collective call's */
    int32_t count, capacity;
    int32_t reached; /* no row has moved to this node or a later one yet */
    void *records;
    rk_mark *marks;
    int32_t *numbered; /* the node of each number, in the tree that was numbered last */
    int32_t numbers_given;
};

static inline rk_node *rk_record(const rk_grower *grower, int32_t node)
{
    return rk_node_at(grower->rules, grower->records, node);
}

extern const rk_run_options rk_queued, rk_over_ranks, rk_on_first_device;

/* Where a plane's gradients lie among the pairs, in the first tree; -1 for the plane that counts
 * rows. */
static inline int32_t rk_column_of(const rk_grower *grower, int32_t plane)
{
    return plane < grower->growth.outputs ? 2 * (grower->output + plane) : -1;
}

static inline rk_range rk_all_rows(const rk_grower *grower)
{
    return rk_rows(0, grower->data->rows);
}

/* The cells to move rows with, or NULL if they have another type. */
static inline rk_vector *rk_cells_of(const rk_grower *grower, rk_type type)
{
    rk_vector *cells = grower->columns ? grower->columns : grower->data->cells;
    return rk_info_of(cells).type == type ? cells : NULL;
}

/* Those, if they are bytes with no categories. */
static inline rk_vector *rk_plain_cells(const rk_grower *grower)
{
    return grower->rules->categoricals ? NULL : rk_cells_of(grower, RK_U8);
}

/* Where a node's set starts, in words of 32 bits. */
static inline int32_t rk_set_word_of(const rk_grower *grower)
{
    return (int32_t)(rk_set_of(grower->rules, grower->records) - (const uint32_t *)grower->records);
}

/* Takes the status of a call with rk_over_ranks. */
static inline rk_status rk_collective_step(rk_grower *grower, rk_status status)
{
    grower->all_know = status != RK_OK;
    return status;
}

/* grower.c: gives a vector at least `rows`, keeping its values. */
rk_status rk_reserve_rows(rk_vector *vector, int64_t rows);
rk_status rk_reserve_nodes(rk_grower *grower, int64_t count);

/* rules.c: `*rules` is for free(), and has `*words` of 8 bytes. */
rk_status rk_rules_new(const rk_binned *data, const rk_growth *growth, rk_split_rules **rules,
                       int64_t *words);

/* rows.c */
rk_status rk_agree_on_slots(rk_grower *grower);
rk_status rk_survey_rows(rk_grower *grower, rk_vector *weight);
rk_status rk_sum_rows(rk_grower *grower, rk_growth_step step, int32_t plane, rk_vector *sums);

/* moves.c */
rk_status rk_copy_columns(rk_grower *grower, bool on_host);
rk_status rk_descend(rk_grower *grower);

/* blocks.c: a quicker rk_descend, for the steps where it pays. */
rk_status rk_open_blocks(rk_grower *grower);
bool rk_blocks_pay(const rk_grower *grower);
rk_status rk_descend_blocks(rk_grower *grower);

/* entries.c: sums and moves for sparse data. */
rk_status rk_sum_entries(rk_grower *grower, rk_growth_step step, int32_t plane, rk_vector *sums);
rk_status rk_sum_root(rk_grower *grower, int32_t plane);
rk_status rk_find_entries(rk_grower *grower);

/* bands.c: the same for sparse data in bands. The sums go to the pool, and are one rank's. */
rk_status rk_open_bands(rk_grower *grower);
rk_status rk_sum_bands(rk_grower *grower, rk_growth_step step, int32_t plane);
rk_status rk_find_in_bands(rk_grower *grower);

/* histograms.c: puts the step's histograms in the pool. */
rk_status rk_build_histograms(rk_grower *grower, rk_growth_step step);

/* search.c: leaves each node's best split in `best`. */
rk_status rk_search_splits(rk_grower *grower, rk_growth_step step);

/* splits.c */
rk_status rk_open_roots(rk_grower *grower);
/* Writes the best splits to their nodes. By levels, it also applies them. */
rk_status rk_choose_splits(rk_grower *grower, rk_growth_step step);
/* Applies splits. Their children are numbered from `first` on. */
rk_status rk_apply_splits(rk_grower *grower, const rk_task *tasks, int32_t count, int32_t first);

/* frontier.c: grows the trees, and leaves their nodes in `records` and `marks`. */
rk_status rk_grow_nodes(rk_grower *grower, rk_tree *trees);

/* finished.c: writes out the tree in `numbered`. */
rk_status rk_write_tree(const rk_grower *grower, rk_tree *tree);

#endif
