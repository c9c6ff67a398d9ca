/* Focal loss, -(1 - p)^gamma log p, where p is the probability of the label's class (Lin and
 * others, 2017). Both forms are the same function of z, that class's log odds. */
#include "objectives/fast_path.h"
#include "softmax.h"

/* -dL/dz is focus x (z >= 0 ? e : 1) x first, and d2L/dz2 is focus x e x second. */
typedef struct focal_terms {
    rk_extended e, focus;
    float first, second;
} focal_terms;

/* The rate is that of exp(-gamma z), and `exact` multiplies the negative term of the second
 * derivative. The true z is z + z_low: that exponential would magnify the rounding of a z that was
 * computed. */
RK_INLINE focal_terms focal(rk_pipeline *rk_pipe, float z, float z_low, float gamma, rk_rate rate,
                            float exact)
{
    const float size = rk_minf(rk_absf(z), 1000);
    const bool right = z >= 0;
    const rk_extended e = rk_early_extended(
        rk_pipe, 3,
        rk_extended_times(rk_extended_exp2(RK_RATE(-1), size), right ? 1 - z_low : 1 + z_low));
    const float plain_e =
        RK_EARLY(3, rk_math_mulf(e.m, rk_math_power_of_twof(
                                          (uint32_t)rk_extended_larger((int32_t)(e.e + 127), 0))));
    /* p and q, in units of the larger. */
    const float larger = RK_EARLY(2, rk_math_normal_reciprocalf(1 + plain_e)),
                p = right ? 1.0f : plain_e, q = right ? plain_e : 1.0f;
    /* log(1 + e) / e, and -log p, which is divided by e as well where it would vanish. */
    const float ratio = RK_EARLY(2, rk_fmaf(plain_e, rk_poly_log1p_unitf(plain_e), 1)),
                log = rk_math_mulf(plain_e, ratio);
    const float surprise = gamma * (right ? ratio : log + size);
    /* q^gamma is exp(-gamma (max(z, 0) + log(1 + e))). */
    const rk_extended power = rk_early_extended(
        rk_pipe, 1,
        rk_extended_exp2_plus(rate, right ? size : 0.0f,
                              rk_math_mulf(rate.high, right ? log + z_low : log)));
    const float second =
        rk_fmaf(surprise, rk_fmaf(gamma, p, rk_math_mulf(-exact, q)), rk_fmaf(2, gamma, 1));
    const focal_terms terms = {e, rk_extended_times(power, larger), rk_fmaf(surprise, p, 1),
                               second * larger};
    return terms;
}

RK_INLINE rk_derivatives weigh_extended(focal_terms t, float z, rk_extended weight)
{
    const rk_extended common = rk_extended_mul(weight, t.focus),
                      tail = rk_extended_mul(common, t.e);
    return rk_derivatives_of(
        rk_to_float(rk_extended_times(rk_extended_select(z >= 0, tail, common), t.first)),
        rk_to_float(rk_extended_times(tail, t.second)));
}

#define FOCAL_ARGS \
    RK_PARAM(float, gamma), RK_PARAM(float, high), RK_PARAM(float, low), RK_PARAM(float, exact)
#define FOCAL_TERMS(pipe, z, z_low) focal(pipe, z, z_low, gamma, rk_rate_of(high, low), exact)

/* The derivatives of the loss times |factor|, by z times -sign(factor), where nothing underflows.
 */
RK_INLINE rk_derivatives fast_focal(rk_pipeline *rk_pipe, float z, float reach, float gamma,
                                    rk_rate rate, float exact, float factor)
{
    const float e = RK_EARLY(3, rk_exp2_within(RK_RATE(-1), rk_absf(z), reach)),
                larger = RK_EARLY(1, rk_math_normal_reciprocalf(1 + e));
    const float p = (z < 0 ? e : rk_math_opaquef(1)) * larger,
                q = (z < 0 ? rk_math_opaquef(1) : e) * larger;
    const float log = RK_EARLY(2, rk_fmaf(e * rk_poly_log1p_unitf(e), e, e)),
                right = rk_maxf(rk_within(z, reach), 0);
    const float surprise = gamma * (log + (right - z));
    const float focus =
        factor *
        rk_math_square_orf(gamma, q,
                           rk_to_normal_float(rk_extended_exp2_plus(rate, right, rate.high * log)));
    const float second = rk_fmaf(surprise, rk_fmaf(gamma, p, -exact * q), rk_fmaf(2, gamma, 1) * q);
    return rk_derivatives_of(focus * rk_fmaf(surprise, p, q), rk_absf(focus) * p * second);
}

