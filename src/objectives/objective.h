/* What an objective's file provides, and what it may use. docs/adding-an-objective.md is the guide.
 * Kernels see the first half of this header and of rowkern/custom.h, and host code all of both. */
#ifndef RK_OBJECTIVES_OBJECTIVE_H
#define RK_OBJECTIVES_OBJECTIVE_H

#include "rowkern/custom.h"

/* For rk_newton_step: the weighted gradient and hessian in double. */
#define RK_NEWTON_ARGS \
    RK_LABEL(double), RK_WEIGHT(double), RK_OUT(double, grad), RK_OUT(double, hess)

/* A value for each output, which the kernel reads as RK_OUTPUT(name). See rk_per_output. */
#define RK_PER_OUTPUT(name) \
    RK_PARAM(double, name), RK_OPTIONAL(RK_COLUMN_IN(double, name##_each), 0)
#define RK_OUTPUT(name) (name + name##_each)

typedef struct rk_derivatives {
    float g, h;
} rk_derivatives;

RK_INLINE rk_derivatives rk_derivatives_of(float g, float h)
{
    const rk_derivatives pair = {g, h};
    return pair;
}

RK_INLINE float rk_signed_root(float x)
{
    return rk_copysignf(rk_sqrtf(rk_absf(x)), x);
}

RK_INLINE double rk_inverse_softplus(double x)
{
    return x + rk_log(-rk_expm1(-x));
}

#define RK_STORE_DERIVATIVES(pair)               \
    do {                                         \
        const rk_derivatives rk_pair = (pair);   \
        RK_STORE_GRADIENT(rk_pair.g, rk_pair.h); \
    } while (0)

#if RK_HOST_CODE

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "cluster/ranks.h"
#include "context/context.h"

/* One public call, with its vectors' contexts, types and shapes checked. Those of `group`, and of
 * `weight` under RK_TRAIT_QUERY_WEIGHTS, are left to the objective. */
typedef struct rk_call {
    const rk_objective *objective;
    rk_context *context;
    int64_t rows, outputs; /* the rows are this rank's, while folds are over those of all ranks */
    bool empty;            /* no rank has any rows */
    rk_vector *margin;     /* NULL for a base margin */
    rk_vector *label, *weight, *label_upper, *group;
    const rk_column *columns; /* their names are the objective's to check */
    rk_vector *grad, *hess;   /* for a gradient */
    rk_vector *losses;        /* for a loss: NULL, or float64; see `losses_by_row` */
    rk_vector *residual;      /* see rk_terms */
    rk_vector *from, *to;     /* for a link */
    /* The caller's options, labelled with the objective's name. Only `last` can have RK_ASYNC: it
     * is for passes whose results the host does not read, such as the one that writes the outputs.
     */
    rk_run_options options, last;
    const void *extra; /* for a function to pass on to its rk_step */
} rk_call;

/* Margins to predictions and back: both read call->from and write call->to. */
typedef struct rk_link {
    rk_status (*predict)(const rk_call *call);
    rk_status (*inverse)(const rk_call *call); /* NULL unless RK_TRAIT_INVERTIBLE */
    rk_link_kind kind;                         /* unless a parameter changes it */
    bool orders; /* it keeps a row's outputs in order, and so is of that kind for one alone */
} rk_link;

/* The sigmoid takes its slope from the parameter "sigmoid", if there is one. The square is signed,
 * and is the identity unless the parameter "reg_sqrt" is set. */
extern const rk_link rk_identity_link, rk_exp_link, rk_sigmoid_link, rk_softplus_link,
    rk_square_link, rk_step_link, rk_softmax_link;

/* For the links of other files: the identity's two ways, and the logarithm of probabilities. */
rk_status rk_link_copy(const rk_call *call);
rk_status rk_link_copy_back(const rk_call *call);
rk_status rk_link_log_probability(const rk_call *call);

typedef struct rk_objective_kind {
    rk_objective_info info; /* `parameters` is RK_PARAMETERS(&a, &b), or RK_NO_PARAMETERS */
    int variant;            /* tells apart the names that share functions */
    /* Optional. Runs once the parameters are read; may refuse them, and set `outputs` and `state`.
     */
    rk_status (*configure)(rk_objective *objective);
    /* Optional. Frees a `state` that is not NULL. */
    void (*release)(void *state);
    rk_status (*gradient)(const rk_call *call);
    /* Optional. Takes its place in rk_objective_boosting_gradient; see boosting.h. */
    rk_status (*boosting)(const rk_call *call);
    /* The weighted mean; see rk_mean_loss. */
    rk_status (*loss)(const rk_call *call, double *loss);
    bool losses_by_row; /* it writes call->losses for each row, and not for each margin */
    rk_status (*base_margin)(const rk_call *call, double *margins);
    const rk_link *link;
    const char *definition; /* its own fields of rk_objective_definition; NULL for a built-in */
    uint64_t fingerprint;   /* tells apart kinds that may have the same name */
} rk_objective_kind;

/* The names that begin a kind's `info`. */
#define RK_XGBOOST(its_name) .name = (its_name), .library = "xgboost"
#define RK_LIGHTGBM(its_name) .name = (its_name), .library = "lightgbm"
#define RK_LIGHTGBM_ALSO(its_name, ...)                     \
    RK_LIGHTGBM(its_name), .aliases = (const char *const[]) \
    {                                                       \
        __VA_ARGS__, NULL                                   \
    }
#define RK_ROWKERN(its_name) .name = (its_name), .library = "rowkern"
#define RK_CLASS_LABELS "integers from 0 to num_class - 1"
#define RK_PARAMETERS(...) ((const rk_parameter_info *const[]){__VA_ARGS__, NULL})
#define RK_NO_PARAMETERS ((const rk_parameter_info *const[]){NULL})

/* Each line of losses/list.h names an array of kinds, which ends with one that has no name. */
#define RK_OBJECTIVES(family) extern const rk_objective_kind rk_##family##_objectives[];
#include "losses/list.h"
#undef RK_OBJECTIVES

enum { RK_MAX_PARAMETERS = 12 };

struct rk_objective {
    const rk_objective_kind *kind;
    /* In the order of the kind's parameters. A choice is its index, and a list its length. */
    double values[RK_MAX_PARAMETERS];
    double *list; /* the values of the kind's one list */
    char *text, *definition;
    /* The margins' width unless RK_TRAIT_MULTI_TARGET: num_class, else the list's length, else 1.
     */
    int64_t outputs;
    /* The kind's own, such as a cache of preparations. Calls may run at once, so whatever changes
     * in it needs a lock. */
    void *state;
};

/* rk_objective_new for a kind that need not be in the list. */
rk_objective *rk_objective_from_kind(const rk_objective_kind *kind, const char *parameters);

/* The value of the parameter `name`, or `absent` if this objective has none of that name. */
double rk_parameter(const rk_objective *objective, const char *name, double absent);

static inline double rk_positive_weight(const rk_call *call)
{
    return rk_parameter(call->objective, "scale_pos_weight", 1);
}

/* Parameters that several files take. */
extern const rk_parameter_info rk_num_class, rk_scale_pos_weight, rk_ignored_scale_pos_weight;

/* The ranks that share the call, or NULL. They must all make the same passes with folds, so which
 * ones are made may depend on the results of folds, and on nothing else that differs by rank. */
static inline rk_ranks *rk_call_ranks(const rk_call *call)
{
    return rk_ranks_of(call->context, &call->options);
}

/* Runs one pass over the call's rows. Parameters that it leaves out are 0. */
#define RK_PASS_WITH(call, options, kernel, ...)                              \
    rk_transform((call)->context, &kernel##_kernel, rk_rows(0, (call)->rows), \
                 &(kernel##_args){__VA_ARGS__}, options)
#define RK_PASS(call, kernel, ...) RK_PASS_WITH(call, &(call)->options, kernel, __VA_ARGS__)
#define RK_LAST_PASS(call, kernel, ...) RK_PASS_WITH(call, &(call)->last, kernel, __VA_ARGS__)

/* Designated initialisers for RK_GRADIENT_ARGS, RK_LOSS_ARGS and RK_NEWTON_ARGS. */
#define RK_INPUTS(call) .margin = (call)->margin, .label = (call)->label, .weight = (call)->weight
#define RK_GRADIENT(call) RK_INPUTS(call), .grad = (call)->grad, .hess = (call)->hess
#define RK_LOSS(call, sum) RK_INPUTS(call), .loss = (sum), .losses = (call)->losses
#define RK_NEWTON(call) \
    .label = (call)->label, .weight = (call)->weight, .grad = (call)->grad, .hess = (call)->hess

/* ---- Vectors that last for one call (scratch.c) ---- */

typedef rk_status (*rk_step)(const rk_call *call);

/* A vector with the call's rows, or NULL after an error. */
rk_vector *rk_scratch_new(const rk_call *call, rk_type type, int64_t width);

/* What RK_PER_OUTPUT takes. A single output needs no vector, and so no allocation or copy. */
typedef struct rk_per_output {
    double only;
    rk_vector *each; /* for the caller to free */
} rk_per_output;

/* Takes the values from `compute`. If the call is `empty` they are 0, as no kernel reads them. */
rk_status rk_per_output_make(const rk_call *call, rk_status (*compute)(const rk_call *, double *),
                             rk_per_output *made);
#define RK_BIND_OUTPUT(name, made) .name = (made).only, .name##_each = (made).each

/* Indexed kernels convert nothing. This runs `step` with float32 copies in place of the call's
 * float64 vectors, and converts the outputs back. */
rk_status rk_in_float32(const rk_call *call, rk_step step);

/* Runs a link whose `step` changes call->to in place, as float32. */
rk_status rk_link_in_place(const rk_call *call, rk_step step);

/* ---- Statistics over all rows (statistics.c). Each checks the weights, and fails if their total
 * is 0. ---- */

rk_status rk_total_weight(const rk_call *call, double *total);

/* Divides `*loss`, a sum of weighted losses, by the total weight if `summed` is RK_OK and the call
 * is for the mean. */
rk_status rk_mean_loss(const rk_call *call, rk_status summed, double *loss);

/* Runs the kind's loss so that call->losses, of either type, gets each row's. */
rk_status rk_row_losses(const rk_call *call, double *sum);

/* Holds labels that are as wide as the margins to the rules of the objective's loss. */
rk_status rk_check_labels(const rk_call *call);

/* The weighted mean of each column of `values`, which is as wide as the margins. */
rk_status rk_column_means(const rk_call *call, rk_vector *values, double *means);

/* A base_margin: the weighted mean of each column of labels, after rk_check_labels. */
rk_status rk_label_means(const rk_call *call, double *means);

/* Each class's share of the weight. */
rk_status rk_class_shares(const rk_call *call, double *shares);

/* For each output, the square of the weighted mean of sqrt |margin - label|. Labels must be finite.
 */
rk_status rk_residual_scales(const rk_call *call, double *scales);

/* Sets each of `steps` to -sum(g) / sum(h), or to `idle` where sum(h) is. `derivatives` writes them
 * to float64 vectors, given margins of 0. */
rk_status rk_newton_step(const rk_call *call, rk_step derivatives, double idle, double *steps);

/* ---- On arrays of one value for each output ---- */

int64_t rk_largest(const double *values, int64_t count);
double rk_sum_without(const double *values, int64_t count, int64_t left_out);
/* Subtracts their mean. */
void rk_centre(double *values, int64_t count);

#endif
#endif
