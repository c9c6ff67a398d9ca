/* From a formula's texts to the code of its kernels. */
#include <string.h>

#include "base/modes.h"
#include "curvature.h"
#include "emit.h"
#include "model.h"
#include "quantiles.h"

#define BLANKS " \n"

enum { MOST_CLASSES = 100000 };

typedef struct translation {
    const rk_formula *formula;
    rk_model *model;
    rk_graph *graph;
    rk_scope scope;
    int parts; /* expressions for a row: one for each of m0, m1 ..., or one for all cells */
    rk_passage loss_text;
    rk_expr loss;
    rk_derived derived[RK_MAX_OUTPUTS];
    rk_anatomy anatomies[RK_MAX_OUTPUTS];
    rk_expr gradients[RK_MAX_OUTPUTS], rules[RK_MAX_OUTPUTS];
    rk_expr link, valid;
} translation;

/* ---- Names ---- */

static rk_status bind(translation *t, const char *name, rk_expr value, bool yields)
{
    return rk_scope_bind(&t->scope, name, strlen(name), value, yields);
}

static rk_status bind_builtins(translation *t)
{
    rk_graph *g = t->graph;
    const rk_expr label = leaf(g, OP_LABEL, 0);
    RK_TRY(bind(t, "e", constant(g, M_E), true));
    RK_TRY(bind(t, "pi", constant(g, M_PI), true));
    RK_TRY(bind(t, "m", leaf(g, OP_MARGIN, 0), false));
    if (!t->model->classes)
        return bind(t, "y", label, false);
    const rk_expr k = leaf(g, OP_CLASS, 0);
    RK_TRY(bind(t, "k", k, true));
    RK_TRY(bind(t, "K", constant(g, (double)t->model->classes), true));
    RK_TRY(bind(t, "label", label, true));
    RK_TRY(bind(t, "y", binary(g, OP_EQUAL, k, label), false));
    return bind(t, "p", unary(g, OP_EXP, leaf(g, OP_LOG_P, 0)), false);
}

/* The values of parameters are left to the objective, which reads them as a built-in's. */
static rk_status declare(translation *t, rk_op op, const char *text)
{
    rk_model *model = t->model;
    const bool columns = op == OP_COLUMN;
    const char *what = columns ? "columns" : "parameters";
    const int most = columns ? RK_MAX_COLUMNS : RK_MAX_PARAMETERS;
    RK_TRY(rk_source_read(&t->scope.source, what, text ? text : ""));
    text = t->scope.source.plain;
    for (int i = 0; *(text += strspn(text, BLANKS)); i++, text += strcspn(text, BLANKS)) {
        const size_t length = strcspn(text, columns ? BLANKS : "=" BLANKS);
        if (i == most)
            return rk_fail(RK_EINVAL, "there are more than %d %s", most, what);
        if (!columns && text[length] != '=')
            return rk_fail(RK_EINVAL, "parameters must be name=value, got '%.*s'",
                           (int)(length < RK_NAME_SIZE ? length : RK_NAME_SIZE), text);
        if (rk_scope_bind(&t->scope, text, length, leaf(t->graph, op, i), false) != RK_OK)
            return rk_fail(RK_EINVAL, "%s: %s", what, rk_last_error());
        char *spelling = model->spellings[columns ? RK_MAX_PARAMETERS + i : i];
        (columns ? model->columns : model->parameters)[i] = memcpy(spelling, text, length);
    }
    return RK_OK;
}

/* ---- The loss ---- */

static rk_status read_passage(translation *t, rk_passage *passage)
{
    const rk_status status = rk_parse(&t->scope, passage);
    RK_TRY(rk_check_size(t->graph));
    return status;
}

/* The highest value among the leaves of one kind that x needs, or -1. */
static int highest(rk_graph *g, rk_expr x, rk_op op)
{
    int found = -1;
    rk_graph_mark(g, &x, 1);
    for (int i = 0; i < g->count; i++)
        if (g->uses[i] && g->nodes[i].op == op && g->nodes[i].value > found)
            found = (int)g->nodes[i].value;
    return found;
}

