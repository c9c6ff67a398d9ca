/* What every suite uses. A suite is Check's START_TESTs and one add_tests():
 *
 *     START_TEST(fill_sets_every_value)
 *     {
 *         rk_vector *x = ASSERT_MADE(rk_vector_new(test_context(), RK_F32, 10, 1, NULL));
 *         ASSERT_OK(rk_vector_fill(x, 2));
 *         ...
 *     }
 *     END_TEST
 *
 *     void add_tests(void)
 *     {
 *         add_test(fill_sets_every_value);
 *     }
 *
 * `test_NAME sim:3` runs it on one device, and CK_RUN_CASE=fill_sets_every_value one test of it.
 */
#ifndef RK_TEST_H
#define RK_TEST_H

#include <check.h>
#include <rowkern.h>
#include <stdbool.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))

/* Whether AddressSanitizer is built in. */
#ifdef __has_feature
#define TEST_SANITIZED __has_feature(address_sanitizer)
#elif defined __SANITIZE_ADDRESS__
#define TEST_SANITIZED 1
#else
#define TEST_SANITIZED 0
#endif

/* Defined by the suite. It must not open a context. A run that adds nothing shows as skipped. */
void add_tests(void);

void add_test(const TTest *test);
/* Runs `test` with _i from 0 to count - 1. */
void add_loop_test(const TTest *test, int count);

/* ---- The devices of this run ---- */

/* For rk_context_new: "cpu" (with the level in ROWKERN_CPU_LEVEL), "sim:3", "cuda:0" ... */
const char *test_devices(void);
/* Whether their kind is "cpu", "sim" or "cuda". */
bool test_on(const char *kind);
/* Whether the tests run under qemu-user. */
bool test_emulated(void);
/* How many there are; 0 on the CPU. */
int test_device_count(void);

/* A context on them with default options, which the test must not free. Vectors left in it fail the
 * test. On a GPU, where contexts are slow to make, all tests share it, so compare counters with
 * their earlier values, and prefer it to a new context. */
rk_context *test_context(void);
/* One for the test to free. `options` may be NULL, and its size is set here. */
rk_context *test_context_new(const rk_context_options *options);

/* How the context's counters have grown since `before`; NULL gives their totals. */
rk_counters test_counters(rk_context *context, const rk_counters *before);
rk_memory_usage test_usage(rk_context *context, int device);

/* Text that sets the parameters that an objective requires: 3 for a count, and 0.3 for a real. It
 * lasts until the next call. */
const char *test_required(const rk_objective_info *info);

/* Runs a program with ROWKERN_DEVICES set to them. It must succeed. Returns what it printed, which
 * lasts until the next call. */
const char *test_run_program(const char *path);

/* ---- Assertions. Check's own make a system call when they pass; these suit inner loops. ---- */

#define ASSERT(condition, ...) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))

#define ASSERT_OK(call) test_status(__FILE__, __LINE__, #call, call, RK_OK, NULL)
/* The call returns `status`, with a message that holds each of the further strings. */
#define ASSERT_FAILS(call, ...) test_status(__FILE__, __LINE__, #call, call, __VA_ARGS__, NULL)

/* The same two for calls that return a handle. ASSERT_MADE yields it. */
#define ASSERT_MADE(call) test_made(__FILE__, __LINE__, #call, call)
#define ASSERT_NOT_MADE(call, ...) \
    test_status(__FILE__, __LINE__, #call, (call) ? RK_OK : rk_last_status(), __VA_ARGS__, NULL)

_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void test_status(const char *file, int line, const char *call, rk_status status, int expected, ...);
void *test_made(const char *file, int line, const char *call, void *handle);

/* ---- Seeded random numbers: test_random random = {seed}; ---- */

typedef struct test_random {
    uint64_t state;
} test_random;

uint64_t random_bits(test_random *random);
/* In [0, bound). */
int64_t random_below(test_random *random, int64_t bound);
/* In [low, high). */
double random_between(test_random *random, double low, double high);

#endif
