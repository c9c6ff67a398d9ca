/* Each leaf's step, searched on the loss itself.
 *
 * The search finds the multiple of a leaf's plain Newton step at which its rows have the least
 * loss. The leaf's value is multiplied by that, so it keeps its shrinkage by eta, lambda and alpha.
 * One pass over the rows tries a step in every leaf. */
#include "rowkern/kernel.h"

RK_KERNEL(rk_try_steps, RK_PARAM(int32_t, output), RK_TABLE_IN(float, steps),
          RK_ROW_IN(int32_t, leaf), RK_IN(float, margin), RK_OUT(float, trial))
{
    const int32_t column = (int32_t)rk_col - output;
    const bool moves = (leaf >= 0) & (column >= 0) & (column < (int32_t)steps.width);
    const float step = RK_LOOKUP(steps, moves ? leaf : 0, moves ? column : 0);
    *trial = moves ? margin + step : margin;
}

/* Changes keep their precision as floats, whose bins are far smaller than those of doubles. */
RK_INDEXED_KERNEL(rk_sum_loss_changes, RK_IN(int32_t, leaf), RK_IN(double, before),
                  RK_IN(double, after), RK_BINS(float, sums))
{
    if (RK_AT(leaf, rk_row) >= 0 && RK_AT(after, rk_row) != RK_AT(before, rk_row))
        RK_PUT(sums, RK_AT(leaf, rk_row), (float)(RK_AT(after, rk_row) - RK_AT(before, rk_row)));
}

#if RK_HOST_CODE

#include <math.h>

#include "bracket.h"
#include "trainer.h"

/* More probes did not lower the held-out loss: later rounds make up for a step that is a little
 * off. */
enum { MOST_PROBES = 5 };
static const double TOLERANCE = 0.3, FARTHEST = 27;

typedef struct search {
    rk_trainer *t;
    rk_tree *tree;
    int32_t output;
    double *newton; /* for each node, what makes its value the plain Newton step */
    rk_bracket *brackets;
    double *changes; /* of each leaf's loss */
    float *steps;
    rk_vector *table, *sums;
} search;

static double plain_factor(const rk_growth *growth, const rk_tree *tree, int32_t n)
{
    const double hessian = tree->nodes[n].cover / tree->outputs;
    double length = 0;
    for (int32_t k = 0; k < tree->outputs; k++) {
        /* With fmax, GCC 12 for aarch64 crashes as it vectorises this. */
        const double size = fabsf(tree->values[(size_t)n * tree->outputs + k]);
        length = size > length ? size : length;
    }
    if (tree->nodes[n].left || length == 0 || !(hessian > 0 && hessian < INFINITY))
        return 0;
    return ((hessian + growth->lambda) / growth->eta + growth->alpha / length) / hessian;
}

static rk_status prepare(search *s)
{
    rk_trainer *t = s->t;
    rk_search_vectors *v = &t->search;
    const int64_t rows = t->data->binned.rows, nodes = s->tree->count;
    if (!v->leaves) {
        RK_TRY(rk_make_vector(t->context, RK_I32, rows, 1, "leaves", &v->leaves));
        RK_TRY(rk_make_vector(t->context, RK_F32, rows, t->model->outputs, "trial", &v->trial));
        RK_TRY(rk_make_vector(t->context, RK_F64, rows, 1, "losses", &v->before));
        RK_TRY(rk_make_vector(t->context, RK_F64, rows, 1, "trial losses", &v->after));
    }
    RK_MAKE(s->newton, rk_zeros((size_t)nodes, sizeof *s->newton));
    RK_MAKE(s->brackets, rk_zeros((size_t)nodes, sizeof *s->brackets));
    RK_MAKE(s->changes, rk_zeros((size_t)nodes, sizeof *s->changes));
    RK_MAKE(s->steps, rk_zeros((size_t)(nodes * s->tree->outputs), sizeof *s->steps));
    RK_TRY(rk_make_vector(t->context, RK_F32, nodes, s->tree->outputs, "steps", &s->table));
    RK_TRY(rk_make_vector(t->context, RK_F64, nodes, 1, "leaves' losses", &s->sums));
    for (int32_t n = 0; n < nodes; n++)
        s->newton[n] = plain_factor(&t->settings.growth, s->tree, n);
    return rk_grower_leaves(t->grower, v->leaves);
}

