/* Log loss of a sigmoid. */
#include "logistic.h"

/* Everything is in terms of the smaller of p and 1 - p, e / (1 + e) with e = exp(-|margin|), and of
 * the label's share on the same side. Nothing then cancels in the tails. */

RK_INLINE rk_derivatives plain(rk_pipeline *rk_pipe, float margin, float label, float weight,
                               float least)
{
    /* Two roots of e, since a large weight can lift a product whose e would underflow. */
    const float root = RK_EARLY(3, rk_exp_nonpositivef(-0.5f * rk_absf(margin)));
    const float larger = RK_EARLY(2, rk_quick_reciprocalf(rk_fmaf(root, root, 1)));
    const float smaller = rk_math_mulf(weight * root, root * larger);
    const float g = rk_fmaf(-weight, margin < 0 ? label : 1 - label, smaller);
    return rk_derivatives_of(margin < 0 ? g : -g,
                             rk_maxf(rk_math_mulf(smaller, larger), weight * least));
}

/* Given the odds against a label of 1, which must be within 2^120 of 1. */
RK_INLINE rk_derivatives from_odds(float odds, float label, float least)
{
    const float p = rk_quick_reciprocalf(1 + odds);
    return rk_derivatives_of(p * rk_fmaf(-label, odds, 1 - label), rk_maxf(odds * p * p, least));
}

#define ODDS RK_EARLY(3, rk_exp2_within(RK_RATE(-1), margin, 80))

/* With AVX-512 these are too short to repay a pipeline's bookkeeping. */
#ifdef __AVX512F__
#define RK_INTERLEAVE
#else
#define RK_PIPELINE
#endif
RK_KERNEL(rk_logistic_gradient, RK_GRADIENT_ARGS, RK_PARAM(float, least))
{
    RK_FAST_PATH((rk_absf(margin) < 80) & rk_up_to(label, 1), from_odds(ODDS, label, least));
    CHECK_UNIT_LABEL(label);
    RK_STORE_DERIVATIVES(plain(rk_pipe, margin, label, weight, least));
}

RK_KERNEL(rk_logistic_signs_gradient, RK_GRADIENT_ARGS)
{
    RK_CHECK_FINITE_LABEL(label);
    const float y = label > 0 ? rk_math_opaquef(1) : 0.0f;
    RK_FAST_PATH(rk_absf(margin) < 80, from_odds(ODDS, y, 0));
    RK_STORE_DERIVATIVES(plain(rk_pipe, margin, y, weight, 0));
}
#undef RK_PIPELINE
#undef RK_INTERLEAVE

#define FAST_SLOPED(m, y, factor, least) \
    scaled(from_odds(rk_exp2_within(rk_rate_of(high, low), m, FAST_RANGE), y, least), factor, slope)

RK_INLINE rk_derivatives scaled(rk_derivatives d, float factor, float slope)
{
    return rk_derivatives_of(factor * d.g, factor * (slope * d.h));
}

/* Where `signs` is 1, a label counts as 1 if it is above 0 and as 0 otherwise. */
#define CLASS_ARGS                                                                   \
    RK_PARAM(double, slope), RK_PARAM(double, positive), RK_PARAM(double, negative), \
        RK_PARAM(float, signs)
#define TAKE_LABEL(type, y)                                         \
    const type y = label * signs > 0 ? signs : label * (1 - signs); \
    RK_CHECK_FINITE_LABEL(label);                                   \
    CHECK_UNIT_LABEL(y)

/* Labels between 0 and 1 come only with a factor of 1, and a floor only with a slope of 1. */
#define RK_INTERLEAVE
RK_KERNEL(rk_logistic_sloped_gradient, RK_GRADIENT_ARGS, SLOPE_ARGS, RK_PARAM(float, signs),
          RK_PARAM(float, least))
{
    TAKE_LABEL(float, y);
    const float factor = y == 1 ? positive : negative, other = margin < 0 ? y : 1 - y;
    RK_FAST_PATH(rk_absf(margin) < FAST_RANGE, FAST_SLOPED(margin, y, factor, least));
    const sloped_terms t = sloped(SLOPE_DECAY(margin), weight, factor, slope);
    const float g = y == (margin < 0 ? 1.0f : 0.0f) ? -t.wrong : rk_fmaf(-weight, other, t.right);
    RK_STORE_GRADIENT(margin < 0 ? g : -g, rk_maxf(t.h, weight * (factor * least)));
}
#undef RK_INTERLEAVE

