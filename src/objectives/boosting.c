/* Each way makes three passes: the loss writes its terms, a survey finds their means for each
 * output, and a last pass shapes the terms in place unless they can stay as they are. */
#include "objective.h"

/* One of `residual`, `label` and `row_label` is bound, and the margin along with a label. */
#define RESIDUAL_ARGS                                                         \
    RK_OPTIONAL(RK_IN(float, residual), 0), RK_OPTIONAL(RK_MARGIN(float), 0), \
        RK_OPTIONAL(RK_LABEL(float), 0), RK_OPTIONAL(RK_CONVERTED(RK_ROW_IN(float, row_label)), 0)
#define DISTANCE rk_absf(residual + (margin - (label + row_label)))

#define TERM(name) RK_CONVERTED(RK_IN(float, name))
/* The hessians, from a vector of their own or from pairs. A margin before them sets the width. */
#define HESSIAN RK_CONVERTED((IN, float, h, RK_PER_CELL, RK_ARG_SECOND, 0))
/* -1 if any hessian has its sign set. */
#define SIGN RK_FOLD_MIN(float, sign)
/* 1 for the output that is surveyed, and 0 for the others. */
#define CHOSEN RK_OPTIONAL(RK_COLUMN_IN(float, chosen), 1)

/* Sums over the rows that pull on the margin. `bend` is 1 where the loss is as curved as a parabola
 * around the target, 0 where it is straight, and -1 where it is concave. */
RK_KERNEL(rk_survey_residuals, RESIDUAL_ARGS, TERM(g), TERM(h), RK_WEIGHT(float), CHOSEN,
          RK_FOLD_SUM(float, total), RK_FOLD_SUM(float, above), RK_FOLD_SUM(float, bend),
          RK_FOLD_SUM(float, slope), RK_FOLD_SUM(float, log_slope), RK_FOLD_SUM(float, distance),
          RK_FOLD_SUM(float, log_distance), RK_FOLD_SUM(float, moment))
{
    const float size = rk_absf(g), far = DISTANCE;
    const bool pulls = (chosen != 0) & (size > 0) & (far > 0) & (far < RK_INFINITY);
    const float w = pulls ? weight : 0.0f, d = pulls ? far : 1.0f;
    const float own = pulls ? rk_maxf(size / weight, 0x1p-126f) : 1.0f;
    *total = w;
    *above = g > 0 ? w : 0.0f;
    *bend = w * rk_clipf(pulls ? h / size * d : 0.0f, -1, 1);
    *slope = pulls ? size : 0.0f;
    *log_slope = w * rk_logf(own);
    *distance = rk_minf(w * d, 0x1.fffffep127f);
    *log_distance = w * rk_logf(d);
    *moment = pulls ? rk_minf(size * d, 0x1.fffffep127f) : 0.0f;
}

RK_KERNEL(rk_survey_hessians, RK_OPTIONAL(RK_MARGIN(float), 0), HESSIAN, RK_WEIGHT(float), CHOSEN,
          RK_FOLD_SUM(float, total), RK_FOLD_SUM(float, curvature), SIGN)
{
    (void)margin;
    *sign = rk_copysignf(1, h);
    *total = chosen * weight;
    *curvature = chosen * rk_absf(h);
}

/* The hessians beside those of log loss. */
RK_KERNEL(rk_survey_logistic, RK_MARGIN(float), HESSIAN, RK_WEIGHT(float),
          RK_FOLD_SUM(float, reference), RK_FOLD_SUM(float, curvature), SIGN)
{
    *sign = rk_copysignf(1, h);
    const float odds = rk_exp_nonpositivef(-rk_absf(margin));
    *reference = weight * odds / ((1 + odds) * (1 + odds));
    *curvature = rk_absf(h);
}

