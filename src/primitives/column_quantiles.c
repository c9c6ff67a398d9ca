/* Quantiles of many columns: the arguments, and the passes over the batches. */
#include "digit_sums.h"

RK_KERNEL(rk_survey_weights, RK_CONVERTED(RK_IN(double, weight)), RK_FOLD_MAX(double, greatest),
          RK_FOLD_SUM(int64_t, counted))
{
    RK_REQUIRE((weight >= 0) & rk_isfinite(weight), weight,
               "'weight' must be finite and not negative");
    *greatest = weight;
    *counted = weight > 0;
}

#if RK_HOST_CODE

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/modes.h"
#include "base/rowset.h"
#include "base/type.h"
#include "cluster/gpu_sharing.h"
#include "column_sort.h"
#include "rowkern/memory.h"

enum {
    MOST_DIGIT_BITS = 16,
    LEAST_DIGIT_BITS = 4,
    /* A sum costs about as much to clear, merge and scan as this many values do to add. */
    VALUES_PER_SUM = 4,
    LEAST_SUMS = 1 << 14,
    MOST_SUMS = 1 << 24,
    /* Between ranks, the sums are sized by the columns alone. */
    SUMS_PER_COLUMN = 1 << 13,
    /* Sums that stay on the devices, and the parts in which the host fetches them. */
    MOST_TABLE_BITS = 20,
    MOST_TABLE_SUMS = 1 << 27,
    FETCHED_PER_COLUMN = 1 << 12,
    LEAST_FETCHED = 1 << 16,
    /* Columns of up to this many values for each level are sorted, unless that is much memory. */
    SORTED_FROM_HOST = 192,
    SORTED_FROM_DEVICES = 32,
    MOST_SORTED_VALUES = 1 << 26
};

/* What the ranks take the maximum of. */
enum { WEIGHTED, GREATEST_WEIGHT, DOUBLES, LACK_OF_ROOM, ON_HOST, VALUES, FACTS };

typedef struct selection {
    rk_context *context;
    rk_quantile_options options;
    rk_run_options run;
    rk_ranks *ranks;

    int64_t facts[FACTS];
    int64_t values, counted; /* this rank's values, and all ranks' rows that have weight */
    int64_t sparse_on_host;  /* of this rank's values */
    bool dense_on_host;
    rk_prefixes prefixes;
    rk_digit_sums sums;
    rk_column_sort sort;
} selection;

static rk_status check_options(const selection *s)
{
    const rk_quantile_options *o = &s->options;
    const char *label = s->run.label;
    if (o->columns < 1 || o->columns > RK_MAX_WIDTH)
        return rk_fail(RK_EINVAL, "%s: 'columns' is %" PRId64 "; expected 1 to %d", label,
                       o->columns, RK_MAX_WIDTH);
    if (o->count < 1 || o->count > RK_MAX_LEVELS)
        return rk_fail(RK_EINVAL, "%s: 'count' is %" PRId64 "; expected 1 to %d", label, o->count,
                       RK_MAX_LEVELS);
    for (int64_t k = 0; o->levels && k < o->count; k++)
        if (!(o->levels[k] >= (k ? o->levels[k - 1] : 0) && o->levels[k] <= 1))
            return rk_fail(RK_EINVAL,
                           "%s: 'levels' must ascend from 0 to 1, but level %" PRId64 " is %g",
                           label, k, o->levels[k]);
    if (o->distinct && (o->levels || o->count < 2))
        return rk_fail(RK_EINVAL, "%s: 'distinct' needs a NULL 'levels' and a 'count' of 2 or more",
                       label);
    if (o->batches < 0)
        return rk_fail(RK_EINVAL, "%s: 'batches' is %" PRId64, label, o->batches);
    return o->batch ? RK_OK : rk_fail(RK_EINVAL, "%s: 'batch' is NULL", label);
}

