#include "derive.h"

#include <math.h>

/* At a kink the gradient is the mean of the two sides. The hessian must come from one side: in
 * log1p(exp(-abs(m))) at 0, the mean of the slopes of abs would wipe out the curvature. */
typedef struct variable {
    rk_expr leaf;
    bool one_sided;
} variable;

static rk_expr inverse(rk_graph *g, rk_expr x)
{
    return binary(g, OP_DIV, constant(g, 1), x);
}

static rk_expr sigmoid_slope(rk_graph *g, rk_expr u)
{
    const rk_expr rising = unary(g, OP_SIGMOID, u);
    return mul(g, rising, unary(g, OP_SIGMOID, neg(g, u)));
}

static rk_expr erf_slope(rk_graph *g, rk_expr u)
{
    return scale(g, M_2_SQRTPI, unary(g, OP_DAMP, neg(g, binary(g, OP_POW, u, constant(g, 2)))));
}

/* The derivative of a function of one argument, by that argument. */
static rk_expr outer_slope(rk_graph *g, rk_expr x, bool one_sided)
{
    const rk_expr u = x->a;
    switch (x->op) {
    case OP_NEG:
        return constant(g, -1);
    case OP_ABS:
        if (one_sided) {
            const rk_expr below = binary(g, OP_LESS, u, constant(g, 0)), one = constant(g, 1);
            return where(g, below, constant(g, -1), one);
        }
        return unary(g, OP_SIGN, u);
    case OP_SQRT:
        return scale(g, 0.5, inverse(g, x));
    case OP_EXP:
    case OP_DAMP:
        return x;
    case OP_EXPM1:
        return unary(g, OP_EXP, u);
    case OP_LOG:
        return inverse(g, u);
    case OP_LOG1P:
        return inverse(g, add(g, constant(g, 1), u));
    case OP_SIGMOID:
        return sigmoid_slope(g, u);
    case OP_SOFTPLUS:
        return unary(g, OP_SIGMOID, u);
    case OP_TANH:
        return scale(g, 4, sigmoid_slope(g, scale(g, 2, u)));
    case OP_COSH:
        return unary(g, OP_SINH, u);
    case OP_SINH:
        return unary(g, OP_COSH, u);
    case OP_LOG_COSH:
        return unary(g, OP_TANH, u);
    case OP_ERF:
        return erf_slope(g, u);
    case OP_ERFC:
        return neg(g, erf_slope(g, u));
    case OP_LOG_ERFC:
        return neg(g, unary(g, OP_MILLS, u));
    case OP_MILLS:
        return mul(g, x, sub(g, x, scale(g, 2, u)));
    case OP_LGAMMA:
        return unary(g, OP_DIGAMMA, u);
    case OP_DIGAMMA:
        return unary(g, OP_TRIGAMMA, u);
    default: /* the sign; nothing needs a third derivative */
        return constant(g, 0);
    }
}

static rk_expr extreme_slope(rk_graph *g, rk_expr x, rk_expr da, rk_expr db, bool one_sided)
{
    const rk_expr below = binary(g, OP_LESS, x->a, x->b);
    const rk_expr if_below = x->op == OP_MIN ? da : db, if_above = x->op == OP_MIN ? db : da;
    if (one_sided || da == db)
        return where(g, below, if_below, if_above);
    const rk_expr tied = scale(g, 0.5, add(g, da, db));
    return where(g, below, if_below, where(g, binary(g, OP_LESS, x->b, x->a), if_above, tied));
}

static rk_expr power_slope(rk_graph *g, rk_expr x, rk_expr da, rk_expr db)
{
    const rk_expr lower = binary(g, OP_POW, x->a, sub(g, x->b, constant(g, 1)));
    const rk_expr by_base = mul(g, mul(g, x->b, lower), da);
    return is(db, 0) ? by_base : add(g, by_base, mul(g, mul(g, x, unary(g, OP_LOG, x->a)), db));
}

/* A choice stays a choice, so the branch that is not taken never mixes into a sum. */
static rk_expr slope(rk_graph *g, rk_expr x, const rk_node *d, void *data)
{
    const variable *by = data;
    if (!x->a || !(x->traits & SLOPED))
        return constant(g, x == by->leaf);
    switch (x->op) {
    case OP_ADD:
    case OP_SUB:
        return binary(g, x->op, d->a, d->b);
    case OP_MUL: {
        const rk_expr first = mul(g, d->a, x->b);
        return add(g, first, mul(g, x->a, d->b));
    }
    case OP_DIV: {
        const rk_expr above = sub(g, d->a, mul(g, x, d->b));
        return mul(g, above, inverse(g, x->b));
    }
    case OP_POW:
        return power_slope(g, x, d->a, d->b);
    case OP_WHERE:
        return where(g, x->a, d->b, d->c);
    case OP_MIN:
    case OP_MAX:
        return extreme_slope(g, x, d->a, d->b, by->one_sided);
    default:
        return is(d->a, 0) ? d->a : mul(g, outer_slope(g, x, by->one_sided), d->a);
    }
}