/* For a moderate `positive`. Margins are ordinary up to `reach`. */
#define RK_PIPELINE
#define RK_EXPONENT gamma
RK_KERNEL(rk_focal_gradient, RK_GRADIENT_ARGS, FOCAL_ARGS, RK_PARAM(float, positive),
          RK_PARAM(float, reach))
{
    RK_CHECK_BINARY_LABEL(label);
    const float z = label == 1 ? margin : -margin, factor = label == 1 ? -positive : 1.0f;
    RK_FAST_PATH(rk_absf(margin) < reach,
                 fast_focal(rk_pipe, z, reach, gamma, rk_rate_of(high, low), exact, factor));
    const focal_terms t = FOCAL_TERMS(rk_pipe, z, -0.0f);
    const rk_extended both = rk_extended_mul(t.focus, t.e);
    const rk_decay tail = rk_decay_of(
        rk_extended_make(both.m, (uint32_t)rk_extended_larger((int32_t)both.e, -RK_DECAY_BITS)));
    const float lowered = rk_stepped(weight, tail), near = factor * tail.near;
    const float focus = factor * (t.focus.m * rk_math_power_of_twof(t.focus.e + 127));
    /* All that multiplies the weight is finite, so a weight of 0 needs no selection. Adding 0 keeps
     * its results from being -0. */
    *grad = rk_fmaf(z >= 0 ? lowered : weight, (z >= 0 ? near : focus) * t.first, 0);
    *hess = rk_fmaf(lowered, rk_absf(near) * t.second, 0);
    RK_CHECK_WEIGHT(weight);
    RK_CHECK_MARGIN(margin);
    RK_CHECK_RESULT(*grad, *hess, margin);
}
#undef RK_EXPONENT
#undef RK_PIPELINE

RK_KERNEL(rk_focal_extended_gradient, RK_GRADIENT_ARGS, FOCAL_ARGS, RK_PARAM(double, positive))
{
    RK_CHECK_BINARY_LABEL(label);
    const float sign = label + label - 1, z = sign * margin;
    const rk_derivatives d =
        weigh_extended(FOCAL_TERMS(NULL, z, 0), z, rk_scaled_weight(weight, label, positive));
    RK_STORE_GRADIENT(-sign * d.g, d.h);
}

RK_KERNEL(rk_focal_loss, RK_LOSS_ARGS, RK_PARAM(double, gamma), RK_PARAM(double, positive))
{
    RK_CHECK_BINARY_LABEL(label);
    const double z = (2 * label - 1) * margin;
    RK_STORE_LOSS(weight * (label == 1 ? positive : 1.0) * rk_focal_loss_at(z, gamma));
}

/* As a Newton step, the odds of a label of 1, which are kept finite. */
RK_KERNEL(rk_focal_odds_terms, RK_NEWTON_ARGS, RK_PARAM(double, positive))
{
    *grad = -weight * label * positive;
    *hess = weight * (1 - label) - 1e-30 * *grad;
}

/* What rounding takes from a - b. */
RK_INLINE float lost_in_difference(float a, float b)
{
    const float difference = a - b, taken = difference - a;
    return (a - (difference - taken)) - (b + taken);
}

/* rk_softmax_term with the rounding of the difference made good, since the exact hessian cancels.
 */
RK_INLINE float exact_part(float margin, float top, float scale)
{
    const float part = rk_softmax_term(margin, top, scale), lost = lost_in_difference(margin, top);
    return rk_fmaf(part, rk_eitherf(margin - top > -256, lost, rk_math_opaquef(0)), part);
}

/* own - top - log(sum), held within 1000 of 0, with what rounding has taken from it in `low`. The
 * sum is at least 1 unless `top` is -inf. */
RK_INLINE float log_odds(float own, float top, float sum, float *low)
{
    const uint32_t exponent = rk_math_exponentf(sum);
    const float k = (float)(int32_t)exponent,
                f = rk_math_from_bitsf(rk_math_bitsf(sum) - (exponent << 23)) - 1;
    const float small = rk_fmaf(f, rk_math_log_excessf(f), k * RK_MATH_LN2_LOF);
    const float whole = k * RK_MATH_LN2_HIF, rest = f + small;
    const float lead = own - top, nearly = lead - whole, z = nearly - rest;
    const float lost = (lost_in_difference(own, top) + lost_in_difference(lead, whole)) +
                       (lost_in_difference(nearly, rest) - (small - (rest - f)));
    *low = rk_eitherf(rk_absf(z) < 1000, lost, rk_math_opaquef(0));
    return rk_clipf(z, -1000, 1000);
}

