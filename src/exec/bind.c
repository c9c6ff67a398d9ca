/* Checking a transform's arguments against its kernel. */
#include <inttypes.h>
#include <string.h>

#include "call.h"
#include "cluster/ranks.h"
#include "rowkern/backend/bins.h"

static rk_status check_range(const char *label, rk_range range)
{
    if (range.begin < 0 || range.end < range.begin)
        return rk_fail(RK_ESHAPE,
                       "%s: the range is [%" PRId64 ", %" PRId64 "); expected 0 <= begin <= end",
                       label, range.begin, range.end);
    if (range.step < 1)
        return rk_fail(RK_ESHAPE, "%s: the range's step is %" PRId64 "; expected 1 or more", label,
                       range.step);
    if ((range.end - range.begin - 1) / range.step >= RK_MAX_ROWS)
        return rk_fail(RK_ESHAPE,
                       "%s: the range [%" PRId64 ", %" PRId64 ") has more than 2^47 rows", label,
                       range.begin, range.end);
    return RK_OK;
}

static rk_status check_declaration(const rk_bound_call *call, const rk_arg *arg)
{
    const int shape = call->kernel->shape;
    const char *flaw = NULL;
    if (arg->extent == RK_PER_TABLE && arg->role != RK_ROLE_IN && shape != RK_SHAPE_INDEXED)
        flaw = "only an indexed kernel can write a table";
    else if (arg->extent == RK_PER_BIN && (arg->flags & RK_ARG_OPTIONAL))
        flaw = "bins cannot be optional";
    else if (rk_is_histogram(call->kernel) && arg->role != RK_ROLE_IN &&
             !(arg->flags & RK_ARG_HISTOGRAM) &&
             !(RK_WRITES(arg->role) && arg->extent == RK_PER_ROW))
        flaw = "a histogram kernel's only other outputs are RK_ROW_OUT and RK_ROW_INOUT";
    else if (rk_is_histogram(call->kernel) && (arg->flags & (RK_ARG_LIST | RK_ARG_COUNT)))
        flaw = "a histogram kernel leaves rows out by their group";
    else if (rk_is_histogram(call->kernel) && arg == call->kernel->args && arg->type != RK_U8 &&
             arg->type != RK_U16)
        flaw = "a histogram's cells are uint8_t or uint16_t";
    else if (arg->extent == RK_PER_COLUMN && shape == RK_SHAPE_INDEXED)
        flaw = "an indexed kernel reads columns' values from a table";
    else if (arg->extent == RK_PER_ROW && RK_WRITES(arg->role) && shape == RK_SHAPE_ELEMENT)
        flaw = "an element kernel has no per-row outputs";
    else if ((arg->flags & RK_ARG_CONVERTED) &&
             (shape == RK_SHAPE_INDEXED || arg->extent == RK_PER_TABLE || !rk_type_real(arg->type)))
        flaw = "only float and double arguments of element and row kernels are converted, and no "
               "table";
    return flaw ? rk_fail(RK_EINVAL, "%s: '%s' is declared wrongly: %s", call->job.label, arg->name,
                          flaw)
                : RK_OK;
}

static bool pairs_with_previous(const rk_bound_call *call, int a)
{
    const rk_arg *second = &call->kernel->args[a], *first = second - 1;
    return a > 0 && call->use[a - 1] == call->use[a] && call->half[a - 1] < 0 &&
           first->role == RK_ROLE_OUT && second->role == RK_ROLE_OUT &&
           first->extent == RK_PER_CELL && second->extent == RK_PER_CELL;
}

/* The vector is an earlier argument's too. */
static rk_status bind_again(rk_bound_call *call, int a)
{
    const rk_arg *arg = &call->kernel->args[a];
    const int u = (uint8_t)call->use[a];
    const unsigned before = call->claims[u].access;
    const bool table = arg->extent > RK_PER_ROW;
    const char *flaw = NULL;
    if (before == RK_WRITE && pairs_with_previous(call, a)) {
        call->half[a - 1] = 0;
        call->half[a] = 1;
    } else if ((before & RK_WRITE) && RK_WRITES(arg->role)) {
        flaw = "is another output too";
    } else if (((before | arg->role) & RK_WRITE) &&
               (table || call->table[u] || call->kernel->shape == RK_SHAPE_INDEXED)) {
        flaw = "is both read and written, across rows";
    }
    if (flaw)
        return rk_fail(RK_EINVAL, "%s: '%s' (%s) %s", call->job.label, arg->name,
                       call->claims[u].vector->label, flaw);
    call->claims[u].access |= arg->role;
    call->table[u] |= table;
    return RK_OK;
}