static rk_status read_loss(translation *t)
{
    rk_model *model = t->model;
    t->loss_text = (rk_passage){.what = "loss", .text = t->formula->loss, .room = 1};
    t->scope.outputs = model->classes ? 0 : RK_MAX_OUTPUTS;
    RK_TRY(read_passage(t, &t->loss_text));
    t->loss = t->loss_text.values[0];
    if (!(t->loss->traits & OF_MARGIN))
        return rk_fail(RK_EINVAL, "the loss does not depend on %s",
                       model->classes ? "p" : "the margin m");
    const int numbered = highest(t->graph, t->loss, OP_OUTPUT) + 1;
    if (numbered && t->loss->traits & PER_CELL)
        return rk_fail(RK_EINVAL, "the loss must use either m, or m0, m1 and so on");
    t->parts = numbered ? numbered : 1;
    t->scope.outputs = numbered;
    model->outputs = model->classes ? model->classes : t->parts;
    if (t->formula->outputs && t->formula->outputs != model->outputs)
        return rk_fail(RK_EINVAL, "'outputs' is %lld, but the loss has %lld",
                       (long long)t->formula->outputs, (long long)model->outputs);
    return RK_OK;
}

static rk_status differentiate(translation *t)
{
    rk_graph *g = t->graph;
    for (int k = 0; k < t->parts; k++) {
        const rk_expr margin = t->scope.outputs ? leaf(g, OP_OUTPUT, k) : leaf(g, OP_MARGIN, 0);
        t->derived[k] =
            t->model->classes ? rk_derive_softmax(g, t->loss) : rk_derive(g, t->loss, margin);
        if (!t->model->classes)
            t->anatomies[k] = rk_dissect(g, t->loss, margin, t->derived[k]);
        RK_TRY(rk_check_size(g));
        t->gradients[k] = t->derived[k].of[RK_SLOPE];
        if (is(t->gradients[k], 0))
            return rk_fail(
                RK_EINVAL,
                "the gradient for output %d is 0 everywhere, so nothing would be learned", k);
    }
    return RK_OK;
}

/* ---- The hessian and the link, whose own definitions are forgotten afterwards ---- */

static rk_status read_hessian(translation *t)
{
    rk_graph *g = t->graph;
    const int names = t->scope.count;
    const rk_expr exact = leaf(g, OP_STAND_IN, RK_EXACT);
    rk_passage passage = {.what = "hessian",
                          .text = t->formula->hessian ? t->formula->hessian : "auto",
                          .bare_abs = unary(g, OP_ABS, exact),
                          .room = t->parts};
    RK_TRY(bind(t, "gradient", leaf(g, OP_STAND_IN, RK_SLOPE), true));
    RK_TRY(bind(t, "exact", exact, true));
    RK_TRY(bind(t, "auto", leaf(g, OP_STAND_IN, RK_AUTO), true));
    RK_TRY(read_passage(t, &passage));
    t->scope.count = names;
    if (passage.count != 1 && passage.count != t->parts)
        return rk_fail(RK_EINVAL, "the hessian has %d values, expected 1 or %d", passage.count,
                       t->parts);
    for (int k = 0; k < t->parts; k++) {
        const rk_expr rule = passage.values[k % passage.count];
        if (rule->op == OP_CONSTANT && !(rule->value > 0 && rule->value <= FLT_MAX))
            return rk_fail(RK_EINVAL, "a constant hessian must be positive and finite, got %g",
                           rule->value);
        t->rules[k] = rule;
    }
    return RK_OK;
}

/* One expression for all cells, from one for each output. */
static rk_expr for_cells(rk_graph *g, const rk_expr *values, int count)
{
    rk_expr x = values[count - 1];
    for (int k = count - 2; k >= 0; k--) {
        const rk_expr cell = leaf(g, OP_CLASS, 0);
        x = where(g, binary(g, OP_EQUAL, constant(g, k), cell), values[k], x);
    }
    return x;
}

/* A built-in link needs no compiler, and has an inverse. */
static const rk_link *built_in_link(rk_expr x)
{
    if (x->op == OP_MARGIN)
        return &rk_identity_link;
    if (x->op == OP_EXP && x->a->op == OP_LOG_P)
        return &rk_softmax_link;
    if (!x->a || x->a->op != OP_MARGIN)
        return NULL;
    return x->op == OP_EXP        ? &rk_exp_link
           : x->op == OP_SIGMOID  ? &rk_sigmoid_link
           : x->op == OP_SOFTPLUS ? &rk_softplus_link
                                  : NULL;
}