static rk_status check_vector(const selection *s, const char *name, rk_vector *vector, bool real,
                              int64_t rows, int64_t width)
{
    const rk_vector_info info = rk_describe(vector);
    const char *label = s->run.label;
    if (info.context != s->context)
        return rk_fail(RK_EINVAL, "%s: '%s' %s", label, name,
                       vector ? "belongs to another context" : "is NULL");
    if (real ? !rk_type_real(info.type) : info.type != RK_I32 && info.type != RK_I64)
        return rk_fail(RK_ETYPE, "%s: '%s' is %s, expected %s", label, name,
                       rk_type_name(info.type), real ? "float32 or float64" : "int32 or int64");
    if (info.rows != rows || info.width != width)
        return rk_fail(RK_ESHAPE,
                       "%s: '%s' is %" PRId64 " x %" PRId64 ", expected %" PRId64 " x %" PRId64,
                       label, name, info.rows, info.width, rows, width);
    return RK_OK;
}

typedef rk_status (*batch_work)(selection *s, const rk_placement *placement,
                                const rk_quantile_batch *batch);

static rk_status visit(selection *s, const rk_quantile_batch *batch, batch_work work)
{
    const int64_t rows = rk_describe(batch->values).rows;
    RK_TRY(check_vector(s, "values", batch->values, true, rows,
                        batch->column ? 1 : s->options.columns));
    if (batch->weight)
        RK_TRY(check_vector(s, "weight", batch->weight, true, rows, 1));
    if (batch->column)
        RK_TRY(check_vector(s, "column", batch->column, false, rows, 1));
    RK_PLAIN_FLOATS;
    rk_placement placement;
    rk_run_options run = s->run;
    run.flags |= batch->on_host ? RK_ON_HOST : 0;
    RK_TRY(rk_placement_of(batch->values, &run, &placement));
    /* The digits suit where the batches lay at first, so one that has left the devices returns. */
    if (s->sums.prefixes && !s->facts[ON_HOST] && !placement.devices) {
        run.flags &= ~(unsigned)RK_ON_HOST;
        run.distribution = &(const rk_distribution){.size = sizeof(rk_distribution)};
        RK_TRY(rk_placement_of(batch->values, &run, &placement));
    }
    return work(s, &placement, batch);
}

/* Also counts the values. */
static rk_status each_batch(selection *s, batch_work work, int64_t *values)
{
    *values = 0;
    for (int64_t index = 0; index < s->options.batches; index++) {
        rk_quantile_batch batch = {.size = sizeof batch};
        if (s->run.interrupted && s->run.interrupted(s->run.user))
            return rk_fail(RK_EINTERRUPTED, "%s: it was interrupted", s->run.label);
        RK_TRY(s->options.batch(s->options.user, index, &batch));
        const rk_status status = visit(s, &batch, work);
        if (status != RK_OK && s->options.batches > 1)
            return rk_fail(status, "batch %" PRId64 ": %s", index, rk_last_error());
        RK_TRY(status);
        *values += rk_describe(batch.values).rows * rk_describe(batch.values).width;
    }
    return RK_OK;
}

static void note(selection *s, int fact, int64_t value)
{
    s->facts[fact] = rk_most(s->facts[fact], value);
}