/* z is the label's margin less the log-sum-exp of the others, whose derivative is their softmax. */
RK_ROW_KERNEL(rk_focal_classes_gradient, RK_MARGIN(float), RK_ROW_LABEL(float), RK_WEIGHT(float),
              RK_GRAD, RK_HESS, FOCAL_ARGS)
{
    RK_ROW_SUM(float, own, rk_eitherf((float)col == label[i], margin[j], 0));
    RK_ROW_MAX(float, top, rk_eitherf((float)col == label[i], -RK_INFINITY, margin[j]));
    RK_SOFTMAX_TERMS(grad, exact_part, rk_eitherf((float)col == label[i], -RK_INFINITY, margin[j]),
                     weight[i])
    RK_ROW_VAR(float, odds);
    RK_ROW_VAR(float, odds_low);
    RK_ROW_VAR(float, first);
    RK_ROW_VAR(float, second);
    RK_ROW_VAR(float, inverse);
    RK_ROW_VAR(float, before);
    RK_ROW_VAR(float, after);
    RK_ROWS
    {
        RK_CHECK_CLASS_LABEL(label[i], rk_width);
        RK_CHECK_WEIGHT(weight[i]);
        RK_CHECK_SOFTMAX(rk_maxf(top[i], own[i]), total[i] + rk_minf(rk_absf(own[i]), 1));
        odds[i] = log_odds(own[i], top[i], total[i] / scale[i], &odds_low[i]);
        inverse[i] = rk_eitherf(total[i] == 0, 0, 1 / total[i]);
    }
    /* As one step, GCC finds too many branches to vectorise. */
    RK_ROWS
    {
        const rk_derivatives d =
            weigh_extended(FOCAL_TERMS(NULL, odds[i], odds_low[i]), odds[i], rk_extend(weight[i]));
        first[i] = d.g;
        second[i] = d.h;
        RK_CHECK_RESULT(first[i], second[i], own[i]);
        /* A part is multiplied by both `inverse` and `first`, which can be far below the weight
         * that scaled the part. Either order of the products can underflow, but not both. */
        const bool tiny = d.g * inverse[i] < 0x1p-100f;
        before[i] = rk_eitherf(tiny, inverse[i], d.g * inverse[i]);
        after[i] = rk_eitherf(tiny, d.g, rk_math_opaquef(1));
    }
    RK_CELLS
    {
        const float part = grad[j], share = part * inverse[i], small = rk_minf(part, others[i]);
        const float spread = small * before[i] * after[i] * ((total[i] - small) * inverse[i]);
        const bool is_own = (float)col == label[i];
        grad[j] = rk_eitherf(is_own, -first[i], part * before[i] * after[i]);
        hess[j] = rk_eitherf(is_own, second[i], rk_fmaf(second[i] * share, share, spread));
    }
}

#if RK_HOST_CODE

static const rk_parameter_info focal_gamma = {
    .name = "focal_gamma",
    .summary = "how fast easy rows lose their weight; 0 gives log loss",
    .fallback = "2",
    .high = 16};

static const rk_parameter_info focal_hessian = {
    .name = "focal_hessian",
    .summary = "the second derivative without its negative term, or with it",
    .fallback = "positive",
    .type = RK_PARAMETER_CHOICE,
    .choices = (const char *const[]){"positive", "exact", NULL}};

static double gamma_of(const rk_call *call)
{
    return rk_parameter(call->objective, focal_gamma.name, 0);
}

#define FOCAL(call)                                                        \
    .gamma = (float)gamma_of(call), .high = RK_RATE_HIGH(-gamma_of(call)), \
    .low = RK_RATE_LOW(-gamma_of(call)),                                   \
    .exact = (float)rk_parameter((call)->objective, focal_hessian.name, 0)

static rk_status binary_gradient(const rk_call *call)
{
    const double positive = rk_positive_weight(call);
    /* The gradient falls as positive x exp(-(1 + gamma) z), and must stay normal. */
    const double reach = (80 + log(fmin(positive, 1))) / (1 + gamma_of(call)) - 1;
    if (RK_MODERATE(positive))
        return RK_LAST_PASS(call, rk_focal_gradient, RK_GRADIENT(call), FOCAL(call),
                            .positive = (float)positive, .reach = (float)reach);
    return RK_LAST_PASS(call, rk_focal_extended_gradient, RK_GRADIENT(call), FOCAL(call),
                        .positive = positive);
}

