/* The `cuda` device over a mock driver: start-up, contexts, failures and grids. Each test has a
 * process of its own, in which the mock takes the name libcuda.so.1 before rowkern asks for it. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mock_driver.h"
#include "raw.h"

static mock_state *mock;

static void load_mock(void)
{
    void *library = dlopen(MOCK_DRIVER, RTLD_NOW);
    ASSERT(library, "%s", dlerror());
    mock = dlsym(library, "mock");
}

static rk_context *open_on_mock(const char *devices)
{
    load_mock();
    return ASSERT_MADE(rk_context_new(devices, NULL));
}

static void assert_clean(void)
{
    ck_assert_int_eq(mock->misuses, 0);
    ck_assert_int_eq(mock->depth, 0);
    ck_assert_int_eq(mock->objects, 0);
}

static void close_cleanly(rk_context *context)
{
    ASSERT_OK(rk_context_free(context));
    assert_clean();
}

/* ---- Start-up ---- */

static void assert_no_gpu(const char *reason)
{
    rk_context_info info = {.size = sizeof info};
    ASSERT_NOT_MADE(rk_context_new("cuda", NULL), RK_ENODEVICE, reason);
    ASSERT_NOT_MADE(rk_context_new("cuda:0", NULL), RK_ENODEVICE, reason);
    rk_context *context = ASSERT_MADE(rk_context_new("auto", NULL));
    ASSERT_OK(rk_context_get_info(context, &info));
    ck_assert_str_eq(info.kind, "cpu");
    ASSERT(strstr(info.reason, reason), "the reason is '%s'", info.reason);
    ASSERT_OK(rk_context_free(context));
}

START_TEST(a_missing_driver_is_named)
{
    assert_no_gpu("no CUDA driver: libcuda.so.1");
}
END_TEST

static const struct {
    const char *reason;
    CUresult init;
    int version, architecture;
} bad_starts[] = {
    {"stub", CUDA_ERROR_STUB_LIBRARY, 0, 90},
    {"no device", CUDA_ERROR_NO_DEVICE, CUDA_VERSION, 90},
    {"kernel module (error 803)", CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, CUDA_VERSION, 90},
    {"fork", CUDA_ERROR_NOT_INITIALIZED, CUDA_VERSION, 90},
    {"too old: it supports CUDA 11.4", CUDA_SUCCESS, 11040, 90},
    {"too old: it is sm_70", CUDA_SUCCESS, CUDA_VERSION, 70},
};

START_TEST(a_bad_start_gives_the_true_reason)
{
    load_mock();
    mock->gpus = 1;
    mock->init = bad_starts[_i].init;
    mock->version = bad_starts[_i].version;
    mock->architecture[0] = bad_starts[_i].architecture;
    assert_no_gpu(bad_starts[_i].reason);
    assert_clean();
}
END_TEST

START_TEST(device_strings_are_checked)
{
    static const char *const bad[] = {"cuda:",    "cuda:a",    "cuda:-1",         "cuda:0,",
                                      "cuda:0 1", "cuda:0,,1", "cuda:99999999999"};
    load_mock();
    for (int i = 0; i < COUNT(bad); i++)
        ASSERT_NOT_MADE(rk_context_new(bad[i], NULL), RK_EINVAL, bad[i]);
    ASSERT_NOT_MADE(rk_context_new("cuda:0,3", NULL), RK_ENODEVICE, "no cuda:3", "3 devices");
    char many[128] = "cuda:0";
    for (size_t i = 0; i < RK_MAX_DEVICES; i++)
        memcpy(many + strlen("cuda:0") + 2 * i, ",0", sizeof ",0");
    ASSERT_NOT_MADE(rk_context_new(many, NULL), RK_EINVAL, "at most 32");
    ck_assert_int_eq(mock->contexts_made[0], 0);
}
END_TEST

