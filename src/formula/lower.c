/* Composites are taken apart so that their parts are shared: one exponential and one division serve
 * sigmoid(x), sigmoid(-x), softplus(x) and softplus(-x). Nothing here goes through the rewrite
 * rules, which would put the parts together again. */
#include "lower.h"

#include <math.h>

#include "guard.h"

enum { MOST_MULTIPLIED = 64 };

/* number op x */
static rk_expr from(rk_graph *g, double number, rk_op op, rk_expr x)
{
    return op2(g, op, constant(g, number), x);
}

/* 1 / (1 + x), for an x that is neither negative nor huge. */
static rk_expr share_beside(rk_graph *g, rk_expr x, bool in_double)
{
    return in_double ? from(g, 1, OP_DIV, from(g, 1, OP_ADD, x)) : op1(g, OP_SHARE, x);
}

static rk_expr unsigned_part(rk_expr x)
{
    return x->op == OP_NEG ? x->a : x;
}

/* ---- The logistic family ---- */

/* e^-|x| */
static rk_expr decay(rk_graph *g, rk_expr x, bool in_double)
{
    x = unsigned_part(x);
    return in_double ? op1(g, OP_EXP, op1(g, OP_NEG, op1(g, OP_ABS, x))) : op1(g, OP_DECAY, x);
}

/* sigmoid(|x|) and sigmoid(-|x|) */
static rk_expr upper(rk_graph *g, rk_expr x, bool in_double)
{
    return share_beside(g, decay(g, x, in_double), in_double);
}

static rk_expr lower(rk_graph *g, rk_expr x, bool in_double)
{
    const rk_expr share = upper(g, x, in_double);
    return op2(g, OP_MUL, decay(g, x, in_double), share);
}

static rk_expr by_sign(rk_graph *g, rk_expr x, rk_expr negative, rk_expr positive)
{
    if (x->op == OP_NEG)
        return op3(g, OP_BY_SIGN, x->a, positive, negative);
    return op3(g, OP_BY_SIGN, x, negative, positive);
}

static rk_expr sigmoid(rk_graph *g, rk_expr x, bool in_double)
{
    const rk_expr small = lower(g, x, in_double);
    return by_sign(g, x, small, upper(g, x, in_double));
}

/* sigmoid(x) - y, which for y = 1 keeps its digits however large x is. */
static rk_expr sigmoid_less(rk_graph *g, rk_expr x, rk_expr y, bool in_double)
{
    const rk_expr small = lower(g, x, in_double), negative = op2(g, OP_SUB, small, y);
    return by_sign(g, x, negative, op2(g, OP_SUB, from(g, 1, OP_SUB, y), small));
}

static bool are_complements(rk_expr a, rk_expr b)
{
    return a->op == OP_SIGMOID && b->op == OP_SIGMOID && a != b &&
           unsigned_part(a->a) == unsigned_part(b->a);
}

/* sigmoid(x) sigmoid(-x), for which it does not matter which is which. */
static rk_expr variance(rk_graph *g, rk_expr x, bool in_double)
{
    const rk_expr small = lower(g, x, in_double);
    return op2(g, OP_MUL, small, upper(g, x, in_double));
}

static rk_expr softplus(rk_graph *g, rk_expr x, bool in_double)
{
    const rk_expr rest = op1(g, in_double ? OP_LOG1P : OP_LOG1P_01, decay(g, x, in_double));
    return op2(g, x->op == OP_NEG ? OP_FALL : OP_RISE, unsigned_part(x), rest);
}

/* ---- Hyperbolic functions and normal tails ---- */

/* cosh x - 1 = u^2 / (2 (1 + u)), with u = e^|x| - 1. */
static rk_expr cosh_less_one(rk_graph *g, rk_expr size)
{
    const rk_expr u = op1(g, OP_EXPM1, size);
    const rk_expr share = from(g, 1, OP_DIV, from(g, 1, OP_ADD, from(g, 1, OP_DIV, u)));
    return op2(g, OP_MUL, from(g, 0.5, OP_MUL, u), share);
}

static rk_expr hyperbolic_sine(rk_graph *g, rk_expr x)
{
    const rk_expr size = op1(g, OP_ABS, x), u = op1(g, OP_EXPM1, size);
    const rk_expr half = from(g, 0.5, OP_MUL, u);
    const rk_expr value =
        op2(g, OP_MUL, half, from(g, 1, OP_ADD, from(g, 1, OP_DIV, from(g, 1, OP_ADD, u))));
    return op3(g, OP_BY_SIGN, x, op1(g, OP_NEG, value), value);
}

