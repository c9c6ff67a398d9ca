/* Making a data set: quantiles of the batches, cuts from those, and then bins. */
#include "dataset.h"

#include <inttypes.h>
#include <stdlib.h>

#include "../vectors.h"
#include "batches.h"
#include "binning.h"
#include "categories.h"
#include "cuts.h"
#include "dataset_ranks.h"
#include "dataset_targets.h"

enum { DEFAULT_MAX_BIN = 256, SPARSE_BELOW_ONE_IN = 8 };

typedef struct builder {
    rk_dataset *data;
    rk_dataset_options options;
    rk_batches batches;
    rk_vector *category_limits;
    rk_column_quantiles *columns;
    int64_t counted; /* the rows of all ranks that have weight */
    rk_binner binner;
} builder;

static rk_status prepare(builder *b, rk_context *context, const rk_dataset_options *options)
{
    RK_TRY(rk_read_sized(&b->options, sizeof b->options, options, "rk_dataset_options"));
    const int32_t max_bin = b->options.max_bin ? b->options.max_bin : DEFAULT_MAX_BIN;
    if (max_bin < 2 || max_bin > RK_MAX_BIN)
        return rk_fail(RK_EINVAL, "dataset: 'max_bin' is %d; expected 2 to %d", max_bin,
                       RK_MAX_BIN);
    rk_dataset *data = b->batches.data = b->data = calloc(1, sizeof *data);
    RK_TRY(rk_allocated(data, "a data set"));
    data->binned.context = context;
    data->max_bin = max_bin;
    b->binner.binned = &data->binned;
    RK_TRY(rk_dataset_copy_targets(data, b->options.targets, b->options.offset));
    RK_TRY(rk_batches_open(&b->batches));
    if (data->binned.features > RK_MOST_BINS)
        return rk_fail(RK_ESHAPE, "dataset: there are %d features; expected %d at most",
                       data->binned.features, RK_MOST_BINS);
    RK_TRY(rk_dataset_copy_features(data, b->options.features));
    return rk_category_limits(context, data->features, data->binned.features, &b->category_limits);
}

static rk_status find_quantiles(builder *b)
{
    const rk_run_options run = {.size = sizeof run,
                                .flags = RK_OVER_RANKS,
                                .label = "dataset",
                                .interrupted = b->options.interrupted,
                                .user = b->options.user};
    const rk_quantile_options options = {.size = sizeof options,
                                         .columns = b->data->binned.features,
                                         .count = b->data->max_bin + 1,
                                         .distinct = true,
                                         .as_float32 = true,
                                         .batch = rk_batches_for_quantiles,
                                         .user = &b->batches,
                                         .batches = b->batches.count};
    b->columns = rk_column_quantiles_new(b->data->binned.context, &options, &run);
    return b->columns ? RK_OK : rk_last_status();
}

static bool is_sparse(const builder *b)
{
    double present = 0;
    for (int32_t f = 0; f < b->data->binned.features; f++)
        present += (double)b->columns[f].present;
    return present * SPARSE_BELOW_ONE_IN < (double)b->counted * b->data->binned.features;
}

/* What came from one device is trained on by all. */
static rk_status spread(const rk_dataset *data)
{
    rk_vector *const vectors[] = {data->binned.cells,        data->targets.label,
                                  data->targets.label_upper, data->targets.weight,
                                  data->row_weight,          data->offset};
    for (size_t k = 0; k < sizeof vectors / sizeof(rk_vector *); k++)
        if (vectors[k])
            RK_TRY(rk_vector_reshard(vectors[k], NULL));
    for (const rk_column *column = data->targets.columns; column && column->name; column++)
        RK_TRY(rk_vector_reshard(column->vector, NULL));
    return RK_OK;
}

