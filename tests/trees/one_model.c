/* Training gives one model however the work is laid out, and whatever fails on the way. */
#include <math.h>
#include <stdlib.h>

#include "../cluster/team.h"
#include "sweep.h"
#include "training.h"

enum { TRAINED = 1200, ROUNDS = 3 };

static const struct {
    const char *objective, *parameters;
    bool plain; /* without weights and offsets */
    const rk_setting *settings;
    bool sparse;
} jobs[] = {
    {"quantile", "alpha=0.8", false,
     SETTINGS({"subsample", "0.8"}, {"max_depth", "2"}, {"eval_metric", "mae"}), false},
    {"multi:softprob", "num_class=3", false,
     SETTINGS({"grow_policy", "lossguide"}, {"max_leaves", "9"}, {"colsample_bynode", "0.6"},
              {"eval_metric", "auc"}),
     false},
    {"multi:softmax", "num_class=3", true,
     SETTINGS({"multi_strategy", "multi_output_tree"}, {"leaf_search", "1"},
              {"eval_metric", "mlogloss"}),
     false},
    {"rank:ndcg", NULL, true, SETTINGS({"max_cat_to_onehot", "1"}, {"eval_metric", "ndcg@3"}),
     false},
    {"reg:squarederror", NULL, false, SETTINGS({"max_depth", "3"}, {"eval_metric", "rmse"}), true},
};

typedef struct outcome {
    rk_model *model;
    double scores[2];
} outcome;

typedef struct job {
    table *table;
    const rk_setting *settings;
    int64_t share; /* of the rows, for each rank of open_share */
    outcome want;
    session sessions[RANKS];
} job;

static outcome outcome_of(const session *s)
{
    const rk_trainer_info info = trainer_info(s->trainer);
    return (outcome){ASSERT_MADE(rk_trainer_model(s->trainer)), {info.scores[0], info.scores[1]}};
}

static outcome train(const job *j, rk_context *context)
{
    session s;
    session_open(&s, j->table, context, 0, TRAINED, TRAINED, MOST_ROWS, j->settings);
    ASSERT_OK(session_start(&s));
    ASSERT_OK(rk_trainer_run(s.trainer, ROUNDS));
    const outcome result = outcome_of(&s);
    session_close(&s);
    return result;
}

/* What it should give is from one thread of the CPU, or one GPU. */
static job job_new(int index)
{
    job j = {.settings = jobs[index].settings};
    j.table = table_new(
        ASSERT_MADE(rk_objective_new(jobs[index].objective, jobs[index].parameters)), MOST_ROWS);
    j.table->weighted = j.table->shifted = !jobs[index].plain;
    for (int at = 0; jobs[index].sparse && at < MOST_ROWS * TABLE_WIDTH; at++)
        j.table->x[at] = at % 11 ? NAN : j.table->x[at];
    const rk_context_options options = {.size = sizeof options, .threads = 1};
    rk_context *context = ASSERT_MADE(rk_context_new(test_on("cuda") ? "cuda:0" : "cpu", &options));
    j.want = train(&j, context);
    ASSERT_OK(rk_context_free(context));
    return j;
}

static void job_free(job *j)
{
    rk_model_free(j->want.model);
    table_free(j->table);
}

static void expect(const job *j, outcome got, const char *what)
{
    assert_same_model(got.model, j->want.model, what);
    ASSERT(got.scores[0] == j->want.scores[0] && got.scores[1] == j->want.scores[1],
           "%s: the scores differ", what);
    rk_model_free(got.model);
}

START_TEST(for_any_threads_shards_and_memory_limit)
{
    job j = job_new(_i);
    const rk_context_options options[] = {{.threads = 3}, {.memory_limit = 96 << 10}};
    for (int o = 0; o < (test_on("sim") ? 2 : 1); o++) {
        rk_context *context = test_context_new(&options[o]);
        expect(&j, train(&j, context), o ? "within a limit" : "on three threads");
        ASSERT_OK(rk_context_free(context));
    }
    job_free(&j);
}
END_TEST

/* ---- Ranks, of which one has no rows ---- */

static rk_status open_part(member *self, void *data)
{
    static const int64_t cuts[] = {0, 310, 310, 1190, TRAINED},
                         held[] = {TRAINED, 1300, 1500, 1500, MOST_ROWS};
    job *j = data;
    const int r = self->rank;
    session_open(&j->sessions[r], j->table, self->context, cuts[r], cuts[r + 1], held[r],
                 held[r + 1], j->settings);
    return RK_OK;
}

static rk_status train_part(member *self, void *data)
{
    session *s = &((job *)data)->sessions[self->rank];
    const rk_status status = session_start(s);
    return status == RK_OK ? rk_trainer_run(s->trainer, ROUNDS) : status;
}

static rk_status one_more_round(member *self, void *data)
{
    return rk_trainer_round(((job *)data)->sessions[self->rank].trainer);
}

static void close_parts(job *j, team *t)
{
    for (int rank = 0; rank < RANKS; rank++)
        session_close(&j->sessions[rank]);
    team_free(t);
    job_free(j);
}

static int only_once(void *done)
{
    return !(*(int *)done)++;
}

