/* The order in which nodes are split, and the steps that this takes.
 *
 * The tree is the one that splitting a node at a time would give. But a step costs a pass over the
 * rows, so it takes every open node whose turn would come if no better one appeared. */
#include <string.h>

#include "grower.h"
#include "slots.h"

typedef struct open_node {
    double priority;
    int32_t number, node;
} open_node;

/* A binary heap. */
typedef struct queue {
    open_node *items;
    int32_t count, numbers;
} queue;

typedef struct frontier {
    rk_grower *grower;
    rk_tree *trees;
    queue open, ahead;
    int32_t capacity; /* of both */
    rk_slots slots;
    int32_t batch[RK_MOST_SLOTS / 2];
    rk_task tasks[RK_MOST_SLOTS / 2];
} frontier;

static bool precedes(open_node a, open_node b)
{
    return a.priority != b.priority ? a.priority > b.priority : a.number < b.number;
}

static void push(queue *q, open_node item)
{
    int32_t at = q->count++;
    for (; at > 0 && precedes(item, q->items[(at - 1) / 2]); at = (at - 1) / 2)
        q->items[at] = q->items[(at - 1) / 2];
    q->items[at] = item;
}

static int32_t pop(queue *q)
{
    const int32_t top = q->items[0].node;
    const open_node last = q->items[--q->count];
    int32_t at = 0;
    for (int32_t child = 1; child < q->count; at = child, child = 2 * at + 1) {
        child += child + 1 < q->count && precedes(q->items[child + 1], q->items[child]);
        if (!precedes(q->items[child], last))
            break;
        q->items[at] = q->items[child];
    }
    q->items[at] = last;
    return top;
}

/* Gives a node the queue's next number, and a place in it if it has a split. */
static void admit(const rk_grower *grower, queue *q, int32_t node)
{
    const double gain = rk_record(grower, node)->gain;
    if (gain > 0)
        push(q, (open_node){grower->growth.leaf_wise ? gain : 0, q->numbers, node});
    q->numbers++;
}

static int32_t child_of(const rk_grower *grower, int32_t node, bool right)
{
    const int32_t first = grower->marks[node].children;
    return first + (rk_record(grower, first)->is_right != right);
}

static void number(frontier *f, int32_t node)
{
    f->grower->marks[node].number = f->open.numbers;
    f->grower->numbered[f->open.numbers] = node;
    admit(f->grower, &f->open, node);
    f->grower->numbers_given = f->open.numbers;
}

static int64_t splits_left(const frontier *f)
{
    const int32_t most = f->grower->growth.max_leaves;
    return most ? most - (f->open.numbers + 1) / 2 : INT32_MAX;
}

/* Makes the splits whose turn it is part of the tree, as far as they have been applied. */
static void commit(frontier *f)
{
    while (f->open.count && splits_left(f) > 0 &&
           f->grower->marks[f->open.items[0].node].children) {
        const int32_t node = pop(&f->open);
        number(f, child_of(f->grower, node, false));
        number(f, child_of(f->grower, node, true));
    }
}

/* Returns how many nodes it put in the batch. */
static int32_t look_ahead(frontier *f)
{
    const rk_grower *grower = f->grower;
    queue *ahead = &f->ahead;
    memcpy(ahead->items, f->open.items, (size_t)f->open.count * sizeof *ahead->items);
    ahead->count = f->open.count;
    ahead->numbers = f->open.numbers;
    int32_t count = 0;
    for (int64_t left = splits_left(f); left > 0 && ahead->count && count < grower->most_slots / 2;
         left--) {
        const int32_t node = pop(ahead);
        if (!grower->marks[node].children)
            f->batch[count++] = node;
        for (int side = 0; side < 2 && grower->marks[node].children; side++)
            admit(grower, ahead, child_of(grower, node, side));
    }
    return count;
}

typedef enum task_kind { SUBTRACTS, SUMS_BOTH, ENDS, TASK_KINDS } task_kind;

static task_kind kind_of(const rk_grower *grower, int32_t node)
{
    const rk_node *record = rk_record(grower, node);
    return record->depth + 1 == grower->growth.max_depth ? ENDS
           : record->slot == RK_NO_SLOT                  ? SUMS_BOTH
                                                         : SUBTRACTS;
}

/* Puts the batch's tasks in the order that a step wants, and gives them slots. */
static rk_growth_step plan_step(frontier *f, int32_t count)
{
    rk_grower *grower = f->grower;
    for (int32_t k = 0; k < count; k++)
        if (kind_of(grower, f->batch[k]) == SUBTRACTS)
            f->slots.owners[rk_record(grower, f->batch[k])->slot] = RK_SLOT_IN_USE;
    rk_growth_step step = {.first = grower->count};
    rk_task *task = f->tasks;
    for (task_kind kind = SUBTRACTS; kind < TASK_KINDS; kind++) {
        for (int32_t k = 0; k < count; k++) {
            const int32_t node = f->batch[k];
            if (kind_of(grower, node) != kind)
                continue;
            *task = (rk_task){node, {RK_NO_SLOT, rk_record(grower, node)->slot}};
            for (int child = 0; child < (kind == SUBTRACTS   ? 1
                                         : kind == SUMS_BOTH ? 2
                                                             : 0);
                 child++)
                task->slots[child] = rk_slot_take(&f->slots, grower);
            task++;
            step.paired += kind == SUBTRACTS ? 2 : 0;
            step.count += kind == ENDS ? 0 : 2;
            grower->marks[node].children = grower->count;
            for (int child = 0; child < 2; child++)
                grower->marks[grower->count++] = (rk_mark){node, 0, 0, -1};
        }
    }
    return step;
}