static rk_status read_link(translation *t, rk_expr *link)
{
    rk_graph *g = t->graph;
    rk_expr levels[RK_MAX_OUTPUTS];
    const bool quantiles = t->parts > 1 && rk_quantile_levels(g, t->gradients, t->parts, levels);
    const rk_expr sorted =
        t->parts > 1 ? rk_sorted_margins(g, quantiles ? levels : NULL, t->parts) : NULL;
    if (sorted)
        RK_TRY(bind(t, "sorted", sorted, true));
    const char *fallback = t->model->classes ? "p" : "m";
    rk_passage passage = {
        .what = "link", .text = t->formula->link ? t->formula->link : fallback, .room = t->parts};
    RK_TRY(read_passage(t, &passage));
    if (quantiles && !t->formula->link)
        passage.values[0] = sorted;
    if (passage.count != t->parts && !(passage.count == 1 && passage.values[0]->traits & PER_CELL))
        return rk_fail(RK_EINVAL, "the link has %d value%s, expected one for each of %d outputs",
                       passage.count, passage.count > 1 ? "s" : "", t->parts);
    *link = for_cells(g, passage.values, passage.count);
    if ((*link)->traits & OF_TARGETS)
        return rk_fail(RK_EINVAL,
                       "the link must not use the label or a column, which a prediction lacks");
    if (!((*link)->traits & OF_MARGIN))
        return rk_fail(RK_EINVAL, "the link does not depend on the margin");
    t->model->link = built_in_link(*link);
    t->model->only_sorts = *link == sorted;
    return RK_OK;
}

static rk_status read_labels(translation *t)
{
    if (!t->formula->labels)
        return RK_OK;
    rk_passage passage = {.what = "labels", .text = t->formula->labels, .room = 1};
    RK_TRY(read_passage(t, &passage));
    t->valid = passage.values[0];
    if ((t->valid->traits & (OF_MARGIN | OF_TARGETS | PER_CELL)) != OF_TARGETS)
        return rk_fail(RK_EINVAL, "'labels' must be a condition on the label, without the margin");
    return RK_OK;
}

/* ---- How it is boosted ---- */

static bool is_stand_in(rk_expr rule, int which)
{
    return rule->op == OP_STAND_IN && rule->value == which;
}

static bool uses_auto(rk_graph *g, rk_expr rule)
{
    const rk_expr stand_in = leaf(g, OP_STAND_IN, RK_AUTO);
    rk_graph_mark(g, &rule, 1);
    return g->uses[index_of(g, stand_in)];
}

static bool is_log_odds(translation *t)
{
    const rk_anatomy *only = &t->anatomies[0];
    return t->model->classes ||
           (t->parts == 1 && only->logistic && !only->distance &&
            (t->link->op == OP_MARGIN || rk_contains(t->graph, t->link, OP_SIGMOID)));
}

/* Whether the hessian is that of log loss itself, which is never negative and never needs raising.
 */
static bool is_curved_as_log_loss(translation *t)
{
    rk_graph *g = t->graph;
    if (t->model->curvatures[0].reweighted)
        return false;
    const rk_expr hessian = rk_apply_rule(g, t->rules[0], t->derived[0]);
    return hessian == rk_log_loss_hessian(g, t->model->classes > 0);
}

/* In the argument of an exponential. A scale beside a location must not shrink faster than Fisher
 * scoring shrinks a Gaussian's, or it follows the residuals of the rows that were trained on. */
static double longest_log_step(const translation *t)
{
    for (int k = 0; k < t->parts; k++)
        if (t->anatomies[k].distance)
            return 0.5;
    return RK_LONGEST_LOG_STEP;
}

