/* A stable radix sort. A pass deals a range into buckets by a digit of its keys, which move between
 * two sides together with their row numbers. One of the sides is the output.
 *
 * A range is put in order by the top bits in which its keys differ: by one digit while it is too
 * large for the cache, and otherwise by two, the lower first. That leaves few keys tied. Insertion
 * sorts those, and a long run of ties is a range of its own. All threads deal a large range
 * together; a smaller one is one thread's.
 *
 * The top bits of reals are mostly the same few exponents. So the first pass over many keys takes a
 * longer digit, and a sample tells it which of that digit's values may share a bucket. */
#include <stdatomic.h>
#include <string.h>

#include "device/sort_key.h"
#include "operate.h"

enum {
    DIGIT_BITS = 11,
    BUCKETS = 1 << DIGIT_BITS,
    FEW = 16,         /* keys, which are sorted by insertion */
    CACHED = 1 << 17, /* keys, of which a core's cache holds both sides */
    SHORT_DIGIT_BITS = 8,
    MOST_SHARED_PASSES = 64 / SHORT_DIGIT_BITS + 2,
    LONG_DIGIT_BITS = 16,
    SAMPLED = 1 << 20, /* keys or more */
    SAMPLES = 1 << 14
};

typedef struct sorter {
    const rk_operation *op;
    rk_key_rule rule;
    int threads;
    int key_size, number_size; /* 4 or 8; and 0 unless it is an argsort */
    char *keys[2], *numbers[2];
    int64_t *counts, counts_each; /* for each thread, one for each bucket */
    uint64_t *varying;            /* one for each thread */
} sorter;

typedef struct range {
    rk_interval rows;
    int side;
} range;

typedef struct digit {
    int shift;
    uint64_t mask;
    const uint16_t *map; /* from its values to the buckets; NULL if they are the same */
    uint64_t buckets;
} digit;

/* Calls an inline function with the two sizes as constants, before its other arguments. */
#define FOR_NUMBERS(key_size, s, function, ...)                      \
    ((s)->number_size == 8   ? function(key_size, 8, s, __VA_ARGS__) \
     : (s)->number_size == 4 ? function(key_size, 4, s, __VA_ARGS__) \
                             : function(key_size, 0, s, __VA_ARGS__))
#define FOR_SIZES(s, ...) \
    ((s)->key_size == 8 ? FOR_NUMBERS(8, s, __VA_ARGS__) : FOR_NUMBERS(4, s, __VA_ARGS__))

RK_INLINE uint64_t at(const void *data, int64_t row, int size)
{
    return size ? rk_integer_at(data, row, size, false) : 0;
}

RK_INLINE void set(void *data, int64_t row, int size, uint64_t value)
{
    if (size)
        rk_set_integer(data, row, size, value);
}

/* ---- Loops ---- */

RK_INLINE void make_keys(int size, const sorter *s, rk_interval rows)
{
    const rk_key_rule rule = s->rule;
    const void *values = s->op->values.data;
    void *keys = s->keys[0], *numbers = s->numbers[0];
    const int key_size = size == 8 ? 8 : 4, number_size = s->number_size;
    if (!number_size) {
#pragma omp simd
        for (int64_t row = rows.begin; row < rows.end; row++)
            set(keys, row, key_size, rk_key_of(rule, size, at(values, row, size)));
        return;
    }
    for (int64_t row = rows.begin; row < rows.end; row++) {
        set(keys, row, key_size, rk_tying_key_of(rule, size, at(values, row, size)));
        set(numbers, row, number_size == 8 ? 8 : 4, (uint64_t)row);
    }
}

RK_INLINE void undo_keys(int size, const sorter *s, range r)
{
    const rk_key_rule rule = s->rule;
    const void *keys = s->keys[r.side];
    void *out = s->op->out.data;
#pragma omp simd
    for (int64_t row = r.rows.begin; row < r.rows.end; row++)
        set(out, row, size, rk_bits_of_key(rule, size, at(keys, row, size == 8 ? 8 : 4)));
}

