/* Training gives the same model, to the byte, on the GPU and on every CPU with FMA. */
#include "peer.h"
#include "training.h"

enum { TRAINED = 1200, ROUNDS = 5 };

/* A formula's name tells the table which labels to draw. */
static const struct {
    const char *objective, *parameters;
    const rk_setting *settings;
    bool plain; /* without weights and offsets */
    const char *loss;
    int64_t classes;
} jobs[] = {
    {"reg:squarederror", NULL,
     .settings = SETTINGS({"subsample", "0.7"}, {"colsample_bytree", "0.8"})},
    {"binary:logistic", "scale_pos_weight=3",
     .settings =
         SETTINGS({"colsample_bynode", "0.6"}, {"monotone_constraints", "(1, 0, 0, 0, 0)"})},
    {"binary:focal", "focal_gamma=1.5",
     .settings = SETTINGS({"leaf_search", "1"}, {"eval_metric", "auc"})},
    {"cross_entropy_lambda", NULL,
     .settings = SETTINGS({"grow_policy", "lossguide"}, {"max_leaves", "9"})},
    {"count:poisson", NULL, .settings = SETTINGS({"alpha", "0.5"}, {"max_delta_step", "0.7"})},
    {"reg:tweedie", NULL,
     .settings = SETTINGS({"leaf_search", "1"}, {"subsample", "0.5"}, {"seed", "7"})},
    {"reg:pseudohubererror", NULL,
     .settings = SETTINGS({"max_cat_to_onehot", "1"}, {"eval_metric", "rmse"})},
    {"reg:absoluteerror", NULL, .settings = SETTINGS({"subsample", "0.8"}, {"max_depth", "3"})},
    {"reg:quantileerror", "quantile_alpha=[0.1,0.5,0.9]", .settings = SETTINGS({"max_depth", "3"})},
    {"survival:aft", NULL, .settings = SETTINGS({"colsample_bylevel", "0.6"})},
    {"survival:cox", NULL, .settings = SETTINGS({"max_depth", "3"}), .plain = true},
    {"rank:ndcg", NULL, .settings = SETTINGS({"eval_metric", "ndcg@3"}), .plain = true},
    {"multiclassova", "num_class=3",
     .settings = SETTINGS({"subsample", "0.8"}, {"max_depth", "3"})},
    {"multi:softprob", "num_class=3",
     .settings = SETTINGS({"leaf_search", "1"}, {"eval_metric", "mlogloss"})},
    /* A device grows these trees together, here in lots of 9 and 8, and the CPU one by one. */
    {"multi:softprob", "num_class=17",
     .settings = SETTINGS({"max_depth", "2"}, {"subsample", "0.8"}, {"colsample_bytree", "0.7"}),
     .plain = true},
    {"multi:softprob", "num_class=4",
     .settings = SETTINGS({"max_depth", "4"}, {"max_leaves", "7"}, {"min_child_rows", "60"},
                          {"colsample_bynode", "0.7"})},
    {"multi:softprob", "num_class=70",
     .settings = SETTINGS({"multi_strategy", "multi_output_tree"}, {"max_depth", "2"}),
     .plain = true},
    {"binary focal", NULL, .settings = SETTINGS({"subsample", "0.8"}),
     .loss = "p = sigmoid(m); -y * (1 - p)^1.5 * log(p) - (1 - y) * p^1.5 * log(1 - p)"},
    {"log cosh", NULL, .settings = SETTINGS({"leaf_search", "1"}), .loss = "log(cosh(m - y))"},
    {"normal", NULL, .settings = SETTINGS({"max_depth", "3"}),
     .loss = "m1 + (y - m0)^2 / (2 * exp(2 * m1))"},
    {"multiclass", NULL, .settings = SETTINGS({"max_depth", "3"}), .loss = "-y * log(p)",
     .classes = 3},
};

typedef struct outcome {
    rk_model *model;
    double loss, metric;
} outcome;

static rk_objective *objective_of(int job)
{
    const rk_formula formula = {.size = sizeof formula,
                                .loss = jobs[job].loss,
                                .classes = jobs[job].classes,
                                .name = jobs[job].objective};
    return ASSERT_MADE(formula.loss ? rk_formula_new(&formula)
                                    : rk_objective_new(jobs[job].objective, jobs[job].parameters));
}

static outcome train(int job, rk_context *context)
{
    table *t = table_new(objective_of(job), MOST_ROWS);
    t->weighted = t->shifted = !jobs[job].plain;
    session s;
    session_open(&s, t, context, 0, TRAINED, TRAINED, MOST_ROWS, jobs[job].settings);
    ASSERT_OK(session_start(&s));
    ASSERT_OK(rk_trainer_round(s.trainer));
    const double first = trainer_info(s.trainer).scores[0];
    ASSERT_OK(rk_trainer_run(s.trainer, ROUNDS - 1));
    const rk_trainer_info info = trainer_info(s.trainer);
    const outcome result = {ASSERT_MADE(rk_trainer_model(s.trainer)), info.scores[0],
                            info.scores[info.metrics - 1]};
    ASSERT(result.loss != first, "%s: the later rounds changed nothing", jobs[job].objective);
    session_close(&s);
    table_free(t);
    return result;
}

/* `sim` runs this CPU's code, so it needs no FMA to be held against it. */
START_TEST(the_model_has_the_bytes_of_a_cpus)
{
    rk_context *peer = test_on("sim") ? ASSERT_MADE(rk_context_new("cpu", NULL)) : test_peer_new();
    const outcome here = train(_i, test_context()), there = train(_i, peer);
    assert_same_model(here.model, there.model, jobs[_i].objective);
    ASSERT(here.loss == there.loss && here.metric == there.metric, "%s: the scores differ",
           jobs[_i].objective);
    rk_model_free(here.model);
    rk_model_free(there.model);
    ASSERT_OK(rk_context_free(peer));
}
END_TEST

void add_tests(void)
{
    if (test_on("sim") || test_has_peer())
        add_loop_test(the_model_has_the_bytes_of_a_cpus, COUNT(jobs));
}
