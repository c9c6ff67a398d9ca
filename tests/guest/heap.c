/* The C library runs out of memory: at each call in turn, once or for good. That reaches what
 * rk_fault cannot, which is all that belongs to no context, and the simulated machine itself. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "test.h"

static int successes = -1; /* before the failure; negative for none */
static bool lasting, struck;

static bool fails(void)
{
    if (successes < 0 || (struck && !lasting) || (!struck && successes-- > 0))
        return false;
    successes = 0;
    errno = ENOMEM;
    return struck = true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#define FAILING(type, name, parameters, arguments, failure) \
    type __real_##name parameters;                          \
    type __wrap_##name parameters;                          \
    type __wrap_##name parameters                           \
    {                                                       \
        return fails() ? failure : __real_##name arguments; \
    }
FAILING(void *, malloc, (size_t a), (a), NULL)
FAILING(void *, calloc, (size_t a, size_t b), (a, b), NULL)
FAILING(void *, realloc, (void *a, size_t b), (a, b), NULL)
FAILING(void *, aligned_alloc, (size_t a, size_t b), (a, b), NULL)
FAILING(int, posix_memalign, (void **a, size_t b, size_t c), (a, b, c), ENOMEM)
FAILING(FILE *, open_memstream, (char **a, size_t *b), (a, b), NULL)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

/* The gradient of either objective is 0.25 above the label and -0.75 below it. */
static rk_status check_gradient(rk_context *context, const rk_objective *objective)
{
    float margins[] = {3, -2, 5}, labels[] = {1, 1, 1}, pairs[6];
    char report[2000];
    rk_vector *margin = rk_vector_wrap(context, RK_F32, 3, 1, margins, NULL);
    rk_vector *label = margin ? rk_vector_wrap(context, RK_F32, 3, 1, labels, NULL) : NULL;
    rk_vector *out = label ? rk_vector_new(context, RK_F32, 3, 2, NULL) : NULL;
    const rk_targets targets = {.size = sizeof targets, .label = label};
    rk_status status = rk_last_status();
    if (out)
        status = rk_objective_gradient(objective, margin, &targets, out, out, NULL);
    if (status == RK_OK)
        status = rk_vector_gather(out, 0, 3, pairs);
    ASSERT(status || (pairs[0] == 0.25F && pairs[2] == -0.75F && pairs[4] == 0.25F),
           "the gradient is %g, %g, %g", pairs[0], pairs[2], pairs[4]);
    ASSERT(rk_memory_report(context, report, sizeof report) > 0, "no report");
    ASSERT(!rk_vector_free(margin) && !rk_vector_free(label) && !rk_vector_free(out), "%s",
           rk_last_error());
    return status;
}

static rk_status use_objective(const char *allocator, rk_objective *objective)
{
    const rk_context_options options = {.size = sizeof options, .allocator = allocator};
    rk_context *context = objective ? rk_context_new(test_devices(), &options) : NULL;
    const rk_status status = context ? check_gradient(context, objective) : rk_last_status();
    ASSERT_OK(rk_context_free(context));
    rk_objective_free(objective);
    return status;
}

static rk_status use_a_built_in(void)
{
    return use_objective("pool", rk_objective_new("quantile", "alpha=0.75"));
}

static rk_status use_a_formula(void)
{
    const rk_formula pinball = {.size = sizeof pinball,
                                .loss = "max(a * (y - m), (1 - a) * (m - y))",
                                .hessian = "1",
                                .parameters = "a=0.75",
                                .flags = RK_FORMULA_INTERPRET};
    return use_objective("async", rk_formula_new(&pinball));
}

static rk_status read_a_list(void)
{
    rk_objective *objective = rk_objective_new("reg:quantileerror", "quantile_alpha=[0.1, 0.2]");
    if (!objective)
        return rk_last_status();
    ASSERT(!strcmp(rk_objective_parameters(objective), "quantile_alpha=[0.1,0.2]"), "misread");
    rk_objective_free(objective);
    return RK_OK;
}

static rk_status read_a_program(void)
{
    rk_program *program = rk_program_new("RK_KERNEL(one, RK_OUT(float, y)) { *y = 1; }", NULL);
    if (!program)
        return rk_last_status();
    ASSERT(rk_program_kernel(program, "one"), "%s", rk_last_error());
    rk_program_free(program);
    return RK_OK;
}

static rk_status (*const jobs[])(void) = {use_a_built_in, use_a_formula, read_a_list,
                                          read_a_program};

START_TEST(a_job_succeeds_or_is_out_of_memory)
{
    rk_status (*const job)(void) = jobs[_i / 2];
    setenv("ROWKERN_TRACE", test_path("timeline"), 1);
    ASSERT_OK(job());
    lasting = _i % 2;
    int step = 0, refusals = 0;
    do {
        struck = false;
        successes = step++;
        const rk_status status = job();
        successes = -1;
        ASSERT(status == RK_OK || (struck && status == RK_ENOMEM),
               "failing call %d gives status %d: %s", step, status, rk_last_error());
        refusals += status != RK_OK;
    } while (struck);
    ck_assert_int_gt(refusals, 1);
}
END_TEST

void add_tests(void)
{
    /* The last two use no device. */
    add_loop_test(a_job_succeeds_or_is_out_of_memory, 2 * (test_device_count() ? 2 : COUNT(jobs)));
}
