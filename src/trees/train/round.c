/* A round of boosting, and early stopping. */
#include <float.h>
#include <math.h>

#include "../ranks.h"
#include "trainer.h"

static rk_status grow(rk_trainer *t, int64_t round, int32_t output, int32_t count, rk_tree *trees)
{
    RK_TRY(rk_grower_grow(t->grower, t->pairs, t->row_weight, round, output, count, trees));
    /* A missing category goes where an unseen one does. */
    for (rk_tree *tree = trees; tree < trees + count; tree++)
        for (int32_t n = 0; n < tree->count; n++)
            tree->nodes[n].missing_left |= tree->nodes[n].set_words > 0;
    if (t->searches)
        RK_TRY(rk_trainer_search_leaves(t, trees, output));
    RK_TRY(rk_shared(t->context, rk_grower_add(t->grower, trees, t->margin)));
    for (int32_t k = 0; k < count; k++)
        RK_TRY(rk_shared(t->context, rk_model_append(t->model, &trees[k])));
    return RK_OK;
}

static rk_status boost(rk_trainer *t, int64_t round)
{
    const int32_t all = rk_model_trees_per_round(t->model),
                  most = rk_grower_trees_at_once(t->grower);
    for (int32_t output = 0; output < all; output += most) {
        const int32_t count = all - output < most ? all - output : most;
        rk_tree trees[RK_MOST_TREES_AT_ONCE];
        const rk_status status = grow(t, round, output, count, trees);
        for (int32_t k = 0; k < count; k++)
            rk_tree_clear(&trees[k]);
        RK_TRY(status);
    }
    RK_TRY(rk_trainer_score(t));
    return rk_context_agree(t->context, RK_OK, NULL);
}

/* The set that early stopping watches, or -1. */
static int32_t watched(const rk_trainer *t)
{
    int32_t set = t->set_count - 1;
    while (set >= 0 && !t->sets[set].held_out)
        set--;
    return set;
}

static void record(rk_trainer *t)
{
    const int32_t metrics = t->settings.metric_count, set = watched(t);
    double *scores = t->new_scores;
    t->new_scores = t->scores;
    t->scores = scores;
    const double score = set < 0 ? NAN : scores[set * metrics + metrics - 1];
    const bool better =
        t->settings.metrics[metrics - 1].maximized ? score > t->best_score : score < t->best_score;
    if (better || isnan(t->best_score)) {
        t->best_score = score;
        t->best_rounds = rk_model_rounds(t->model);
    }
}

static bool stopped(const rk_trainer *t)
{
    const int64_t patience = t->settings.patience;
    return patience && rk_model_rounds(t->model) - t->best_rounds >= patience;
}

rk_status rk_trainer_round(rk_trainer *trainer)
{
    rk_trainer *t = trainer;
    RK_TRY(rk_needed(t, "trainer"));
    if (t->spoilt)
        return rk_fail(RK_EINVAL,
                       "train: a round has failed; continue the model with a new trainer");
    if (t->settings.patience && watched(t) < 0)
        return rk_fail(RK_EINVAL,
                       "train: 'early_stopping_rounds' needs an evaluation set to watch");
    RK_TRY(rk_trainer_may_go_on(t));
    /* Nothing is lost if this fails, as it does where another rank was interrupted. A process that
     * is alone need not wait for it: its bad rows surface with the first tree. */
    rk_context_info info = {.size = sizeof info};
    RK_TRY(rk_context_get_info(t->context, &info));
    const rk_run_options options = {.size = sizeof options,
                                    .flags = info.devices && info.ranks == 1 ? RK_ASYNC : 0};
    RK_TRY(rk_objective_boosting_gradient(t->objective, t->margin, &t->targets, t->pairs, t->pairs,
                                          &options));
    const int64_t trees = t->model->tree_count;
    const rk_status status = boost(t, rk_model_rounds(t->model));
    t->started = true;
    t->spoilt = status != RK_OK;
    if (t->spoilt)
        rk_model_truncate(t->model, trees);
    else
        record(t);
    return status;
}

rk_status rk_trainer_run(rk_trainer *trainer, int64_t rounds)
{
    RK_TRY(rk_needed(trainer, "trainer"));
    if (rounds < 0)
        return rk_fail(RK_EINVAL, "train: 'rounds' must not be negative, got %lld",
                       (long long)rounds);
    for (int64_t round = 0; round < rounds && !stopped(trainer); round++)
        RK_TRY(rk_trainer_round(trainer));
    return RK_OK;
}

rk_status rk_trainer_set_eta(rk_trainer *trainer, double eta)
{
    RK_TRY(rk_needed(trainer, "trainer"));
    RK_TRY(rk_ranks_agree_on(trainer->context, rk_hash(0, &eta, sizeof eta), "their 'eta'"));
    if (!(eta >= 0 && eta <= FLT_MAX))
        return rk_fail(RK_EINVAL, "'eta' must be a number in [0, %g], got %g", FLT_MAX, eta);
    trainer->settings.growth.eta = eta;
    rk_grower_set_eta(trainer->grower, eta);
    return RK_OK;
}

rk_status rk_trainer_get_info(const rk_trainer *trainer, rk_trainer_info *info)
{
    const rk_trainer *t = trainer;
    RK_TRY(rk_needed(t, "trainer"));
    const rk_trainer_info ours = {.size = sizeof ours,
                                  .model = t->model,
                                  .sets = t->set_count,
                                  .metrics = t->settings.metric_count,
                                  .metric_names = t->metric_names,
                                  .scores = t->scores,
                                  .best_rounds = t->best_rounds,
                                  .best_score = t->best_score,
                                  .stopped = stopped(t)};
    return rk_write_sized(info, &ours, sizeof ours, "rk_trainer_info");
}

rk_model *rk_trainer_model(const rk_trainer *trainer)
{
    const rk_trainer *t = trainer;
    if (rk_needed(t, "trainer"))
        return NULL;
    return rk_model_slice(t->model, 0,
                          t->settings.patience ? t->best_rounds : rk_model_rounds(t->model));
}