START_TEST(plain_cuda_passes_over_old_gpus)
{
    load_mock();
    mock->architecture[0] = 61;
    rk_context *context = open_on_mock(_i ? "auto" : "cuda");
    ck_assert_int_eq(context->platform.count, 2);
    ck_assert_str_eq(context->platform.devices[0].name, "cuda:1 (Mock)");
    ck_assert_int_eq(mock->contexts_made[0], 0);
    close_cleanly(context);
}
END_TEST

/* Another process holds one GPU in exclusive mode, or has filled it. */
START_TEST(a_gpu_that_will_not_open_is_passed_over_unless_it_is_named)
{
    const int taken = _i % MOCK_GPUS;
    const bool full = _i >= MOCK_GPUS;
    load_mock();
    mock->opening[taken] = full ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_DEVICE_UNAVAILABLE;
    rk_context *context = open_on_mock(full ? "cuda" : "auto");
    ck_assert_int_eq(context->platform.count, 2);
    for (int d = 0; d < 2; d++)
        ck_assert_int_eq(context->platform.devices[d].ordinal, d + (d >= taken));
    char words[32];
    snprintf(words, sizeof words, "passed over cuda:%d", taken);
    ASSERT(strstr(context->reason, words), "the reason is '%s'", context->reason);
    close_cleanly(context);
    ASSERT_NOT_MADE(rk_context_new("cuda:0,1,2", NULL), full ? RK_ENOMEM : RK_ENODEVICE,
                    "opening it");
    assert_clean();
}
END_TEST

START_TEST(gpus_that_are_all_taken_are_named)
{
    load_mock();
    for (int gpu = 0; gpu < MOCK_GPUS; gpu++)
        mock->opening[gpu] = CUDA_ERROR_DEVICE_UNAVAILABLE;
    assert_no_gpu("CUDA error 46");
    assert_clean();
}
END_TEST

/* ---- Contexts and failures ---- */

static const rk_arg arguments[] = {
    {.name = "x", .role = RK_ROLE_INOUT, .type = RK_F32},
    {.name = "total", .role = RK_ROLE_SUM, .extent = RK_PER_ROW, .type = RK_F32}};

static rk_kernel kernel_of(int shape, bool folds)
{
    return (rk_kernel){.abi = RK_KERNEL_ABI,
                       .shape = shape,
                       .name = folds ? "folding" : "plain",
                       .args = arguments,
                       .arg_count = 1 + folds,
                       .cuda_image = "image"};
}

/* Goes through host, peer and local copies, and a launch. */
static rk_status exercise(rk_context *context)
{
    const rk_distribution last = {.size = sizeof last,
                                  .devices = 1U << (context->platform.count - 1)};
    const rk_kernel kernel = kernel_of(RK_SHAPE_ELEMENT, false);
    float values[100] = {0};
    rk_vector *x = rk_vector_new(context, RK_F32, COUNT(values), 1, NULL);
    rk_status status = x ? rk_vector_scatter(x, 0, COUNT(values), values) : rk_last_status();
    if (status == RK_OK)
        status = rk_transform(context, &kernel, rk_rows(0, COUNT(values)), &x, NULL);
    if (status == RK_OK)
        status = rk_vector_reshard(x, &last);
    if (status == RK_OK)
        status = rk_vector_gather(x, 0, COUNT(values), values);
    ASSERT_OK(rk_vector_free(x));
    return status;
}

START_TEST(only_the_named_gpus_get_contexts)
{
    float value = 0;
    rk_context *cpu = open_on_mock("cpu");
    ASSERT_OK(rk_vector_free(ASSERT_MADE(rk_vector_wrap(cpu, RK_F32, 1, 1, &value, NULL))));
    close_cleanly(cpu);
    ck_assert(!mock->started);

    rk_context *context = open_on_mock("cuda:1,1,2");
    ASSERT_OK(exercise(context));
    ck_assert_ptr_ne(context->platform.devices[0].native, context->platform.devices[1].native);
    close_cleanly(context);
    const int *made = mock->contexts_made;
    ck_assert(made[0] == 0 && made[1] == 2 && made[2] == 1);
}
END_TEST