static void plan_boosting(translation *t)
{
    rk_model *model = t->model;
    bool exact = true, located = true;
    for (int k = 0; k < t->parts; k++) {
        const rk_anatomy *output = &t->anatomies[k];
        const bool bent = output->distance && !output->quadratic;
        exact &= is_stand_in(t->rules[k], RK_EXACT);
        located &= output->distance != NULL;
        model->own_rule |= !is_stand_in(t->rules[k], RK_AUTO);
        model->traits |= bent ? RK_TRAIT_LARGE_LEAVES | RK_TRAIT_KINKED : 0;
        model->traits |=
            model->classes || (!output->distance && output->exponential) ? RK_TRAIT_LIKELIHOOD : 0;
        model->curvatures[k] = (rk_curvature){
            .reweighted = bent && uses_auto(t->graph, t->rules[k]),
            .longest_step =
                !output->distance && output->rate > 0 ? longest_log_step(t) / output->rate : 0};
    }
    if (t->parts > 1 && !located)
        model->traits |= RK_TRAIT_LARGE_LEAVES | RK_TRAIT_FITS_SCALE | RK_TRAIT_LIKELIHOOD;
    if (exact)
        model->traits &= ~(unsigned)RK_TRAIT_LARGE_LEAVES;
    model->boosting = exact                      ? RK_AS_THEY_ARE
                      : !is_log_odds(t)          ? RK_IN_ROWS
                      : is_curved_as_log_loss(t) ? RK_AS_THEY_ARE
                                                 : RK_AS_LOG_ODDS;
}

/* The output's rule, in which `usual` is the default hessian if that is reweighted. */
static rk_expr hessian_of(translation *t, int k, rk_expr usual)
{
    rk_derived derived = t->derived[k];
    if (t->model->curvatures[k].reweighted)
        derived.of[RK_AUTO] = usual;
    return rk_apply_rule(t->graph, t->rules[k], derived);
}

/* What rk_reweighted_gradient makes of the terms, for people to read. */
static rk_expr spelled_out(translation *t, int k)
{
    rk_graph *g = t->graph;
    if (!t->model->curvatures[k].reweighted)
        return NULL;
    const rk_expr far = unary(g, OP_ABS, t->anatomies[k].distance),
                  exact = t->derived[k].of[RK_EXACT];
    const rk_expr held = binary(g, OP_MAX, far, leaf(g, OP_TYPICAL, 0));
    const rk_expr secant = binary(g, OP_DIV, unary(g, OP_ABS, t->gradients[k]), held);
    return is(exact, 0) ? secant : binary(g, OP_MAX, unary(g, OP_ABS, exact), secant);
}

/* Whether the distance is the margin less the label, which needs no vector. */
static bool is_direct(rk_expr distance)
{
    distance = distance->op == OP_NEG ? distance->a : distance;
    if (distance->op != OP_SUB)
        return false;
    const rk_expr other = distance->a->op == OP_LABEL ? distance->b : distance->a;
    return (distance->a->op == OP_LABEL || distance->b->op == OP_LABEL) &&
           (other->op == OP_MARGIN || other->op == OP_OUTPUT);
}

/* ---- Results ---- */

static rk_status close_text(FILE *file)
{
    const bool written = file && !ferror(file);
    return file && fclose(file) == 0 && written
               ? RK_OK
               : rk_fail(RK_ENOMEM, "out of memory for a formula's text");
}

static rk_status describe(translation *t, const rk_expr *values, int count, char **text)
{
    const rk_names names = {t->model->classes ? "label" : "y", t->model->parameters,
                            t->model->columns};
    size_t length = 0;
    FILE *file = open_memstream(text, &length);
    if (file)
        rk_print_formula(file, t->graph, values, count, &names);
    return close_text(file);
}

static rk_status build(translation *t, rk_purpose purpose, rk_expr first, rk_expr second,
                       rk_expr residual)
{
    static const char *const names[RK_PURPOSES] = {
        "formula_gradient", "formula_terms", "formula_loss", "formula_link", "formula_intercept"};
    rk_routine *routine = &t->model->routines[purpose];
    const rk_code *code = &routine->code;
    const rk_blueprint blueprint = {purpose,  {first, second}, t->model->classes, t->model->columns,
                                    residual, t->valid,        t->model->labels};
    RK_TRY(rk_assemble(t->graph, &blueprint, &routine->code));
    routine->interpreted = (rk_kernel){.abi = RK_KERNEL_ABI,
                                       .shape = code->by_rows ? RK_SHAPE_ROW : RK_SHAPE_ELEMENT,
                                       .name = names[purpose],
                                       .args = code->args,
                                       .arg_count = code->arg_count};
    memcpy((void *)routine->interpreted.cpu, (const void *)rk_interpreters, sizeof rk_interpreters);

    size_t length = 0;
    FILE *file = open_memstream(&routine->source, &length);
    if (file)
        rk_emit_kernel(file, code, names[purpose]);
    return close_text(file);
}