static rk_status weigh_nodes(rk_grower *grower, rk_growth_step step)
{
    if (step.first > 0 && !grower->sums_move)
        RK_TRY(rk_descend(grower));
    grower->reached = grower->count;
    RK_TRY(rk_build_histograms(grower, step));
    RK_TRY(rk_search_splits(grower, step));
    return rk_choose_splits(grower, step);
}

static rk_status read_records(rk_grower *grower, int32_t first)
{
    return rk_vector_gather(grower->nodes, first, grower->count, rk_record(grower, first));
}

static rk_status reserve(frontier *f, int64_t nodes)
{
    RK_TRY(rk_reserve_nodes(f->grower, nodes));
    if (f->open.items && f->capacity == f->grower->capacity)
        return RK_OK;
    open_node *items = realloc(f->open.items, 2 * (size_t)f->grower->capacity * sizeof *items);
    RK_TRY(rk_allocated(items, "a tree's open nodes"));
    f->capacity = f->grower->capacity;
    f->open.items = items;
    f->ahead.items = items + f->capacity;
    return RK_OK;
}

static rk_status take_step(frontier *f, rk_growth_step step)
{
    rk_grower *grower = f->grower;
    RK_TRY(rk_reserve_rows(grower->pool, (int64_t)f->slots.used * grower->rules->planes));
    if (step.count)
        RK_TRY(weigh_nodes(grower, step));
    RK_TRY(read_records(grower, step.first));
    for (int32_t k = 0; k < step.count; k++)
        rk_slot_settle(&f->slots, grower, step.first + k);
    return RK_OK;
}

static rk_status grow_by_batches(frontier *f)
{
    rk_grower *grower = f->grower;
    rk_slot_take(&f->slots, grower);
    RK_TRY(take_step(f, (rk_growth_step){0, 0, 1}));
    number(f, 0);
    for (int32_t count = 0; (count = look_ahead(f)); commit(f)) {
        RK_TRY(reserve(f, grower->count + 2 * (int64_t)count));
        const rk_growth_step step = plan_step(f, count);
        RK_TRY(rk_apply_splits(grower, f->tasks, count, step.first));
        RK_TRY(take_step(f, step));
    }
    return rk_write_tree(grower, f->trees);
}

static rk_status grow_by_levels(frontier *f)
{
    rk_grower *grower = f->grower;
    const int32_t depth = grower->growth.max_depth, roots = grower->trees;
    RK_TRY(rk_reserve_rows(grower->pool, ((int64_t)roots << (depth - 1)) * grower->rules->planes));
    for (int32_t level = 0; level < depth; level++) {
        const int32_t count = roots << level;
        RK_TRY(weigh_nodes(grower, (rk_growth_step){count - roots, level ? count : 0, count}));
    }
    RK_TRY(read_records(grower, 0));
    for (int32_t node = 0; node < grower->count; node++) {
        const rk_node *record = rk_record(grower, node);
        const int32_t parent = node < roots ? node : (node - roots) / 2;
        grower->marks[node] =
            (rk_mark){parent, record->exists && record->gain > 0 ? 2 * node + roots : 0,
                      node < roots ? node : grower->marks[parent].tree, -1};
    }
    for (int32_t root = 0; root < roots; root++) {
        f->open.count = f->open.numbers = 0;
        number(f, root);
        commit(f);
        RK_TRY(rk_write_tree(grower, &f->trees[root]));
    }
    return RK_OK;
}

static rk_status grow(frontier *f)
{
    rk_grower *grower = f->grower;
    const int32_t count =
        grower->by_levels ? grower->trees * ((2 << grower->growth.max_depth) - 1) : 1;
    RK_TRY(reserve(f, count));
    grower->count = count;
    grower->marks[0] = (rk_mark){0, 0, 0, -1};
    RK_TRY(rk_open_roots(grower));
    return grower->by_levels ? grow_by_levels(f) : grow_by_batches(f);
}

rk_status rk_grow_nodes(rk_grower *grower, rk_tree *trees)
{
    frontier *f = calloc(1, sizeof *f);
    RK_TRY(rk_allocated(f, "a tree's open nodes"));
    f->grower = grower;
    f->trees = trees;
    const rk_status status = grow(f);
    free(f->open.items);
    free(f);
    return status;
}
