/* Setting up a training. round.c runs it. */
#include "trainer.h"

#include <math.h>

#include "../data/dataset_targets.h"
#include "../ranks.h"

/* A likelihood's best step overfits: a leaf of one class, or of rows that are all fitted well,
 * wants one without end. */
static bool gains_from_search(unsigned traits)
{
    return traits & RK_TRAIT_KINKED && !(traits & (RK_TRAIT_FITS_SCALE | RK_TRAIT_COUPLES_ROWS));
}

static rk_status take_weight(rk_trainer *t, rk_vector *weight)
{
    t->targets = t->data->targets;
    t->row_weight = t->data->row_weight;
    if (!weight)
        return RK_OK;
    if (rk_info_of(weight).type != RK_F32)
        return rk_fail(RK_ETYPE, "train: 'weight' must be float32");
    const bool by_query = t->traits & RK_TRAIT_QUERY_WEIGHTS;
    if (by_query && !t->data->query_starts)
        return rk_fail(RK_EINVAL,
                       "train: 'weight' is for queries, and the data set has no 'group'");
    RK_TRY(rk_expect_reals(weight, "weight", t->context,
                           by_query ? t->data->queries : t->data->binned.rows, 1));
    RK_MAKE(t->weight, rk_vector_clone(weight));
    if (by_query)
        RK_TRY(rk_dataset_weigh_rows(t->data, t->weight, &t->repeated_weight));
    t->targets.weight = t->weight;
    t->row_weight = by_query ? t->repeated_weight : t->weight;
    return RK_OK;
}

static bool same_text(const char *a, const char *b)
{
    return !a || !b || strcmp(a, b) == 0;
}

static rk_status check_features(const rk_model *start, const rk_dataset *data)
{
    if (start->width != data->binned.features)
        return rk_fail(RK_ESHAPE, "train: the model has %d features, and the data %d", start->width,
                       data->binned.features);
    for (int32_t f = 0; f < start->width; f++) {
        const rk_feature_info *old = &start->features[f], *now = &data->features[f];
        if (!same_text(old->name, now->name))
            return rk_fail(RK_EINVAL, "train: feature %d is '%.80s' in the model, and '%.80s' now",
                           f, old->name, now->name);
        if (!old->categorical != !now->categorical)
            return rk_fail(RK_EINVAL, "train: feature %d is categorical in the %s alone", f,
                           old->categorical ? "model" : "data");
        /* Further categories would have no names in the model. */
        for (int32_t c = 0; old->category_names && c < now->categories; c++)
            if (c >= old->categories ||
                (now->category_names && !same_text(old->category_names[c], now->category_names[c])))
                return rk_fail(RK_EINVAL, "train: category %d of feature %d is not the model's", c,
                               f);
    }
    return RK_OK;
}

static rk_status check_start(const rk_trainer *t, const rk_training *given, int64_t outputs)
{
    const rk_model *start = given->start;
    if (!start) {
        if (given->start_features || given->start_margin)
            return rk_fail(RK_EINVAL, "train: 'start_features' and 'start_margin' need 'start'");
        if (given->intercept && !isnan(t->settings.base_score))
            return rk_fail(RK_EINVAL, "train: there is both an 'intercept' and a 'base_score'");
        return RK_OK;
    }
    if (!given->start_features == !given->start_margin)
        return rk_fail(RK_EINVAL, "train: 'start' needs either 'start_features' or 'start_margin'");
    if (strcmp(rk_objective_definition(start->objective), rk_objective_definition(t->objective)) !=
        0)
        return rk_fail(RK_EINVAL, "train: the model has another objective: %.400s",
                       rk_objective_definition(start->objective));
    if (start->outputs != outputs)
        return rk_fail(RK_ESHAPE, "train: the model has %d outputs, and the data %lld",
                       start->outputs, (long long)outputs);
    if (outputs > 1 && start->vector_leaves != t->settings.vector_leaves)
        return rk_fail(RK_EINVAL, "train: 'multi_strategy' must be the model's, %s",
                       start->vector_leaves ? "multi_output_tree" : "one_output_per_tree");
    for (int64_t k = 0; given->intercept && k < outputs; k++)
        if ((float)given->intercept[k] != (float)start->intercept[k])
            return rk_fail(RK_EINVAL,
                           "train: 'intercept' is %g for output %lld, and the model has %g",
                           given->intercept[k], (long long)k, start->intercept[k]);
    return check_features(start, t->data);
}

static rk_status make_model(rk_trainer *t, const rk_training *given, int64_t outputs)
{
    RK_TRY(check_start(t, given, outputs));
    const rk_model_info info = {.size = sizeof info,
                                .objective = t->objective,
                                .width = t->data->binned.features,
                                .outputs = (int32_t)(outputs < INT32_MAX ? outputs : INT32_MAX),
                                .features = t->data->features,
                                .intercept = given->intercept,
                                .vector_leaves = t->settings.vector_leaves};
    RK_MAKE(t->model, given->start ? rk_model_slice(given->start, 0, rk_model_rounds(given->start))
                                   : rk_model_new(&info));
    t->settings.growth.outputs = rk_model_leaf_width(t->model);
    /* A search sees the margins that the round's earlier trees have left. */
    t->settings.growth.trees = t->searches ? 1 : rk_model_trees_per_round(t->model);
    t->best_rounds = rk_model_rounds(t->model);
    t->best_score = NAN;
    return RK_OK;
}

