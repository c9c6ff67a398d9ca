/* What the parts of the suite `dataset` share. */
#ifndef RK_TEST_DATASET_H
#define RK_TEST_DATASET_H

#include "binning_reference.h"

static inline rk_features dense(const matrix *x)
{
    return (rk_features){.size = sizeof(rk_features), .values = x->vector};
}

static inline rk_dataset *make(const matrix *x, rk_dataset_options options, rk_targets targets)
{
    const rk_features features = dense(x);
    options.size = sizeof options;
    targets.size = sizeof targets;
    options.targets = &targets;
    return rk_dataset_new(x->context, &features, &options);
}
#define MAKE(x, ...) make(x, (rk_dataset_options){__VA_ARGS__}, (rk_targets){0})
#define MAKE_WITH(x, ...) make(x, (rk_dataset_options){0}, (rk_targets){__VA_ARGS__})

typedef struct source {
    const matrix *x;
    int64_t starts[5];
    unsigned sparse; /* a bit for each batch */
    storage where;
    raw_rows raw;
} source;

static inline rk_status next_batch(void *user, int64_t index, rk_features *features)
{
    source *s = user;
    raw_rows_free(&s->raw);
    s->raw = raw_rows_new(s->x->context, s->x, s->starts[index], s->starts[index + 1],
                          s->sparse >> index & 1, s->where);
    *features = s->raw.features;
    return RK_OK;
}

void add_target_and_failure_tests(void);

#endif
