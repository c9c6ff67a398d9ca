#include "guard.h"

#include <math.h>

/* A difference that is this much smaller than its terms has only four digits left, in double. */
static const double CANCELLED = 0x1p-40;

/* ---- Exact zeros ---- */

/* A node's witness is 0 where the node's being 0 is no accident of rounding: where the 0 can be
 * traced to a factor that is not steep, such as a label or a weight. It is 1 if that never is so.
 */
static rk_expr witness(rk_graph *g, rk_expr x)
{
    if (x->traits & POSITIVE || x->op == OP_LOG_P || (x->op == OP_CONSTANT && x->value != 0))
        return constant(g, 1);
    return x->traits & STEEP ? g->zeros[index_of(g, x)] : image_of(g, x);
}

static rk_expr chosen(rk_graph *g, rk_expr condition, rk_expr a, rk_expr b)
{
    if (condition->op == OP_CONSTANT)
        return condition->value != 0 ? a : b;
    return a == b ? a : op3(g, OP_WHERE, condition, a, b);
}

/* Near 0, each of these is in proportion to its first operand. */
static bool vanishes_with_operand(rk_op op)
{
    return op == OP_NEG || op == OP_DIV || op == OP_ABS || op == OP_EXPM1 || op == OP_LOG1P ||
           op == OP_TANH || op == OP_SINH || op == OP_ERF;
}

static rk_expr witness_from_operands(rk_graph *g, rk_expr x)
{
    const rk_expr one = constant(g, 1), a = witness(g, x->a), b = x->b ? witness(g, x->b) : one;
    switch (x->op) {
    case OP_MUL:
        return b == one ? a : chosen(g, a, b, constant(g, 0));
    case OP_ADD:
    case OP_SUB:
        if (!(x->traits & SLOPED))
            return op2(g, x->op, image_of(g, x->a), image_of(g, x->b));
        return chosen(g, a, one, b);
    case OP_WHERE:
        return chosen(g, image_of(g, x->a), b, witness(g, x->c));
    case OP_MIN:
        return chosen(g, op2(g, OP_LESS, image_of(g, x->b), image_of(g, x->a)), b, a);
    case OP_MAX:
        return chosen(g, op2(g, OP_LESS, image_of(g, x->a), image_of(g, x->b)), b, a);
    case OP_POW:
    case OP_SIGN:
    case OP_SQRT:
    case OP_LOG_COSH:
        return a;
    default:
        return vanishes_with_operand(x->op) ? a : one;
    }
}

void rk_guard_note(rk_graph *g, rk_expr x)
{
    if (x->traits & STEEP)
        g->zeros[index_of(g, x)] = witness_from_operands(g, x);
}

/* 0 where x is exactly 0, and NULL if it never is. */
static rk_expr unless_zero(rk_graph *g, rk_expr x)
{
    const rk_expr sign = witness(g, x), one = constant(g, 1);
    if (sign == one)
        return NULL;
    return sign == image_of(g, x) ? sign : chosen(g, sign, one, image_of(g, x));
}

rk_expr rk_guarded_product(rk_graph *g, rk_expr product)
{
    const rk_expr x = product->a, y = product->b, a = image_of(g, x), b = image_of(g, y);
    const rk_expr first = x != y && y->traits & WILD ? unless_zero(g, x) : NULL;
    const rk_expr second = x != y && x->traits & WILD ? unless_zero(g, y) : NULL;
    rk_expr result = first == a    ? op2(g, second == b ? OP_TIMES_2 : OP_TIMES, a, b)
                     : second == b ? op2(g, OP_TIMES, b, a)
                                   : op2(g, OP_MUL, a, b);
    if (first && first != a)
        result = chosen(g, first, result, constant(g, 0));
    return second && second != b ? chosen(g, second, result, constant(g, 0)) : result;
}

/* ---- Divisors and the arguments of logarithms, whose small values matter ---- */

static rk_expr spoiled_if(rk_graph *g, rk_expr condition, rk_expr value)
{
    return chosen(g, condition, constant(g, NAN), value);
}

static rk_expr unless_cancelled(rk_graph *g, rk_expr value, rk_expr sum, rk_expr term)
{
    const rk_expr least = op2(g, OP_MUL, constant(g, CANCELLED), op1(g, OP_ABS, term));
    return spoiled_if(g, op2(g, OP_LESS, op1(g, OP_ABS, sum), least), value);
}

/* `value`, unless x or one of its factors is a difference that has cancelled. */
static rk_expr unless_lost(rk_graph *g, rk_expr value, rk_expr x, int depth)
{
    if (!x || !(x->traits & STEEP) || !(x->traits & SLOPED) || depth == 0)
        return value;
    if (vanishes_with_operand(x->op) || x->op == OP_MUL)
        return unless_lost(g, unless_lost(g, value, x->a, depth - 1), x->b, depth - 1);
    if ((x->op != OP_ADD && x->op != OP_SUB) || x->traits & NOT_NEGATIVE || rk_is_sigmoid_less(x))
        return value;
    return unless_cancelled(g, value, image_of(g, x), image_of(g, x->a));
}

/* 0 x + x is NaN if x has overflowed. Dividing by it would give 0, whatever the dividend. */
rk_expr rk_guarded_divisor(rk_graph *g, rk_expr x)
{
    enum { LEVELS = 3 };
    const rk_expr value = image_of(g, x);
    if (!x->a || !(x->traits & OF_MARGIN))
        return value;
    return unless_lost(g, op3(g, OP_FMA, constant(g, 0), value, value), x, LEVELS);
}

rk_expr rk_guarded_logarithm(rk_graph *g, rk_expr logarithm)
{
    const rk_expr x = logarithm->a, one = constant(g, 1);
    if (!(x->traits & STEEP))
        return op1(g, logarithm->op, image_of(g, x));
    if (logarithm->op == OP_LOG1P) {
        const rk_expr value = image_of(g, x), finite = op3(g, OP_FMA, constant(g, 0), value, value);
        return op1(g, OP_LOG1P, unless_cancelled(g, finite, op2(g, OP_ADD, one, value), one));
    }
    const rk_expr value = rk_guarded_divisor(g, x);
    return op1(g, OP_LOG, chosen(g, value, value, spoiled_if(g, witness(g, x), value)));
}

/* ---- Choices ---- */

static rk_expr unless_spoiled(rk_graph *g, rk_expr value, rk_expr x)
{
    const unsigned marks = WILD | STEEP | FRAGILE;
    if ((x->traits & marks) != marks)
        return value;
    return spoiled_if(g, op2(g, OP_UNEQUAL, image_of(g, x), image_of(g, x)), value);
}

rk_expr rk_guarded_choice(rk_graph *g, rk_expr choice)
{
    const rk_expr test = choice->op == OP_WHERE ? choice->a : choice;
    const bool paired = rk_op_compares(test->op) || test == choice;
    const rk_expr a = paired && test != choice
                          ? op2(g, test->op, image_of(g, test->a), image_of(g, test->b))
                          : image_of(g, choice->a);
    const rk_expr value = op3(g, choice->op, a, image_of(g, choice->b), image_of(g, choice->c));
    if (!paired)
        return unless_spoiled(g, value, test);
    /* x < infinity is how the default hessian asks whether x is usable. */
    if (is(test->b, INFINITY))
        return value;
    return unless_spoiled(g, unless_spoiled(g, value, test->a), test->b);
}
