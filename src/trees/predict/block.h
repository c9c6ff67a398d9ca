/* A block of rows through a staged forest, a tree at a time.
 *
 * Near its root a tree has few nodes, and it is quicker to put all of their questions to every row,
 * in SIMD, than to follow each row's own path. So the rows leap three levels at a time for as long
 * as there are few nodes to leap from. They take the remaining levels a step at a time. */
#ifndef RK_TREES_BLOCK_H
#define RK_TREES_BLOCK_H

#include "rowkern/kernel.h"
#include "walk.h"

enum {
    RK_BLOCK_ROWS = 256,    /* at most */
    RK_BLOCK_KEYS = 12288,  /* of all rows and slots */
    RK_BLOCK_SET_WORDS = 4, /* at most, before the last */
    RK_LEAP_LEVELS = 3,
    RK_LEAP_ENDS = 1 << RK_LEAP_LEVELS,
    RK_LEAPS_A_STEP = 4, /* cost about the same */
    RK_MOST_LEAPS = RK_LEAPS_A_STEP * RK_LEAP_LEVELS
};

typedef struct rk_block {
    const rk_forest_node *nodes;
    const uint32_t *sets;
    int64_t rows; /* a multiple of 16: a last block has made-up ones */
    /* Slot by slot. They are signed, since AVX2 compares no others. */
    const int32_t *keys;
} rk_block;

RK_INLINE int32_t rk_signed_key(uint32_t key)
{
    return (int32_t)(key ^ 0x80000000u);
}

RK_INLINE uint32_t rk_unsigned_key(int32_t key)
{
    return (uint32_t)key ^ 0x80000000u;
}

/* Both values are worked out, so that there is no branch. */
RK_INLINE uint32_t rk_pick(bool first, uint32_t a, uint32_t b)
{
    return first ? a : b;
}

/* `w` has the block's first row, and the others follow it `apart` values apart. */
RK_INLINE void rk_stage_block(const rk_walk *w, int64_t apart, int64_t rows, int64_t pitch,
                              int32_t *keys)
{
    const float missing = w->row.missing;
    RK_SIMD for (int64_t k = 0; k < pitch; k++) keys[k] = 0; /* leaves read the first slot */
    for (int32_t slot = 0; slot < RK_FOREST(w)->slots; slot++, keys += pitch) {
        const uint32_t question = RK_FOREST_ARRAY(uint32_t, w, questions)[slot];
        const int64_t first = (question >> RK_ASK_SHIFT) * w->row.stride;
        float values[RK_BLOCK_ROWS];
        if (w->row.floats)
            for (int64_t k = 0; k < rows; k++)
                values[k] = w->row.floats[first + k * apart];
        else
            for (int64_t k = 0; k < rows; k++)
                values[k] = (float)w->row.doubles[first + k * apart];
        for (int64_t k = rows; k < pitch; k++)
            values[k] = 0;
        if (question & RK_ASK_CATEGORY)
            for (int64_t k = 0; k < pitch; k++)
                keys[k] = rk_signed_key(rk_forest_key(values[k], missing, RK_ASK_CATEGORY));
        else
            for (int64_t k = 0; k < pitch; k++)
                keys[k] = rk_signed_key(
                    rk_forest_key(values[k], missing, question & RK_ASK_MISSING_LEFT));
    }
}

/* Sets `answers` to 1 for the keys that go right, and else to 0. */
RK_INLINE void rk_ask_set(const uint32_t *set, const int32_t *keys, int64_t rows, int32_t *answers)
{
    uint32_t words[RK_BLOCK_SET_WORDS];
    for (uint32_t word = 0; word < RK_BLOCK_SET_WORDS; word++)
        words[word] = word < set[0] ? set[1 + word] : 0;
    RK_SIMD for (int64_t k = 0; k < rows; k++)
    {
        uint32_t bits = 0;
        for (int32_t word = RK_BLOCK_SET_WORDS - 1; word >= 0; word--)
            bits = rk_pick(keys[k] < INT32_MIN + 32 * (word + 1), words[word], bits);
        answers[k] = (int32_t)(bits >> (keys[k] & 31) & 1);
    }
}

