/* What every kind of device must do through its table, against plain loops on the host. */
#include <stdlib.h>
#include <string.h>

#include "raw.h"

enum { BYTES = 1 << 16, TRIALS = 60 };

static unsigned char expected[RK_HOST_AND_DEVICES][BYTES];
static unsigned char *memory[RK_HOST_AND_DEVICES];

static rk_device *device_at(int index)
{
    return &test_context()->platform.devices[index];
}

/* Index 0 of the two arrays is the host's. */
static void set_up(rk_memory_kind kind, test_random *random)
{
    static unsigned char pageable[BYTES];
    memory[0] = kind == RK_MEMORY_PLAIN ? pageable : raw_new(device_at(0), RK_MEMORY_PINNED, BYTES);
    for (int p = 0; p <= test_device_count(); p++)
        for (int i = 0; i < BYTES; i++)
            expected[p][i] = (unsigned char)random_bits(random);
    memcpy(memory[0], expected[0], BYTES);
    for (int d = 0; d < test_device_count(); d++) {
        rk_device *device = device_at(d);
        memory[d + 1] = raw_new(device, kind, BYTES);
        ASSERT_OK(raw_copy(device, MAIN(device), device, memory[d + 1], device_at(RK_HOST),
                           expected[d + 1], BYTES));
        ASSERT_OK(RAW(device, finish, MAIN(device)));
    }
}

static void check_and_free(rk_memory_kind kind)
{
    static unsigned char actual[BYTES];
    ck_assert_mem_eq(memory[0], expected[0], BYTES);
    if (kind != RK_MEMORY_PLAIN)
        RAW(device_at(0), release, RK_MEMORY_PINNED, NULL, memory[0], BYTES);
    for (int d = 0; d < test_device_count(); d++) {
        rk_device *device = device_at(d);
        ASSERT_OK(raw_copy(device, MAIN(device), device_at(RK_HOST), actual, device, memory[d + 1],
                           BYTES));
        ASSERT_OK(RAW(device, finish, MAIN(device)));
        ASSERT(memcmp(actual, expected[d + 1], BYTES) == 0, "device %d differs", d);
        RAW(device, release, kind, MAIN(device), memory[d + 1], BYTES);
        ASSERT_OK(RAW(device, finish, MAIN(device)));
        device->kind->trim(device);
    }
}

/* In the given half of a device's memory, dense or with gaps, and aligned to `unit`. */
static rk_region some_region(test_random *random, int index, int half, size_t bytes, size_t unit)
{
    const size_t gap = random_below(random, 2) ? 0 : (size_t)random_below(random, 30) * unit;
    const size_t first = (size_t)half * BYTES / 2 + (size_t)random_below(random, 100) * unit;
    return (rk_region){device_at(index), memory[index + 1] + first, bytes + gap};
}

static unsigned char *model(const rk_region *region, size_t line)
{
    const int p = region->device->index + 1;
    return expected[p] + ((unsigned char *)region->data - memory[p]) + line * region->pitch;
}

/* Each copy runs on some stream of either side, ordered behind the last by an event alone. */
START_TEST(copies_go_everywhere_in_order)
{
    test_random random = {1};
    const rk_memory_kind kind = _i ? RK_MEMORY_ORDERED : RK_MEMORY_PLAIN;
    set_up(kind, &random);
    rk_device *last = NULL;
    for (int trial = 0; trial < 4 * TRIALS; trial++) {
        const int one = (int)random_below(&random, test_device_count());
        const int other = (int)random_below(&random, test_device_count() + 1) - 1;
        const int inward = (int)random_below(&random, 2);
        const int half = (int)random_below(&random, 2);
        rk_transfer transfer = {.bytes = 1 + (size_t)random_below(&random, 300),
                                .lines = 1 + (size_t)random_below(&random, 3) * 20};
        transfer.to = some_region(&random, inward ? one : other, half, transfer.bytes, 1);
        transfer.from = some_region(&random, inward ? other : one, !half, transfer.bytes, 1);

        rk_device *device = device_at(one);
        void *stream = device->streams[random_below(&random, RK_STREAMS)];
        if (last)
            ASSERT_OK(RAW(device, await, stream, last, 0));
        ASSERT_OK(RAW(device, copy, stream, &transfer));
        ASSERT_OK(RAW(device, record, stream, 0));
        last = device;
        /* A driver may read pageable memory at once, before the copies that are to write it. */
        if (kind == RK_MEMORY_PLAIN && other == RK_HOST)
            ASSERT_OK(RAW(device, reach, 0));
        for (size_t line = 0; line < transfer.lines; line++)
            memcpy(model(&transfer.to, line), model(&transfer.from, line), transfer.bytes);
    }
    ASSERT_OK(RAW(last, reach, 0));
    check_and_free(kind);
}
END_TEST

/* Less than a slot of the staging ring; several turns of it; short lines; lines longer than a slot.
 * Both sides have gaps if either has, and the host's must stay as they are. */