static rk_status bind_vector(rk_bound_call *call, int a, rk_vector *vector)
{
    const rk_arg *arg = &call->kernel->args[a];
    const char *label = call->job.label;
    if (!vector)
        return arg->flags & RK_ARG_OPTIONAL
                   ? RK_OK
                   : rk_fail(RK_EINVAL, "%s: '%s' is NULL", label, arg->name);
    if (vector->platform != call->platform)
        return rk_fail(RK_EINVAL, "%s: '%s' (%s) belongs to another context", label, arg->name,
                       vector->label);
    const bool converted = (arg->flags & RK_ARG_CONVERTED) != 0;
    if (arg->extent != RK_PER_BIN &&
        (converted ? !rk_type_real(vector->type) : vector->type != arg->type))
        return rk_fail(RK_ETYPE, "%s: '%s' (%s) is %s, expected %s", label, arg->name,
                       vector->label, rk_type_name(vector->type),
                       converted ? "float32 or float64" : rk_type_name(arg->type));
    if (vector->read_only && RK_WRITES(arg->role))
        return rk_fail(RK_EINVAL, "%s: '%s' (%s) is read-only", label, arg->name, vector->label);

    int u = 0;
    while (u < call->count && call->claims[u].vector != vector)
        u++;
    call->use[a] = (int8_t)u;
    if (u < call->count)
        return bind_again(call, a);
    call->claims[call->count++] = (rk_claim){vector, arg->role};
    call->table[u] = arg->extent > RK_PER_ROW;
    call->bins[u] = arg->extent == RK_PER_BIN;
    return RK_OK;
}

static rk_status bind_args(rk_bound_call *call)
{
    int folds = 0;
    unsigned flags = 0;
    for (int a = 0; a < call->kernel->arg_count; a++) {
        const rk_arg *arg = &call->kernel->args[a];
        call->use[a] = call->half[a] = -1;
        if (arg->role == RK_ROLE_PARAM)
            continue;
        RK_TRY(check_declaration(call, arg));
        flags |= arg->flags;
        void *pointer;
        memcpy(&pointer, call->args + arg->offset, sizeof pointer);
        if (!RK_FOLDS(arg->role))
            RK_TRY(bind_vector(call, a, pointer));
        else if (folds == RK_MAX_FOLDS)
            return rk_fail(RK_EINVAL, "%s: a kernel may have %d folds, and '%s' is one more",
                           call->job.label, RK_MAX_FOLDS, arg->name);
        else if (!pointer && !(arg->flags & RK_ARG_OPTIONAL))
            return rk_fail(RK_EINVAL, "%s: '%s' is NULL", call->job.label, arg->name);
        else
            call->job.results[folds++] = pointer;
    }
    return flags & (RK_ARG_LIST | RK_ARG_COUNT) ? rk_call_bind_row_list(call) : RK_OK;
}

/* The widest per-row vector gives a histogram kernel's layers. An input may serve them all. */
static rk_status check_layers(rk_bound_call *call)
{
    const rk_kernel *kernel = call->kernel;
    call->width = 1;
    for (int a = 0; a < kernel->arg_count; a++)
        if (call->use[a] >= 0 && kernel->args[a].extent == RK_PER_ROW)
            call->width = rk_most(call->width, call->claims[call->use[a]].vector->width);
    for (int a = 0; a < kernel->arg_count; a++) {
        const rk_arg *arg = &kernel->args[a];
        if (call->use[a] < 0 || arg->extent != RK_PER_ROW)
            continue;
        const rk_vector *vector = call->claims[call->use[a]].vector;
        if (vector->width != call->width && (vector->width != 1 || RK_WRITES(arg->role)))
            return rk_fail(RK_ESHAPE,
                           "%s: '%s' (%s) has width %" PRId64
                           ", expected a column for each of %" PRId64 " layers",
                           call->job.label, arg->name, vector->label, vector->width, call->width);
    }
    return RK_OK;
}

