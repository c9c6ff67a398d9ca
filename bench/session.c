#include "session.h"

#include "check.h"
#include "cub.h"
#include "driver.h"
#include "xgboost.h"

#include <math.h>
#include <string.h>

enum { IN_CACHE_VALUES = 1 << 15, IN_CACHE_CALLS = 20 };

rk_context *session_context(bench_place place)
{
    const rk_context_options options = {.size = sizeof options,
                                        .threads = place == ONE_THREAD ? 1 : bench.threads};
    return bench_open(place == DEVICE ? bench.devices : "cpu", &options);
}

bool session_open(session *s, bench_place place)
{
    const int power = bench.tiny ? 13 : place == ONE_THREAD ? 24 : 26;
    *s = (session){.place = place,
                   .values = (int64_t)1 << (power < bench.most ? power : bench.most),
                   .rounds = 3,
                   .problem = {.context = session_context(place)},
                   .ceiling = {.problem = &s->problem}};
    return s->problem.context && (place != DEVICE || driver_open(s->problem.context));
}

void session_close(session *s)
{
    driver_free(s->copy_space);
    problem_close(&s->in_cache);
    problem_close(&s->problem);
}

/* A copy reads and writes, so half of the bytes make the same traffic. */
static bool copy_on_device(void *data)
{
    const session *s = data;
    const size_t half = (size_t)workload_bytes(&s->problem.work) / 512 * 256;
    return driver_copy(s->copy_space + half, s->copy_space, half) && driver_wait();
}

static bool prepare_ceiling(session *s, bench_job *job)
{
    if (s->place != DEVICE) {
        *job = (bench_job){.run = ceiling_run, .data = &s->ceiling};
        return ceiling_tune(&s->ceiling);
    }
    const size_t bytes = (size_t)workload_bytes(&s->problem.work);
    if (bytes > s->copy_bytes) {
        driver_free(s->copy_space);
        s->copy_space = driver_allocate(bytes);
        s->copy_bytes = s->copy_space ? bytes : 0;
    }
    *job = (bench_job){.run = copy_on_device, .data = s};
    return s->copy_space && copy_on_device(s);
}

/* The milliseconds that the problem would take if every thread ran as one does in cache; or 0. */
static double time_in_cache(session *s)
{
    const workload *work = &s->problem.work;
    const rk_context_options options = {.size = sizeof options, .threads = 1};
    rk_context_info info = {.size = sizeof info};
    rk_context_get_info(s->problem.context, &info);
    if (!s->in_cache.context && !(s->in_cache.context = rk_context_new("cpu", &options)))
        return bench_ok(rk_last_status());

    workload small = *work;
    small.rows = (IN_CACHE_VALUES + work->width - 1) / work->width;
    bench_job job = {
        .run = problem_run, .data = &s->in_cache, .calls = bench.tiny ? 1 : IN_CACHE_CALLS};
    if (!problem_prepare(&s->in_cache, &small) || !check_problem(&s->in_cache, false) ||
        !bench_time(&job, 1, 3))
        return 0;
    return 1e3 * job.seconds * (double)work->rows / (double)small.rows / info.threads;
}

/* Short calls are timed several at a time, which also lets them find their data in cache. */
static int calls_for(const session *s)
{
    const workload *work = &s->problem.work;
    const double values = s->place == DEVICE        ? 1 << 23
                          : s->place == ALL_THREADS ? 1 << 21
                                                    : 1 << 18;
    if (bench.tiny || work->family >= FAMILY_COX)
        return 1;
    return (int)fmax(1, fmin(50, values / (double)(work->rows * work->width)));
}

static bench_rival peer(const char *name, bench_job job)
{
    return (bench_rival){name, 1e3 * job.seconds, BENCH_PEER, .noise = job.noise};
}

bool session_measure(session *s, speed_target target, bench_result *result)
{
    problem *p = &s->problem;
    const bool with_xgboost = xgboost_prepare(p, &result->note);
    result->check = check_problem(p, with_xgboost);
    bench_job jobs[3] = {{.run = problem_run, .data = p}};
    const bool for_cub = s->place == DEVICE && !bench.no_peers && cub_serves(&p->work);
    if (!result->check || !prepare_ceiling(s, &jobs[1]) || (for_cub && !cub_prepare(p, &jobs[2])))
        return false;
    jobs[0].calls = jobs[1].calls = jobs[2].calls = calls_for(s);
    if (!bench_time(jobs, jobs[2].run ? 3 : 2, s->rounds))
        return false;
    result->unit = "ms";
    result->value = 1e3 * jobs[0].seconds;
    result->noise = jobs[0].noise;
    result->bytes_per_second = workload_bytes(&p->work) / jobs[0].seconds;
    result->either = target.either;

    bench_rival *rival = result->rivals, *bound = rival;
    *rival++ =
        (bench_rival){s->place == DEVICE ? "copy" : "ceiling", 1e3 * jobs[1].seconds, BENCH_SHARE};
    if (target.or_in_cache) {
        *rival = (bench_rival){"in cache", time_in_cache(s), BENCH_SHARE};
        if (rival->value == 0)
            return false;
        bound = rival->value > bound->value ? rival : bound;
        rival++;
    }
    bound->target = target.share;
    bound->goal = target.goal;

    if (strcmp(p->work.info->library, "xgboost") == 0 && !bench.no_peers) {
        const bench_job theirs =
            with_xgboost ? xgboost_time(jobs[0].calls, &result->note) : (bench_job){0};
        if (target.speedup > 0)
            *rival++ = (bench_rival){xgboost_name(), 1e3 * theirs.seconds, BENCH_SPEEDUP,
                                     target.speedup, target.goal};
        if (!target.either)
            *rival++ = peer(xgboost_name(), theirs);
    } else if (target.speedup > 0) {
        *rival++ = (bench_rival){xgboost_name(), 0, BENCH_SPEEDUP, target.speedup, target.goal};
    }
    if (for_cub)
        *rival = peer(cub_name(), jobs[2]);
    return true;
}