RK_KERNEL(rk_logistic_extended_gradient, RK_GRADIENT_ARGS, CLASS_ARGS, RK_PARAM(float, least))
{
    TAKE_LABEL(float, y);
    const rk_extended of_class =
        rk_extended_select(y == 1, rk_extend_double(positive), rk_extend_double(negative));
    RK_STORE_DERIVATIVES(
        extended_sloped(margin, y, rk_extended_mul(rk_extend(weight), of_class), slope, least));
}

RK_KERNEL(rk_logistic_loss, RK_LOSS_ARGS, CLASS_ARGS)
{
    TAKE_LABEL(double, y);
    RK_STORE_LOSS(weight * (y == 1 ? positive : negative) * log_loss(slope * margin, y));
}

/* The weight on each side. The two are summed apart, since 1 - mean would cancel. */
RK_KERNEL(rk_logistic_sides, RK_LABEL(double), RK_WEIGHT(double), RK_PARAM(float, signs),
          RK_FOLD_SUM(double, ones), RK_FOLD_SUM(double, zeros))
{
    TAKE_LABEL(double, y);
    *ones = weight * y;
    *zeros = weight * (1 - y);
}

/* The Newton step of squared error is a mean. */
RK_KERNEL(rk_logistic_mean_terms, RK_NEWTON_ARGS, RK_PARAM(double, positive))
{
    *hess = weight * (label == 1 ? positive : 1.0);
    *grad = -label * *hess;
}

#if RK_HOST_CODE

/* The first is also that of a kind that names none. */
enum { CROSS_ENTROPY, XGBOOST, BINARY };

const rk_parameter_info rk_sigmoid_slope = {.name = "sigmoid",
                                            .summary = "the slope of the sigmoid",
                                            .fallback = "1",
                                            .excluded = RK_EXCLUDE_LOW,
                                            .high = 1e38};

const rk_parameter_info rk_is_unbalance = {.name = "is_unbalance",
                                           .summary =
                                               "weigh the rarer side by the ratio of the counts",
                                           .fallback = "false",
                                           .type = RK_PARAMETER_BOOLEAN};

static rk_status sides(const rk_call *call, rk_vector *weight, double *ones, double *zeros)
{
    return RK_PASS(call, rk_logistic_sides, .label = call->label, .weight = weight,
                   .signs = call->objective->kind->variant == BINARY, .ones = ones, .zeros = zeros);
}

static rk_status weigh_classes(const rk_call *call, class_weights *weights)
{
    *weights = (class_weights){rk_positive_weight(call), 1};
    if (!unbalanced(call->objective))
        return RK_OK;
    double ones = 0, zeros = 0;
    RK_TRY(sides(call, NULL, &ones, &zeros));
    *weights = (class_weights){fmax(balance_of(ones, zeros), 1), fmax(-balance_of(ones, zeros), 1)};
    return RK_OK;
}

#define CLASSES(call, weights)                                                            \
    .slope = slope(call), .positive = (weights).positive, .negative = (weights).negative, \
    .signs = (call)->objective->kind->variant == BINARY

rk_status rk_log_loss_gradient(const rk_call *call)
{
    const int variant = call->objective->kind->variant;
    const float least = variant == XGBOOST ? 1e-16f : 0;
    if (rk_positive_weight(call) == 1 && slope(call) == 1 && !unbalanced(call->objective))
        return variant == BINARY
                   ? RK_LAST_PASS(call, rk_logistic_signs_gradient, RK_GRADIENT(call))
                   : RK_LAST_PASS(call, rk_logistic_gradient, RK_GRADIENT(call), .least = least);
    class_weights weights;
    RK_TRY(weigh_classes(call, &weights));
    const double s = slope(call);
    if (moderate(s, weights))
        return RK_LAST_PASS(call, rk_logistic_sloped_gradient, RK_GRADIENT(call), SLOPE(s, weights),
                            .signs = variant == BINARY, .least = least);
    return RK_LAST_PASS(call, rk_logistic_extended_gradient, RK_GRADIENT(call),
                        CLASSES(call, weights), .least = least);
}