/* All that a rank does by itself. */
static rk_status prepare(rk_trainer *t, const rk_training *given)
{
    RK_TRY(rk_needed(given->objective, "objective"));
    t->data = given->data;
    t->objective = given->objective;
    t->traits = rk_objective_describe(t->objective)->traits;
    t->run = (rk_run_options){
        .size = sizeof t->run, .interrupted = given->interrupted, .user = given->user};
    RK_TRY(rk_settings_read(&t->settings, given->settings, t->data, t->traits));
    for (int32_t m = 0; m < t->settings.metric_count; m++)
        t->metric_names[m] = t->settings.metrics[m].name;
    t->searches = t->settings.leaf_search == RK_SEARCH_AUTO
                      ? gains_from_search(t->traits)
                      : t->settings.leaf_search == RK_SEARCH_ON;
    if (t->searches && t->traits & RK_TRAIT_COUPLES_ROWS)
        return rk_fail(RK_EINVAL, "train: 'leaf_search' needs a loss for each row, which %s lacks",
                       rk_objective_describe(t->objective)->name);
    RK_TRY(take_weight(t, given->weight));
    if (!t->targets.label)
        return rk_fail(RK_EINVAL, "train: the data set has no 'label'");
    const int64_t rows = t->data->binned.rows;
    const int64_t outputs = rk_objective_outputs(t->objective, rk_info_of(t->targets.label).width);
    RK_TRY(outputs ? RK_OK : rk_failure());
    if (t->data->offset)
        RK_TRY(rk_expect_reals(t->data->offset, "offset", t->context, rows, outputs));
    RK_TRY(make_model(t, given, outputs));
    RK_TRY(rk_make_vector(t->context, RK_F32, rows, outputs, "margin", &t->margin));
    return rk_make_vector(t->context, RK_F32, rows, 2 * outputs, "pairs", &t->pairs);
}

static rk_status start_margins(rk_trainer *t, const rk_training *given)
{
    const int64_t rows = t->data->binned.rows;
    if (given->start_margin) {
        double *zeros;
        RK_TRY(rk_expect_reals(given->start_margin, "start_margin", t->context, rows,
                               t->model->outputs));
        RK_MAKE(zeros, rk_zeros((size_t)t->model->outputs, sizeof *zeros));
        const rk_status status = rk_margins_start(t->margin, zeros, given->start_margin, NULL);
        free(zeros);
        return status;
    }
    if (!given->start_features)
        return rk_margins_start(t->margin, t->model->intercept, t->data->offset, NULL);
    rk_raw_features raw;
    RK_TRY(rk_forest_features(given->start_features, t->context, t->model->width, &raw));
    if (raw.rows != rows)
        return rk_fail(RK_ESHAPE, "train: 'start_features' has %lld rows, and the data set %lld",
                       (long long)raw.rows, (long long)rows);
    return rk_trainer_predict(t, &raw, t->data->offset, t->margin);
}

static uint64_t digest_of(const rk_trainer *t)
{
    const rk_model *model = t->model;
    const char *definition = rk_objective_definition(t->objective);
    uint64_t digest = rk_hash(t->settings.digest, definition, strlen(definition));
    digest = rk_hash(digest, model->intercept, (size_t)model->outputs * sizeof *model->intercept);
    return rk_hash(digest, &model->values, sizeof model->values);
}

static rk_status set_up(rk_trainer *t, const rk_training *given)
{
    RK_TRY(rk_shared(t->context, prepare(t, given)));
    RK_TRY(rk_ranks_agree_on(t->context, digest_of(t),
                             "their settings, objective, intercept or model"));
    if (!given->start && !given->intercept)
        RK_TRY(rk_trainer_find_intercept(t, t->model->intercept));
    RK_TRY(rk_shared(t->context, start_margins(t, given)));
    RK_TRY(rk_shared(t->context, rk_grower_new(&t->data->binned, &t->settings.growth, &t->grower)));
    return rk_context_agree(t->context, RK_OK, NULL);
}

rk_trainer *rk_trainer_new(const rk_training *training)
{
    rk_training given;
    if (rk_needed(training, "training") ||
        rk_read_sized(&given, sizeof given, training, "rk_training") ||
        rk_needed(given.data, "data"))
        return NULL;
    rk_context *context = given.data->binned.context;
    rk_trainer *t = rk_zeros(1, sizeof *t);
    if (!t) {
        rk_shared(context, RK_ENOMEM);
        return NULL;
    }
    t->context = context;
    if (set_up(t, &given) == RK_OK)
        return t;
    rk_trainer_free(t);
    return NULL;
}

void rk_trainer_free(rk_trainer *trainer)
{
    rk_trainer *t = trainer;
    if (!t)
        return;
    rk_grower_free(t->grower);
    rk_trainer_free_sets(t);
    rk_vector *const vectors[] = {t->weight,        t->repeated_weight, t->margin,
                                  t->pairs,         t->search.leaves,   t->search.trial,
                                  t->search.before, t->search.after};
    for (size_t v = 0; v < sizeof vectors / sizeof(rk_vector *); v++)
        rk_vector_free(vectors[v]);
    rk_model_free(t->model);
    rk_settings_clear(&t->settings);
    free(t);
}
