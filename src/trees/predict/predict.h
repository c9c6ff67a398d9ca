/* Margins from raw features, for the predictor and for training's evaluation sets. */
#ifndef RK_TREES_PREDICT_H
#define RK_TREES_PREDICT_H

#include "../data/raw_features.h"
#include "../model/model.h"

/* The table of forest.h, on the host and as a vector. Its rounds count from 0. */
typedef struct rk_forest {
    uint64_t *words;
    rk_vector *table;
    int64_t rounds, nodes;
    uint32_t longest_set; /* its words before the last */
} rk_forest;

/* Lays out the rounds [begin, end). The forest is to be cleared even after a failure. */
rk_status rk_forest_build(rk_forest *forest, rk_context *context, const rk_model *model,
                          int64_t begin, int64_t end);
void rk_forest_clear(rk_forest *forest);

/* Checks all of the features, which must be the context's and `width` wide. */
rk_status rk_forest_features(const rk_features *features, const rk_context *context, int32_t width,
                             rk_raw_features *raw);

/* Walks the rounds [begin, end) for any `kind` but values. `out` has been checked. */
rk_status rk_forest_walk(const rk_forest *forest, const rk_raw_features *raw, int64_t begin,
                         int64_t end, rk_prediction kind, rk_vector *out, rk_run_options options);

/* Sets the margins to the intercept, plus an offset unless that is NULL. Without trees and
 * features, they are where boosting starts. */
rk_status rk_margins_start(rk_vector *margin, const double *intercept, rk_vector *offset,
                           const rk_run_options *options);

#endif