static rk_status build_derivatives(translation *t)
{
    rk_graph *g = t->graph;
    rk_model *model = t->model;
    const rk_expr weighted = leaf(g, OP_AUTO, 0);
    const rk_expr usual = binary(g, OP_DIV, weighted, leaf(g, OP_WEIGHT, 0));
    rk_expr hessians[RK_MAX_OUTPUTS], terms[RK_MAX_OUTPUTS], distances[RK_MAX_OUTPUTS];
    bool any = false;
    for (int k = 0; k < t->parts; k++) {
        const rk_derived *derived = &t->derived[k];
        const bool reweighted = model->curvatures[k].reweighted;
        hessians[k] = hessian_of(t, k, usual);
        terms[k] = reweighted ? rk_if_finite(g, derived->of[RK_EXACT], 0) : derived->of[RK_AUTO];
        distances[k] = reweighted ? t->anatomies[k].distance : constant(g, 0);
        model->own_residual |= reweighted && !is_direct(distances[k]);
        any |= reweighted;
    }
    const rk_expr gradient = for_cells(g, t->gradients, t->parts);
    if (!any || model->own_rule)
        RK_TRY(build(t, RK_FOR_GRADIENT, gradient, for_cells(g, hessians, t->parts), NULL));
    if (!any)
        return RK_OK;
    const rk_expr residual = model->own_residual ? for_cells(g, distances, t->parts) : NULL;
    return build(t, RK_FOR_TERMS, gradient, for_cells(g, terms, t->parts), residual);
}

static rk_status translate(translation *t)
{
    rk_graph *g = t->graph;
    rk_model *model = t->model;
    RK_TRY(bind_builtins(t));
    RK_TRY(declare(t, OP_PARAMETER, t->formula->parameters));
    RK_TRY(declare(t, OP_COLUMN, t->formula->columns));
    RK_TRY(read_loss(t));
    RK_TRY(differentiate(t));
    RK_TRY(read_hessian(t));
    RK_TRY(read_link(t, &t->link));
    RK_TRY(read_labels(t));
    RK_TRY(rk_check_continuation(&t->loss_text));
    plan_boosting(t);

    if (t->valid)
        RK_TRY(describe(t, &t->valid, 1, &model->labels));
    RK_TRY(build_derivatives(t));
    const rk_expr loss = model->classes ? unary(g, OP_ROW_SUM, t->loss) : t->loss;
    RK_TRY(build(t, RK_FOR_LOSS, loss, NULL, NULL));
    const rk_expr gradient = for_cells(g, t->gradients, t->parts);
    RK_TRY(build(t, RK_FOR_INTERCEPT, gradient, rk_loss_for_intercept(g, loss), NULL));
    if (!model->link)
        RK_TRY(build(t, RK_FOR_LINK, t->link, NULL, NULL));

    rk_expr hessians[RK_MAX_OUTPUTS];
    for (int k = 0; k < t->parts; k++)
        hessians[k] = hessian_of(t, k, spelled_out(t, k));
    RK_TRY(describe(t, t->gradients, t->parts, &model->gradient));
    return describe(t, hessians, t->parts, &model->hessian);
}

rk_status rk_translate(const rk_formula *formula, rk_model *model)
{
    RK_PLAIN_TEXT;
    if (!formula->loss)
        return rk_fail(RK_EINVAL, "'loss' is NULL");
    if (formula->classes != 0 && (formula->classes < 2 || formula->classes > MOST_CLASSES))
        return rk_fail(RK_EINVAL, "'classes' must be 0, or from 2 to %d, got %lld", MOST_CLASSES,
                       (long long)formula->classes);
    model->classes = formula->classes;
    rk_graph *g = rk_graph_new();
    translation *t = g ? rk_calloc(NULL, 1, sizeof *t) : NULL;
    rk_status status = RK_ENOMEM;
    if (t) {
        t->formula = formula;
        t->model = model;
        t->graph = t->scope.graph = g;
        status = translate(t);
    }
    free(t);
    free(g);
    return status;
}