RK_ROW_KERNEL(rk_survey_softmax, RK_MARGIN(float), HESSIAN, RK_WEIGHT(float),
              RK_FOLD_SUM(float, reference), RK_FOLD_SUM(float, curvature), SIGN)
{
    RK_ROW_MIN(float, least, rk_copysignf(1, h[j]));
    RK_ROWS sign[i] = least[i];
    RK_ROW_MAX(float, top, margin[j]);
    RK_ROW_SUM(float, odds, margin[j] == top[i] ? 1.0f : rk_exp_nonpositivef(margin[j] - top[i]));
    RK_ROW_SUM(float, sum, rk_absf(h[j]));
    /* 1 - max p is within a factor of 2 of the sum of p (1 - p), and never above it. */
    RK_ROWS reference[i] = weight[i] * (1 - 1 / odds[i]);
    RK_ROWS curvature[i] = sum[i];
}

/* See `shape` below. */
#define SHAPE(name) RK_PARAM(float, name), RK_OPTIONAL(RK_COLUMN_IN(float, name##_each), 0)

RK_KERNEL(rk_reweight_terms, RESIDUAL_ARGS, TERM(g), TERM(h), RK_WEIGHT(float), RK_GRAD, RK_HESS,
          SHAPE(nearest), SHAPE(farthest), SHAPE(least), SHAPE(most), SHAPE(kept),
          RK_PER_OUTPUT(step), RK_PER_OUTPUT(scale))
{
    const float size = rk_absf(g), far = DISTANCE;
    const float ceiling = weight == 0 ? 0.0f : weight * RK_OUTPUT(most);
    const float held = far > RK_OUTPUT(nearest) ? far : RK_OUTPUT(nearest);
    const float secant = size / rk_minf(held, RK_OUTPUT(farthest));
    const float floored = rk_maxf(secant, weight * RK_OUTPUT(least));
    const float curvature = rk_minf(rk_maxf(floored, RK_OUTPUT(kept) * rk_absf(h)), ceiling);
    const float pull = rk_copysignf(rk_minf(size, ceiling * far), g);
    *grad = rk_clipf((float)(pull * RK_OUTPUT(step)), -0x1.fffffep127f, 0x1.fffffep127f);
    *hess = rk_minf((float)(curvature * RK_OUTPUT(scale)), 0x1.fffffep127f);
}

/* The same where no output is reweighted. */
RK_KERNEL(rk_scale_terms, TERM(g), TERM(h), RK_GRAD, RK_HESS, SHAPE(farthest), RK_PER_OUTPUT(scale))
{
    const float curvature = rk_maxf(rk_absf(h), rk_absf(g) / RK_OUTPUT(farthest));
    *grad = rk_clipf((float)(g * RK_OUTPUT(scale)), -0x1.fffffep127f, 0x1.fffffep127f);
    *hess = rk_minf((float)(curvature * RK_OUTPUT(scale)), 0x1.fffffep127f);
}

/* The same in place, for pairs that have one scale and no bound on their steps. */
RK_KERNEL(rk_scale_pairs, RK_INOUT(float, pairs), RK_PARAM(double, scale))
{
    const float term = rk_col % 2 ? rk_absf(*pairs) : *pairs;
    *pairs = rk_clipf((float)(term * scale), -0x1.fffffep127f, 0x1.fffffep127f);
}

#if RK_HOST_CODE

#include <string.h>

#include "boosting.h"

/* A row of a reweighted output counts for at least this share of a typical one. */
static const double LEAST_SHARE = 0.25;
/* The unit's slope is at most this many times the far rows'. A fitted quantile's never is more. */
static const double FAR_SLOPES = 2;
/* Steps toward a quantile shrink with the share of the rows beyond it, down to this. */
static const double SHORTEST_STEP = 1.0 / 3;
/* Below this mean hessian, a tree's usual limits on a leaf's sum leave little to split. */
static const double FLAT = 1.0 / 64;

/* What the last pass does to one output. A row's distance from its target is held from NEAREST to
 * FARTHEST. Its curvature is the larger of |gradient| / distance and KEPT x |hessian|, held from
 * LEAST to MOST, and its gradient is cut to what MOST allows. STEP then multiplies the gradient,
 * and SCALE the curvature. */
enum { NEAREST, FARTHEST, LEAST, MOST, KEPT, STEP, SCALE, SETTINGS };