/* A node as a question to all rows: those whose key is below the bar go to `left`. Both of a leaf's
 * children are itself. */
typedef struct rk_fork {
    const int32_t *keys;
    int32_t bar;
    uint32_t left, right;
} rk_fork;

/* A node that has a set keeps its keys in `answers`. */
RK_INLINE rk_fork rk_fork_of(const rk_block *b, uint32_t at, bool has_sets, int32_t *answers)
{
    const rk_forest_node node = b->nodes[at];
    const uint32_t left = node.left >> RK_NODE_LEFT_SHIFT;
    rk_fork fork = {b->keys + (node.left & 255) * b->rows, rk_signed_key(node.threshold), left,
                    left + (left != at)};
    if (has_sets && node.left & RK_NODE_HAS_SET) {
        rk_ask_set(b->sets + node.threshold, fork.keys, b->rows, answers);
        fork.keys = answers, fork.bar = 1;
    }
    return fork;
}

/* Takes the rows that are at `from` three levels down, to one of `ends`. */
RK_INLINE void rk_leap(const rk_block *b, uint32_t from, bool has_sets, uint32_t *ends,
                       uint32_t *at)
{
    __attribute__((aligned(64))) int32_t answers[RK_LEAP_ENDS - 1][RK_BLOCK_ROWS];
    const rk_fork top = rk_fork_of(b, from, has_sets, answers[0]);
    const rk_fork l = rk_fork_of(b, top.left, has_sets, answers[1]),
                  r = rk_fork_of(b, top.right, has_sets, answers[2]);
    const rk_fork ll = rk_fork_of(b, l.left, has_sets, answers[3]),
                  lr = rk_fork_of(b, l.right, has_sets, answers[4]),
                  rl = rk_fork_of(b, r.left, has_sets, answers[5]),
                  rr = rk_fork_of(b, r.right, has_sets, answers[6]);
    ends[0] = ll.left, ends[1] = ll.right, ends[2] = lr.left, ends[3] = lr.right;
    ends[4] = rl.left, ends[5] = rl.right, ends[6] = rr.left, ends[7] = rr.right;
#define RK_EITHER(fork, a, b) rk_pick((fork).keys[k] < (fork).bar, a, b)
#define RK_CHILD(fork) RK_EITHER(fork, (fork).left, (fork).right)
    RK_SIMD for (int64_t k = 0; k < b->rows; k++)
    {
        const uint32_t end = RK_EITHER(top, RK_EITHER(l, RK_CHILD(ll), RK_CHILD(lr)),
                                       RK_EITHER(r, RK_CHILD(rl), RK_CHILD(rr)));
        at[k] = rk_pick(at[k] == from, end, at[k]);
    }
#undef RK_CHILD
#undef RK_EITHER
}

/* Takes all rows so many levels down, a few side by side so that their loads overlap. */
RK_INLINE void rk_step_block(const rk_block *b, uint32_t levels, bool has_sets, uint32_t *at)
{
    for (int64_t first = 0; first < b->rows; first += RK_SIDE_BY_SIDE) {
        const int32_t *keys = b->keys + first;
        uint64_t own[RK_SIDE_BY_SIDE], before = 0;
        for (int k = 0; k < RK_SIDE_BY_SIDE; k++)
            own[k] = at[first + k];
        for (uint32_t level = 0; level < levels; level++) {
            uint64_t progress = 0; /* a child's number is above its parent's */
            for (int k = 0; k < RK_SIDE_BY_SIDE; k++) {
                const rk_forest_node node = b->nodes[own[k]];
                const uint32_t key = rk_unsigned_key(keys[(node.left & 255) * b->rows + k]);
                own[k] = (node.left >> RK_NODE_LEFT_SHIFT) +
                         (has_sets ? rk_goes_right(b->sets, node.left / RK_NODE_HAS_SET & 1,
                                                   node.threshold, node.threshold, key)
                                   : 1 - (key < node.threshold));
            }
            if (level < RK_UNCHECKED_LEVELS / 2)
                continue;
            for (int k = 0; k < RK_SIDE_BY_SIDE; k++)
                progress += own[k];
            if (progress == before)
                break;
            before = progress;
        }
        for (int k = 0; k < RK_SIDE_BY_SIDE; k++)
            at[first + k] = (uint32_t)own[k];
    }
}

