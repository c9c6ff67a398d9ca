/* Describing one piece of a call to a device. */
#include <string.h>

#include "base/modes.h"
#include "call.h"

rk_interval rk_call_rows(const rk_bound_call *call, rk_interval within)
{
    const rk_range range = call->job.range;
    const rk_interval rows = rk_intersect(within, (rk_interval){range.begin, range.end});
    if (range.step == 1 || !rk_length(rows))
        return rows;
    const int64_t first =
        (rows.begin - range.begin) / range.step + ((rows.begin - range.begin) % range.step != 0);
    const int64_t last = (rows.end - 1 - range.begin) / range.step;
    if (first > last)
        return (rk_interval){0, 0};
    return (rk_interval){range.begin + first * range.step, range.begin + last * range.step + 1};
}

/* Where the pair with the view's first value lies, if its halves are neighbours. */
static uintptr_t pair_of(const rk_bound_call *call, int a, const rk_view *view)
{
    return (uintptr_t)view->data - (call->half[a] == 1 ? rk_type_size(view->type) : 0);
}

static rk_view view_of_vector(const rk_bound_call *call, int a, const rk_piece *piece,
                              const rk_window *window)
{
    const rk_arg *arg = &call->kernel->args[a];
    const rk_vector *vector = call->claims[call->use[a]].vector;
    const bool indexed = call->kernel->shape == RK_SHAPE_INDEXED || arg->extent == RK_PER_TABLE;
    const int64_t row =
        indexed || arg->extent == RK_PER_COLUMN ? window->rows.begin : piece->first_row;
    rk_view view = {.data =
                        rk_length(window->rows) ? rk_slab_row(vector, &window->slab, row) : NULL,
                    .row_stride = rk_row_stride(vector, &window->slab),
                    .col_stride = rk_col_stride(vector, &window->slab),
                    .begin = window->rows.begin,
                    .end = window->rows.end,
                    .width = (int32_t)vector->width,
                    .type = (uint8_t)vector->type};
    if (call->half[a] >= 0) {
        view.data =
            (char *)view.data + (size_t)(call->half[a] * view.col_stride) * rk_type_size(view.type);
        view.col_stride *= 2;
        view.width /= 2;
    }
    if (arg->flags & (RK_ARG_LIST | RK_ARG_COUNT))
        view.value =
            (uint64_t)((call->job.range.end - call->job.range.begin - 1) / piece->step + 1);
    if (arg->extent == RK_PER_ROW && vector->width == 1 && rk_is_histogram(call->kernel))
        view.col_stride = 0; /* it serves every layer */
    if (indexed)
        return view;
    if (arg->extent == RK_PER_COLUMN) {
        view.col_stride = vector->rows > 1 ? view.row_stride : view.col_stride;
        view.row_stride = 0;
        return view;
    }

    if (piece->count > 1)
        view.row_stride *= piece->step;
    const bool own_type = view.type == arg->type;
    const bool broadcast =
        arg->extent == RK_PER_ROW && call->kernel->shape == RK_SHAPE_ELEMENT && call->width > 1;
    view.packed = own_type && !broadcast && view.row_stride == view.width &&
                  (view.col_stride == 1 || view.width == 1);
    if (call->half[a] >= 0)
        view.paired = own_type &&
                      (call->half[a] ? RK_READS(arg->role) : arg[1].type == arg->type) &&
                      view.col_stride == 2 && view.row_stride == 2 * (int64_t)view.width &&
                      pair_of(call, a, &view) % (2 * rk_type_size(view.type)) == 0;
    if (arg->extent == RK_PER_ROW)
        view.col_stride = 0;
    return view;
}

static uint64_t fallback_of(const rk_arg *arg)
{
    RK_PLAIN_FLOATS;
    uint64_t pattern = 0;
    (void)rk_type_pattern(arg->type, arg->fallback, &pattern);
    return pattern;
}

static rk_view view_of_value(const rk_bound_call *call, const rk_arg *arg)
{
    /* An absent span has every row and column, all of them the one spare value. */
    rk_view view = {.end = INT64_MAX, .width = RK_MAX_WIDTH, .type = arg->type};
    if (arg->role == RK_ROLE_PARAM)
        memcpy(&view.value, call->args + arg->offset, rk_type_size(arg->type));
    else if (RK_READS(arg->role))
        view.value = fallback_of(arg);
    return view;
}

void rk_call_launch(const rk_bound_call *call, rk_interval rows, const rk_window *windows,
                    rk_launch *launch)
{
    const rk_kernel *kernel = call->kernel;
    const rk_range range = call->job.range;
    rk_piece *piece = &launch->piece;
    *piece = (rk_piece){.first_row = rows.begin,
                        .count = (rk_length(rows) - 1) / range.step + 1,
                        .step = range.step,
                        .position = (rows.begin - range.begin) / range.step,
                        .width = (int32_t)call->width,
                        .dense = true,
                        .aligned = true,
                        .own_row = call->granularity == 1};
    launch->granularity = call->granularity;
    for (int a = 0; a < kernel->arg_count; a++) {
        rk_view *view = &launch->views[a];
        launch->halos[a] = call->granularity && call->use[a] >= 0 ? call->halos[call->use[a]] : 0;
        piece->own_row &= launch->halos[a] == 0;
        *view = call->use[a] < 0 ? view_of_value(call, &kernel->args[a])
                                 : view_of_vector(call, a, piece, &windows[call->use[a]]);
        const uintptr_t start = view->paired ? pair_of(call, a, view) : (uintptr_t)view->data;
        if ((view->packed || view->paired) && start % 16 != 0)
            piece->aligned = false;
        if (view->data && kernel->args[a].extent == RK_PER_CELL && !view->packed && !view->paired &&
            !(a > 0 && call->half[a - 1] == 0 && view[-1].paired))
            piece->dense = false;
    }
    /* By address, since the same memory may be wrapped twice. */
    for (int out = 0; out < kernel->arg_count; out++) {
        if (!RK_WRITES(kernel->args[out].role) || !launch->views[out].data)
            continue;
        for (int in = 0; in < kernel->arg_count; in++)
            if (RK_READS(kernel->args[in].role) &&
                launch->views[in].data == launch->views[out].data)
                launch->views[in].shared = true;
    }
}