START_TEST(for_any_ranks)
{
    job j = job_new(_i);
    team *t = team_new();
    team_run(t, open_part, &j);
    team_run(t, train_part, &j);
    team_expect(t, RK_OK, "", "");
    for (int rank = 0; rank < RANKS; rank++)
        expect(&j, outcome_of(&j.sessions[rank]), "on ranks");

    j.sessions[3].training.settings = SETTINGS({"eta", "0.2"});
    team_run(t, train_part, &j);
    team_expect(t, RK_EINVAL, "", "the ranks differ");
    j.sessions[3].training.settings = SETTINGS({"eta", "-1"});
    team_run(t, train_part, &j);
    team_expect(t, RK_EINVAL, "rank 3", "'eta'");

    int done = 0;
    j.sessions[3].training.settings = j.settings;
    j.sessions[1].training.interrupted = only_once;
    j.sessions[1].training.user = &done;
    for (int rank = 0; rank < RANKS; rank++)
        j.sessions[rank].training.intercept = model_info(j.want.model).intercept;
    team_run(t, train_part, &j);
    team_expect(t, RK_EINTERRUPTED, "rank 1", "interrupted");
    for (int round = 0; round < ROUNDS; round++)
        team_run(t, one_more_round, &j);
    expect(&j, outcome_of(&j.sessions[0]), "after an interruption");
    close_parts(&j, t);
}
END_TEST

static rk_status open_share(member *self, void *data)
{
    job *j = data;
    const int64_t begin = self->rank * j->share, end = begin + j->share;
    session_open(&j->sessions[self->rank], j->table, self->context, begin, end, begin, end,
                 j->settings);
    return RK_OK;
}

/* For dense data and for sparse. The trees are shallow, so that both take the same steps. */
START_TEST(the_bytes_between_ranks_do_not_grow_with_the_rows)
{
    int64_t bytes[2];
    for (int more = 0; more < 2; more++) {
        job j = job_new(COUNT(jobs) - 1 - _i);
        j.settings = SETTINGS({"max_depth", "2"}, {"min_child_weight", "0"});
        j.share = MOST_ROWS / RANKS / (2 - more);
        team *t = team_new();
        team_run(t, open_share, &j);
        team_run(t, train_part, &j);
        team_run(t, one_more_round, &j);
        team_expect(t, RK_OK, "", "");
        bytes[more] = t->members[0].bytes;
        close_parts(&j, t);
    }
    ck_assert_int_gt(bytes[0], 0);
    ck_assert_int_eq(bytes[0], bytes[1]);
}
END_TEST

/* ---- Failures ---- */

static void expect_whole_rounds(const job *j, const rk_trainer *trainer)
{
    const rk_model *model = trainer_info(trainer).model;
    rk_model *want = ASSERT_MADE(rk_model_slice(j->want.model, 0, model_info(model).rounds));
    assert_same_model(model, want, "after a failure");
    rk_model_free(want);
}

/* A sample of the operations. A long run fails each of the first job's, and samples all the jobs.
 */
static int64_t stride(int index)
{
    return getenv("EVERY_CALL") && index == 0 ? 1 : 13;
}

START_TEST(a_rank_that_fails_leaves_none_waiting)
{
    job j = job_new(_i);
    team *t = team_new();
    team_run(t, open_part, &j);
    rk_context *context = t->members[2].context;
    rk_fault fault = {.size = sizeof fault, .operations = RK_FAULT_ANY};
    int failures = 0;
    for (bool struck = true; struck;
         fault.after += 1 + (stride(_i) - 1) * (1 + fault.after / 100)) {
        const rk_counters before = test_counters(context, NULL);
        ASSERT_OK(rk_context_inject(context, &fault));
        team_run(t, train_part, &j);
        ASSERT_OK(rk_context_inject(context, NULL));
        struck = test_counters(context, &before).injected_faults > 0;
        const rk_status status = t->members[2].status;
        team_expect(t, status, "", status ? "rank 2" : "");
        failures += status != RK_OK;
        for (int rank = 0; rank < RANKS && j.sessions[0].trainer; rank++)
            expect_whole_rounds(&j, j.sessions[rank].trainer);
    }
    ck_assert_int_gt(failures, 5);
    close_parts(&j, t);
}
END_TEST

/* Takes the model so far to ROUNDS rounds. */
static rk_status resume(const job *j, session *s, rk_model **so_far)
{
    if (s->trainer) {
        expect_whole_rounds(j, s->trainer);
        s->training.start = *so_far = ASSERT_MADE(rk_trainer_model(s->trainer));
        s->training.start_features = &s->rows.features;
    }
    const rk_status status = session_start(s);
    return status ? status
                  : rk_trainer_run(s->trainer, ROUNDS - (*so_far ? model_info(*so_far).rounds : 0));
}

START_TEST(after_any_failure_the_model_so_far_continues_to_the_same_one)
{
    job j = job_new(_i);
    for (sweep w = {.name = jobs[_i].objective}; sweep_next(&w);) {
        session s;
        rk_model *so_far = NULL;
        session_open(&s, j.table, w.context, 0, TRAINED, TRAINED, MOST_ROWS, j.settings);
        SWEEP(&w, resume(&j, &s, &so_far));
        expect(&j, outcome_of(&s), "resumed");
        rk_model_free(so_far);
        session_close(&s);
        w.fault.after += (stride(_i) - 1) * (1 + w.fault.after / 50);
    }
    job_free(&j);
}
END_TEST

/* One simulated device has every kind of fault, and the fewest places for one. */
void add_tests(void)
{
    if (!test_on("sim") || test_device_count() > 1) {
        add_loop_test(for_any_threads_shards_and_memory_limit, COUNT(jobs));
        add_loop_test(for_any_ranks, COUNT(jobs));
        if (test_on("cpu"))
            add_loop_test(the_bytes_between_ranks_do_not_grow_with_the_rows, 2);
        return;
    }
    add_loop_test(a_rank_that_fails_leaves_none_waiting, stride(0) > 1 ? 2 : COUNT(jobs));
    add_loop_test(after_any_failure_the_model_so_far_continues_to_the_same_one,
                  stride(0) > 1 ? 1 : COUNT(jobs));
}
