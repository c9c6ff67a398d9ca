/* The data that trees are trained on. It is part of rowkern::trees. */
#ifndef ROWKERN_DATASET_H
#define ROWKERN_DATASET_H

#include "objective.h"

/* Rows of raw features, in vectors of one context: on the host or a GPU, owned or borrowed. Every
 * value is rounded to float32 as it is read. NaN is missing, and infinities are values. */
typedef struct rk_features {
    size_t size;
    /* RK_F32 or RK_F64. Dense: rows x features, in either order. Sparse: one column. */
    rk_vector *values;
    /* Compressed sparse rows, both RK_I32 or RK_I64; NULL if dense. Row r has the values
     * [row_starts[r], row_starts[r + 1]), whose `columns` ascend. What it leaves out is missing. */
    rk_vector *row_starts, *columns;
    int64_t width; /* the number of features, if sparse */
    /* Whether `missing`, such as 0 or -999, stands for a missing value too. */
    int has_missing;
    double missing;
} rk_features;

enum { RK_MAX_BIN = 1 << 16, RK_MAX_CATEGORIES = RK_MAX_BIN - 1 };

typedef struct rk_feature_info {
    const char *name; /* or NULL */
    /* A categorical feature's values are the codes 0 to categories - 1, or missing. With 0
     * categories, their number is taken from the greatest code. */
    int categorical;
    int32_t categories;
    const char *const *category_names; /* one for each of `categories`, or NULL */
} rk_feature_info;

typedef struct rk_dataset_options {
    size_t size;
    /* The most bins for a numerical feature's values: 2 to RK_MAX_BIN. Default: 256. At 256 and at
     * RK_MAX_BIN, a feature with gaps gives one of them up for its missing values. */
    int32_t max_bin;
    const rk_feature_info *features; /* one for each feature; default: numerical and unnamed */
    /* For all the rows. With `group`, `weight` may have a value for each query instead. Rows of
     * weight 0 have no say in the bins. */
    const rk_targets *targets;
    rk_vector *offset; /* rows x outputs, RK_F32 or RK_F64: added to the margins */
    /* As in rk_run_options: asked before each pass over the features. */
    int (*interrupted)(void *user);
    void *user;
} rk_dataset_options;

/* Features as bins, with copies of their targets and names. It never changes, so any number of
 * trainings and threads may share it. */
typedef struct rk_dataset rk_dataset;

/* Bins the features, and keeps nothing of the caller's. A feature with no more distinct values than
 * bins has a bin for each. Otherwise its bins begin at exact weighted quantiles, so they do not
 * depend on threads, shards, batches or ranks.
 *
 * If the context has a collective, all ranks make this call, each with its own rows (or none) and
 * the same features and max_bin. It then fails on all of them or on none. */
RK_API rk_dataset *rk_dataset_new(rk_context *context, const rk_features *features,
                                  const rk_dataset_options *options);

/* Describes batch `index` in `features`, which arrives with only its size set. The vectors must
 * last until the next call, or until the data set is made. To fail, it returns rk_fail(...). */
typedef rk_status (*rk_batch_function)(void *user, int64_t index, rk_features *features);

/* The same for rows that come in `batches` parts, one at least, so that they need never be in
 * memory together. They are asked for in order, several times over, and must not change. */
RK_API rk_dataset *rk_dataset_from_batches(rk_context *context, int64_t batches,
                                           rk_batch_function batch, void *user,
                                           const rk_dataset_options *options);

RK_API void rk_dataset_free(rk_dataset *dataset);

/* Pointers live as long as the data set. */
typedef struct rk_dataset_info {
    size_t size;
    rk_context *context;
    int64_t rows; /* on this rank */
    int32_t width, max_bin;
    const rk_feature_info *features; /* each categorical one with its number of categories */
    int sparse;                      /* only the values that are present take memory */
} rk_dataset_info;

RK_API rk_status rk_dataset_get_info(const rk_dataset *dataset, rk_dataset_info *info);

/* The least value that each of a feature's `*bins` bins takes, from -infinity upwards. */
RK_API rk_status rk_dataset_get_cuts(const rk_dataset *dataset, int32_t feature, const float **cuts,
                                     int32_t *bins);

#endif