/* Writes a range that is in order to the output. */
static void deliver(const sorter *s, range r)
{
    const int64_t first = r.rows.begin * s->number_size;
    if (!s->number_size)
        RK_FOR_SIZE(s->op->out.size, undo_keys, s, r);
    else if (r.side)
        memcpy(s->numbers[0] + first, s->numbers[1] + first,
               (size_t)(rk_length(r.rows) * s->number_size));
}

/* The bits in which a range's keys differ from any one `sample` of them. */
static uint64_t varying_bits(const sorter *s, range r, uint64_t sample)
{
    const uint64_t *wide = (const uint64_t *)s->keys[r.side];
    const uint32_t *narrow = (const uint32_t *)s->keys[r.side];
    uint64_t in_wide = 0;
    uint32_t in_narrow = 0;
    if (s->key_size == 8)
        for (int64_t row = r.rows.begin; row < r.rows.end; row++)
            in_wide |= wide[row] ^ sample;
    else
        for (int64_t row = r.rows.begin; row < r.rows.end; row++)
            in_narrow |= narrow[row] ^ (uint32_t)sample;
    return in_wide | in_narrow;
}

RK_INLINE uint64_t bucket_for(uint64_t key, digit d, bool mapped)
{
    return mapped ? d.map[key >> d.shift & d.mask] : key >> d.shift & d.mask;
}

RK_INLINE void count_keys(int key_size, const void *keys, rk_interval rows, digit d,
                          int64_t *counts, bool mapped)
{
#pragma GCC unroll 4
    for (int64_t row = rows.begin; row < rows.end; row++)
        counts[bucket_for(at(keys, row, key_size), d, mapped)]++;
}

static void count(const sorter *s, range r, digit d, int64_t *counts)
{
    const void *keys = s->keys[r.side];
    memset(counts, 0, d.buckets * sizeof *counts);
    if (s->key_size == 8)
        d.map ? count_keys(8, keys, r.rows, d, counts, true)
              : count_keys(8, keys, r.rows, d, counts, false);
    else
        d.map ? count_keys(4, keys, r.rows, d, counts, true)
              : count_keys(4, keys, r.rows, d, counts, false);
}

/* With `far`, the other side is not in the cache, and has more buckets than a CPU follows itself.
 */
RK_INLINE void deal_keys(int key_size, int number_size, const sorter *s, range r, digit d,
                         int64_t *next, bool far, bool mapped)
{
    const char *keys = s->keys[r.side], *numbers = s->numbers[r.side];
    char *to_keys = s->keys[!r.side], *to_numbers = s->numbers[!r.side];
#pragma GCC unroll 2
    for (int64_t row = r.rows.begin; row < r.rows.end; row++) {
        const uint64_t key = at(keys, row, key_size);
        const int64_t place = next[bucket_for(key, d, mapped)]++;
        set(to_keys, place, key_size, key);
        set(to_numbers, place, number_size, at(numbers, row, number_size));
        if (far)
            __builtin_prefetch(to_keys + place * key_size + RK_LINE, 1, 2);
        if (far && number_size)
            __builtin_prefetch(to_numbers + place * number_size + RK_LINE, 1, 2);
    }
}

/* Moves the range to the other side, and each bucket's `next` from its beginning to its end. */
static void deal(const sorter *s, range r, digit d, int64_t *next)
{
    if (d.map)
        FOR_SIZES(s, deal_keys, r, d, next, true, true);
    else if (rk_length(r.rows) > 1 << 14)
        FOR_SIZES(s, deal_keys, r, d, next, true, false);
    else
        FOR_SIZES(s, deal_keys, r, d, next, false, false);
}

RK_INLINE void insert_keys(int key_size, int number_size, const sorter *s, range r)
{
    void *keys = s->keys[r.side], *numbers = s->numbers[r.side];
    for (int64_t row = r.rows.begin + 1; row < r.rows.end; row++) {
        const uint64_t key = at(keys, row, key_size), number = at(numbers, row, number_size);
        int64_t place = row;
        for (; place > r.rows.begin && at(keys, place - 1, key_size) > key; place--) {
            set(keys, place, key_size, at(keys, place - 1, key_size));
            set(numbers, place, number_size, at(numbers, place - 1, number_size));
        }
        set(keys, place, key_size, key);
        set(numbers, place, number_size, number);
    }
}

