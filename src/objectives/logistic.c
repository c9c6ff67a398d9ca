/* Log loss of a sigmoid: for one class, for each class against the rest, and with exposures. */
#include "exposure.h"
#include "ordinary.h"

/* Everything is in terms of the smaller of p and 1 - p, e / (1 + e) with e = exp(-|margin|), and of
 * the label's share on the same side. Nothing then cancels in the tails. */

#define CHECK_UNIT_LABEL(y) RK_REQUIRE(((y) >= 0) & ((y) <= 1), y, "label must be in [0, 1]")

RK_INLINE rk_derivatives plain(float margin, float label, float weight, float least)
{
    /* Two roots of e, since a large weight can lift a product whose e would underflow. */
    const float root = rk_exp_nonpositivef(-0.5f * rk_absf(margin));
    const float larger = rk_quick_reciprocalf(rk_fmaf(root, root, 1));
    const float smaller = weight * root * (root * larger);
    const float g = rk_fmaf(-weight, margin < 0 ? label : 1 - label, smaller);
    return rk_derivatives_of(margin < 0 ? g : -g, rk_maxf(smaller * larger, weight * least));
}

/* Given the odds against a label of 1, which must be within 2^120 of 1. */
RK_INLINE rk_derivatives from_odds(float odds, float label, float least)
{
    const float p = rk_quick_reciprocalf(1 + odds);
    return rk_derivatives_of(p * rk_fmaf(-label, odds, 1 - label), rk_maxf(odds * p * p, least));
}

#define RK_INTERLEAVE
RK_KERNEL(rk_logistic_gradient, RK_GRADIENT_ARGS, RK_PARAM(float, least))
{
    RK_RETURN_IF_ORDINARY((rk_absf(margin) < 80) & rk_up_to(label, 1),
                          from_odds(rk_ordinary_exp2(RK_RATE(-1), margin), label, least));
    CHECK_UNIT_LABEL(label);
    RK_STORE_DERIVATIVES(plain(margin, label, weight, least));
}
#undef RK_INTERLEAVE

#define RK_INTERLEAVE
RK_KERNEL(rk_logistic_signs_gradient, RK_GRADIENT_ARGS)
{
    RK_CHECK_FINITE_LABEL(label);
    const float y = label > 0 ? rk_math_opaquef(1) : 0.0f;
    RK_RETURN_IF_ORDINARY(rk_absf(margin) < 80,
                          from_odds(rk_ordinary_exp2(RK_RATE(-1), margin), y, 0));
    RK_STORE_DERIVATIVES(plain(margin, y, weight, 0));
}
#undef RK_INTERLEAVE

/* The same for sigmoid(slope x margin), with the classes weighed. The host works out the
 * exponential's rate, the size of margin beyond which nothing is left of it, and each class's
 * weight x slope. */
#define SLOPE_ARGS                                                                             \
    RK_PARAM(float, slope), RK_PARAM(float, high), RK_PARAM(float, low), RK_PARAM(float, far), \
        RK_PARAM(float, positive), RK_PARAM(float, negative)
#define SLOPE_DECAY(m) rk_decay_of(rk_wide_exp2(rk_rate_of(high, low), rk_minf(rk_absf(m), far)))

/* The sizes of the gradient for a label on the margin's side and for one on the other, and the
 * hessian. */
typedef struct sloped_terms {
    float right, wrong, h;
} sloped_terms;

RK_INLINE sloped_terms sloped(rk_decay e, float weight, float factor, float slope)
{
    const float larger = rk_quick_reciprocalf(1 + e.near), most = factor * larger;
    const float lowered = weight * e.step * e.step, least = most * e.near;
    const sloped_terms terms = {lowered * least, weight * most,
                                lowered * (least * (slope * larger))};
    return terms;
}

/* Up to a fifth of `far`, the factor and the slope cannot make a result underflow. */
#define SLOPE_IS_ORDINARY(m) (rk_absf(m) < 0.2f * far)
#define ORDINARY_SLOPED(m, y, factor, least) \
    scaled(from_odds(rk_ordinary_exp2(rk_rate_of(high, low), m), y, least), factor, slope)

RK_INLINE rk_derivatives scaled(rk_derivatives d, float factor, float slope)
{
    return rk_derivatives_of(factor * d.g, factor * (slope * d.h));
}

