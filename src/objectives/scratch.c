/* Vectors that last for one call. */
#include "objective.h"

RK_KERNEL(rk_objective_convert, RK_CONVERTED(RK_IN(float, from)), RK_CONVERTED(RK_OUT(float, to)))
{
    *to = from;
}

#if RK_HOST_CODE

static const rk_vector_options scratch_options = {.size = sizeof scratch_options,
                                                  .label = "objective scratch"};

rk_vector *rk_scratch_new(const rk_call *call, rk_type type, int64_t width)
{
    return rk_vector_new(call->context, type, call->rows, width, &scratch_options);
}

rk_status rk_per_output_make(const rk_call *call, rk_status (*compute)(const rk_call *, double *),
                             rk_per_output *made)
{
    *made = (rk_per_output){0};
    if (call->outputs == 1)
        return call->empty ? RK_OK : compute(call, &made->only);
    double *values = rk_calloc(NULL, (size_t)call->outputs, sizeof *values);
    if (!values)
        return RK_ENOMEM;
    rk_status status = call->empty ? RK_OK : compute(call, values);
    if (status == RK_OK) {
        made->each = rk_vector_new(call->context, RK_F64, call->outputs, 1, &scratch_options);
        status =
            made->each ? rk_vector_scatter(made->each, 0, call->outputs, values) : rk_last_status();
    }
    free(values);
    return status;
}

/* Leaves `*copy` NULL where the vector is absent or float32 already. */
static rk_status stand_in(const rk_call *call, rk_vector *vector, rk_vector **copy)
{
    rk_vector_info info = {.size = sizeof info, .type = RK_F32};
    if (vector)
        RK_TRY(rk_vector_get_info(vector, &info));
    if (info.type == RK_F32)
        return RK_OK;
    *copy = rk_scratch_new(call, RK_F32, info.width);
    return *copy ? RK_OK : rk_last_status();
}

enum { INPUTS = 3, VECTORS = 6 };

static rk_status run_on_copies(const rk_call *call, rk_step step, rk_vector *copies[VECTORS])
{
    rk_call inner = *call;
    rk_vector **const places[VECTORS] = {&inner.margin, &inner.label, &inner.weight,
                                         &inner.grad,   &inner.to,    &inner.hess};
    rk_vector *originals[VECTORS];
    const bool pairs = call->grad == call->hess;
    const int count = pairs ? VECTORS - 1 : VECTORS;
    for (int i = 0; i < count; i++) {
        originals[i] = *places[i];
        RK_TRY(stand_in(call, originals[i], &copies[i]));
        if (copies[i])
            *places[i] = copies[i];
        if (copies[i] && i < INPUTS)
            RK_TRY(RK_PASS(call, rk_objective_convert, .from = originals[i], .to = copies[i]));
    }
    if (pairs)
        inner.hess = inner.grad;
    RK_TRY(step(&inner));
    for (int i = INPUTS; i < count; i++)
        if (copies[i])
            RK_TRY(RK_LAST_PASS(call, rk_objective_convert, .from = copies[i], .to = originals[i]));
    return RK_OK;
}

rk_status rk_in_float32(const rk_call *call, rk_step step)
{
    rk_vector *copies[VECTORS] = {NULL};
    const rk_status status = run_on_copies(call, step, copies);
    for (int i = 0; i < VECTORS; i++)
        rk_vector_free(copies[i]);
    return status;
}

static rk_status copy_and_change(const rk_call *call)
{
    RK_TRY(RK_PASS(call, rk_objective_convert, .from = call->from, .to = call->to));
    return (*(const rk_step *)call->extra)(call);
}

rk_status rk_link_in_place(const rk_call *call, rk_step step)
{
    rk_call inner = *call;
    inner.extra = (const void *)&step;
    return rk_in_float32(&inner, copy_and_change);
}

#endif