static rk_status survey(selection *s, const rk_placement *placement, const rk_quantile_batch *batch)
{
    double greatest = 1;
    int64_t counted = placement->rows;
    if (!placement->rows)
        return RK_OK;
    if (batch->weight)
        RK_TRY(RK_RUN(placement, rk_survey_weights, .weight = batch->weight, .greatest = &greatest,
                      .counted = &counted));
    s->counted += counted;
    s->sparse_on_host += batch->column && !placement->devices ? placement->rows : 0;
    s->dense_on_host |= rk_digit_sums_suit_cpu(placement, batch);
    note(s, WEIGHTED, batch->weight != NULL);
    note(s, GREATEST_WEIGHT, (int64_t)rk_math_bits(greatest));
    note(s, DOUBLES, rk_describe(batch->values).type == RK_F64 && !s->options.as_float32);
    note(s, ON_HOST, !placement->devices);
    /* A device gives its sums a quarter of its limit at most, and large ones a quarter of what is
     * free. That may be nothing, where a user's allocator holds the card. */
    for (int d = 0; d < placement->devices; d++) {
        rk_memory_usage usage = {.size = sizeof usage};
        RK_TRY(rk_memory_get_usage(s->context, d, &usage));
        const size_t part = 4 * sizeof(int64_t);
        const int64_t spare = rk_most((int64_t)((usage.free + usage.cached) / part), MOST_SUMS);
        note(s, LACK_OF_ROOM, INT64_MAX - rk_least((int64_t)(usage.limit / part), spare));
    }
    return RK_OK;
}

/* No column's total may reach 2^62. */
static void scale_weights(selection *s)
{
    int above = 0;
    frexp(rk_math_from_bits((uint64_t)s->facts[GREATEST_WEIGHT]), &above);
    int exponent = s->facts[WEIGHTED] ? 31 - above : 0;
    for (int64_t rows = s->counted; s->facts[WEIGHTED] && rows >> 31; rows /= 2)
        exponent--;
    s->sums.weighted = s->facts[WEIGHTED];
    s->sums.factors[0] = ldexp(1, exponent / 2);
    s->sums.factors[1] = ldexp(1, exponent - exponent / 2);
}

static int widest_digit(const selection *s, int bits, int64_t sums)
{
    const int64_t prefixes = s->prefixes.first[s->options.columns];
    const int64_t room = INT64_MAX - s->facts[LACK_OF_ROOM];
    while (bits > 1 &&
           (prefixes << bits > room || (bits > LEAST_DIGIT_BITS && prefixes << bits > sums)))
        bits--;
    return bits;
}

/* The narrowest digit that takes no more turns over the bits that are `left`. */
static int evened(int bits, int left)
{
    const int turns = (left + bits - 1) / bits;
    return (left + turns - 1) / turns;
}

/* Wide digits take fewer passes, and narrow ones fewer sums. The result is the same. */
static int choose_digit(const selection *s)
{
    const rk_prefixes *p = &s->prefixes;
    const bool on_host = s->facts[ON_HOST];
    const int64_t worthwhile =
        s->ranks && on_host ? s->options.columns * SUMS_PER_COLUMN
                            : s->facts[VALUES] / VALUES_PER_SUM / rk_most(s->sums.stripes, 1);
    const int bits = widest_digit(
        s, on_host ? MOST_DIGIT_BITS : MOST_TABLE_BITS,
        rk_least(rk_most(worthwhile, LEAST_SUMS), on_host ? MOST_SUMS : MOST_TABLE_SUMS));
    return p->known_bits ? evened(bits, p->key_bits - p->known_bits) : bits;
}

/* How many of a pass's bits that are `left` to learn at once. */
static int choose_part(const selection *s, int left)
{
    const int64_t sums = rk_most(s->options.columns * FETCHED_PER_COLUMN, LEAST_FETCHED);
    return s->facts[ON_HOST] ? left : evened(widest_digit(s, left, sums), left);
}

static rk_status add_batch(selection *s, const rk_placement *placement,
                           const rk_quantile_batch *batch)
{
    return rk_digit_sums_add(&s->sums, placement, batch);
}

static rk_status each_batch_again(selection *s, batch_work work)
{
    int64_t values;
    RK_TRY(each_batch(s, work, &values));
    if (values == s->values)
        return RK_OK;
    return rk_fail(RK_EINVAL,
                   "%s: the batches had %" PRId64 " values, and now have %" PRId64
                   "; they must not change",
                   s->run.label, s->values, values);
}