static rk_status classes_gradient(const rk_call *call)
{
    return RK_LAST_PASS(call, rk_focal_classes_gradient, RK_GRADIENT(call), FOCAL(call));
}

static rk_status binary_mean_loss(const rk_call *call, double *loss)
{
    const rk_status summed = RK_PASS(call, rk_focal_loss, RK_LOSS(call, loss),
                                     .gamma = gamma_of(call), .positive = rk_positive_weight(call));
    return rk_mean_loss(call, summed, loss);
}

/* log(-p dL/dp), given p and 1 - p. */
static double log_pull(double p, double q, double gamma)
{
    const double surprise = p < q ? -log(p) : -log1p(-q);
    return gamma * log(q) + log1p(gamma * p * surprise / q);
}

/* Turns the classes' shares into the centred margins of least loss. There each probability is in
 * proportion to its class's share times its pull. Steps towards that are damped by the most that a
 * pull can react. `work` has room for twice the classes. */
static void minimise(double *margins, int64_t classes, double gamma, double *work)
{
    enum { MOST_STEPS = 10000 };
    double *log_shares = work, *parts = work + classes;
    for (int64_t k = 0; k < classes; k++) {
        log_shares[k] = log(fmax(margins[k], 1e-15));
        margins[k] = log_shares[k] / (1 + gamma);
    }
    const int64_t top = rk_largest(margins, classes);
    double change = 1;
    for (int step = 0; step < MOST_STEPS && change > 1e-11; step++) {
        for (int64_t k = 0; k < classes; k++)
            parts[k] = exp(margins[k] - margins[top]);
        const double others = rk_sum_without(parts, classes, top), total = 1 + others;
        const double level =
            log_shares[top] + log_pull(1 / total, others / total, gamma) - margins[top];
        change = 0;
        for (int64_t k = 0; k < classes; k++) {
            const double p = parts[k] / total;
            const double miss =
                k == top ? 0 : log_shares[k] + log_pull(p, 1 - p, gamma) - margins[k] - level;
            margins[k] += miss / (1 + 2 * gamma);
            change = fmax(change, fabs(miss));
        }
    }
    rk_centre(margins, classes);
}

static rk_status odds_terms(const rk_call *call)
{
    return RK_PASS(call, rk_focal_odds_terms, RK_NEWTON(call),
                   .positive = rk_positive_weight(call));
}

static rk_status binary_base_margin(const rk_call *call, double *margins)
{
    RK_TRY(rk_check_labels(call));
    RK_TRY(rk_newton_step(call, odds_terms, 1, margins));
    for (int64_t k = 0; k < call->outputs; k++) {
        double both[2] = {1 / (1 + margins[k]), margins[k] / (1 + margins[k])}, work[4];
        minimise(both, 2, gamma_of(call), work);
        margins[k] = both[1] - both[0];
    }
    return RK_OK;
}

static rk_status classes_base_margin(const rk_call *call, double *margins)
{
    RK_TRY(rk_class_shares(call, margins));
    double *work = rk_calloc(NULL, 2 * (size_t)call->outputs, sizeof *work);
    if (!work)
        return RK_ENOMEM;
    minimise(margins, call->outputs, gamma_of(call), work);
    free(work);
    return RK_OK;
}

const rk_objective_kind rk_focal_objectives[] = {
    {.info = {RK_ROWKERN("binary:focal"), .summary = "focal loss", .labels = "0 or 1",
              .parameters = RK_PARAMETERS(&focal_gamma, &focal_hessian, &rk_scale_pos_weight),
              .traits = RK_TRAIT_LIKELIHOOD | RK_TRAIT_MULTI_TARGET | RK_TRAIT_INVERTIBLE},
     .gradient = binary_gradient,
     .loss = binary_mean_loss,
     .base_margin = binary_base_margin,
     .link = &rk_sigmoid_link},
    {.info = {RK_ROWKERN("multi:focal"), .summary = "focal loss of a softmax",
              .labels = RK_CLASS_LABELS,
              .parameters = RK_PARAMETERS(&rk_num_class, &focal_gamma, &focal_hessian),
              .traits = RK_TRAIT_LIKELIHOOD | RK_TRAIT_INVERTIBLE},
     .gradient = classes_gradient,
     .loss = rk_softmax_mean_loss,
     .losses_by_row = true,
     .base_margin = classes_base_margin,
     .link = &rk_softmax_link},
    {.info.name = NULL}};

#endif