START_TEST(an_address_tells_its_gpu)
{
    float value = 0;
    load_mock();
    ck_assert_int_eq(rk_memory_gpu(&value), RK_HOST);
    ck_assert(!mock->started);
    const rk_context_options options = {.size = sizeof options, .host_allocator = "pinned"};
    rk_context *context = ASSERT_MADE(rk_context_new("cuda:2,1", &options));
    const int expected[] = {RK_HOST, 2, 1};
    for (int d = RK_HOST; d < 2; d++) {
        void *data = NULL;
        ASSERT_OK(rk_memory_allocate(context, d, NULL, 64, NULL, &data));
        ck_assert_int_eq(rk_memory_gpu((char *)data + 60), expected[d + 1]);
        ASSERT_OK(rk_memory_release(context, d, NULL, data));
    }
    ck_assert_int_eq(rk_memory_gpu(&value), RK_HOST);
    ck_assert_int_eq(rk_memory_gpu(NULL), RK_HOST);
    close_cleanly(context);
    ck_assert_int_eq(mock->contexts_made[0], 0);
}
END_TEST

START_TEST(peers_reach_each_other_where_they_can)
{
    rk_context *earlier = open_on_mock("cuda:0,1");
    rk_context *context = ASSERT_MADE(rk_context_new(
        "cuda", &(rk_context_options){.size = sizeof(rk_context_options), .allocator = "async"}));
    ASSERT_OK(exercise(context));
    for (int user = 0; user < MOCK_GPUS; user++) {
        for (int owner = 0; owner < MOCK_GPUS; owner++) {
            ck_assert_int_eq(mock->peer_access[user][owner], user + owner == 1);
            ck_assert_int_eq(mock->pool_access[user][owner], user + owner == 1);
        }
    }
    ASSERT_OK(rk_context_free(earlier));
    close_cleanly(context);
}
END_TEST

static const char *const allocators[] = {"pool", "async", "plain"};

static const struct {
    CUresult result;
    rk_status status;
} failures[] = {{CUDA_ERROR_OUT_OF_MEMORY, RK_ENOMEM},
                {CUDA_ERROR_NOT_SUPPORTED, RK_EDEVICE},
                {CUDA_ERROR_ILLEGAL_ADDRESS, RK_EFATAL}};

/* Fails each call to the driver in turn, with the timeline's calls among them half of the time. */
START_TEST(any_failure_keeps_its_class_and_leaks_nothing)
{
    const rk_context_options options = {.size = sizeof options, .allocator = allocators[_i % 2]};
    const rk_status expected = failures[_i / 2].status;
    char trace[32];
    snprintf(trace, sizeof trace, "mock-%d.json", (int)getpid());
    if (_i % 2)
        setenv("ROWKERN_TRACE", trace, 1);
    load_mock();
    mock->failure = failures[_i / 2].result;

    int failed = 0;
    for (int step = 0; step == 0 || mock->fail_after < 0; step++) {
        mock->fail_after = step;
        rk_context *context = rk_context_new("cuda:0,0,1", &options);
        const rk_status status = context ? exercise(context) : rk_last_status();
        ASSERT(status == RK_OK || status == expected ||
                   (!context && status == RK_ENODEVICE && expected != RK_ENOMEM),
               "step %d: status %d: %s", step, status, rk_last_error());
        failed += context && status != RK_OK;
        rk_context_free(context);
        ASSERT(!mock->depth && !mock->objects && !mock->misuses,
               "step %d: %d contexts current, %d objects, %d misuses", step, mock->depth,
               mock->objects, mock->misuses);
    }
    remove(trace);
    ck_assert_int_gt(failed, 10);
}
END_TEST

