/* Ten times the rows, against time and memory. Each size has a context of its own, whose peak
 * counts the vectors and all that the objective works in. */
#include "check.h"
#include "session.h"

enum { CLASSES = 7, TIMES = 10 };

static double peak_megabytes(const problem *p, bench_place place)
{
    rk_memory_usage usage = {.size = sizeof usage};
    bench_ok(rk_memory_get_usage(p->context, place == DEVICE ? 0 : RK_HOST, &usage));
    return 1e-6 * (double)usage.peak;
}

/* Fills in the results for time and memory. Their `check` stays NULL after a failure. */
static void measure(const char *objective, bench_place place, bench_result results[2])
{
    workload work = workload_named(objective, ((int64_t)1 << bench.most) / TIMES, CLASSES);
    problem sizes[2] = {0};
    bench_job jobs[2];
    const char *check = "";
    for (int k = 0; check && k < 2; k++, work.rows *= TIMES) {
        sizes[k].context = session_context(place);
        check = sizes[k].context && problem_prepare(&sizes[k], &work)
                    ? check_problem(&sizes[k], false)
                    : NULL;
        jobs[k] = (bench_job){.run = problem_run, .data = &sizes[k]};
    }
    if (check && bench_time(jobs, 2, 5)) {
        results[0] = (bench_result){.value = 1e3 * jobs[1].seconds,
                                    .unit = "ms",
                                    .noise = jobs[1].noise,
                                    .check = check,
                                    .rivals = {{"a tenth", 1e3 * jobs[0].seconds, BENCH_MULTIPLE,
                                                TIMES + 1, "10 times the rows: time"}}};
        results[1] =
            (bench_result){.value = peak_megabytes(&sizes[1], place),
                           .unit = "MB",
                           .check = check,
                           .rivals = {{"a tenth", peak_megabytes(&sizes[0], place), BENCH_MULTIPLE,
                                       TIMES + 1, "10 times the rows: memory"}},
                           .counted = true};
    }
    problem_close(&sizes[0]);
    problem_close(&sizes[1]);
}

static void scale(bench_place place)
{
    static const char *const objectives[] = {"binary:logistic", "multi:softprob", "survival:aft",
                                             "rank:ndcg"};
    rk_context *context = session_context(place);
    for (size_t k = 0; context && k < sizeof objectives / sizeof *objectives; k++) {
        bench_result results[2] = {0};
        for (int part = 0; part < 2; part++) {
            if (!bench_begin("%s-%s", objectives[k], part ? "memory" : "time"))
                continue;
            if (!results[part].check)
                measure(objectives[k], place, results);
            if (results[part].check)
                bench_report(&results[part]);
        }
    }
    bench_ok(rk_context_free(context));
}

void bench_scaling_on_cpu(void)
{
    scale(ALL_THREADS);
}

void bench_scaling_on_gpu(void)
{
    scale(DEVICE);
}