typedef struct work {
    rk_call call;       /* whose outputs hold the terms */
    const rk_call *own; /* the caller's */
    const rk_terms *terms;
    bool reweighted; /* any output is */
    double sign;     /* of the hessians that were surveyed last: -1 if any is negative */
    rk_vector *chosen;
    double *shape; /* SETTINGS rows, with a column for each output */
} work;

#define TERMS(w) .g = (w)->call.grad, .h = (w)->call.hess
#define RESIDUAL(w)                                                                \
    .residual = (w)->call.residual, .margin = direct(w) ? (w)->call.margin : NULL, \
    .label = direct(w) && per_cell(w) ? (w)->call.label : NULL,                    \
    .row_label = direct(w) && !per_cell(w) ? (w)->call.label : NULL

static bool direct(const work *w)
{
    return !w->call.residual;
}

static bool per_cell(const work *w)
{
    return w->call.objective->kind->info.traits & RK_TRAIT_MULTI_TARGET;
}

static bool in_pairs(const work *w)
{
    return w->call.grad == w->call.hess;
}

static const rk_curvature *curvature_of(const work *w, int64_t output)
{
    return &w->terms->curvatures[w->terms->count == 1 ? 0 : output];
}

static double *setting(const work *w, int which, int64_t output)
{
    return &w->shape[which * w->call.outputs + output];
}

/* ---- The first pass ---- */

/* No kernel reads both halves of a pair, so the terms of pairs go to scratch vectors. Float32 ones
 * are written where they belong if they are `only_scaled`, all by one factor. Under RK_ASYNC the
 * survey's wait serves for this pass too, and the others go on with whatever a bad row has left. */
static rk_status begin(work *w, const rk_call *call, const rk_terms *terms, bool only_scaled)
{
    *w = (work){.call = *call, .own = call, .terms = terms};
    w->shape = rk_calloc(NULL, SETTINGS * (size_t)call->outputs, sizeof *w->shape);
    if (!w->shape)
        return RK_ENOMEM;
    for (int64_t k = 0; k < call->outputs; k++) {
        w->reweighted |= curvature_of(w, k)->reweighted;
        *setting(w, NEAREST, k) = *setting(w, FARTHEST, k) = *setting(w, MOST, k) = INFINITY;
        *setting(w, KEPT, k) = *setting(w, STEP, k) = *setting(w, SCALE, k) = 1;
    }
    if (in_pairs(w) && !(only_scaled && call->grad->type == RK_F32)) {
        w->call.grad = rk_scratch_new(call, RK_F32, call->outputs);
        w->call.hess = w->call.grad ? rk_scratch_new(call, RK_F32, call->outputs) : NULL;
        if (!w->call.hess)
            return rk_last_status();
    }
    if (terms->own_residual && !(w->call.residual = rk_scratch_new(call, RK_F32, call->outputs)))
        return rk_last_status();
    return terms->write(&w->call);
}

static rk_status end(work *w, rk_status status)
{
    if (w->call.grad != w->own->grad) {
        rk_vector_free(w->call.grad);
        rk_vector_free(w->call.hess);
    }
    rk_vector_free(w->call.residual);
    rk_vector_free(w->chosen);
    free(w->shape);
    return status;
}

/* ---- The survey ---- */

static rk_status choose(work *w, int64_t output)
{
    const int64_t outputs = w->call.outputs;
    if (outputs == 1)
        return RK_OK;
    if (!w->chosen && !(w->chosen = rk_vector_new(w->call.context, RK_F32, outputs, 1, NULL)))
        return rk_last_status();
    RK_TRY(rk_vector_fill(w->chosen, 0));
    return rk_vector_scatter(w->chosen, output, output + 1, &(float){1});
}

/* 0 if no row has any. */
static rk_status mean_hessian(work *w, double *mean)
{
    double total = 0;
    RK_TRY(RK_PASS(&w->call, rk_survey_hessians, .margin = in_pairs(w) ? w->call.margin : NULL,
                   .h = w->call.hess, .weight = w->call.weight, .chosen = w->chosen,
                   .total = &total, .curvature = mean, .sign = &w->sign));
    *mean = total > 0 ? *mean / total : 0;
    return RK_OK;
}

