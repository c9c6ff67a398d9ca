/* Log loss with the weight as an exposure: the probability is 1 - exp(-hazard), with hazard =
 * weight x softplus(margin). The exponential magnifies the hazard's relative error up to a hundred
 * times, so the derivatives carry the softplus as a sum of two floats. */
#include "logistic.h"

typedef struct two_floats {
    float high, low;
} two_floats;

/* a b + c without rounding the product, on every processor. */
RK_INLINE float fused(float a, float b, float c)
{
    return RK_HAS_FMA ? rk_fmaf(a, b, c) : (float)((double)a * b + c);
}

/* Only values that are not `ordinary` have products that are often subnormal. */
#define TIMES(a, b) (ordinary ? (a) * (b) : rk_math_mulf(a, b))

/* e^r times a power of two, for |r| <= ln(2) / 2. */
RK_INLINE two_floats scaled_exp(float r, float power)
{
    const float square = r * r, curve = rk_poly_expm1f(r), high = 1 + rk_fmaf(square, curve, r);
    const two_floats e = {power * high, power * rk_fmaf(square, curve, r - (high - 1))};
    return e;
}

RK_INLINE two_floats early(rk_pipeline *rk_pipe, int32_t lead, two_floats x)
{
    x.high = RK_EARLY(lead, x.high);
    x.low = RK_EARLY(lead, x.low);
    return x;
}

/* log(1 + e) for e <= 1, as 2 atanh s with s = e / (2 + e); `low` is up to 4% of it. The shortfall
 * is 1 - log(1 + e) / e. */
RK_INLINE two_floats log_one_plus(two_floats e, float *shortfall, bool ordinary)
{
    const float half = 0.5f * e.high, u = rk_math_normal_reciprocalf(1 + half);
    const float twice = e.high * u, s = half * u, curve = s * rk_poly_atanh_thirdf(TIMES(s, s));
    const float residual = rk_fmaf(e.low, u, fused(-twice, half, e.high - twice));
    const two_floats sum = {twice, rk_fmaf(twice, TIMES(s, curve), TIMES(residual, u))};
    *shortfall = s * rk_fmaf(-u, curve, 1);
    return sum;
}

/* a + b, with `low` no more than a rounding error. */
RK_INLINE two_floats plus(float a, two_floats b)
{
    const float high = a + (b.high + b.low), taken = high - a;
    const two_floats sum = {high, (b.high - taken + b.low) + (a - (high - taken))};
    return sum;
}

/* x / (1 - exp(-x)) - 1, given 1 - exp(-x). */
RK_INLINE float excess(float x, float chance, bool ordinary)
{
    const float square = TIMES(x, x);
    const float curve = rk_fmaf(square, rk_fmaf(square, 1.0f / 30240, -1.0f / 720), 1.0f / 12);
    const float near = TIMES(x, rk_fmaf(x, curve, 0.5f)),
                far = rk_fmaf(x, rk_math_normal_reciprocalf(chance), -1);
    return x < 0.75f ? near : far;
}

/* Below this size of margin, a decay has no steps. */
#define FAST_MARGIN 42