/* The same for any slope, and a weight that includes its class's. */
RK_INLINE rk_derivatives widely_sloped(float margin, float label, rk_wide weight, double slope,
                                       float least)
{
    const rk_wide e = rk_wide_exp(-slope, rk_absf(margin)), s = rk_widen_double(slope);
    const float plain_e = rk_narrow(e), larger = rk_quick_reciprocalf(1 + plain_e);
    const rk_wide smaller = rk_wide_times(e, larger), scale = rk_wide_mul(weight, s);
    const rk_aligned both = rk_wide_align(smaller, rk_widen(margin < 0 ? label : 1 - label));
    const float g = rk_narrow_product(scale, rk_wide_make(both.a - both.b, both.e));
    const rk_wide variance =
        rk_wide_select(plain_e < least, rk_wide_make(least, 0), rk_wide_times(smaller, larger));
    return rk_derivatives_of(margin < 0 ? g : -g,
                             rk_narrow_product(rk_wide_mul(scale, s), variance));
}

RK_INLINE double log_loss(double x, double label)
{
    const double wrong = x < 0 ? label : 1 - label;
    return (wrong == 0 ? 0.0 : wrong * rk_abs(x)) + rk_log1p(rk_exp(-rk_abs(x)));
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
    RK_RETURN_IF_ORDINARY(SLOPE_IS_ORDINARY(margin), ORDINARY_SLOPED(margin, y, factor, least));
    const sloped_terms t = sloped(SLOPE_DECAY(margin), weight, factor, slope);
    const float g = y == (margin < 0 ? 1.0f : 0.0f) ? -t.wrong : rk_fmaf(-weight, other, t.right);
    RK_STORE_GRADIENT(margin < 0 ? g : -g, rk_maxf(t.h, weight * (factor * least)));
}
#undef RK_INTERLEAVE