static rk_status survey_plain(work *w, int64_t k)
{
    double mean = 0;
    RK_TRY(mean_hessian(w, &mean));
    if (curvature_of(w, k)->longest_step > 0)
        *setting(w, FARTHEST, k) = curvature_of(w, k)->longest_step;
    if (mean > 0)
        *setting(w, STEP, k) = *setting(w, SCALE, k) = 1 / mean;
    return RK_OK;
}

/* The geometric mean is the typical distance, since outliers hardly move it. The arithmetic one
 * sets the unit, so that a small group of rows that are far off still counts. */
static rk_status survey_reweighted(work *w, int64_t k, bool in_rows)
{
    double total = 0, above = 0, bend = 0, slope = 0, log_slope = 0, distance = 0, log_distance = 0;
    double moment = 0;
    RK_TRY(RK_PASS(&w->call, rk_survey_residuals, RESIDUAL(w), TERMS(w), .weight = w->call.weight,
                   .chosen = w->chosen, .total = &total, .above = &above, .bend = &bend,
                   .slope = &slope, .log_slope = &log_slope, .distance = &distance,
                   .log_distance = &log_distance, .moment = &moment));
    *setting(w, KEPT, k) = !curvature_of(w, k)->ignores_hessian;
    if (!(distance > 0)) {
        /* Every row is at its target, or has no gradient: there is no step to take. */
        *setting(w, STEP, k) = !in_rows;
        *setting(w, LEAST, k) = 1;
        return RK_OK;
    }
    *setting(w, NEAREST, k) = fmax(exp(log_distance / total), FLT_MIN);
    if (!in_rows)
        return RK_OK;

    double unit = slope / distance;
    /* In a relative error the far rows have the gentlest slopes, and a floor that the near ones set
     * would let them only creep. Their slope is the mean that is weighted by distance. */
    if (moment > 0)
        unit = fmin(unit, FAR_SLOPES * (moment / distance) / (distance / total));
    /* Where a loss like Cauchy's is concave for most rows, the few that are nearly right have by
     * far the steepest slopes, and each would hold its whole leaf in place. */
    if (bend < -0.25 * total && *setting(w, KEPT, k) != 0)
        unit = *setting(w, MOST, k) = exp((log_slope - log_distance) / total);
    const double share = above / total;
    *setting(w, LEAST, k) = LEAST_SHARE * unit;
    *setting(w, SCALE, k) = 1 / unit;
    *setting(w, STEP, k) = fmax(4 * share * (1 - share), SHORTEST_STEP) / unit;
    return RK_OK;
}

static rk_status survey(work *w, bool in_rows)
{
    for (int64_t k = 0; k < w->call.outputs; k++) {
        const bool reweighted = curvature_of(w, k)->reweighted;
        if (!reweighted && !in_rows)
            continue;
        RK_TRY(choose(w, k));
        RK_TRY(reweighted ? survey_reweighted(w, k, in_rows) : survey_plain(w, k));
    }
    return RK_OK;
}

/* ---- The last pass ---- */

/* A setting that is the same for all outputs needs no vector. */
static rk_status upload(const work *w, int which, rk_per_output *made)
{
    const int64_t outputs = w->call.outputs;
    double *values = setting(w, which, 0);
    bool same = true;
    for (int64_t k = 1; k < outputs; k++)
        same &= values[k] == values[0];
    if (same) {
        made->only = values[0];
        return RK_OK;
    }
    /* The floats fit where their doubles were. */
    for (int64_t k = 0; which < STEP && k < outputs; k++)
        memcpy((char *)values + k * sizeof(float), &(float){(float)values[k]}, sizeof(float));
    made->each = rk_vector_new(w->call.context, which < STEP ? RK_F32 : RK_F64, outputs, 1, NULL);
    return made->each ? rk_vector_scatter(made->each, 0, outputs, values) : rk_last_status();
}

#define BIND(name, which) .name = (float)s[which].only, .name##_each = s[which].each