/* Both are finite, and 0 for a weight of 0. An `ordinary` margin needs no limits. */
RK_INLINE rk_derivatives exposed(rk_pipeline *rk_pipe, float margin, float label, float weight,
                                 bool ordinary)
{
    /* With e = exp(-|margin|) as a decay, the weight takes the steps. Below 0 that leaves p and the
     * softplus too large by the same factor. */
    const bool below = margin < 0;
    const float size = ordinary ? rk_absf(margin) : rk_minf(rk_absf(margin), 0.69f * RK_DECAY_BITS);
    const rk_math_reducedf x = rk_math_reducef(-size, 0);
    const rk_extended whole_power = rk_extended_make(1, x.biased - rk_math_bitsf(RK_MATH_ROUNDERF));
    const rk_decay stepless = {rk_to_normal_float(whole_power), 1};
    rk_decay power = ordinary ? stepless : rk_decay_of(whole_power);
    if (!ordinary)
        power.step = RK_EARLY(3, power.step);
    const two_floats e = early(rk_pipe, 3, scaled_exp(x.r, power.near));
    const float lowered = TIMES(weight * power.step, power.step), w = below ? lowered : weight;
    const float larger = rk_math_normal_reciprocalf(1 + e.high), smaller = e.high * larger;
    const float p = below ? smaller : larger;

    float shortfall;
    const float linear = ordinary ? rk_maxf(margin, 0) : rk_clipf(margin, 0, 0x1.fffffep127f);
    const two_floats softplus =
        early(rk_pipe, 2, plus(linear, log_one_plus(e, &shortfall, ordinary)));
    shortfall = RK_EARLY(2, shortfall);
    const float whole = TIMES(w, softplus.high), hazard = rk_minf(whole, 128);
    const float lost = rk_fmaf(w, softplus.low, fused(w, softplus.high, -whole));

    /* Until the end, exp(-hazard) is kept 2^64 times too large, and the share p / softplus 4 times
     * unless it is ordinary, so that neither is subnormal. */
    const float unit = ordinary ? 1.0f : 0.25f;
    const rk_extended none = rk_extended_exp2(RK_RATE(-1), hazard);
    const float lifted = rk_math_from_bitsf(rk_math_bitsf(none.m) + ((none.e + 64) << 23));
    const float survival =
        RK_EARLY(1, rk_fmaf(whole < 128 ? -lost : rk_math_opaquef(0), lifted, lifted));
    const float more = excess(hazard, rk_fmaf(survival, -0x1p-64f, 1), ordinary);
    const float share = p * rk_math_normal_reciprocalf(unit * softplus.high);
    const float event = weight == 0 ? rk_math_opaquef(0) : label;
    const float pull = event * (share * rk_fmaf(more, survival, survival));

    /* The hessian is a sum of terms that are not negative. The gap is 1 - (1 - p) / share. */
    const float gap = below ? TIMES(shortfall * power.step, power.step)
                            : rk_fmaf(-softplus.high, TIMES(e.high, power.step), 1);
    const float bend = TIMES(TIMES(1 - label, lowered), smaller * larger);
    return rk_derivatives_of(
        rk_fmaf(pull, -0x1p-64f * unit, TIMES(TIMES(1 - label, w), p)),
        rk_fmaf(TIMES(pull, TIMES(share, more + gap)), 0x1p-64f * unit * unit, bend));
}

#define RK_PIPELINE
RK_KERNEL(rk_cross_entropy_lambda_gradient, RK_GRADIENT_ARGS)
{
    rk_derivatives d;
    if (RK_SHORTCUT((rk_absf(margin) < FAST_MARGIN) & rk_up_to(label, 1) &
                    rk_up_to(weight, 0x1.fffffep127f))) {
        d = exposed(rk_pipe, rk_within(margin, FAST_MARGIN), label, weight, true);
    } else {
        CHECK_UNIT_LABEL(label);
        RK_CHECK_WEIGHT(weight);
        RK_CHECK_MARGIN(margin);
        d = exposed(rk_pipe, margin, label, weight, false);
    }
    *grad = d.g;
    *hess = d.h;
}
#undef RK_PIPELINE

/* Below it the loss is linear. */
#define LEAST_MARGIN (-500.0)

RK_KERNEL(rk_cross_entropy_lambda_loss, RK_LOSS_ARGS)
{
    CHECK_UNIT_LABEL(label);
    const double m = rk_max(margin, LEAST_MARGIN), hazard = weight * rk_softplus(m);
    const double surprise = rk_log1p(1 / rk_expm1(hazard)) + (margin < m ? m - margin : 0.0);
    RK_STORE_LOSS((label == 0 ? 0.0 : label * surprise) +
                  (label == 1 ? 0.0 : (1 - label) * hazard));
}

#if RK_HOST_CODE

/* Without weights, the loss is the plain one. */
static rk_status gradient(const rk_call *call)
{
    return call->weight ? RK_LAST_PASS(call, rk_cross_entropy_lambda_gradient, RK_GRADIENT(call))
                        : rk_log_loss_gradient(call);
}

static rk_status mean_loss(const rk_call *call, double *loss)
{
    if (!call->weight)
        return rk_log_loss_mean(call, loss);
    return rk_mean_loss(call, RK_PASS(call, rk_cross_entropy_lambda_loss, RK_LOSS(call, loss)),
                        loss);
}

static rk_status base_margin(const rk_call *call, double *margins)
{
    RK_TRY(rk_label_means(call, margins));
    margins[0] = log(expm1(margins[0]));
    return RK_OK;
}

const rk_objective_kind rk_cross_entropy_lambda_objectives[] = {
    {.info = {RK_LIGHTGBM_ALSO("cross_entropy_lambda", "xentlambda"),
              .summary = "log loss with the weight as an exposure; predicts the rate",
              .labels = "in [0, 1]", .parameters = RK_NO_PARAMETERS,
              .traits = RK_TRAIT_LIKELIHOOD | RK_TRAIT_INVERTIBLE},
     .gradient = gradient,
     .loss = mean_loss,
     .base_margin = base_margin,
     .link = &rk_softplus_link},
    {.info.name = NULL}};

#endif