static rk_status sum_changes(const search *s)
{
    const rk_trainer *t = s->t;
    const rk_search_vectors *v = &t->search;
    const rk_run_options together = {.size = sizeof together, .flags = RK_OVER_RANKS};
    RK_TRY(rk_objective_row_losses(t->objective, v->trial, &t->targets, v->after, NULL));
    RK_TRY(RK_TRANSFORM_WITH(t->context, &together, rk_sum_loss_changes,
                             rk_rows(0, t->data->binned.rows), .leaf = v->leaves,
                             .before = v->before, .after = v->after, .sums = s->sums));
    return rk_shared(t->context, rk_vector_gather(s->sums, 0, s->tree->count, s->changes));
}

static rk_status place(const search *s)
{
    const rk_trainer *t = s->t;
    const size_t width = (size_t)s->tree->outputs;
    for (size_t at = 0; at < (size_t)s->tree->count * width; at++) {
        const rk_bracket *bracket = &s->brackets[at / width];
        s->steps[at] = bracket->done
                           ? 0
                           : (float)(s->tree->values[at] * s->newton[at / width] * bracket->next);
    }
    RK_TRY(rk_vector_scatter(s->table, 0, s->tree->count, s->steps));
    return RK_TRANSFORM(t->context, rk_try_steps, rk_rows(0, t->data->binned.rows),
                        .output = s->output, .steps = s->table, .leaf = t->search.leaves,
                        .margin = t->margin, .trial = t->search.trial);
}

/* A step may leave the margins for which a formula has a loss. Nothing tells whose did, so all
 * count as too long. */
static rk_status probe(const search *s, bool *done)
{
    RK_TRY(rk_shared(s->t->context, place(s)));
    const rk_status status = sum_changes(s);
    if (status != RK_EDATA)
        RK_TRY(status);
    *done = true;
    for (int32_t n = 0; n < s->tree->count; n++) {
        rk_bracket_tell(&s->brackets[n], status == RK_OK ? s->changes[n] : INFINITY);
        *done &= s->brackets[n].done;
    }
    return RK_OK;
}

/* If no leaf moved, the next round would grow the same tree again. Rows that sit on a kink may have
 * hidden their gradients, as the hinge's do at first, and a short step takes them off it. */
static double least_multiple(const search *s)
{
    for (int32_t n = 0; n < s->tree->count; n++)
        if (s->brackets[n].best.at > 0)
            return 0;
    return 1.0 / 32;
}

/* A split's own value becomes its children's mean, so that it stays in their unit. */
static void apply(const search *s)
{
    const rk_tree *tree = s->tree;
    const size_t width = (size_t)tree->outputs;
    const double least = least_multiple(s);
    for (int32_t n = tree->count - 1; n >= 0; n--) {
        float *value = &tree->values[n * width];
        const int32_t left = tree->nodes[n].left;
        for (size_t k = 0; k < width && s->newton[n] > 0; k++)
            value[k] = rk_grower_bound(s->t->grower, n, (int32_t)k,
                                       value[k] * fmax(s->brackets[n].best.at, least));
        if (!left)
            continue;
        const double share = tree->nodes[left].cover /
                             ((double)tree->nodes[left].cover + tree->nodes[left + 1].cover);
        const float *first = &tree->values[left * width], *second = first + width;
        for (size_t k = 0; k < width && share >= 0 && share <= 1; k++)
            value[k] = (float)(share * first[k] + (1 - share) * second[k]);
    }
}

static rk_status run(search *s)
{
    RK_TRY(rk_shared(s->t->context, prepare(s)));
    RK_TRY(rk_objective_row_losses(s->t->objective, s->t->margin, &s->t->targets,
                                   s->t->search.before, NULL));
    for (int32_t n = 0; n < s->tree->count; n++) {
        s->brackets[n] = rk_bracket_start(0, FARTHEST, TOLERANCE);
        s->brackets[n].done = s->newton[n] == 0;
    }
    bool done = false;
    for (int probes = 0; probes < MOST_PROBES && !done; probes++)
        RK_TRY(probe(s, &done));
    apply(s);
    return RK_OK;
}

rk_status rk_trainer_search_leaves(rk_trainer *trainer, rk_tree *tree, int32_t output)
{
    search s = {.t = trainer, .tree = tree, .output = output};
    const rk_status status = run(&s);
    free(s.newton);
    free(s.brackets);
    free(s.changes);
    free(s.steps);
    rk_vector_free(s.table);
    rk_vector_free(s.sums);
    return status;
}

#endif