/* Leaves each row's leaf in `at`. */
RK_INLINE void rk_block_to_leaves(const rk_block *b, rk_forest_tree tree, bool has_sets,
                                  uint32_t *at)
{
    /* The `count` splits that rows may be at, and then those that are `found` three levels on. */
    uint32_t splits[RK_MOST_LEAPS * (RK_LEAP_ENDS + 1)], level = 0;
    splits[0] = tree.root;
    RK_SIMD for (int64_t k = 0; k < b->rows; k++) at[k] = tree.root;
    for (int count = 1; level < tree.depth && count <= RK_MOST_LEAPS; level += RK_LEAP_LEVELS) {
        if ((uint32_t)count > RK_LEAPS_A_STEP * (tree.depth - level))
            break;
        int found = 0;
        for (int k = 0; k < count; k++) {
            uint32_t ends[RK_LEAP_ENDS];
            rk_leap(b, splits[k], has_sets, ends, at);
            for (int n = 0; n < RK_LEAP_ENDS && level + RK_LEAP_LEVELS < tree.depth; n++) {
                splits[count + found] = ends[n];
                found += b->nodes[ends[n]].left >> RK_NODE_LEFT_SHIFT != ends[n];
            }
        }
        for (int k = 0; k < found; k++)
            splits[k] = splits[count + k];
        count = found;
    }
    if (level < tree.depth)
        rk_step_block(b, tree.depth - level, has_sets, at);
}

/* Walks `rows` rows, of which `w` has the first. The others' values are `apart` from each other,
 * and their results `results_apart`. With `fresh`, the margins start from the intercept. */
RK_INLINE void rk_walk_block(const rk_walk *w, int64_t rows, int64_t apart, int64_t results_apart,
                             bool fresh)
{
    const rk_forest_header *forest = RK_FOREST(w);
    const float *values = RK_FOREST_ARRAY(float, w, values);
    const int64_t each = forest->trees_per_round, width = forest->leaf_width;
    __attribute__((aligned(64))) int32_t keys[RK_BLOCK_KEYS];
    __attribute__((aligned(64))) uint32_t at[RK_BLOCK_ROWS] = {0};
    float sums[RK_BLOCK_ROWS];
    const rk_block b = {(const rk_forest_node *)(forest + 1), RK_FOREST_ARRAY(uint32_t, w, sets),
                        (rows + 15) / 16 * 16, keys};
    rk_stage_block(w, apart, rows, b.rows, keys);
    for (int64_t k = 0; fresh && k < rows; k++)
        for (int32_t output = 0; output < forest->outputs; output++)
            w->margins[k * results_apart + output * w->stride] =
                RK_FOREST_ARRAY(float, w, intercept)[output];

    const bool scalar = w->margins && width == 1;
    for (int64_t output = 0; output < each; output++) {
        const rk_forest_tree *trees =
            RK_FOREST_ARRAY(rk_forest_tree, w, trees) + output * forest->rounds;
        for (int64_t k = 0; scalar && k < rows; k++)
            sums[k] = w->margins[k * results_apart + output * w->stride];
        for (int64_t round = w->begin; round < w->end; round++) {
            if (forest->has_sets)
                rk_block_to_leaves(&b, trees[round], true, at);
            else
                rk_block_to_leaves(&b, trees[round], false, at);
            if (scalar) {
                RK_SIMD for (int64_t k = 0; k < rows; k++) sums[k] += values[at[k]];
            } else if (w->leaves) {
                int32_t *leaves = w->leaves + ((round - w->begin) * each + output) * w->stride;
                for (int64_t k = 0; k < rows; k++)
                    leaves[k * results_apart] = (int32_t)(at[k] - trees[round].root);
            } else {
                for (int64_t k = 0; k < rows; k++)
                    for (int64_t j = 0; j < width; j++)
                        w->margins[k * results_apart + j * w->stride] += values[at[k] * width + j];
            }
        }
        for (int64_t k = 0; scalar && k < rows; k++)
            w->margins[k * results_apart + output * w->stride] = sums[k];
    }
}

#endif
