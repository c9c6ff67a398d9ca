/* Runs a suite on the device that the command line names. */
#include "probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"

enum { EXIT_SKIPPED = 77, TEST_SECONDS = 300 };

static test_target target;
static Suite *suite;
static rk_context *shared;
static bool keep_shared; /* from one test to the next */

const char *test_devices(void)
{
    return target.devices;
}

bool test_on(const char *kind)
{
    return !strncmp(target.devices, kind, strlen(kind));
}

bool test_emulated(void)
{
    const char *emulator = getenv("ROWKERN_TEST_EMULATOR");
    return emulator && *emulator;
}

int test_device_count(void)
{
    return target.count;
}

rk_context *test_context_new(const rk_context_options *options)
{
    rk_context_options sized = options ? *options : (rk_context_options){0};
    sized.size = sizeof sized;
    return ASSERT_MADE(rk_context_new(target.devices, &sized));
}

rk_context *test_context(void)
{
    if (!shared)
        shared = test_context_new(NULL);
    return shared;
}

rk_counters test_counters(rk_context *context, const rk_counters *before)
{
    rk_counters now = {.size = sizeof now};
    ASSERT_OK(rk_context_get_counters(context, &now));
    if (before) {
        now.to_device_bytes -= before->to_device_bytes;
        now.to_host_bytes -= before->to_host_bytes;
        now.peer_bytes -= before->peer_bytes;
        now.local_bytes -= before->local_bytes;
        now.copies -= before->copies;
        now.launches -= before->launches;
        now.allocations -= before->allocations;
        now.evictions -= before->evictions;
        now.injected_faults -= before->injected_faults;
    }
    return now;
}

rk_memory_usage test_usage(rk_context *context, int device)
{
    rk_memory_usage usage = {.size = sizeof usage};
    ASSERT_OK(rk_memory_get_usage(context, device, &usage));
    return usage;
}

const char *test_required(const rk_objective_info *info)
{
    static char text[256];
    text[0] = '\0';
    for (const rk_parameter_info *const *p = info->parameters; *p; p++)
        if (!(*p)->fallback)
            snprintf(text + strlen(text), sizeof text - strlen(text), "%s=%s ", (*p)->name,
                     (*p)->type == RK_PARAMETER_INTEGER ? "3" : "0.3");
    return text;
}

/* Without fork, what a failed test left in the context would fail the next test too. */
static bool tidy = true;

static void set_up(void)
{
    if (!tidy)
        shared = NULL;
    tidy = false;
}

static void tear_down(void)
{
    if (shared) {
        ASSERT_OK(rk_context_inject(shared, NULL));
        ASSERT_OK(rk_wait(shared));
        for (int device = RK_HOST; device < target.count; device++) {
            const rk_memory_usage usage = test_usage(shared, device);
            ASSERT(usage.in_use == usage.other, "vectors are left on device %d", device);
        }
    }
    if (!keep_shared) {
        ASSERT_OK(rk_context_free(shared));
        shared = NULL;
    }
    test_remove_folder();
    tidy = true;
}

static int added;

void add_loop_test(const TTest *test, int count)
{
    TCase *tests = tcase_create(test->name);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_set_timeout(tests, TEST_SECONDS);
    tcase_add_loop_test(tests, test, 0, count);
    suite_add_tcase(suite, tests);
    added++;
}

void add_test(const TTest *test)
{
    add_loop_test(test, 1);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "host";
    const bool gpu = !strncmp(name, "cuda", 4);
    const char *choice = getenv("CK_FORK");
    const bool forks = choice ? strcmp(choice, "no") != 0 : !gpu;
    unsetenv("ROWKERN_DEVICES");

    /* Holding a GPU's primary context open makes every later context on it cheap. */
    rk_context *anchor = gpu && !forks ? rk_context_new("cuda", NULL) : NULL;
    keep_shared = anchor != NULL;
    target = test_probe(name, forks);
    if (target.missing[0]) {
        printf("%s: %s\n", name, target.missing);
        return target.broken ? EXIT_FAILURE : EXIT_SKIPPED;
    }

    if (anchor && target.count == 1) {
        rk_context *every_gpu = anchor;
        anchor = rk_context_new(target.devices, NULL);
        rk_context_free(every_gpu);
    }

    suite = suite_create(name);
    add_tests();
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, forks ? CK_FORK : CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    bool failed = srunner_ntests_failed(runner) || (added && !srunner_ntests_run(runner));
    srunner_free(runner);

    if (rk_context_free(shared) || rk_context_free(anchor)) {
        printf("%s\n", rk_last_error());
        failed = true;
    }
    if (failed)
        return EXIT_FAILURE;
    return added ? EXIT_SUCCESS : EXIT_SKIPPED;
}
