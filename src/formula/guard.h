/* Where a value has overflowed, underflowed or cancelled, what follows from it must not pass for a
 * result. These make it NaN, which the kernel's checks then report.
 *
 * They serve the rk_graph_map that lowers: they take nodes from before it, whose operands have
 * their images, and return nodes for after it. */
#ifndef RK_FORMULA_GUARD_H
#define RK_FORMULA_GUARD_H

#include "graph.h"

/* A sigmoid minus a label, which lowering computes without cancelling. */
static inline bool rk_is_sigmoid_less(rk_expr x)
{
    return x->op == OP_SUB && x->a->op == OP_SIGMOID && !(x->b->traits & OF_MARGIN);
}

/* To be called first, for every node. */
void rk_guard_note(rk_graph *g, rk_expr x);

/* An exact 0 wins over a factor that is infinite or NaN. A 0 that comes from rounding does not. */
rk_expr rk_guarded_product(rk_graph *g, rk_expr product);

/* The image of an operand that is about to be divided by. */
rk_expr rk_guarded_divisor(rk_graph *g, rk_expr x);

/* For OP_LOG and OP_LOG1P. */
rk_expr rk_guarded_logarithm(rk_graph *g, rk_expr logarithm);

/* For a comparison, OP_WHERE, OP_MIN or OP_MAX, which would drop a NaN. */
rk_expr rk_guarded_choice(rk_graph *g, rk_expr choice);

#endif