static rk_expr derivative(rk_graph *g, rk_expr x, rk_expr by, bool one_sided)
{
    rk_graph_map(g, &x, 1, slope, &(variable){by, one_sided});
    return x;
}

static rk_expr second_derivative(rk_graph *g, rk_expr x, rk_expr by, rk_expr then)
{
    return derivative(g, derivative(g, x, by, true), then, true);
}

rk_expr rk_slope(rk_graph *g, rk_expr x, rk_expr margin)
{
    return derivative(g, x, margin, true);
}

rk_expr rk_if_finite(rk_graph *g, rk_expr x, double otherwise)
{
    if (!(x->traits & WILD))
        return x;
    const rk_expr size = unary(g, OP_ABS, x),
                  finite = binary(g, OP_LESS, size, constant(g, INFINITY));
    return where(g, finite, x, constant(g, otherwise));
}

/* The default hessian, but for a loss of a residual (curvature.h). */
static rk_expr magnitude(rk_graph *g, rk_expr exact)
{
    return is(exact, 0) ? constant(g, 1) : rk_if_finite(g, unary(g, OP_ABS, exact), 1);
}

rk_derived rk_derive(rk_graph *g, rk_expr loss, rk_expr margin)
{
    const rk_expr gradient = derivative(g, loss, margin, false);
    const rk_expr exact = second_derivative(g, loss, margin, margin);
    return (rk_derived){{gradient, exact, magnitude(g, exact)}};
}

/* ---- Through the softmax ---- */

/* The sum of x over the row's other cells. A term like log(1 - p) makes the top cell's x so large
 * that it would swallow the rest, so it is then kept apart. */
static rk_expr others(rk_graph *g, rk_expr x)
{
    if (!(x->traits & FRAGILE))
        return sub(g, unary(g, OP_ROW_SUM, x), x);
    const rk_expr top = leaf(g, OP_TOP, 0), zero = constant(g, 0);
    const rk_expr rest = unary(g, OP_ROW_SUM, where(g, top, zero, x));
    const rk_expr of_top = unary(g, OP_ROW_SUM, where(g, top, x, zero));
    return where(g, top, rest, add(g, sub(g, rest, x), of_top));
}

/* own x - other (the sum of x over the other cells) */
static rk_expr spread(rk_graph *g, rk_expr x, rk_expr own, rk_expr other)
{
    const rk_expr first = mul(g, own, x);
    return sub(g, first, mul(g, other, others(g, x)));
}

/* Terms are differentiated by l = log p, in which cross-entropy is linear. A margin moves its own
 * cell's l at the rate q = 1 - p and each other's at the rate -p, and bends them all by -p q. */
rk_derived rk_derive_softmax(rk_graph *g, rk_expr term)
{
    const rk_expr l = leaf(g, OP_LOG_P, 0), m = leaf(g, OP_MARGIN, 0);
    const rk_expr p = unary(g, OP_EXP, l), q = sub(g, constant(g, 1), p);
    const rk_expr by_l = derivative(g, term, l, false), by_m = derivative(g, term, m, false);
    const rk_expr gradient = add(g, spread(g, by_l, q, p), by_m);

    const rk_expr qq = mul(g, q, q), pp = mul(g, p, p), pq = mul(g, p, q);
    rk_expr exact = spread(g, second_derivative(g, term, l, l), qq, neg(g, pp));
    exact = sub(g, exact, mul(g, pq, add(g, by_l, others(g, by_l))));
    exact = add(g, exact, scale(g, 2, mul(g, q, second_derivative(g, term, l, m))));
    exact = add(g, exact, second_derivative(g, term, m, m));
    return (rk_derived){{gradient, exact, magnitude(g, exact)}};
}

rk_expr rk_log_loss_hessian(rk_graph *g, bool softmax)
{
    if (!softmax)
        return sigmoid_slope(g, leaf(g, OP_MARGIN, 0));
    const rk_expr p = unary(g, OP_EXP, leaf(g, OP_LOG_P, 0));
    return magnitude(g, mul(g, p, sub(g, constant(g, 1), p)));
}

static rk_expr substitute(rk_graph *g, rk_expr x, const rk_node *mapped, void *data)
{
    const rk_derived *derived = data;
    if (x->op == OP_STAND_IN)
        return derived->of[(int)x->value];
    return x->a ? rk_graph_make(g, x->op, mapped->a, mapped->b, mapped->c) : x;
}

rk_expr rk_apply_rule(rk_graph *g, rk_expr rule, rk_derived derived)
{
    rk_graph_map(g, &rule, 1, substitute, &derived);
    return rule;
}