static rk_status learn_part(selection *s, int *left)
{
    *left -= s->prefixes.digit_bits = choose_part(s, *left);
    RK_TRY(rk_digit_sums_collect(&s->sums));
    RK_TRY(rk_ranks_reduce(s->ranks, s->sums.sums, s->sums.words, RK_REDUCE_SUM));
    RK_PLAIN_FLOATS;
    return rk_prefixes_extend(&s->prefixes, s->sums.sums, s->sums.weighted, !*left);
}

static rk_status make_pass(selection *s)
{
    int left = s->prefixes.digit_bits = choose_digit(s);
    rk_digit_sums_begin(&s->sums);
    RK_TRY(each_batch_again(s, add_batch));
    while (left && !rk_prefixes_settled(&s->prefixes))
        RK_TRY(learn_part(s, &left));
    return RK_OK;
}

static rk_status select_by_digits(selection *s)
{
    rk_prefixes *p = &s->prefixes;
    s->sums.prefixes = p;
    if (s->dense_on_host)
        rk_digit_sums_divide(&s->sums, rk_threads_for(s->context, s->values), s->options.columns);
    while (p->known_bits < p->key_bits && !rk_prefixes_settled(p))
        RK_TRY(make_pass(s));
    p->digit_bits = p->key_bits - p->known_bits;
    return p->digit_bits ? rk_prefixes_extend(p, NULL, false, false) : RK_OK;
}

static bool sorting_pays(const selection *s)
{
    const int64_t few = s->options.columns * s->options.count *
                        (s->dense_on_host ? SORTED_FROM_HOST : SORTED_FROM_DEVICES);
    return !s->ranks && s->prefixes.key_bits == 32 &&
           (s->values <= rk_least(few, MOST_SORTED_VALUES) || s->sparse_on_host > s->values / 2);
}

static rk_status count_batch(selection *s, const rk_placement *placement,
                             const rk_quantile_batch *batch)
{
    (void)placement;
    return rk_column_sort_count(&s->sort, batch, s->run.label);
}

static rk_status copy_batch(selection *s, const rk_placement *placement,
                            const rk_quantile_batch *batch)
{
    (void)placement;
    return rk_column_sort_add(&s->sort, batch);
}

static rk_status select_by_sorting(selection *s)
{
    s->sort = (rk_column_sort){
        .context = s->context, .columns = s->options.columns, .factors = s->sums.factors};
    RK_TRY(rk_column_sort_open(&s->sort));
    RK_TRY(each_batch_again(s, count_batch));
    RK_TRY(rk_column_sort_reserve(&s->sort));
    RK_TRY(each_batch_again(s, copy_batch));
    RK_TRY(rk_column_sort_finish(&s->sort));
    RK_PLAIN_FLOATS;
    return rk_prefixes_read_off(&s->prefixes, &s->sort.sorted);
}

/* This is often a job's first collective call, and the limits are needed from here on. */
static rk_status share_gpus(const selection *s)
{
    int64_t gpus[RK_RANKS_FACTS] = {rk_gpus_uncounted(&s->context->cluster)};
    RK_TRY(rk_ranks_handshake(s->ranks, gpus));
    return rk_gpus_share(&s->context->cluster, gpus[0]);
}

static rk_status select_all(selection *s, rk_column_quantiles **result)
{
    rk_prefixes *p = &s->prefixes;
    if (s->ranks)
        RK_TRY(share_gpus(s));
    RK_TRY(each_batch(s, survey, &s->values));
    note(s, VALUES, s->values);
    RK_TRY(rk_ranks_reduce(s->ranks, s->facts, FACTS, RK_REDUCE_MAX));
    RK_TRY(rk_ranks_reduce(s->ranks, &s->counted, 1, RK_REDUCE_SUM));
    RK_TRY(rk_prefixes_open(p, s->context, &s->options, s->facts[DOUBLES] ? 64 : 32));
    scale_weights(s);
    RK_TRY(sorting_pays(s) ? select_by_sorting(s) : select_by_digits(s));
    RK_PLAIN_FLOATS;
    *result = rk_prefixes_values(p);
    return *result ? RK_OK : RK_ENOMEM;
}