/* For a range in which no key is more than 2 FEW rows from its place. */
static void finish(const sorter *s, range r)
{
    FOR_SIZES(s, insert_keys, r);
    deliver(s, r);
}

static uint64_t key_at(const sorter *s, int side, int64_t row)
{
    return at(s->keys[side], row, s->key_size);
}

/* How many bits there are from the highest to the lowest that varies. */
static int span_of(uint64_t varying)
{
    return 64 - __builtin_clzll(varying) - __builtin_ctzll(varying);
}

/* The digit of `bits` bits that lies `below` as many under the top of those that vary. */
static digit digit_of(uint64_t varying, int below, int bits)
{
    const uint64_t values = (uint64_t)1 << bits;
    return (digit){64 - __builtin_clzll(varying) - below - bits, values - 1, NULL, values};
}

/* ---- One thread's range ---- */

/* Returns the range on its other side. */
static range pass_alone(const sorter *s, range r, digit d, int64_t *counts)
{
    count(s, r, d, counts);
    int64_t begin = r.rows.begin;
#pragma GCC unroll 4
    for (uint64_t bucket = 0; bucket < d.buckets; bucket++) {
        const int64_t size = counts[bucket];
        counts[bucket] = begin;
        begin += size;
    }
    deal(s, r, d, counts);
    return (range){r.rows, !r.side};
}

/* The first run of more than FEW keys that tie above `shift`, or an empty one at the range's end.
 * Runs of fewer than 2 FEW may be passed over. */
static rk_interval next_ties(const sorter *s, range r, int shift)
{
    for (int64_t row = r.rows.begin; row + FEW < r.rows.end; row += FEW) {
        const uint64_t top = key_at(s, r.side, row) >> shift;
        if (key_at(s, r.side, row + FEW) >> shift != top)
            continue;
        int64_t first = row, last = row;
        while (first > r.rows.begin && key_at(s, r.side, first - 1) >> shift == top)
            first--;
        for (int64_t rest = r.rows.end - row; rest > 1; rest -= rest / 2)
            last += key_at(s, r.side, last + rest / 2) >> shift == top ? rest / 2 : 0;
        return (rk_interval){first, last + 1};
    }
    return (rk_interval){r.rows.end, r.rows.end};
}

/* NOLINTNEXTLINE(misc-no-recursion): each level takes 9 bits or more */
static void sort_alone(const sorter *s, range r, int64_t *counts)
{
    const int64_t n = rk_length(r.rows);
    const uint64_t varying = n > FEW ? varying_bits(s, r, key_at(s, r.side, r.rows.begin)) : 0;
    if (!varying) {
        finish(s, r);
        return;
    }
    /* With 16 buckets for each key, few tie. Ending the sort is worth more, and leaving the cache.
     */
    const int span = span_of(varying), enough = 64 - __builtin_clzll((uint64_t)n);
    const bool ends =
        span <= rk_least(enough + 8, 2 * (int64_t)DIGIT_BITS) && n <= 8 * (int64_t)CACHED;
    const int bits = ends ? span : (int)rk_least(span, n > CACHED ? DIGIT_BITS : enough + 4);
    const int lower = bits <= rk_least(DIGIT_BITS, enough + 2) ? 0 : bits / 2;
    if (lower)
        r = pass_alone(s, r, digit_of(varying, bits - lower, lower), counts);
    r = pass_alone(s, r, digit_of(varying, 0, bits - lower), counts);
    if (bits == span) {
        deliver(s, r);
        return;
    }
    while (rk_length(r.rows)) {
        const rk_interval ties = next_ties(s, r, digit_of(varying, 0, bits).shift);
        finish(s, (range){{r.rows.begin, ties.begin}, r.side});
        sort_alone(s, (range){ties, r.side}, counts);
        r.rows.begin = ties.end;
    }
}

/* ---- A range that all threads share ---- */

typedef struct pass {
    const sorter *s;
    range all;
    digit d;
    int64_t *borders; /* of the buckets */
    uint16_t *map;    /* room for a long digit's, or NULL */
    uint64_t sample;  /* any one key, before they are made */
    atomic_uint taken;
} pass;