static rk_status fill_bins(builder *b)
{
    rk_batches *batches = &b->batches;
    b->binner.sparse = is_sparse(b);
    if (b->binner.sparse && b->data->binned.rows > INT32_MAX)
        return rk_fail(RK_ESHAPE, "dataset: a rank may have %d rows of sparse data, got %" PRId64,
                       INT32_MAX, b->data->binned.rows);
    RK_TRY(rk_choose_cuts(b->data, b->columns, b->counted, b->binner.sparse));
    for (int64_t index = 0; index < batches->count; index++) {
        if (b->options.interrupted && b->options.interrupted(b->options.user))
            return rk_fail(RK_EINTERRUPTED, "dataset: it was interrupted");
        RK_TRY(rk_batches_load(batches, index));
        RK_TRY(rk_check_categories(&batches->raw, b->category_limits, b->data->features,
                                   batches->starts[index]));
        RK_TRY(rk_binner_add(&b->binner, &batches->raw, batches->starts[index]));
    }
    RK_TRY(rk_binner_finish(&b->binner));
    return spread(b->data);
}

static rk_status build(builder *b, rk_context *context, const rk_dataset_options *options)
{
    RK_TRY(rk_context_agree(context, prepare(b, context, options), NULL));
    RK_TRY(find_quantiles(b));
    RK_TRY(rk_dataset_join_ranks(b->data, b->batches.counted, &b->counted));
    return rk_context_agree(context, fill_bins(b), NULL);
}

rk_dataset *rk_dataset_from_batches(rk_context *context, int64_t batches, rk_batch_function batch,
                                    void *user, const rk_dataset_options *options)
{
    if (!context) {
        rk_fail(RK_EINVAL, "dataset: 'context' is NULL");
        return NULL;
    }
    builder b = {.batches = {.count = batches, .fetch = batch, .user = user}};
    const rk_status status = build(&b, context, options);
    rk_binner_close(&b.binner);
    rk_column_quantiles_free(b.columns);
    rk_vector_free(b.category_limits);
    rk_batches_close(&b.batches);
    if (status == RK_OK)
        return b.data;
    rk_dataset_free(b.data);
    return NULL;
}

static rk_status only_batch(void *user, int64_t index, rk_features *features)
{
    (void)index;
    if (!user)
        return rk_fail(RK_EINVAL, "dataset: 'features' is NULL");
    return rk_read_sized(features, sizeof *features, user, "rk_features");
}

rk_dataset *rk_dataset_new(rk_context *context, const rk_features *features,
                           const rk_dataset_options *options)
{
    return rk_dataset_from_batches(context, 1, only_batch, (void *)features, options);
}

void rk_dataset_free(rk_dataset *dataset)
{
    if (!dataset)
        return;
    rk_dataset_free_targets(dataset);
    rk_vector_free(dataset->binned.cells);
    rk_vector_free(dataset->binned.entries);
    rk_vector_free(dataset->binned.bands);
    free(dataset->binned.starts);
    free(dataset->binned.value_bins);
    free(dataset->binned.categorical);
    free(dataset->binned.cuts);
    free(dataset);
}

rk_status rk_dataset_get_info(const rk_dataset *dataset, rk_dataset_info *info)
{
    if (!dataset)
        return rk_fail(RK_EINVAL, "%s: 'dataset' is NULL", __func__);
    const rk_dataset_info ours = {.context = dataset->binned.context,
                                  .rows = dataset->binned.rows,
                                  .width = dataset->binned.features,
                                  .max_bin = dataset->max_bin,
                                  .features = dataset->features,
                                  .sparse = dataset->binned.entries != NULL};
    return rk_write_sized(info, &ours, sizeof ours, "rk_dataset_info");
}

rk_status rk_dataset_get_cuts(const rk_dataset *dataset, int32_t feature, const float **cuts,
                              int32_t *bins)
{
    if (!dataset || !cuts || !bins)
        return rk_fail(RK_EINVAL, "%s: '%s' is NULL", __func__,
                       !dataset ? "dataset"
                       : cuts   ? "bins"
                                : "cuts");
    const rk_binned *b = &dataset->binned;
    if (feature < 0 || feature >= b->features)
        return rk_fail(RK_EINVAL, "%s: 'feature' is %d; expected 0 to %d", __func__, feature,
                       b->features - 1);
    *cuts = b->cuts + b->starts[feature];
    *bins = b->value_bins[feature];
    return RK_OK;
}