/* Where nothing can be pinned, the driver makes the copy. */
START_TEST(a_staged_copy_may_fail_at_any_call)
{
    enum { BYTES = 3 << 20 };
    static char sent[BYTES], back[BYTES];
    rk_context *context = open_on_mock("cuda:0");
    rk_device *device = context->platform.devices, *host = context->platform.host;
    void *there = raw_new(device, RK_MEMORY_PLAIN, BYTES);
    mock->failure = failures[_i].result;
    int failed = 0, unstaged = 0;
    for (int step = 0; step == 0 || mock->fail_after < 0; step++) {
        mock->fail_after = INT_MAX;
        ASSERT_OK(rk_memory_trim(context, RK_ALL_DEVICES));
        memset(sent, step + 1, BYTES);
        mock->fail_after = step;
        rk_status status = raw_copy(device, MAIN(device), device, there, host, sent, BYTES);
        if (status == RK_OK)
            status = raw_copy(device, MAIN(device), host, back, device, there, BYTES);
        ASSERT(status == RK_OK ? !memcmp(sent, back, BYTES) : status == failures[_i].status,
               "step %d: status %d", step, status);
        failed += status != RK_OK;
        unstaged += status == RK_OK && mock->fail_after < 0;
    }
    mock->fail_after = INT_MAX;
    ASSERT(failed >= 6 && (unstaged > 0) == (failures[_i].status == RK_ENOMEM), "%d and %d", failed,
           unstaged);
    RAW(device, release, RK_MEMORY_PLAIN, MAIN(device), there, BYTES);
    close_cleanly(context);
}
END_TEST

static rk_vector *resident(rk_context *context)
{
    rk_shard shard = {.size = sizeof shard};
    rk_vector *vector = ASSERT_MADE(rk_vector_new(context, RK_F32, 100, 1, NULL));
    ASSERT_OK(rk_vector_acquire(vector, 0, RK_WRITE, &shard));
    ASSERT_OK(rk_vector_release(vector));
    return vector;
}

START_TEST(frees_succeed_after_the_driver_has_shut_down)
{
    const rk_context_options options = {.size = sizeof options, .allocator = allocators[_i]};
    load_mock();
    rk_context *context = ASSERT_MADE(rk_context_new("cuda:0,0", &options));
    rk_vector *vector = resident(context);
    mock->shut_down = true;
    ASSERT_OK(rk_vector_free(vector));
    ASSERT_OK(rk_context_free(context));
    ck_assert_int_eq(mock->misuses, 0);
}
END_TEST

/* The driver tells of a kernel's fault at the wait, or at the next launch. A real one is never
 * provoked, since others may be using the card. */
START_TEST(a_faulting_kernel_is_fatal)
{
    void *data = NULL;
    rk_context *context = open_on_mock("cuda:0");
    rk_vector *vector = resident(context);
    const rk_kernel kernel = kernel_of(RK_SHAPE_ELEMENT, false);
    ASSERT_OK(rk_transform(context, &kernel, rk_rows(0, 1), &vector, NULL));
    mock->failure = CUDA_ERROR_ILLEGAL_ADDRESS;
    mock->fail_after = _i;
    ASSERT_FAILS(rk_transform(context, &kernel, rk_rows(0, 1), &vector, NULL), RK_EFATAL,
                 "cuda:", _i ? "queued work" : "the launch");
    ASSERT_FAILS(rk_memory_allocate(context, 0, NULL, 1 << 30, NULL, &data), RK_EFATAL);
    ck_assert_int_eq(mock->depth, 0);
    ASSERT_OK(rk_vector_free(vector));
    rk_context_free(context);

    float value = 3;
    rk_context *cpu = ASSERT_MADE(rk_context_new("cpu", NULL));
    rk_objective *hinge = ASSERT_MADE(rk_objective_new("binary:hinge", NULL));
    rk_vector *margin = ASSERT_MADE(rk_vector_wrap(cpu, RK_F32, 1, 1, &value, NULL));
    ASSERT_OK(rk_objective_predict(hinge, margin, margin, NULL));
    ck_assert(value == 1);
    rk_objective_free(hinge);
    ASSERT_OK(rk_vector_free(margin));
    ASSERT_OK(rk_context_free(cpu));
}
END_TEST