/* The first per-cell vector sets the width of an element or row kernel. */
static rk_status check_widths(rk_bound_call *call)
{
    const rk_kernel *kernel = call->kernel;
    for (int a = 0; a < kernel->arg_count; a++) {
        const rk_arg *arg = &kernel->args[a];
        if (call->use[a] < 0 || arg->extent > RK_PER_ROW)
            continue;
        const rk_vector *vector = call->claims[call->use[a]].vector;
        if ((arg->flags & RK_ARG_SECOND) && vector->width == 2 * call->width)
            call->half[a] = 1;
        const int64_t share = call->half[a] < 0 ? 1 : 2, own = (vector->width + share - 1) / share;
        const bool common = arg->extent == RK_PER_CELL && kernel->shape != RK_SHAPE_INDEXED;
        if (common && !call->width)
            call->width = own;
        const int64_t expected = share * (common                      ? call->width
                                          : arg->extent == RK_PER_ROW ? 1
                                                                      : own);
        if (vector->width != expected)
            return rk_fail(RK_ESHAPE, "%s: '%s' (%s) has width %" PRId64 ", expected %" PRId64 "%s",
                           call->job.label, arg->name, vector->label, vector->width, expected,
                           share == 2 ? " for two outputs' pairs" : "");
    }
    call->width += !call->width;
    return RK_OK;
}

static rk_status check_options(const rk_bound_call *call)
{
    const rk_run_options *options = &call->options;
    const unsigned ours = call->ranks && rk_ranks_busy(call->ranks) ? RK_ALL_RANKS : 0;
    if (options->flags & ~(RK_ASYNC | RK_NO_RESHARD | RK_ON_HOST | RK_OVER_RANKS | ours))
        return rk_fail(RK_EINVAL, "%s: 'flags' is %#x, which has unknown bits", call->job.label,
                       options->flags);
    if (!call->args)
        return rk_fail(RK_EINVAL, "%s: 'args' is NULL", call->job.label);
    return RK_OK;
}

rk_status rk_call_bind(rk_bound_call *call, const rk_executor *executor, const rk_kernel *kernel,
                       rk_range range, const void *args, const rk_run_options *options)
{
    if (kernel->abi != RK_KERNEL_ABI)
        return rk_fail(RK_EINVAL,
                       "rk_transform: the kernel was compiled for ABI %d, and rowkern %s has ABI "
                       "%d; rebuild it",
                       kernel->abi, RK_VERSION, RK_KERNEL_ABI);
    RK_TRY(rk_struct_read(&call->options, sizeof call->options, options, "rk_run_options"));
    call->platform = executor->platform;
    call->ranks = rk_cluster_ranks(executor->cluster, &call->options);
    call->kernel = kernel;
    call->args = args;
    call->width = call->granularity = 0;
    call->count = 0;
    call->blank = 0;
    call->job = (rk_job){.kernel = kernel, .range = range};
    const char *label = call->options.label ? call->options.label : kernel->name;
    memcpy(call->job.label, label, strnlen(label, sizeof call->job.label - 1));

    RK_TRY(check_options(call));
    RK_TRY(check_range(call->job.label, range));
    RK_TRY(bind_args(call));
    /* The rows between those of the range keep their values. */
    for (int u = 0; range.step > 1 && u < call->count; u++)
        call->claims[u].access |= RK_READ;
    return rk_is_histogram(kernel) ? check_layers(call) : check_widths(call);
}

static bool by_column(const rk_vector *vector)
{
    return vector->order == RK_COLUMN_MAJOR && vector->width > 1 && vector->rows > 1;
}

/* The addresses of a borrowed vector that the call may touch; none if there are gaps in them, which
 * other vectors may rightly fill. */
static rk_interval addresses(const rk_bound_call *call, int use)
{
    const rk_vector *vector = call->claims[use].vector;
    const rk_slab *slab = &vector->copies[vector->home].slab;
    const bool dense = slab->pitch == rk_slab_dense(vector, NULL, NULL, slab->held).pitch;
    const rk_interval rows =
        call->table[use] ? slab->held : (rk_interval){call->job.range.begin, call->job.range.end};
    if (!vector->borrowed || !dense || call->job.range.step > 1 ||
        (by_column(vector) && !rk_covers(rows, slab->held)))
        return (rk_interval){0, 0};
    const int64_t start = (int64_t)(intptr_t)slab->data,
                  each = (int64_t)rk_vector_row_bytes(vector);
    return (rk_interval){start + rows.begin * each, start + rows.end * each};
}

