/* Seeded models and rows, with a plain walk of the trees to say what they predict. */
#ifndef TEST_RANDOM_MODEL_H
#define TEST_RANDOM_MODEL_H

#include <rowkern/trees.h>

#include "test.h"

typedef struct model_shape {
    const char *objective, *parameters;
    int32_t width, outputs, rounds, leaves;
    bool categories; /* every third feature, from the second on, has CATEGORIES of them */
    bool vector_leaves;
} model_shape;

enum { CATEGORIES = 70 };

/* Features are named f0, f1 ..., and categories c0, c1 ... Thresholds are among the values of
 * random_rows, infinities and both zeros included. */
rk_model *random_model(const model_shape *shape, uint64_t seed);

/* rows x width values for free(), with gaps, and categories that no tree knows. */
float *random_rows(const model_shape *shape, int64_t rows, uint64_t seed);

/* Adds each row's leaves of the rounds [begin, end) to `margins`, and writes their numbers. Either
 * may be NULL. */
void walk_plainly(const rk_model *model, const float *features, int64_t rows, int64_t begin,
                  int64_t end, float *margins, int32_t *leaves);

/* The intercept and all the leaves, for free(). */
float *plain_margins(const rk_model *model, const float *features, int64_t rows);

rk_model_info model_info(const rk_model *model);
void assert_same_model(const rk_model *a, const rk_model *b, const char *what);

/* The host's dense rows through rk_predict, for free(). */
float *predict_rows(rk_context *context, const rk_model *model, float *features, int64_t rows,
                    rk_prediction kind);

void *test_zeros(int64_t count, size_t size);

#endif
