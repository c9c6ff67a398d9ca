/* A data set's rows as they come: batch after batch, several times over. */
#ifndef RK_TREES_BATCHES_H
#define RK_TREES_BATCHES_H

#include "dataset.h"
#include "raw_features.h"
#include "rowkern/quantile.h"
#include "uploads.h"

typedef struct rk_batches {
    rk_dataset *data;
    int64_t count;
    rk_batch_function fetch;
    void *user;

    int64_t seen, *starts; /* batch b < seen has the rows [starts[b], starts[b + 1]) */
    int64_t counted;       /* the rows that have weight, once all are seen */

    int64_t index; /* of the batch in `raw` */
    rk_raw_features raw;
    rk_vector *weight; /* its rows' or values' weights, unless those are the data set's */
    bool uploading;    /* the first batch decides this for all */
    rk_upload upload;
} rk_batches;

/* Takes the first four fields, loads the first batch, and sets the data set's number of features.
 * The data set has its targets already. Closing accepts batches that failed to open. */
rk_status rk_batches_open(rk_batches *batches);
void rk_batches_close(rk_batches *batches);

/* Fetches and checks a batch. The last one sets the data set's rows, and checks its targets. */
rk_status rk_batches_load(rk_batches *batches, int64_t index);

/* The `batch` of rk_quantile_options, for which `user` is the rk_batches. */
rk_status rk_batches_for_quantiles(void *user, int64_t index, rk_quantile_batch *batch);

#endif