RK_KERNEL(rk_logistic_wide_gradient, RK_GRADIENT_ARGS, CLASS_ARGS, RK_PARAM(float, least))
{
    TAKE_LABEL(float, y);
    const rk_wide of_class =
        rk_wide_select(y == 1, rk_widen_double(positive), rk_widen_double(negative));
    RK_STORE_DERIVATIVES(
        widely_sloped(margin, y, rk_wide_mul(rk_widen(weight), of_class), slope, least));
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

/* ---- One against the rest ---- */

RK_ROW_KERNEL(rk_logistic_rest_gradient, RK_MARGIN(float), RK_ROW_LABEL(float), RK_WEIGHT(float),
              RK_GRAD, RK_HESS, SLOPE_ARGS)
{
    RK_CELLS
    {
        const float m = margin[j];
        const bool own = (float)col == label[i];
        const float factor = own ? positive : negative;
        if (RK_SHORTCUT(SLOPE_IS_ORDINARY(m))) {
            const float odds = rk_ordinary_exp2(rk_rate_of(high, low), m);
            const float p = rk_quick_reciprocalf(1 + odds), q = odds * p;
            grad[j] = weight[i] * (factor * (own ? -q : p));
            hess[j] = weight[i] * (factor * (slope * p) * q);
        } else {
            const sloped_terms t = sloped(SLOPE_DECAY(m), weight[i], factor, slope);
            const float size = (own ? -m : m) > 0 ? t.wrong : t.right;
            grad[j] = own ? -size : size;
            hess[j] = t.h;
        }
    }
    /* Checks in each cell would cost the GPU a quarter more. This is NaN if a margin is, and else
     * infinite if a result is. */
    RK_ROW_SUM(
        float, sizes,
        rk_fmaf(rk_maxf(rk_absf(grad[j]), hess[j]), 0x1p-30f, rk_minf(rk_absf(margin[j]), 1)));
    RK_ROWS
    {
        RK_CHECK_CLASS_LABEL(label[i], rk_width);
        RK_CHECK_WEIGHT(weight[i]);
        RK_CHECK_MARGIN(sizes[i]);
        RK_REQUIRE(sizes[i] < RK_INFINITY, weight[i],
                   "weight must give a gradient and hessian that are finite in float32");
    }
}

/* `balance` weighs a class's own rows, or if it is negative, the rest. */
RK_INLINE float balanced(float balance, bool own)
{
    return rk_maxf(own ? balance : -balance, 1);
}

#define REST_ARGS                                                                  \
    RK_PARAM(double, slope), RK_PARAM(double, positive), RK_PARAM(float, classes), \
        RK_OPTIONAL(RK_CONVERTED(RK_COLUMN_IN(float, balance)), 1),                \
        RK_CONVERTED(RK_COLUMN_IN(float, column))

RK_KERNEL(rk_logistic_rest_wide_gradient, RK_MARGIN(float), RK_ROW_LABEL(float), RK_WEIGHT(float),
          RK_GRAD, RK_HESS, REST_ARGS)
{
    RK_CHECK_CLASS_LABEL(label, classes);
    const float y = label == column ? 1.0f : 0.0f;
    const rk_wide w =
        rk_wide_times(rk_scaled_weight(weight, y, positive), balanced(balance, y == 1));
    RK_STORE_DERIVATIVES(widely_sloped(margin, y, w, slope, 0));
}

RK_KERNEL(rk_logistic_rest_loss, RK_MARGIN(double), RK_ROW_LABEL(double), RK_WEIGHT(double),
          RK_FOLD_SUM(double, loss), REST_ARGS)
{
    RK_CHECK_CLASS_LABEL(label, classes);
    const bool own = label == column;
    RK_STORE_LOSS(weight * (own ? positive : 1.0) * balanced(balance, own) *
                  log_loss(slope * margin, own ? 1.0 : 0.0));
}

/* ---- The weight as an exposure ---- */

#define RK_INTERLEAVE
RK_KERNEL(rk_logistic_exposure_gradient, RK_GRADIENT_ARGS)
{
    rk_derivatives d;
    if (RK_SHORTCUT((rk_absf(margin) < ORDINARY_EXPOSED) & rk_up_to(label, 1) &
                    rk_up_to(weight, 0x1.fffffep127f))) {
        d = exposed(margin, label, weight, true);
    } else {
        CHECK_UNIT_LABEL(label);
        RK_CHECK_WEIGHT(weight);
        RK_CHECK_MARGIN(margin);
        d = exposed(margin, label, weight, false);
    }
    *grad = d.g;
    *hess = d.h;
}
#undef RK_INTERLEAVE

/* Below it the loss is linear. */
#define LEAST_MARGIN (-500.0)

RK_KERNEL(rk_logistic_exposure_loss, RK_LOSS_ARGS)
{
    CHECK_UNIT_LABEL(label);
    const double m = rk_max(margin, LEAST_MARGIN), hazard = weight * rk_softplus(m);
    const double surprise = rk_log1p(1 / rk_expm1(hazard)) + (margin < m ? m - margin : 0.0);
    RK_STORE_LOSS((label == 0 ? 0.0 : label * surprise) +
                  (label == 1 ? 0.0 : (1 - label) * hazard));
}

#if RK_HOST_CODE

#include "primitives/reduce.h"

enum { XGBOOST, XGBOOST_RAW, CROSS_ENTROPY, BINARY };

static const rk_parameter_info sigmoid = {.name = "sigmoid",
                                          .summary = "the slope of the sigmoid",
                                          .fallback = "1",
                                          .excluded = RK_EXCLUDE_LOW,
                                          .high = 1e38};

static const rk_parameter_info is_unbalance = {
    .name = "is_unbalance",
    .summary = "weigh the rarer side by the ratio of the counts",
    .fallback = "false",
    .type = RK_PARAMETER_BOOLEAN};

static double slope(const rk_call *call)
{
    return rk_parameter(call->objective, sigmoid.name, 1);
}

static bool unbalanced(const rk_objective *objective)
{
    return rk_parameter(objective, is_unbalance.name, 0) != 0;
}

static rk_status configure(rk_objective *objective)
{
    if (unbalanced(objective) && rk_parameter(objective, rk_scale_pos_weight.name, 1) != 1)
        return rk_fail(RK_EINVAL, "'is_unbalance' and 'scale_pos_weight' exclude each other");
    return RK_OK;
}

/* As the kernels' `balance`. */
static double balance_of(double ones, double zeros)
{
    if (ones == 0 || zeros == 0)
        return 1;
    return ones < zeros ? zeros / ones : -ones / zeros;
}

/* log(ones / zeros), with neither's share below `least`. */
static double log_odds(double ones, double zeros, double least)
{
    const double most = log((1 - least) / least);
    const double odds =
        ones < zeros ? -log1p((zeros - ones) / ones) : log1p((ones - zeros) / zeros);
    return fmin(fmax(odds, -most), most);
}

static rk_status sides(const rk_call *call, rk_vector *weight, double *ones, double *zeros)
{
    return RK_PASS(call, rk_logistic_sides, .label = call->label, .weight = weight,
                   .signs = call->objective->kind->variant == BINARY, .ones = ones, .zeros = zeros);
}

typedef struct class_weights {
    double positive, negative;
} class_weights;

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

static bool moderate(double s, class_weights weights)
{
    return s >= 0x1p-12 && s <= 0x1p12 && RK_MODERATE(s * weights.positive) &&
           RK_MODERATE(s * weights.negative);
}

#define SLOPE(s, weights)                                                                  \
    .slope = (float)(s), .high = RK_RATE_HIGH(-(s)), .low = RK_RATE_LOW(-(s)),             \
    .far = RK_DECAY_BITS / RK_RATE_HIGH(s), .positive = (float)((s) * (weights).positive), \
    .negative = (float)((s) * (weights).negative)

static rk_status gradient(const rk_call *call)
{
    const int variant = call->objective->kind->variant;
    const float least = variant == XGBOOST || variant == XGBOOST_RAW ? 1e-16f : 0;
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
    return RK_LAST_PASS(call, rk_logistic_wide_gradient, RK_GRADIENT(call), CLASSES(call, weights),
                        .least = least);
}

static rk_status mean_loss(const rk_call *call, double *loss)
{
    class_weights weights;
    RK_TRY(weigh_classes(call, &weights));
    return rk_mean_loss(
        call, RK_PASS(call, rk_logistic_loss, RK_LOSS(call, loss), CLASSES(call, weights)), loss);
}

static rk_status xgboost_base_margin(const rk_call *call, double *margins)
{
    RK_TRY(rk_scaled_label_means(call, 0.5, margins));
    for (int64_t k = 0; k < call->outputs; k++) {
        if (rk_positive_weight(call) != 1)
            margins[k] = 4 * margins[k] - 2; /* the Newton step from 0 */
        else if (call->objective->kind->variant != XGBOOST_RAW)
            margins[k] = log_odds(margins[k], 1 - margins[k], 1e-6);
    }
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

/* ---- One against the rest ---- */

static rk_status class_balances(const rk_call *call, double *balances)
{
    RK_TRY(rk_class_sums(call->label, NULL, call->outputs, &call->options, balances));
    const double rows = balances[0] + rk_sum_without(balances, call->outputs, 0);
    for (int64_t k = 0; k < call->outputs; k++)
        balances[k] = balance_of(balances[k], rows - balances[k]);
    return RK_OK;
}

static rk_status class_numbers(const rk_call *call, double *numbers)
{
    for (int64_t k = 0; k < call->outputs; k++)
        numbers[k] = (double)k;
    return RK_OK;
}

#define REST(call, balances, columns)                                                       \
    .slope = slope(call), .positive = rk_positive_weight(call), .balance = (balances).each, \
    .classes = (float)(call)->outputs, .column = (columns).each

/* Writes the gradient, or sums the loss if `loss` is not NULL. */
static rk_status cell_by_cell(const rk_call *call, double *loss)
{
    rk_per_output balance = {0}, column;
    rk_status status = rk_per_output_make(call, class_numbers, &column);
    if (status == RK_OK && unbalanced(call->objective))
        status = rk_per_output_make(call, class_balances, &balance);
    if (status == RK_OK)
        status = loss ? RK_PASS(call, rk_logistic_rest_loss, RK_LOSS(call, loss),
                                REST(call, balance, column))
                      : RK_LAST_PASS(call, rk_logistic_rest_wide_gradient, RK_GRADIENT(call),
                                     REST(call, balance, column));
    rk_vector_free(balance.each);
    rk_vector_free(column.each);
    return status;
}

static rk_status rest_gradient(const rk_call *call)
{
    const double s = slope(call);
    const class_weights weights = {rk_positive_weight(call), 1};
    if (unbalanced(call->objective) || !moderate(s, weights))
        return cell_by_cell(call, NULL);
    return RK_LAST_PASS(call, rk_logistic_rest_gradient, RK_GRADIENT(call), SLOPE(s, weights));
}

static rk_status rest_mean_loss(const rk_call *call, double *loss)
{
    return rk_mean_loss(call, cell_by_cell(call, loss), loss);
}

static rk_status rest_base_margin(const rk_call *call, double *margins)
{
    RK_TRY(rk_class_shares(call, margins));
    const int64_t top = rk_largest(margins, call->outputs);
    const double rest = rk_sum_without(margins, call->outputs, top);
    for (int64_t k = 0; k < call->outputs; k++)
        margins[k] = log_odds(margins[k], k == top ? rest : 1 - margins[k], 1e-15) / slope(call);
    return RK_OK;
}

/* ---- Exposures. With none, the loss is the plain one. ---- */

static rk_status exposure_gradient(const rk_call *call)
{
    return call->weight ? RK_LAST_PASS(call, rk_logistic_exposure_gradient, RK_GRADIENT(call))
                        : gradient(call);
}

static rk_status exposure_mean_loss(const rk_call *call, double *loss)
{
    if (!call->weight)
        return mean_loss(call, loss);
    return rk_mean_loss(call, RK_PASS(call, rk_logistic_exposure_loss, RK_LOSS(call, loss)), loss);
}

static rk_status exposure_base_margin(const rk_call *call, double *margins)
{
    RK_TRY(rk_label_means(call, margins));
    margins[0] = log(expm1(margins[0]));
    return RK_OK;
}

#define XGBOOST_KIND(name, words, its_variant, its_link)                      \
    {                                                                         \
        .info = {RK_XGBOOST(name), .summary = (words), .labels = "in [0, 1]", \
                 .parameters = RK_PARAMETERS(&rk_scale_pos_weight),           \
                 .traits = RK_TRAIT_MULTI_TARGET | RK_TRAIT_INVERTIBLE},      \
        .variant = (its_variant), .gradient = gradient, .loss = mean_loss,    \
        .base_margin = xgboost_base_margin, .link = (its_link)                \
    }

const rk_objective_kind rk_logistic_objectives[] = {
    XGBOOST_KIND("reg:logistic", "log loss of a proportion", XGBOOST, &rk_sigmoid_link),
    XGBOOST_KIND("binary:logistic", "log loss", XGBOOST, &rk_sigmoid_link),
    XGBOOST_KIND("binary:logitraw", "log loss; predicts the margin", XGBOOST_RAW,
                 &rk_identity_link),
    {.info = {RK_LIGHTGBM_ALSO("cross_entropy", "xentropy"), .summary = "log loss of a proportion",
              .labels = "in [0, 1]", .parameters = RK_NO_PARAMETERS, .traits = RK_TRAIT_INVERTIBLE},
     .variant = CROSS_ENTROPY,
     .gradient = gradient,
     .loss = mean_loss,
     .base_margin = lightgbm_base_margin,
     .link = &rk_sigmoid_link},
    {.info = {RK_LIGHTGBM("binary"), .summary = "log loss", .labels = "finite; above 0 is positive",
              .parameters = RK_PARAMETERS(&sigmoid, &rk_scale_pos_weight, &is_unbalance),
              .traits = RK_TRAIT_INVERTIBLE},
     .variant = BINARY,
     .configure = configure,
     .gradient = gradient,
     .loss = mean_loss,
     .base_margin = lightgbm_base_margin,
     .link = &rk_sigmoid_link},
    {.info = {RK_LIGHTGBM_ALSO("multiclassova", "multiclass_ova", "ova", "ovr"),
              .summary = "log loss of each class against the rest", .labels = RK_CLASS_LABELS,
              .parameters =
                  RK_PARAMETERS(&rk_num_class, &sigmoid, &rk_scale_pos_weight, &is_unbalance),
              .traits = RK_TRAIT_INVERTIBLE},
     .configure = configure,
     .gradient = rest_gradient,
     .loss = rest_mean_loss,
     .base_margin = rest_base_margin,
     .link = &rk_sigmoid_link},
    {.info = {RK_LIGHTGBM_ALSO("cross_entropy_lambda", "xentlambda"),
              .summary = "log loss with the weight as an exposure; predicts the rate",
              .labels = "in [0, 1]", .parameters = RK_NO_PARAMETERS, .traits = RK_TRAIT_INVERTIBLE},
     .variant = CROSS_ENTROPY,
     .gradient = exposure_gradient,
     .loss = exposure_mean_loss,
     .base_margin = exposure_base_margin,
     .link = &rk_softplus_link},
    {.info.name = NULL}};

#endif
