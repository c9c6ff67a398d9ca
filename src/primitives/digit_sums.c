#include "digit_sums.h"

#include "rowkern/backend/parallel.h"

/* Lanes of a warp that add to one word do so together. A column of few distinct values would
 * otherwise queue all of its rows at a few words. */
RK_INLINE void add_together(int64_t *word, int64_t amount, bool weighted)
{
#ifdef __CUDACC__
    const unsigned active = __activemask(), lane = threadIdx.x % 32;
    const unsigned peers = __match_any_sync(active, (unsigned long long)word);
    int64_t sum = weighted ? amount : __popc(peers);
    for (unsigned rest = peers & ~(1U << lane); weighted && __any_sync(active, rest != 0);
         rest &= rest - 1) {
        const int64_t other = __shfl_sync(active, amount, rest ? __ffs(rest) - 1 : lane);
        sum += rest ? other : 0;
    }
    if (lane == __ffs(peers) - 1)
        rk_atomic_add(word, sum);
#else
    (void)weighted;
    rk_atomic_add(word, amount);
#endif
}

/* Each row of `shards` has the end of a device's rows and the address of its sums. A warp's lanes
 * are at the same column at the same time, whose filter stays in the first-level cache. */
RK_INDEXED_KERNEL(rk_sum_digits, RK_PARAM(int32_t, key_bits), RK_PARAM(int32_t, known_bits),
                  RK_PARAM(int32_t, digit_bits), RK_PARAM(int32_t, doubles),
                  RK_PARAM(int32_t, keyed), RK_PARAM(int32_t, weighted), RK_PARAM(double, factor),
                  RK_PARAM(double, second_factor), RK_PARAM(double, missing), RK_REAL(RK_IN, value),
                  RK_REAL(RK_ROW_IN, weight), RK_OPTIONAL(RK_ROW_IN(int32_t, column_i32), 0),
                  RK_OPTIONAL(RK_ROW_IN(int64_t, column_i64), 0), RK_TABLE_IN(int64_t, shards),
                  RK_TABLE_IN(int64_t, first), RK_TABLE_IN(uint64_t, keys),
                  RK_TABLE_IN(uint32_t, filter), RK_TABLE_IN(uint32_t, slots))
{
    const int64_t columns = first.end - 1, width = keyed ? 1 : columns;
    const int64_t own = RK_AT(column_i32, rk_row) + RK_AT(column_i64, rk_row);
    if (!RK_REQUIRE(own >= 0 && own < columns, own, "'column' must be from 0 to 'columns' - 1"))
        return;
    const int64_t amount = rk_whole_weight(RK_REAL_AT(weight, rk_row), factor, second_factor);
    if (!amount)
        return;
    int shard = 0;
    while (rk_row >= RK_CELL(shards, shard, 0))
        shard++;
    int64_t *sums = (int64_t *)RK_CELL(shards, shard, 1); // NOLINT(performance-no-int-to-ptr)
    const int shift = key_bits - known_bits - digit_bits;

    for (int64_t k = 0; k < width; k++) {
        uint64_t key;
        bool wanted;
        if (key_bits == 32) {
            const float x =
                doubles ? (float)RK_CELL(value_f64, rk_row, k) : RK_CELL(value_f32, rk_row, k);
            key = rk_key_of_float(x);
            wanted = !rk_isnanf(x) && x != (float)missing;
        } else {
            const double x =
                doubles ? RK_CELL(value_f64, rk_row, k) : RK_CELL(value_f32, rk_row, k);
            key = rk_key_of_double(x);
            wanted = !rk_isnan(x) && x != missing;
        }
        const int64_t begin = RK_AT(first, own + k), count = RK_AT(first, own + k + 1) - begin;
        int64_t n = wanted && count ? 0 : -1;
        if (known_bits && n == 0) {
            const uint64_t prefix = key >> (key_bits - known_bits);
            const uint32_t hash = rk_hash_prefix(prefix, rk_hash_shift(count));
            n = rk_filter_bit(filter.data + begin * RK_FILTER_WORDS_PER_PREFIX, hash)
                    ? rk_find_prefix(prefix, hash, slots.data + begin * RK_SLOTS_PER_PREFIX,
                                     keys.data + begin)
                    : -1;
        }
        if (n < 0)
            continue;
        const uint64_t digit = key >> shift & ((1U << digit_bits) - 1);
        add_together(sums + ((begin + n) << digit_bits) + digit, amount, weighted);
        if (weighted && !known_bits)
            add_together(sums + (columns << digit_bits) + (own + k) * RK_COLUMN_COUNTS +
                             RK_PRESENT_COUNT,
                         1, false);
    }
}

#if RK_HOST_CODE

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/rowset.h"
#include "cpu/threads.h"

void rk_digit_sums_begin(rk_digit_sums *s)
{
    s->stripes += !s->stripes;
    s->cleared = s->launched = false;
    rk_digit_tables_close(&s->tables);
}

static rk_status reserve(rk_digit_sums *s)
{
    const rk_prefixes *p = s->prefixes;
    s->words = rk_prefix_words(p);
    if (s->sums && s->words * s->stripes <= s->capacity)
        return RK_OK;
    free(s->sums);
    s->capacity = s->words * s->stripes;
    s->sums = rk_placement_malloc(p->context, s->capacity, sizeof *s->sums);
    return s->sums ? RK_OK : RK_ENOMEM;
}

/* Adds `count` arrays of `words`, which lie end to end, to `to`; or clears it if there are none. */
typedef struct addition {
    int64_t *to;
    const int64_t *from;
    int64_t words, count;
} addition;