static rk_status begin_on_ranks(const selection *s, bool valid)
{
    const rk_quantile_options *o = &s->options;
    uint64_t detail = 2 * !o->distinct + !o->as_float32;
    for (int64_t k = 0; valid && o->levels && k < o->count; k++)
        detail = rk_ranks_hash(detail ^ rk_math_bits(o->levels[k]), NULL);
    return rk_ranks_begin(s->ranks, detail, "%" PRId64 " quantiles of %" PRId64 " columns",
                          o->count, o->columns);
}

/* `status` is that of the caller's own checks, which the other ranks must hear of. */
static rk_column_quantiles *select_quantiles(rk_context *context,
                                             const rk_quantile_options *options,
                                             const rk_run_options *run, rk_status status)
{
    selection s = {.context = context};
    if (rk_struct_read(&s.run, sizeof s.run, run, "rk_run_options") != RK_OK)
        return NULL;
    s.run.size = sizeof s.run;
    s.run.label = s.run.label ? s.run.label : "quantiles";
    s.ranks = s.run.flags & RK_OVER_RANKS ? context->cluster.ranks : NULL;
    s.run.flags &= ~(unsigned)RK_OVER_RANKS;
    if (status == RK_OK)
        status = rk_struct_read(&s.options, sizeof s.options, options, "rk_quantile_options");
    if (status == RK_OK)
        status = check_options(&s);
    if (s.ranks && begin_on_ranks(&s, status == RK_OK) != RK_OK)
        return NULL;

    rk_column_quantiles *result = NULL;
    if (status == RK_OK)
        status = select_all(&s, &result);
    rk_digit_sums_close(&s.sums);
    rk_column_sort_close(&s.sort);
    rk_prefixes_close(&s.prefixes);
    if (s.ranks)
        status = rk_ranks_end(s.ranks, status);
    if (status == RK_OK)
        return result;
    free(result);
    return NULL;
}

rk_column_quantiles *rk_column_quantiles_new(rk_context *context,
                                             const rk_quantile_options *options,
                                             const rk_run_options *run)
{
    if (context)
        return select_quantiles(context, options, run, RK_OK);
    rk_fail(RK_EINVAL, "%s: 'context' is NULL", __func__);
    return NULL;
}

void rk_column_quantiles_free(rk_column_quantiles *columns)
{
    free(columns);
}

static rk_status only_batch(void *user, int64_t index, rk_quantile_batch *batch)
{
    (void)index;
    *batch = *(const rk_quantile_batch *)user;
    return RK_OK;
}

rk_status rk_quantiles(rk_vector *values, rk_vector *weight, const double *levels, int64_t count,
                       double *quantiles, const rk_run_options *run)
{
    if (!values)
        return rk_fail(RK_EINVAL, "%s: 'values' is NULL", __func__);
    const rk_vector_info info = rk_describe(values);
    rk_quantile_batch all = {.size = sizeof all, .values = values, .weight = weight};
    const rk_quantile_options options = {.size = sizeof options,
                                         .columns = info.width,
                                         .levels = levels,
                                         .count = count,
                                         .batch = only_batch,
                                         .user = &all,
                                         .batches = 1};
    rk_column_quantiles *columns = select_quantiles(
        info.context, &options, run,
        quantiles ? RK_OK : rk_fail(RK_EINVAL, "%s: 'quantiles' is NULL", __func__));
    if (!columns)
        return rk_last_status();
    for (int64_t c = 0; c < info.width; c++)
        for (int64_t k = 0; k < count; k++)
            quantiles[c * count + k] = columns[c].count ? columns[c].values[k] : NAN;
    free(columns);
    return RK_OK;
}

#endif
