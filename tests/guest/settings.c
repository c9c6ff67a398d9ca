/* Whatever a program has done to its process or thread, rowkern says and computes the same, prints
 * nothing, and leaves the setting as it was. */
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "child.h"
#include "files.h"
#include "transcript.h"

/* What docs/limits.md promises. The sanitizer's frames are several times as large. */
enum { SMALL_STACK = (TEST_SANITIZED ? 1024 : 256) << 10, FEW_FILES = 32 };

/* ---- Floating point ---- */

static void round_upward(void)
{
    fesetround(FE_UPWARD);
}

static void round_downward(void)
{
    fesetround(FE_DOWNWARD);
}

static void round_toward_zero(void)
{
    fesetround(FE_TOWARDZERO);
}

static void trap_exceptions(void)
{
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
}

/* As loading a library that was linked with -ffast-math does. */
static void flush_to_zero(void)
{
    fenv_t mode;
    fegetenv(&mode);
#if defined __x86_64__
    mode.__mxcsr |= 0x8040;
#elif defined __aarch64__
    mode.__fpcr |= 1 << 24;
#endif
    fesetenv(&mode);
}

static bool flushes(void)
{
    fenv_t mode;
    feholdexcept(&mode);
    volatile float tiny = 1e-38F;
    const volatile bool flushed = tiny / 4 == 0;
    fesetenv(&mode);
    return flushed;
}

/* ---- Locales ---- */

static const char *turkish(void)
{
    return getenv("ROWKERN_TEST_LOCALE");
}

static void use_a_comma(void)
{
    ASSERT(setlocale(LC_NUMERIC, turkish()) && *localeconv()->decimal_point == ',', "no comma");
}

static void be_turkish(void)
{
    use_a_comma();
    ASSERT(setlocale(LC_CTYPE, turkish()), "no locale");
}

static void be_turkish_in_this_thread(void)
{
    uselocale(ASSERT_MADE(newlocale(LC_CTYPE_MASK | LC_NUMERIC_MASK, turkish(), (locale_t)0)));
}

/* ---- The process ---- */

static void close_standard_streams(void)
{
    for (int stream = 0; stream < 3; stream++)
        close(stream);
}

static void have_nowhere_to_write(void)
{
    unsetenv("HOME");
    unsetenv("XDG_CACHE_HOME");
    unsetenv("ROWKERN_CACHE_DIR");
    setenv("TMPDIR", "/proc", 1);
}

static void ignore_children(void)
{
    signal(SIGCHLD, SIG_IGN);
}

static volatile sig_atomic_t interruptions;

static void interrupt(int number)
{
    (void)number;
    interruptions = 1;
}

/* Without SA_RESTART, as a profiler's timer or Python's handlers are. */
static void be_interrupted(void)
{
    const struct timespec often = {.tv_nsec = 500000};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    timer_t timer;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = interrupt}, NULL);
    ck_assert_int_eq(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    ck_assert_int_eq(timer_settime(timer, 0, &(struct itimerspec){often, often}, NULL), 0);
    while (!interruptions)
        pause();
}

static void limit_files(rlim_t count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = count;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

/* The CUDA driver needs dozens of its own. */
static void have_few_files(void)
{
    limit_files(test_on("cuda") ? 4 * FEW_FILES : FEW_FILES);
}

static void do_everything(void)
{
    round_upward();
    trap_exceptions();
    flush_to_zero();
    close_standard_streams();
    have_nowhere_to_write();
    ignore_children();
    be_interrupted();
    have_few_files();
}

/* ---- The comparison ---- */

typedef struct setting {
    void (*make)(void);
    size_t stack; /* of a thread of its own, or 0 */
    bool compiles;
} setting;

/* A compiler takes a while, so it meets the settings all at once. */
static const setting settings[] = {{do_everything, SMALL_STACK, true},
                                   {.make = round_downward},
                                   {.make = round_toward_zero},
                                   {.make = round_upward},
                                   {.make = trap_exceptions},
                                   {.make = flush_to_zero},
                                   {.make = close_standard_streams},
                                   {.make = be_interrupted},
                                   {ignore_children, SMALL_STACK, false}},
                     locales[] = {{.make = use_a_comma},
                                  {.make = be_turkish_in_this_thread},
                                  {be_turkish, 0, true}};

static const setting *chosen;
static transcript *odd; /* shared with the child */

static void *take_under_setting(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    chosen->make();
    const int rounding = fegetround(), traps = fegetexcept();
    const bool flushed = flushes();
    const locale_t locale = uselocale((locale_t)0);
    transcript_take(odd, chosen->compiles);
    ck_assert(fegetround() == rounding && fegetexcept() == traps && flushes() == flushed);
    ck_assert(uselocale((locale_t)0) == locale);
    return unused;
}

static void take_in_child(void)
{
    if (!chosen->stack) {
        take_under_setting(NULL);
        return;
    }
    pthread_t thread;
    pthread_attr_t small;
    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &interrupts, NULL);
    pthread_attr_init(&small);
    ck_assert_int_eq(pthread_attr_setstacksize(&small, chosen->stack), 0);
    ck_assert_int_eq(pthread_create(&thread, &small, take_under_setting, NULL), 0);
    pthread_join(thread, NULL);
}