static void add_part(void *data, int part, int parts)
{
    const addition *a = data;
    const int64_t begin = a->words * part / parts, end = a->words * (part + 1) / parts;
    if (!a->from)
        memset(a->to + begin, 0, (size_t)(end - begin) * sizeof *a->to);
    for (int64_t array = 0; a->from && array < a->count; array++) {
        const int64_t *from = a->from + array * a->words;
        for (int64_t k = begin; k < end; k++)
            a->to[k] += from[k];
    }
}

static void add_arrays(const rk_digit_sums *s, addition a)
{
    rk_threads_run(rk_threads_for(s->prefixes->context, a.words), add_part, &a);
}

static void clear_once(rk_digit_sums *s)
{
    if (!s->cleared)
        add_arrays(s, (addition){.to = s->sums, .words = s->words * s->stripes});
    s->cleared = true;
}

static rk_status launch(const rk_digit_sums *s, const rk_placement *placement,
                        const rk_quantile_batch *batch, double missing, int64_t (*shards)[2])
{
    enum { SHARDS, FIRST, KEYS, FILTER, SLOTS, TABLES };
    const rk_prefixes *p = s->prefixes;
    const int64_t columns = p->options->columns, count = p->first[columns];
    const int64_t hashed = p->slots ? count : 0;
    rk_vector *tables[TABLES] = {
        rk_vector_wrap(p->context, RK_I64, RK_MAX_DEVICES, 2, shards, NULL),
        rk_vector_wrap(p->context, RK_I64, columns + 1, 1, p->first, NULL),
        rk_vector_wrap(p->context, RK_U64, count, 1, p->keys, NULL),
        rk_vector_wrap(p->context, RK_U32, hashed * RK_FILTER_WORDS_PER_PREFIX, 1, p->filter, NULL),
        rk_vector_wrap(p->context, RK_U32, hashed * RK_SLOTS_PER_PREFIX, 1, p->slots, NULL)};
    const bool long_columns = rk_describe(batch->column).type == RK_I64;
    const rk_status status =
        !tables[SHARDS] || !tables[FIRST] || !tables[KEYS] || !tables[FILTER] || !tables[SLOTS]
            ? rk_last_status()
            : RK_RUN(placement, rk_sum_digits, .key_bits = p->key_bits, .known_bits = p->known_bits,
                     .digit_bits = p->digit_bits,
                     .doubles = rk_describe(batch->values).type == RK_F64,
                     .keyed = batch->column != NULL, .weighted = s->weighted,
                     .factor = s->factors[0], .second_factor = s->factors[1], .missing = missing,
                     RK_BIND_REAL(value, batch->values), RK_BIND_REAL(weight, batch->weight),
                     .column_i32 = long_columns ? NULL : batch->column,
                     .column_i64 = long_columns ? batch->column : NULL, .shards = tables[SHARDS],
                     .first = tables[FIRST], .keys = tables[KEYS], .filter = tables[FILTER],
                     .slots = tables[SLOTS]);
    rk_discard(tables, TABLES);
    return status;
}

rk_status rk_digit_sums_add(rk_digit_sums *s, const rk_placement *placement,
                            const rk_quantile_batch *batch)
{
    const bool floats = s->prefixes->key_bits == 32 || rk_describe(batch->values).type == RK_F32;
    const double missing = !batch->has_missing ? NAN
                           : floats            ? (float)batch->missing
                                               : batch->missing;
    if (!placement->rows)
        return RK_OK;
    if (!placement->devices) {
        RK_TRY(reserve(s));
        clear_once(s);
    }
    if (rk_digit_sums_suit_cpu(placement, batch))
        return rk_digit_sums_on_cpu(s, batch, missing);
    int64_t shards[RK_MAX_DEVICES][2] = {{placement->rows, (intptr_t)s->sums}};
    for (int d = 0; d < placement->devices; d++) {
        if (placement->offsets[d] < placement->offsets[d + 1])
            RK_TRY(rk_digit_tables_open(&s->tables, s->prefixes, d));
        shards[d][0] = placement->offsets[d + 1];
        shards[d][1] = (intptr_t)s->tables.addresses[d];
    }
    s->launched = true;
    return launch(s, placement, batch, missing, shards);
}

static rk_status take_in(rk_digit_sums *s, rk_vector *sums)
{
    rk_shard shard = {.size = sizeof shard};
    if (!s->cleared) {
        s->cleared = true;
        return rk_vector_gather(sums, 0, s->words, s->sums);
    }
    RK_TRY(rk_vector_acquire(sums, RK_HOST, RK_READ, &shard));
    add_arrays(s, (addition){s->sums, shard.data, s->words, 1});
    return rk_vector_release(sums);
}

rk_status rk_digit_sums_collect(rk_digit_sums *s)
{
    RK_TRY(reserve(s));
    if (s->cleared && s->stripes > 1)
        add_arrays(s, (addition){s->sums, s->sums + s->words, s->words, s->stripes - 1});
    for (int d = 0; d < RK_MAX_DEVICES; d++) {
        rk_vector *sums = NULL;
        rk_status status = rk_digit_tables_fold(&s->tables, s->prefixes, d, &sums);
        if (status == RK_OK && sums)
            status = take_in(s, sums);
        rk_discard(&sums, 1);
        RK_TRY(status);
    }
    clear_once(s);
    s->cleared = false;
    /* The kernel does not look at how values end. */
    for (int64_t k = rk_prefix_sums(s->prefixes); s->launched && k < s->words;
         k += RK_COLUMN_COUNTS)
        s->sums[k + RK_LONG_COUNT]++;
    return RK_OK;
}

void rk_digit_sums_close(rk_digit_sums *s)
{
    rk_digit_tables_close(&s->tables);
    free(s->sums);
}

#endif