static range own_range(const pass *p, int part, int parts)
{
    return (range){rk_part_of(p->all.rows, part, parts), p->all.side};
}

static int64_t *own_counts(const sorter *s, int part)
{
    return s->counts + part * s->counts_each;
}

static range bucket_of(const pass *p, uint64_t bucket)
{
    return (range){{p->borders[bucket], p->borders[bucket + 1]}, !p->all.side};
}

/* Whether the other threads would wait long for one that had the range to itself. */
static bool is_large(const sorter *s, range r)
{
    return rk_parts_for(rk_length(r.rows), s->threads) > 1 &&
           rk_length(r.rows) > s->op->count / s->threads / 3;
}

/* Its keys are surveyed while they are in the cache. */
static void make_part(void *data, int part, int parts)
{
    const pass *p = data;
    const rk_interval own = own_range(p, part, parts).rows;
    uint64_t varying = 0;
    for (int64_t row = own.begin; row < own.end; row += BUCKETS) {
        const range some = {{row, rk_least(row + BUCKETS, own.end)}, 0};
        RK_FOR_SIZE(p->s->op->values.size, make_keys, p->s, some.rows);
        varying |= varying_bits(p->s, some, p->sample);
    }
    p->s->varying[part] = varying;
}

static void survey_part(void *data, int part, int parts)
{
    const pass *p = data;
    p->s->varying[part] =
        varying_bits(p->s, own_range(p, part, parts), key_at(p->s, p->all.side, p->all.rows.begin));
}

static void count_part(void *data, int part, int parts)
{
    const pass *p = data;
    count(p->s, own_range(p, part, parts), p->d, own_counts(p->s, part));
}

static void deal_part(void *data, int part, int parts)
{
    const pass *p = data;
    deal(p->s, own_range(p, part, parts), p->d, own_counts(p->s, part));
}

static void deliver_part(void *data, int part, int parts)
{
    const pass *p = data;
    deliver(p->s, own_range(p, part, parts));
}

static void sort_small_buckets(void *data, int part, int parts)
{
    (void)parts;
    pass *p = data;
    for (unsigned bucket; (bucket = atomic_fetch_add(&p->taken, 1)) < p->d.buckets;)
        if (!is_large(p->s, bucket_of(p, bucket)))
            sort_alone(p->s, bucket_of(p, bucket), own_counts(p->s, part));
}

/* Turns each thread's counts into the places where its keys begin. */
static void place_buckets(const pass *p, int parts)
{
    int64_t begin = p->all.rows.begin;
    for (uint64_t bucket = 0; bucket < p->d.buckets; bucket++) {
        p->borders[bucket] = begin;
        for (int part = 0; part < parts; part++) {
            int64_t *own = own_counts(p->s, part) + bucket;
            const int64_t size = *own;
            *own = begin;
            begin += size;
        }
    }
    p->borders[p->d.buckets] = begin;
}

/* Gives buckets to `count` values of a long digit, which `samples` keys have. Until then the map
 * holds each value's share of those. Halving keeps the top bits of a bucket's keys the same. */
/* NOLINTNEXTLINE(misc-no-recursion): at most LONG_DIGIT_BITS deep */
static void map_values(digit *d, uint16_t *map, int count, int samples, int most, int *spare)
{
    if (count == 1 || samples <= most || !*spare) {
        for (int k = 0; k < count; k++)
            map[k] = (uint16_t)d->buckets;
        d->buckets++;
        return;
    }
    int lower = 0;
    for (int k = 0; k < count / 2; k++)
        lower += map[k];
    --*spare;
    map_values(d, map, count / 2, lower, most, spare);
    map_values(d, map + count / 2, count / 2, samples - lower, most, spare);
}

static digit long_digit(const pass *p, uint64_t varying)
{
    digit d = digit_of(varying, 0, (int)rk_least(span_of(varying), LONG_DIGIT_BITS));
    const int64_t n = rk_length(p->all.rows), step = (n / SAMPLES - 1) | 1;
    const int values = (int)d.buckets;
    memset(p->map, 0, (size_t)values * sizeof *p->map);
    for (int64_t k = 0; k < SAMPLES; k++)
        p->map[bucket_for(key_at(p->s, p->all.side, p->all.rows.begin + k * step), d, false)]++;
    const int64_t wanted = rk_most(256, rk_least(n >> 15, BUCKETS / 2));
    int spare = BUCKETS - 1;
    d.map = p->map;
    d.buckets = 0;
    map_values(&d, p->map, values, SAMPLES, (int)(SAMPLES / wanted), &spare);
    return d;
}

