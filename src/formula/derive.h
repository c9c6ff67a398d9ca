/* Symbolic derivatives of a loss, and the default hessian. */
#ifndef RK_FORMULA_DERIVE_H
#define RK_FORMULA_DERIVE_H

#include "graph.h"

/* In the order of the values of OP_STAND_IN. */
enum { RK_SLOPE, RK_EXACT, RK_AUTO, RK_DERIVED };

typedef struct rk_derived {
    rk_expr of[RK_DERIVED];
} rk_derived;

/* By `margin`, which is OP_MARGIN or an OP_OUTPUT. */
rk_derived rk_derive(rk_graph *g, rk_expr loss, rk_expr margin);

/* The derivative of any x, from one side at a kink. */
rk_expr rk_slope(rk_graph *g, rk_expr x, rk_expr margin);

/* x where it is finite. */
rk_expr rk_if_finite(rk_graph *g, rk_expr x, double otherwise);

/* By a cell's margin, of the sum of `term` over the cells of its row. */
rk_derived rk_derive_softmax(rk_graph *g, rk_expr term);

/* The default hessian of log loss, p (1 - p), for a sigmoid or a softmax. */
rk_expr rk_log_loss_hessian(rk_graph *g, bool softmax);

/* `rule` with the derivatives in the place of their stand-ins. */
rk_expr rk_apply_rule(rk_graph *g, rk_expr rule, rk_derived derived);

#endif
