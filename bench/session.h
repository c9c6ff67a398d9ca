/* One place to compute in, and the rivals that a gradient meets there. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include "ceiling.h"
#include "targets.h"

typedef struct session {
    bench_place place;
    int64_t values; /* of a problem that is out of cache here */
    int rounds;     /* the fewest that are timed */
    problem problem;
    problem in_cache; /* on one thread */
    cpu_ceiling ceiling;
    char *copy_space; /* on the device */
    size_t copy_bytes;
} session;

/* Opens the place's context, or returns NULL as bench_open does. */
rk_context *session_context(bench_place place);

/* Close the session even if this fails. */
bool session_open(session *s, bench_place place);
void session_close(session *s);

/* Checks the gradient that the problem has just computed. Then times it beside its ceiling and its
 * peers, and fills in the figures and rivals of `result`. */
bool session_measure(session *s, speed_target target, bench_result *result);

#endif