/* Threads that deal only a few keys each to a bucket write to the same cache lines. */
static digit shared_digit(const pass *p, uint64_t varying, int parts)
{
    const int span = span_of(varying);
    if (span <= DIGIT_BITS)
        return digit_of(varying, 0, span);
    if (p->map)
        return long_digit(p, varying);
    const bool few = rk_length(p->all.rows) / parts < 64 * (int64_t)BUCKETS;
    return digit_of(varying, 0, few ? SHORT_DIGIT_BITS : DIGIT_BITS);
}

/* `survey` finds the bits that vary. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MOST_SHARED_PASSES deep */
static void sort_together(pass *p, rk_work survey)
{
    const sorter *s = p->s;
    const int parts = rk_parts_for(rk_length(p->all.rows), s->threads);
    uint64_t varying = 0;
    rk_threads_run(parts, survey, p);
    for (int part = 0; part < parts; part++)
        varying |= s->varying[part];
    if (varying) {
        p->d = shared_digit(p, varying, parts);
        rk_threads_run(parts, count_part, p);
        place_buckets(p, parts);
        rk_threads_run(parts, deal_part, p);
    }
    if (!varying || span_of(varying) <= DIGIT_BITS) {
        p->all.side ^= varying != 0;
        rk_threads_run(parts, deliver_part, p);
        return;
    }
    rk_threads_run(parts, sort_small_buckets, p);
    for (uint64_t bucket = 0; bucket < p->d.buckets; bucket++)
        if (is_large(s, bucket_of(p, bucket)))
            sort_together(
                &(pass){.s = s, .all = bucket_of(p, bucket), .borders = p->borders + BUCKETS + 1},
                survey_part);
}

/* Hands out a part of the scratch, or only counts it while there is none. A prefetch may go a line
 * past its end. */
static void *carve(rk_operation *op, int64_t bytes)
{
    const size_t start = op->scratch_bytes;
    op->scratch_bytes += ((size_t)bytes / RK_LINE + 2) * RK_LINE;
    return op->scratch ? (char *)op->scratch + start : NULL;
}

void rk_cpu_sort(rk_operation *op, int threads)
{
    const int64_t n = op->count, word = sizeof(int64_t);
    const int size = op->values.size;
    sorter s = {.op = op,
                .rule = rk_key_rule_of(op),
                .threads = rk_parts_for(n, threads),
                .key_size = size == 8 ? 8 : 4,
                .number_size = op->kind == RK_OP_ARGSORT ? op->out.size : 0,
                .numbers = {op->out.data},
                .counts_each = rk_least(BUCKETS, 8 * n)};
    pass whole = {.s = &s, .all = {{0, n}, 0}};
    op->scratch_bytes = 0;
    s.keys[0] = s.number_size || size < 4 ? carve(op, n * s.key_size) : op->out.data;
    s.keys[1] = carve(op, n * s.key_size);
    s.numbers[1] = carve(op, n * s.number_size);
    s.counts = carve(op, s.threads * s.counts_each * word);
    s.varying = carve(op, s.threads * word);
    const bool together = s.threads > 1 || n >= SAMPLED;
    whole.map = n >= SAMPLED ? carve(op, sizeof(uint16_t) << LONG_DIGIT_BITS) : NULL;
    whole.borders = carve(op, together ? word * MOST_SHARED_PASSES * (BUCKETS + 1) : 0);
    if (!op->scratch)
        return;

    const uint64_t first = at(op->values.data, 0, size);
    whole.sample =
        s.number_size ? rk_tying_key_of(s.rule, size, first) : rk_key_of(s.rule, size, first);
    if (together) {
        sort_together(&whole, make_part);
    } else {
        make_part(&whole, 0, 1);
        sort_alone(&s, whole.all, s.counts);
    }
}