rk_status rk_log_loss_mean(const rk_call *call, double *loss)
{
    class_weights weights;
    RK_TRY(weigh_classes(call, &weights));
    return rk_mean_loss(
        call, RK_PASS(call, rk_logistic_loss, RK_LOSS(call, loss), CLASSES(call, weights)), loss);
}

static rk_status scaled_mean_terms(const rk_call *call)
{
    return RK_PASS(call, rk_logistic_mean_terms, RK_NEWTON(call),
                   .positive = rk_positive_weight(call));
}

/* The weighted means of the labels, with scale_pos_weight; 0 where that leaves no weight. */
static rk_status scaled_means(const rk_call *call, double *means)
{
    if (rk_positive_weight(call) == 1)
        return rk_label_means(call, means);
    RK_TRY(rk_check_labels(call));
    return rk_newton_step(call, scaled_mean_terms, 0, means);
}

static rk_status xgboost_base_margin(const rk_call *call, double *margins)
{
    RK_TRY(scaled_means(call, margins));
    for (int64_t k = 0; k < call->outputs; k++)
        margins[k] = log_odds(fabs(margins[k]), 1 - margins[k], 1e-6); /* the mean may be -0 */
    return RK_OK;
}

static rk_status lightgbm_base_margin(const rk_call *call, double *margins)
{
    double ones = 0, zeros = 0;
    RK_TRY(rk_check_labels(call));
    RK_TRY(sides(call, call->weight, &ones, &zeros));
    margins[0] = log_odds(ones, zeros, 1e-15) / slope(call);
    return RK_OK;
}

#define XGBOOST_KIND(name, words, its_link)                                                    \
    {                                                                                          \
        .info = {RK_XGBOOST(name), .summary = (words), .labels = "in [0, 1]",                  \
                 .parameters = RK_PARAMETERS(&rk_scale_pos_weight),                            \
                 .traits = RK_TRAIT_LIKELIHOOD | RK_TRAIT_MULTI_TARGET | RK_TRAIT_INVERTIBLE}, \
        .variant = XGBOOST, .gradient = rk_log_loss_gradient, .loss = rk_log_loss_mean,        \
        .base_margin = xgboost_base_margin, .link = (its_link)                                 \
    }

const rk_objective_kind rk_logistic_objectives[] = {
    XGBOOST_KIND("reg:logistic", "log loss of a proportion", &rk_sigmoid_link),
    XGBOOST_KIND("binary:logistic", "log loss", &rk_sigmoid_link),
    XGBOOST_KIND("binary:logitraw", "log loss; predicts the margin", &rk_identity_link),
    {.info = {RK_LIGHTGBM_ALSO("cross_entropy", "xentropy"), .summary = "log loss of a proportion",
              .labels = "in [0, 1]", .parameters = RK_NO_PARAMETERS,
              .traits = RK_TRAIT_LIKELIHOOD | RK_TRAIT_INVERTIBLE},
     .variant = CROSS_ENTROPY,
     .gradient = rk_log_loss_gradient,
     .loss = rk_log_loss_mean,
     .base_margin = lightgbm_base_margin,
     .link = &rk_sigmoid_link},
    {.info = {RK_LIGHTGBM("binary"), .summary = "log loss", .labels = "finite; above 0 is positive",
              .parameters =
                  RK_PARAMETERS(&rk_sigmoid_slope, &rk_scale_pos_weight, &rk_is_unbalance),
              .traits = RK_TRAIT_LIKELIHOOD | RK_TRAIT_INVERTIBLE},
     .variant = BINARY,
     .configure = configure,
     .gradient = rk_log_loss_gradient,
     .loss = rk_log_loss_mean,
     .base_margin = lightgbm_base_margin,
     .link = &rk_sigmoid_link},
    {.info.name = NULL}};

#endif