/* Beyond 20 it rises with a slope of 1, even in double. */
static rk_expr log_cosh(rk_graph *g, rk_expr x)
{
    const rk_expr size = op1(g, OP_ABS, x), near = op2(g, OP_MIN, size, constant(g, 20));
    const rk_expr beyond = op2(g, OP_SUB, size, near);
    return op2(g, OP_ADD, op1(g, OP_LOG1P, cosh_less_one(g, near)), beyond);
}

static rk_expr log_erfc(rk_graph *g, rk_expr x)
{
    const rk_expr negative = op1(g, OP_LOG, op1(g, OP_ERFC, x)), square = op2(g, OP_MUL, x, x);
    return op3(g, OP_BY_SIGN, x, negative,
               op2(g, OP_SUB, op1(g, OP_LOG, op1(g, OP_ERFCX, x)), square));
}

/* ---- Powers ---- */

/* For a power that is a multiple of 1/2. */
static rk_expr multiplied_out(rk_graph *g, rk_expr base, double power)
{
    rk_expr result = power == floor(power) ? NULL : op1(g, OP_SQRT, base);
    for (int n = (int)fabs(power); n > 0; n /= 2, base = op2(g, OP_MUL, base, base))
        if (n % 2)
            result = result ? op2(g, OP_MUL, result, base) : base;
    if (!result)
        return constant(g, 1);
    return power < 0 ? from(g, 1, OP_DIV, result) : result;
}

static rk_expr power(rk_graph *g, rk_expr x, rk_expr a, rk_expr b)
{
    if (b->op == OP_CONSTANT && fabs(b->value) <= MOST_MULTIPLIED && fmod(b->value, 0.5) == 0)
        return multiplied_out(g, b->value < 0 ? rk_guarded_divisor(g, x->a) : a, b->value);
    /* Several times as fast, and the derivatives share the logarithm. */
    if (x->a->traits & NOT_NEGATIVE)
        return op1(g, OP_EXP, op2(g, OP_TIMES_2, b, op1(g, OP_LOG, a)));
    return op2(g, OP_POW, a, b);
}

/* A sigmoid to a parameter's power is e^-(parameter x softplus), and the parameter is often 2. */
static rk_expr damping(rk_graph *g, rk_expr x, rk_expr image)
{
    if (x->op != OP_NEG || x->a->op != OP_MUL)
        return op1(g, OP_EXP, image);
    const rk_expr n = x->a->a, log = x->a->b;
    if (n->op != OP_PARAMETER || log->op != OP_SOFTPLUS)
        return op1(g, OP_EXP, image);
    const rk_expr z = image_of(g, log->a), small = lower(g, z, false);
    return op3(g, OP_SQUARE, n, by_sign(g, z, upper(g, z, false), small), image_of(g, log));
}

/* ---- The softmax ---- */

typedef struct softmax {
    rk_expr p, p_less_one, log_p;
} softmax;

/* A sum without the largest cell's 1 keeps 1 - p and log p accurate for that cell. */
static softmax softmax_of(rk_graph *g, bool in_double)
{
    const rk_expr m = leaf(g, OP_MARGIN, 0), below = op2(g, OP_SUB, m, op1(g, OP_ROW_MAX, m));
    const rk_expr e = decay(g, below, in_double), minor = op1(g, OP_ROW_SUM, op1(g, OP_MINOR, e));
    const rk_expr ones = op1(g, OP_ROW_SUM, from(g, 1, OP_AT_MOST, e));
    const rk_expr rest = op2(g, OP_ADD, minor, from(g, -1, OP_ADD, ones));
    const rk_expr share = share_beside(g, rest, in_double), p = op2(g, OP_MUL, e, share);
    const rk_expr less_one = op3(g, OP_LACK, e, p, op1(g, OP_NEG, op2(g, OP_MUL, rest, share)));
    return (softmax){p, less_one, op2(g, OP_SUB, below, op1(g, OP_LOG1P, rest))};
}

static rk_expr top_cell(rk_graph *g)
{
    const rk_expr m = leaf(g, OP_MARGIN, 0), k = leaf(g, OP_CLASS, 0);
    const rk_expr ties = op2(g, OP_EQUAL, m, op1(g, OP_ROW_MAX, m)), minus_k = op1(g, OP_NEG, k);
    const rk_expr first =
        op1(g, OP_ROW_MAX, op3(g, OP_WHERE, ties, minus_k, constant(g, -INFINITY)));
    return op2(g, OP_EQUAL, k, op1(g, OP_NEG, first));
}

static rk_expr output(rk_graph *g, double column)
{
    const rk_expr here = from(g, column, OP_EQUAL, leaf(g, OP_CLASS, 0)), m = leaf(g, OP_MARGIN, 0);
    return op1(g, OP_ROW_SUM, op3(g, OP_WHERE, here, m, constant(g, 0)));
}