/* The same memory may be wrapped as an input and as an output, but only value for value. */
static bool is_in_place(const rk_bound_call *call, int out, int u, const rk_interval *spans)
{
    const rk_vector *written = call->claims[out].vector, *other = call->claims[u].vector;
    return spans[u].begin == spans[out].begin && spans[u].end == spans[out].end &&
           call->claims[u].access == RK_READ && !call->table[u] &&
           call->kernel->shape != RK_SHAPE_INDEXED && other->type == written->type &&
           by_column(other) == by_column(written);
}

static rk_status check_overlaps(const rk_bound_call *call)
{
    rk_interval spans[RK_MAX_ARGS];
    for (int u = 0; u < call->count; u++)
        spans[u] = addresses(call, u);
    for (int out = 0; out < call->count; out++)
        for (int u = 0; u < call->count && (call->claims[out].access & RK_WRITE); u++)
            if (u != out && rk_length(rk_intersect(spans[out], spans[u])) &&
                !is_in_place(call, out, u, spans))
                return rk_fail(RK_EINVAL, "%s: the output '%s' overlaps '%s' in memory",
                               call->job.label, call->claims[out].vector->label,
                               call->claims[u].vector->label);
    return RK_OK;
}

/* From a table's first value to its last, with the gaps of borrowed memory. */
static int64_t span_of(const rk_vector *vector)
{
    const rk_slab *slab = &vector->copies[vector->home].slab;
    if (!vector->borrowed || !vector->rows)
        return vector->rows * vector->width;
    return (vector->rows - 1) * rk_row_stride(vector, slab) +
           (vector->width - 1) * rk_col_stride(vector, slab) + 1;
}

static rk_status check_histogram(const rk_bound_call *call)
{
    const rk_vector *cells = call->claims[call->use[RK_HISTOGRAM_CELLS]].vector,
                    *starts = call->claims[call->use[RK_HISTOGRAM_STARTS]].vector,
                    *sums = call->claims[call->use[RK_HISTOGRAM_SUMS]].vector;
    if (starts->width != 1 || starts->rows < 1 || starts->rows > cells->width + 1)
        return rk_fail(RK_ESHAPE,
                       "%s: 'starts' (%s) is %" PRId64 " x %" PRId64
                       "; expected one column of 1 to %" PRId64 " rows",
                       call->job.label, starts->label, starts->rows, starts->width,
                       cells->width + 1);
    if (sums->width % 2 != 0 || sums->rows > INT32_MAX)
        return rk_fail(RK_ESHAPE,
                       "%s: 'sums' (%s) has width %" PRId64
                       "; expected pairs, in fewer than 2^31 rows",
                       call->job.label, sums->label, sums->width);
    return RK_OK;
}

rk_status rk_call_check_rows(const rk_bound_call *call)
{
    if (rk_is_histogram(call->kernel))
        RK_TRY(check_histogram(call));
    for (int a = 0; a < call->kernel->arg_count; a++) {
        const rk_arg *arg = &call->kernel->args[a];
        const rk_vector *vector = call->use[a] < 0 ? NULL : call->claims[call->use[a]].vector;
        if (!vector)
            continue;
        if (arg->extent <= RK_PER_ROW && vector->rows < call->job.range.end)
            return rk_fail(
                RK_ESHAPE, "%s: '%s' (%s) has %" PRId64 " rows, but the range ends at %" PRId64,
                call->job.label, arg->name, vector->label, vector->rows, call->job.range.end);
        if (arg->extent == RK_PER_TABLE && call->kernel->shape <= RK_SHAPE_ROW &&
            span_of(vector) > INT32_MAX)
            return rk_fail(RK_ESHAPE,
                           "%s: '%s' (%s) spans %" PRId64
                           " values; only an indexed kernel reads a table of 2^31 or more",
                           call->job.label, arg->name, vector->label, span_of(vector));
        if ((arg->flags & RK_ARG_COUNT) && vector->rows != 1)
            return rk_fail(RK_ESHAPE, "%s: '%s' (%s) has %" PRId64 " rows, expected 1",
                           call->job.label, arg->name, vector->label, vector->rows);
        if (arg->extent == RK_PER_COLUMN && (vector->rows * vector->width != call->width ||
                                             rk_least(vector->rows, vector->width) != 1))
            return rk_fail(RK_ESHAPE,
                           "%s: '%s' (%s) is %" PRId64 " x %" PRId64
                           ", expected one value for each of %" PRId64 " columns",
                           call->job.label, arg->name, vector->label, vector->rows, vector->width,
                           call->width);
    }
    return check_overlaps(call);
}