START_TEST(a_setting_changes_nothing)
{
    static transcript plain;
    chosen = turkish() ? &locales[_i] : &settings[_i];
    odd = mmap(NULL, sizeof *odd, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(odd != MAP_FAILED);
    transcript_prepare();
    if (turkish())
        setenv("ROWKERN_CACHE_SIZE", "0", 1);
    run_in_child(take_in_child);
    /* A GPU's bits are not the interpreter's. */
    transcript_take(&plain, chosen->compiles && test_on("cuda"));

    ck_assert_int_gt(plain.results, 200);
    size_t line = 0;
    for (size_t at = 0; at <= plain.length; at++) {
        ASSERT(odd->text[at] == plain.text[at], "expected\n%.300s\nbut got\n%.300s",
               plain.text + line, odd->text + line);
        line = plain.text[at] == '\n' ? at + 1 : line;
    }
}
END_TEST

/* What needs no file works, a formula is interpreted, and the rest says why it cannot. */
static void work_without_files(void)
{
    const rk_context_options logging = {.size = sizeof logging, .allocation_log = test_path("log")};
    rk_objective *cubic = ASSERT_MADE(
        rk_formula_new(&(rk_formula){sizeof(rk_formula), .loss = "m^3", .link = "2 * m + 1"}));
    /* LLVM's OpenMP runtime needs a file to start. */
    ASSERT_OK(rk_context_free(ASSERT_MADE(rk_context_new("cpu", NULL))));
    limit_files(0);
    ASSERT_NOT_MADE(rk_context_new(test_devices(), &logging), RK_EINVAL, strerror(EMFILE));
    ASSERT_NOT_MADE(rk_program_new("RK_KERNEL(k, RK_OUT(float, y)) { *y = 1; }", NULL), RK_ECOMPILE,
                    strerror(EMFILE));
    float value = 3;
    rk_vector *margin = ASSERT_MADE(rk_vector_wrap(test_context(), RK_F32, 1, 1, &value, NULL));
    ASSERT_OK(rk_objective_predict(cubic, margin, margin, NULL));
    ck_assert(value == 7);
    limit_files(FEW_FILES);
}

START_TEST(no_file_can_be_opened)
{
    setenv("TMPDIR", test_folder(), 1);
    run_in_child(work_without_files);
}
END_TEST

/* Work goes on. The log says that it is incomplete, and the timeline is still whole. */
static void work_with_a_full_disk(void)
{
    enum { ROOM = 1000 };
    struct rlimit before;
    char text[2 * ROOM] = "";
    setenv("ROWKERN_TRACE", test_path("timeline"), 1);
    rk_context *context =
        test_context_new(&(rk_context_options){.allocation_log = test_path("log")});
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ROOM, before.rlim_max}), 0);
    rk_status status = RK_OK;
    for (int i = 0; i < 50 && status == RK_OK; i++) {
        rk_vector *vector = rk_vector_new(context, RK_I32, 1, 1, NULL);
        status = rk_vector_scatter(vector, 0, 1, &i);
        rk_vector_free(vector);
    }
    rk_memory_report(context, text, sizeof text);
    rk_context_free(context);
    setrlimit(RLIMIT_FSIZE, &before);
    ASSERT_OK(status);
    ASSERT(strstr(text, "log is incomplete") && strstr(text, strerror(EFBIG)), "%s", text);

    FILE *file = ASSERT_MADE(fopen(test_path("timeline"), "r"));
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    ck_assert_str_eq(strrchr(text, '"'), "\"}}\n]}\n");
}

START_TEST(the_disk_is_full)
{
    test_folder();
    run_in_child(work_with_a_full_disk);
}
END_TEST

void add_tests(void)
{
    if (turkish()) {
        if (setlocale(LC_CTYPE, turkish()) && setlocale(LC_CTYPE, "C"))
            add_loop_test(a_setting_changes_nothing, COUNT(locales));
        return;
    }
    add_loop_test(a_setting_changes_nothing, test_on("sim") ? 1 : COUNT(settings));
    if (test_device_count())
        return;
    add_test(no_file_can_be_opened);
    add_test(the_disk_is_full);
}
