/* A child that is forked while other threads are inside a context can go on using it. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "child.h"
#include "common.h"

enum { ROWS = 3000, FORKS = 40 };

static matrix input, outputs[2];
static atomic_bool stop;

static void *work(void *output)
{
    while (!stop)
        ASSERT_OK(run_scale(NULL, all_rows(&input), &input, output));
    return NULL;
}

/* The lost threads were reading the input, and writing or waiting to write the outputs. */
static void use_all_vectors(void)
{
    matrix_check(&input);
    ASSERT_OK(run_axpy(NULL, all_rows(&input), &input, &input));
    for (int i = 0; i < COUNT(outputs); i++) {
        ASSERT_OK(run_scale(NULL, all_rows(&input), &input, &outputs[i]));
        matrix_check_and_free(&outputs[i]);
    }
    matrix_check_and_free(&input);
    ASSERT_OK(rk_wait(test_context()));
}

static void *write_the_first_output_too(void *unused)
{
    while (!stop)
        ASSERT_OK(rk_vector_fill(outputs[0].vector, 1));
    return unused;
}

START_TEST(the_child_gets_a_context_that_threads_were_using)
{
    input = floats("input", ROWS, 2, _i ? BORROWED : OWNED);
    outputs[0] = floats("first", ROWS, 2, OWNED);
    outputs[1] = floats("second", ROWS, 2, BORROWED);
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, work, &outputs[0]);
    pthread_create(&threads[1], NULL, work, &outputs[1]);
    pthread_create(&threads[2], NULL, write_the_first_output_too, NULL);
    for (int i = 0; i < FORKS; i++)
        run_in_child(use_all_vectors);
    stop = true;
    for (int i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    use_all_vectors();
}
END_TEST

static sem_t inside, forked;

static void *allocate_after_the_fork(void *user, int device, void *stream, size_t bytes)
{
    (void)user, (void)device, (void)stream, (void)bytes;
    sem_post(&inside);
    sem_wait(&forked);
    return NULL;
}

static void never_release(void *user, int device, void *stream, void *data, size_t bytes)
{
    (void)user, (void)device, (void)stream, (void)data;
    ASSERT(false, "%zu bytes were released that were never allocated", bytes);
}

static void *allocate(void *context)
{
    void *data = NULL;
    ASSERT_FAILS(rk_memory_allocate(context, RK_HOST, NULL, 1, NULL, &data), RK_ENOMEM);
    return NULL;
}

static void use_another_context(void)
{
    matrix x = floats("x", ROWS, 1, OWNED);
    ASSERT_OK(run_sum(NULL, all_rows(&x), &x));
}

START_TEST(an_allocator_that_waits_for_the_forking_thread_does_not_hang_it)
{
    const rk_allocator waiting = {sizeof waiting, .allocate = allocate_after_the_fork,
                                  .release = never_release};
    rk_context *context = test_context_new(NULL);
    ASSERT_OK(rk_memory_set_allocator(context, RK_HOST, &waiting));
    sem_init(&inside, 0, 0);
    sem_init(&forked, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, allocate, context);
    sem_wait(&inside);
    run_in_child(use_another_context);
    for (int attempt = 0; attempt < 8; attempt++) /* a refusal is retried */
        sem_post(&forked);
    pthread_join(thread, NULL);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

void add_tests(void)
{
    /* A sanitizer's own locks may stay taken in the child. */
    if (!TEST_SANITIZED)
        add_loop_test(the_child_gets_a_context_that_threads_were_using, 2);
    if (!test_device_count())
        add_test(an_allocator_that_waits_for_the_forking_thread_does_not_hang_it);
}