START_TEST(a_forked_child_never_calls_the_driver)
{
    rk_context *context = open_on_mock("cuda:0,0");
    rk_vector *vector = resident(context);
    const rk_kernel kernel = kernel_of(RK_SHAPE_ELEMENT, false);
    ASSERT_OK(rk_transform(context, &kernel, rk_rows(0, 1), &vector, NULL));
    const pid_t child = fork();
    if (child == 0) {
        const int objects = mock->objects;
        ASSERT_FAILS(rk_transform(context, &kernel, rk_rows(0, 1), &vector, NULL), RK_EFATAL,
                     "fork");
        ASSERT_OK(rk_vector_free(vector));
        rk_context_free(context);
        assert_no_gpu("fork");
        _exit(mock->objects != objects);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
    ASSERT_OK(exercise(context));
    ASSERT_OK(rk_vector_free(vector));
    close_cleanly(context);
}
END_TEST

/* ---- Launches ---- */

enum { RESIDENT = MOCK_PROCESSORS * MOCK_BLOCKS_EACH, VALUES = RK_CUDA_BLOCK * RK_CUDA_ITEMS };

static const struct grid {
    int shape;
    bool folds, staged;
    int64_t rows;
    int32_t width;
    const char *entry;
    unsigned blocks;
    size_t scratch;
} grids[] = {
    {RK_SHAPE_ELEMENT, false, false, VALUES, 1, "rk_plain_all", 1, 0},
    {RK_SHAPE_ELEMENT, false, false, VALUES + 1, 3, "rk_plain_all", 4, 0},
    {RK_SHAPE_ELEMENT, false, false, INT64_C(1) << 45, 1, "rk_plain_all", INT32_MAX, 0},
    {RK_SHAPE_ELEMENT, true, false, 1 << 30, 1, "rk_folding_all", RESIDENT, 0},
    {RK_SHAPE_INDEXED, false, false, MOCK_PROCESSORS *RK_CUDA_BLOCK + 1, 50, "rk_plain_all",
     MOCK_PROCESSORS + 1, 0},
    {RK_SHAPE_INDEXED, false, false, MOCK_PROCESSORS * 16, 50, "rk_plain_all", MOCK_PROCESSORS, 0},
    {RK_SHAPE_ROW, false, true, 1, 1, "rk_plain_w2", 1, 0},
    {RK_SHAPE_ROW, false, true, 1, 8, "rk_plain_w8", 1, 0},
    {RK_SHAPE_ROW, true, true, 1 << 30, 9, "rk_folding_w16", RESIDENT, 0},
    {RK_SHAPE_ROW, false, true, 100, 4096, "rk_plain_w4096", 100, 0},
    {RK_SHAPE_ROW, false, false, 100, 20000, "rk_plain_wide", RESIDENT, 0},
    {RK_SHAPE_ROW, false, true, 3, 20000, "rk_plain_wide", 3, 3 * 20000 * 8},
    {RK_SHAPE_ROW, true, true, 100, 1 << 20, "rk_folding_wide", 4, 32 << 20},
    {RK_SHAPE_ROW, false, true, 100, RK_MAX_WIDTH, "rk_plain_wide", 1, 128 << 20},
};

START_TEST(a_piece_gets_its_entry_and_grid)
{
    rk_context *context = open_on_mock("cuda:0");
    rk_device *device = &context->platform.devices[0];
    for (const struct grid *grid = grids; grid < grids + COUNT(grids); grid++) {
        const rk_kernel kernel = kernel_of(grid->shape, grid->folds);
        const rk_launch launch = {
            .piece = {.count = grid->rows, .width = grid->width},
            .views = {{.data = device, .col_stride = 1, .type = RK_F32, .shared = grid->staged}}};
        ASSERT_OK(RAW(device, load, &kernel));
        ck_assert_uint_eq(RAW(device, scratch, &kernel, &launch), grid->scratch);
        ASSERT_OK(RAW(device, launch, MAIN(device), &kernel, &launch, "label"));
        ck_assert_str_eq(mock->entry, grid->entry);
        ck_assert_uint_eq(mock->blocks, grid->blocks);
    }
    ck_assert_int_eq(mock->modules, 1);
    close_cleanly(context);
}
END_TEST

START_TEST(unusable_code_is_named)
{
    rk_context *context = open_on_mock("cuda:0");
    rk_kernel kernel = kernel_of(RK_SHAPE_ELEMENT, false);
    mock->failure = CUDA_ERROR_NO_BINARY_FOR_GPU;
    ASSERT_FAILS(RAW(&context->platform.devices[0], load, &kernel), RK_EDEVICE, "'plain'", "sm_90",
                 "ROWKERN_CUDA_ARCHITECTURES");
    ASSERT_OK(exercise(context));
    kernel.cuda_image = NULL;
    ASSERT_FAILS(RAW(&context->platform.devices[0], load, &kernel), RK_EDEVICE,
                 "built without CUDA");
    close_cleanly(context);
}
END_TEST

#ifdef NVTX_LISTENER
START_TEST(launches_carry_nvtx_names)
{
    const rk_kernel kernel = kernel_of(RK_SHAPE_ELEMENT, false);
    const rk_run_options options = {.size = sizeof options, .label = "round 3"};
    void *listener = ASSERT_MADE(dlopen(NVTX_LISTENER, RTLD_NOW));
    setenv("NVTX_INJECTION64_PATH", NVTX_LISTENER, 1);
    rk_context *context = open_on_mock("cuda:0");
    rk_vector *x = resident(context);
    ASSERT_OK(rk_transform(context, &kernel, rk_rows(0, 1), &x, &options));
    ck_assert_str_eq(dlsym(listener, "last_range"), "round 3");
    ck_assert_int_eq(*(int *)dlsym(listener, "open_ranges"), 0);
    ASSERT_OK(rk_vector_free(x));
    close_cleanly(context);
}
END_TEST
#endif

/* Asked in a child, since a driver that is loaded here would take the mock's place. */
static bool driver_installed(void)
{
    int status = -1;
    const pid_t child = fork();
    if (child == 0)
        _exit(dlopen("libcuda.so.1", RTLD_LAZY) == NULL);
    waitpid(child, &status, 0);
    return status == 0;
}

void add_tests(void)
{
    if (!driver_installed())
        add_test(a_missing_driver_is_named);
    add_loop_test(a_bad_start_gives_the_true_reason, COUNT(bad_starts));
    add_test(device_strings_are_checked);
    add_loop_test(plain_cuda_passes_over_old_gpus, 2);
    add_loop_test(a_gpu_that_will_not_open_is_passed_over_unless_it_is_named, 2 * MOCK_GPUS);
    add_test(gpus_that_are_all_taken_are_named);
    add_test(only_the_named_gpus_get_contexts);
    add_test(an_address_tells_its_gpu);
    add_test(peers_reach_each_other_where_they_can);
    add_loop_test(any_failure_keeps_its_class_and_leaks_nothing, 2 * COUNT(failures));
    add_loop_test(a_staged_copy_may_fail_at_any_call, 2);
    add_loop_test(frees_succeed_after_the_driver_has_shut_down, COUNT(allocators));
    add_loop_test(a_faulting_kernel_is_fatal, 2);
    add_test(a_forked_child_never_calls_the_driver);
    add_test(a_piece_gets_its_entry_and_grid);
    add_test(unusable_code_is_named);
#ifdef NVTX_LISTENER
    add_test(launches_carry_nvtx_names);
#endif
}
