/* Every objective's gradient, beside its ceiling and XGBoost's: on one thread, all, and a GPU. */
#include "check.h"
#include "driver.h"
#include "session.h"

enum { CLASSES = 7, SMALL_ROWS = 1000, SMALL_CALLS = 100 };

static void time_gradient(session *s, workload work)
{
    bench_result result = {0};
    if (problem_prepare(&s->problem, &work) &&
        session_measure(s, target_of(&work, s->place), &result))
        bench_report(&result);
}

static void time_pairs(session *s, const char *objective)
{
    workload work = workload_named(objective, s->values, CLASSES);
    work.pairs = true;
    time_gradient(s, work);
}

static void time_objectives(session *s)
{
    /* Family by family, since those of one family can keep their vectors. */
    for (problem_family family = FAMILY_ELEMENT; family <= FAMILY_RANKING; family++) {
        const rk_objective_info *info = NULL;
        for (int k = 0; (info = rk_objective_list(k)); k++) {
            const workload work = workload_of(info, s->values, CLASSES);
            if (work.family == family && bench_begin("%s", info->name))
                time_gradient(s, work);
        }
        if (family == FAMILY_ELEMENT && bench_begin("binary:logistic-pairs"))
            time_pairs(s, "binary:logistic");
        if (family == FAMILY_CLASSES && bench_begin("multi:softprob-pairs"))
            time_pairs(s, "multi:softprob");
    }
}

/* ---- The cost of a call ---- */

static bool launch_and_wait(void *data)
{
    (void)data;
    return driver_launch_empty() && driver_wait();
}

static void time_small_call(problem *p)
{
    const workload work = workload_named("binary:logistic", SMALL_ROWS, 1);
    bench_job jobs[2] = {{problem_run, p, SMALL_CALLS}, {launch_and_wait, NULL, SMALL_CALLS}};
    const char *check = problem_prepare(p, &work) ? check_problem(p, false) : NULL;
    if (check && launch_and_wait(NULL) && bench_time(jobs, 2, 9))
        bench_report(
            &(bench_result){.value = 1e6 * jobs[0].seconds,
                            .unit = "us",
                            .noise = jobs[0].noise,
                            .check = check,
                            .rivals = {{"empty launch", 1e6 * jobs[1].seconds, BENCH_MULTIPLE, 1.25,
                                        "1,000 rows, synchronous"}}});
}

static void count_repeated_calls(session *s, const char *objective)
{
    enum { CALLS = 10 };
    const workload work = workload_named(objective, s->values, CLASSES);
    bench_result result = {
        .unit = "allocations and copies",
        .rivals = {{"calls", CALLS, BENCH_NONE_OF, 0, "allocations and copies on resident data"}},
        .counted = true};
    rk_counters change;
    if (!problem_prepare(&s->problem, &work) || !problem_count(&s->problem, CALLS, &change))
        return;
    result.value = (double)(change.allocations + change.copies);
    result.check = check_problem(&s->problem, false);
    if (result.check)
        bench_report(&result);
}

/* ---- The sections ---- */

static void bench_on_cpu(bench_place place)
{
    session s;
    if (session_open(&s, place))
        time_objectives(&s);
    session_close(&s);
}

void bench_one_thread(void)
{
    bench_on_cpu(ONE_THREAD);
}

void bench_all_threads(void)
{
    bench_on_cpu(ALL_THREADS);
}

void bench_gpu(void)
{
    session s;
    if (session_open(&s, DEVICE)) {
        time_objectives(&s);
        if (bench_begin("logistic-1000-rows"))
            time_small_call(&s.problem);
        if (bench_begin("resident-logistic"))
            count_repeated_calls(&s, "binary:logistic");
        if (bench_begin("resident-softmax"))
            count_repeated_calls(&s, "multi:softprob");
    }
    session_close(&s);
}