static rk_expr lowered(rk_graph *g, rk_expr x, const rk_node *mapped, void *data)
{
    const bool in_double = *(const bool *)data;
    const rk_expr a = mapped->a, b = mapped->b;
    rk_guard_note(g, x);
    switch (x->op) {
    case OP_NEG:
        return a->op == OP_NEG ? a->a : op1(g, OP_NEG, a);
    case OP_SUB:
        if (rk_is_sigmoid_less(x))
            return sigmoid_less(g, image_of(g, x->a->a), b, in_double);
        break;
    case OP_MUL:
        if (are_complements(x->a, x->b))
            return variance(g, image_of(g, x->a->a), in_double);
        return rk_guarded_product(g, x);
    case OP_DIV:
        return op2(g, OP_DIV, a, rk_guarded_divisor(g, x->b));
    case OP_LOG:
    case OP_LOG1P:
        return rk_guarded_logarithm(g, x);
    case OP_LESS:
    case OP_AT_MOST:
    case OP_EQUAL:
    case OP_UNEQUAL:
    case OP_WHERE:
    case OP_MIN:
    case OP_MAX:
        return rk_guarded_choice(g, x);
    case OP_POW:
        return power(g, x, a, b);
    case OP_SIGMOID:
        return sigmoid(g, a, in_double);
    case OP_SOFTPLUS:
        return softplus(g, a, in_double);
    case OP_COSH:
        return from(g, 1, OP_ADD, cosh_less_one(g, op1(g, OP_ABS, a)));
    case OP_SINH:
        return hyperbolic_sine(g, a);
    case OP_LOG_COSH:
        return log_cosh(g, a);
    case OP_LOG_ERFC:
        return log_erfc(g, a);
    case OP_MILLS:
        return from(g, M_2_SQRTPI, OP_DIV, op1(g, OP_ERFCX, a));
    case OP_DAMP:
        return in_double ? op1(g, OP_EXP, a) : damping(g, x->a, a);
    case OP_EXP:
        return x->a->op == OP_LOG_P ? softmax_of(g, in_double).p : op1(g, OP_EXP, a);
    case OP_EXPM1:
        if (x->a->op == OP_LOG_P)
            return softmax_of(g, in_double).p_less_one;
        break;
    case OP_LOG_P:
        return softmax_of(g, in_double).log_p;
    case OP_TOP:
        return top_cell(g);
    case OP_OUTPUT:
        return output(g, x->value);
    default:
        break;
    }
    return rk_graph_node(g, x->op, a, b, mapped->c, x->value);
}

/* ---- Fused multiply-adds, which kernels get only by asking ---- */

static bool fusable(const rk_graph *g, rk_expr sum, rk_expr term, rk_expr image)
{
    return image->op == OP_MUL && g->uses[index_of(g, term)] == 1 &&
           !((sum->traits ^ term->traits) & (PER_ROW | PER_CELL));
}

static bool is_square(rk_expr x)
{
    return x->op == OP_MUL && x->a == x->b;
}

/* Fused, a^2 - b^2 could be negative where a = b, and it often stands under a root. */
static rk_expr fused(rk_graph *g, rk_expr x, const rk_node *mapped, void *data)
{
    (void)data;
    const rk_expr a = mapped->a, b = mapped->b;
    if (x->op == OP_ADD || (x->op == OP_SUB && !(is_square(a) && is_square(b)))) {
        if (fusable(g, x, x->a, a))
            return op3(g, x->op == OP_ADD ? OP_FMA : OP_FMS, a->a, a->b, b);
        if (fusable(g, x, x->b, b))
            return op3(g, x->op == OP_ADD ? OP_FMA : OP_FNMA, b->a, b->b, a);
    }
    return rk_graph_node(g, x->op, a, b, mapped->c, x->value);
}

/* Each instruction is a pass through memory for the interpreter. */
static rk_expr chained(rk_graph *g, rk_expr x, const rk_node *mapped, void *data)
{
    (void)data;
    const rk_expr a = mapped->a, b = mapped->b;
    if (x->op == OP_MUL && fusable(g, x, x->a, a))
        return op3(g, OP_MUL_3, a->a, a->b, b);
    if (x->op == OP_MUL && fusable(g, x, x->b, b))
        return op3(g, OP_MUL_3, b->a, b->b, a);
    return rk_graph_node(g, x->op, a, b, mapped->c, x->value);
}

void rk_lower(rk_graph *g, rk_expr *roots, int count, bool in_double)
{
    rk_graph_map(g, roots, count, lowered, &in_double);
    rk_graph_map(g, roots, count, fused, NULL);
    rk_graph_map(g, roots, count, chained, NULL);
}