static rk_status shape(const work *w)
{
    const rk_call *call = w->own;
    rk_per_output s[SETTINGS] = {{0}};
    rk_status status = RK_OK;
    for (int which = 0; which < SETTINGS && status == RK_OK; which++)
        if (w->reweighted || which == FARTHEST || which == SCALE)
            status = upload(w, which, &s[which]);
    if (status == RK_OK && w->reweighted)
        status = RK_LAST_PASS(call, rk_reweight_terms, RESIDUAL(w), TERMS(w),
                              .weight = call->weight, .grad = call->grad, .hess = call->hess,
                              BIND(nearest, NEAREST), BIND(farthest, FARTHEST), BIND(least, LEAST),
                              BIND(most, MOST), BIND(kept, KEPT), RK_BIND_OUTPUT(step, s[STEP]),
                              RK_BIND_OUTPUT(scale, s[SCALE]));
    else if (status == RK_OK)
        status =
            RK_LAST_PASS(call, rk_scale_terms, TERMS(w), .grad = call->grad, .hess = call->hess,
                         BIND(farthest, FARTHEST), RK_BIND_OUTPUT(scale, s[SCALE]));
    for (int which = 0; which < SETTINGS; which++)
        rk_vector_free(s[which].each);
    return status;
}

/* Terms that are in their place need no pass for a factor of 1, unless a hessian is negative. */
static rk_status scale_all(const work *w, double factor)
{
    if (factor == 1 && w->call.grad == w->own->grad && w->sign >= 0)
        return RK_OK;
    if (in_pairs(w))
        return RK_LAST_PASS(w->own, rk_scale_pairs, .pairs = w->own->grad, .scale = factor);
    for (int64_t k = 0; k < w->call.outputs; k++)
        *setting(w, SCALE, k) = factor;
    return shape(w);
}

/* ---- The ways ---- */

static rk_status survey_and_shape(const rk_call *call, const rk_terms *terms, bool in_rows)
{
    work w;
    rk_status status = begin(&w, call, terms, false);
    if (status == RK_OK)
        status = survey(&w, in_rows);
    return end(&w, status == RK_OK ? shape(&w) : status);
}

rk_status rk_reweighted_gradient(const rk_call *call, const rk_terms *terms)
{
    return survey_and_shape(call, terms, false);
}

rk_status rk_boost_in_rows(const rk_call *call, const rk_terms *terms)
{
    return survey_and_shape(call, terms, true);
}

rk_status rk_boost_reweighted(const rk_call *call)
{
    static const rk_curvature secant = {.reweighted = true, .ignores_hessian = true};
    return rk_boost_in_rows(call, &(rk_terms){call->objective->kind->gradient, false, &secant, 1});
}

static const rk_curvature plain = {0};

rk_status rk_boost_if_flat(const rk_call *call, rk_step write)
{
    const rk_terms own = {call->objective->kind->gradient, false, &plain, 1};
    work w;
    double mean = 0;
    rk_status status = begin(&w, call, &own, true);
    if (status == RK_OK)
        status = mean_hessian(&w, &mean);
    if (status == RK_OK && mean >= FLAT)
        return end(&w, scale_all(&w, 1));
    RK_TRY(end(&w, status));
    return rk_boost_in_rows(call, &(rk_terms){write, false, &plain, 1});
}

static rk_status lift(work *w, bool softmax)
{
    const rk_call *call = &w->call;
    double reference = 0, curvature = 0;
#define SURVEY(kernel)                                                                     \
    RK_PASS(call, kernel, .margin = call->margin, .h = call->hess, .weight = call->weight, \
            .reference = &reference, .curvature = &curvature, .sign = &w->sign)
    RK_TRY(softmax ? SURVEY(rk_survey_softmax) : SURVEY(rk_survey_logistic));
#undef SURVEY
    const bool flatter = curvature > 0 && reference > 2 * curvature;
    return scale_all(w, flatter ? exp2(floor(log2(reference / curvature))) : 1);
}

rk_status rk_boost_log_odds(const rk_call *call, rk_step write, bool softmax)
{
    const rk_terms terms = {write, false, &plain, 1};
    work w;
    const rk_status status = begin(&w, call, &terms, true);
    return end(&w, status == RK_OK ? lift(&w, softmax) : status);
}

#endif