START_TEST(large_copies_of_pageable_memory)
{
    static const struct {
        size_t bytes, lines, gap;
    } shapes[] = {{(3 << 20) + 1, 1, 0}, {1001, 35001, 0}, {201, 45001, 7}, {(9 << 20) + 3, 2, 5}};
    const size_t bytes = shapes[_i].bytes, lines = shapes[_i].lines, gap = shapes[_i].gap;
    const size_t size = (bytes + 2 * gap) * lines, words = size / 4 + 1;
    rk_device *device = device_at(test_device_count() - 1), *host = device_at(RK_HOST);
    uint32_t *sent = malloc(4 * words), *back = calloc(words, 4);
    ck_assert(sent && back);
    for (size_t k = 0; k < words; k++)
        sent[k] = (uint32_t)k * 0x9e3779b1U;
    const rk_region there = {device, raw_new(device, RK_MEMORY_PLAIN, size), bytes + gap};
    const rk_transfer up = {there, {host, sent, bytes + 2 * gap}, bytes, lines};
    const rk_transfer down = {{host, back, bytes + 2 * gap}, there, bytes, lines};
    ASSERT_OK(RAW(device, copy, MAIN(device), &up));
    ASSERT_OK(RAW(device, copy, MAIN(device), &down));
    ASSERT_OK(RAW(device, finish, MAIN(device)));
    for (size_t line = 0; line < lines; line++)
        memset((char *)sent + line * up.from.pitch + bytes, 0, 2 * gap);
    ASSERT(memcmp(sent, back, size) == 0, "the copy differs");
    RAW(device, release, RK_MEMORY_PLAIN, MAIN(device), there.data, size);
    free(sent);
    free(back);
}
END_TEST

START_TEST(fills_repeat_their_pattern)
{
    static const size_t sizes[] = {1, 4, 8};
    test_random random = {2};
    set_up(RK_MEMORY_PLAIN, &random);
    for (int trial = 0; trial < TRIALS; trial++) {
        const size_t size = sizes[trial % COUNT(sizes)];
        const uint64_t pattern = trial % 5 ? random_bits(&random) : 0;
        const int d = (int)random_below(&random, test_device_count());
        rk_transfer transfer = {.bytes = (1 + (size_t)random_below(&random, 37)) * size,
                                .lines = 1 + (size_t)random_below(&random, 4) * 3};
        transfer.to = some_region(&random, d, trial % 2, transfer.bytes, size);
        ASSERT_OK(RAW(device_at(d), fill, MAIN(device_at(d)), &transfer, pattern, size));
        for (size_t line = 0; line < transfer.lines; line++)
            for (size_t at = 0; at < transfer.bytes; at += size)
                memcpy(model(&transfer.to, line) + at, &pattern, size);
    }
    check_and_free(RK_MEMORY_PLAIN);
}
END_TEST

START_TEST(memory_tells_its_owner)
{
    test_random random = {3};
    const rk_memory_kind kind = _i ? RK_MEMORY_ORDERED : RK_MEMORY_PLAIN;
    const rk_owner host = _i ? RK_OWNER_PINNED : RK_OWNER_HOST;
    set_up(kind, &random);
    for (int d = 0; d < test_device_count(); d++) {
        ck_assert_int_eq(RAW(device_at(d), locate, memory[0] + 5), host);
        ck_assert_int_eq(device_at(d)->kind->locate(NULL, memory[0]), host);
        ck_assert_int_eq(device_at(d)->kind->locate(NULL, memory[d + 1]), RK_OWNER_OTHER);
        for (int owner = 0; owner < test_device_count(); owner++)
            ck_assert_int_eq(RAW(device_at(d), locate, memory[owner + 1] + BYTES - 1),
                             owner == d ? RK_OWNER_SELF : RK_OWNER_OTHER);
    }
    check_and_free(kind);
}
END_TEST

START_TEST(ordered_memory_is_kept_until_trimmed)
{
    rk_device *device = device_at(0);
    size_t free = 0;
    size_t cached = 0;
    size_t total = 0;
    void *data = raw_new(device, RK_MEMORY_ORDERED, BYTES);
    RAW(device, release, RK_MEMORY_ORDERED, MAIN(device), data, BYTES);
    ASSERT_OK(RAW(device, finish, MAIN(device)));
    ASSERT_OK(RAW(device, query_memory, &free, &cached, &total));
    ck_assert(cached >= BYTES && free + cached <= total);
    device->kind->trim(device);
    ASSERT_OK(RAW(device, query_memory, &free, &cached, &total));
    ck_assert_uint_eq(cached, 0);

    for (rk_memory_kind kind = RK_MEMORY_PLAIN; kind <= RK_MEMORY_PINNED; kind++)
        ASSERT_FAILS(RAW(device, allocate, kind, MAIN(device), SIZE_MAX - 8, &data), RK_ENOMEM,
                     "out of memory");
}
END_TEST

void add_tests(void)
{
    add_loop_test(copies_go_everywhere_in_order, 2);
    add_loop_test(large_copies_of_pageable_memory, 4);
    add_test(fills_repeat_their_pattern);
    add_loop_test(memory_tells_its_owner, 2);
    add_test(ordered_memory_is_kept_until_trimmed);
}
