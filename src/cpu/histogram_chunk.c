/* A chunk's cells are gathered into words of 8 columns, and each word gets a pass over the rows,
 * so that the bins in use fit the first-level cache.
 *
 * A pass adds to counters, which hold a pair in 64 bits, and then empties them into the bins. Where
 * neighbouring columns have few bins, one counter stands for a combination of their cells. A chunk
 * that is too short for this to pay, or whose sums might not fit, adds straight to the bins. */
#include "histogram_chunk.h"

#include <string.h>

#include "base/rowset.h"

enum {
    WORD_COLUMNS = 8,
    COUNTERS = 256,      /* for a column, or for those that are joined */
    COUNTED_ROWS = 384,  /* fewer are not worth clearing and emptying the counters */
    APPENDED_ROWS = 128, /* at once */
    COARSE_BITS = 8,     /* without which so many values have a sum of 32 bits */
    BLOCK_ROWS = 32,     /* are added between two turns of gathering */
    AHEAD_ROWS = 56      /* between a prefetch and its use */
};

typedef uint8_t cells16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t two_words __attribute__((vector_size(16)));
typedef int32_t two_pairs __attribute__((vector_size(16), aligned(8), may_alias));
typedef uint32_t half_counter __attribute__((may_alias));
typedef uint64_t packed_pair __attribute__((may_alias));

static const rk_view *cells_of(const rk_chunk *chunk)
{
    return &chunk->batch->launch->views[RK_HISTOGRAM_CELLS];
}

/* An odd number of lines keeps the words in different sets of the cache. Pairs are appended two at
 * a time, so a row stays spare. */
static int32_t room_of(const rk_launch *launch)
{
    return (int32_t)(rk_least(RK_CHUNK_ROWS, launch->piece.count) + 15) / 16 * 16 + 8;
}

static size_t words_of(const rk_launch *launch)
{
    const int64_t columns = rk_least(rk_histogram_columns(launch->views), RK_PANEL_COLUMNS);
    return (size_t)(columns + RK_LOAD_COLUMNS - 1) / RK_LOAD_COLUMNS * 2;
}

size_t rk_chunk_bytes(const rk_launch *launch)
{
    const size_t room = (size_t)room_of(launch);
    return room * (words_of(launch) + 1) * sizeof(uint64_t) + (room + AHEAD_ROWS) * sizeof(int32_t);
}

void rk_chunk_open(rk_chunk *chunk, rk_batch *batch, char *memory)
{
    chunk->batch = batch;
    chunk->room = room_of(batch->launch);
    chunk->words = (uint64_t *)memory;
    chunk->pairs = (rk_narrow_pair *)(chunk->words + words_of(batch->launch) * (size_t)chunk->room);
    chunk->indices = (int32_t *)(chunk->pairs + chunk->room);
    chunk->rows = chunk->gathered = 0;
}

void rk_chunk_begin(rk_chunk *chunk, int32_t first, int32_t columns)
{
    const rk_piece *piece = &chunk->batch->launch->piece;
    const rk_view *view = cells_of(chunk);
    const int64_t size = view->type == RK_U8 ? 1 : 2;
    const int64_t row = piece->first_row + chunk->batch->first * piece->step - view->begin;
    const int32_t loads =
        size == 1 && view->col_stride == 1 ? (view->width - first) / RK_LOAD_COLUMNS : 0;
    chunk->rows = chunk->gathered = 0;
    chunk->below[0] = chunk->below[1] = chunk->above[0] = chunk->above[1] = 0;
    chunk->first = first;
    chunk->columns = columns;
    chunk->loadable = (int32_t)rk_least(columns, (int64_t)loads * RK_LOAD_COLUMNS);
    chunk->cells =
        (const char *)view->data + (row * view->row_stride + first * view->col_stride) * size;
    chunk->pitch = piece->step * view->row_stride * size;
    memset(chunk->highest, 0, sizeof chunk->highest);
}

/* ---- Appending ---- */

static bool fits_counters(const int64_t below[2], const int64_t above[2])
{
    return below[0] + above[0] <= UINT32_MAX && below[1] + above[1] <= UINT32_MAX;
}

/* A chunk that is long enough for counters ends before it outgrows them. */
int64_t rk_chunk_append(rk_chunk *chunk, int64_t from, int64_t count)
{
    count = rk_least(rk_least(count, APPENDED_ROWS), RK_CHUNK_ROWS - chunk->rows);
    const rk_narrow_pair *given = chunk->batch->pairs + from;
    rk_narrow_pair *pairs = chunk->pairs + chunk->rows;
    two_pairs all = {0}, negative = {0};
    for (int64_t row = 0; row < count; row += 2) {
        const two_pairs two = row + 1 < count ? *(const two_pairs *)(given + row)
                                              : (two_pairs){given[row][0], given[row][1]};
        *(two_pairs *)(pairs + row) = two;
        all += two >> COARSE_BITS;
        negative += two >> COARSE_BITS & two >> 31;
    }
    int64_t below[2], above[2];
    for (int k = 0; k < 2; k++) {
        const int64_t down = -(int64_t)negative[k] - negative[k + 2];
        below[k] = chunk->below[k] + (down << COARSE_BITS);
        above[k] = chunk->above[k] + ((down + all[k] + all[k + 2] + count) << COARSE_BITS);
    }
    if (chunk->rows >= COUNTED_ROWS && fits_counters(chunk->below, chunk->above) &&
        !fits_counters(below, above))
        return 0;
    memcpy(chunk->below, below, sizeof below);
    memcpy(chunk->above, above, sizeof above);
    memcpy(chunk->indices + chunk->rows, chunk->batch->indices + from,
           (size_t)count * sizeof(int32_t));
    chunk->rows += (int32_t)count;
    return count;
}

/* ---- Gathering ---- */

RK_INLINE cells16 greater(cells16 a, cells16 b)
{
    for (int k = 0; k < RK_LOAD_COLUMNS; k++)
        a[k] = a[k] > b[k] ? a[k] : b[k];
    return a;
}

RK_INLINE void gather_loads(rk_chunk *chunk, int64_t end, const int loads)
{
    const char *cells = chunk->cells;
    const int32_t *indices = chunk->indices;
    const int64_t pitch = chunk->pitch, room = chunk->room;
    uint64_t *words = chunk->words;
    cells16 highest[RK_PANEL_COLUMNS / RK_LOAD_COLUMNS];
    for (int load = 0; load < loads; load++)
        highest[load] = ((const cells16 *)chunk->highest)[load];
    for (int64_t row = chunk->gathered; row < end; row++) {
        const char *later = cells + indices[row + AHEAD_ROWS] * pitch;
        __builtin_prefetch(later);
        if (loads > 2)
            __builtin_prefetch(later + (int64_t)loads * RK_LOAD_COLUMNS - 1);
        const cells16 *from = (const cells16 *)(cells + indices[row] * pitch);
#pragma GCC unroll 4
        for (int64_t load = 0; load < loads; load++) {
            const cells16 own = from[load];
            highest[load] = greater(highest[load], own);
            words[2 * load * room + row] = ((two_words)own)[0];
            words[(2 * load + 1) * room + row] = ((two_words)own)[1];
        }
    }
    for (int load = 0; load < loads; load++)
        ((cells16 *)chunk->highest)[load] = highest[load];
}

/* Up to `rows` more. */
static __attribute__((noinline)) void gather(rk_chunk *chunk, int64_t rows)
{
    const int64_t end = rk_least(chunk->gathered + rows, chunk->rows);
    if (chunk->gathered == end || !chunk->loadable)
        return;
    for (int k = 0; !chunk->gathered && k < AHEAD_ROWS; k++) {
        chunk->indices[chunk->rows + k] = chunk->indices[chunk->rows - 1];
        __builtin_prefetch(chunk->cells + chunk->indices[k] * chunk->pitch);
    }
    if (chunk->loadable <= RK_LOAD_COLUMNS)
        gather_loads(chunk, end, 1);
    else if (chunk->loadable <= 2 * RK_LOAD_COLUMNS)
        gather_loads(chunk, end, 2);
    else if (chunk->loadable <= 3 * RK_LOAD_COLUMNS)
        gather_loads(chunk, end, 3);
    else
        gather_loads(chunk, end, 4);
    chunk->gathered = (int32_t)end;
}

/* ---- Passes ---- */

/* The way for any cells, and the one that finds a stray. */
static void add_plainly(const rk_chunk *chunk, const rk_panel_sums *sums, int32_t first,
                        int32_t end)
{
    enum { AHEAD = 8 };
    const rk_launch *launch = chunk->batch->launch;
    const int64_t stride = cells_of(chunk)->col_stride, pitch = chunk->pitch, rows = chunk->rows;
    const bool bytes = cells_of(chunk)->type == RK_U8;
    const char *cells = chunk->cells;
    const int32_t *indices = chunk->indices;
    for (int64_t k = 0; k < rows; k++) {
        const char *row = cells + indices[k] * pitch;
        const rk_wide_pair value = {chunk->pairs[k][0], chunk->pairs[k][1]};
        __builtin_prefetch(cells + indices[k + AHEAD < rows ? k + AHEAD : k] * pitch);
        for (int64_t column = first; column < end; column++) {
            const int32_t cell = bytes ? ((const uint8_t *)row)[column * stride]
                                       : ((const uint16_t *)row)[column * stride];
            if (cell >= sums[column].count) {
                const int32_t stray = rk_histogram_stray(
                    launch->views, launch->piece.first_row +
                                       (chunk->batch->first + indices[k]) * launch->piece.step);
                if (stray >= 0)
                    rk_batch_reject(chunk->batch, indices[k], RK_CELL_SITE, stray, RK_CELL_RULE);
                return;
            }
            sums[column].bins[cell] += value;
        }
    }
}

/* Over one word of each row. A lane is a column, or `joined` neighbours. */
typedef struct pass {
    const rk_chunk *chunk;
    const uint64_t *words;
    const rk_panel_sums *sums;
    int columns, joined, lanes;
    uint64_t factors[WORD_COLUMNS]; /* turn a lane's cells into the number of their counter */
    int32_t used[WORD_COLUMNS];     /* of each lane's counters */
    rk_chunk *next;
    int32_t gathers; /* of its rows for each block */
} pass;

RK_INLINE void add_to_bins(const pass *p, const int columns)
{
    rk_wide_pair *bins[WORD_COLUMNS];
    for (int k = 0; k < columns; k++)
        bins[k] = p->sums[k].bins;
    const rk_narrow_pair *pairs = p->chunk->pairs;
    const uint64_t *words = p->words;
    for (int64_t row = 0; row < p->chunk->rows;) {
        gather(p->next, p->gathers);
        for (const int64_t end = rk_least(row + BLOCK_ROWS, p->chunk->rows); row < end; row++) {
            const uint64_t word = words[row];
            const rk_wide_pair value = {pairs[row][0], pairs[row][1]};
#pragma GCC unroll 8
            for (int k = 0; k < columns; k++)
                bins[k][word >> 8 * k & 255] += value;
        }
    }
}

/* A row's cells are all loaded before its first addition, so that no load waits for a store. */
RK_INLINE void add_to_counters(const pass *p, uint64_t *counters, const int joined, const int lanes)
{
    uint64_t factors[WORD_COLUMNS];
    for (int k = 0; k < lanes; k++)
        factors[k] = p->factors[k];
    const packed_pair *pairs = (const packed_pair *)p->chunk->pairs;
    const uint64_t *words = p->words;
    for (int64_t row = 0; row < p->chunk->rows;) {
        gather(p->next, p->gathers);
        for (const int64_t end = rk_least(row + BLOCK_ROWS, p->chunk->rows); row < end; row++) {
            const uint64_t value = pairs[row];
            uint64_t numbers[WORD_COLUMNS];
#pragma GCC unroll 8
            for (int k = 0; k < lanes; k++)
                numbers[k] = joined > 1 ? (words[row] >> 8 * joined * k) * factors[k] >> 56
                                        : ((const uint8_t *)&words[row])[k];
#pragma GCC unroll 8
            for (int k = 0; k < lanes; k++)
                (counters + k * COUNTERS)[numbers[k]] += value;
        }
    }
}

/* A lane's cells are the digits of its counter's number, the first the highest. One multiplication
 * brings the sum of their worths to the top byte, and the bytes below sum smaller products, so they
 * carry nothing into it. Returns false if a lane has too many combinations. */
static bool join(pass *p, int joined)
{
    p->joined = joined;
    p->lanes = (p->columns + joined - 1) / joined;
    for (int lane = 0; lane < p->lanes; lane++) {
        int32_t worth = 1;
        p->factors[lane] = 0;
        for (int k = (int)rk_least(joined, p->columns - lane * joined) - 1; k >= 0; k--) {
            p->factors[lane] |= (uint64_t)worth << (56 - 8 * k);
            worth *= p->sums[lane * joined + k].count;
            if (worth > COUNTERS)
                return false;
        }
        p->used[lane] = worth;
    }
    return true;
}

/* Adds a lane's counters to its columns' bins, from the last column to the first. */
RK_INLINE void empty_lane(const pass *p, int lane, const uint64_t *counters)
{
    const rk_wide_pair below = {p->chunk->below[0], p->chunk->below[1]};
    const rk_panel_sums *sums = p->sums + (int64_t)lane * p->joined;
    int32_t used = p->used[lane];
    if (p->joined == 1) {
        int64_t *restrict to = (int64_t *)sums->bins;
        const half_counter *restrict from = (const half_counter *)counters;
        const int64_t first = below[0], second = below[1];
        for (int64_t bin = 0; bin < used; bin++) {
            to[2 * bin] += from[2 * bin] - first;
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): set as a whole */
            to[2 * bin + 1] += from[2 * bin + 1] - second;
        }
        return;
    }
    rk_wide_pair left[COUNTERS];
    for (int32_t k = 0; k < used; k++)
        left[k] = (rk_wide_pair){(uint32_t)counters[k], (int64_t)(counters[k] >> 32)} - below;
    for (int k = (int)rk_least(p->joined, p->columns - lane * p->joined) - 1; k >= 0; k--) {
        const rk_panel_sums column = sums[k];
        used /= column.count;
        for (int32_t rest = 0; rest < used; rest++) {
            rk_wide_pair sum = {0};
            for (int32_t bin = 0; bin < column.count; bin++) {
                sum += left[rest * column.count + bin];
                column.bins[bin] += left[rest * column.count + bin];
            }
            left[rest] = sum;
        }
    }
}

/* Each half of a counter starts high enough never to pass below 0. */
RK_INLINE void start_counters(const pass *p, uint64_t *restrict counters)
{
    const uint64_t start = (uint64_t)p->chunk->below[0] | (uint64_t)p->chunk->below[1] << 32;
    for (int lane = 0; lane < p->lanes; lane++)
        for (int32_t k = 0; k < p->used[lane]; k++)
            counters[lane * COUNTERS + k] = start;
}

/* Only functions that call no other are built for AVX2. GCC may leave the registers' upper halves
 * in use across a call within a file, and SSE code is then much slower on Intel's cores. */
#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))
#else
#define AVX2
#endif

AVX2 static void start_counters_avx2(const pass *p, uint64_t *counters)
{
    start_counters(p, counters);
}

AVX2 static void empty_lane_avx2(const pass *p, int lane, const uint64_t *counters)
{
    empty_lane(p, lane, counters);
}

#define FOR_UP_TO_4(count, function, ...)      \
    ((count) == 4   ? function(__VA_ARGS__, 4) \
     : (count) == 3 ? function(__VA_ARGS__, 3) \
     : (count) == 2 ? function(__VA_ARGS__, 2) \
                    : function(__VA_ARGS__, 1))
/* Calls an inline function with `count` as a constant, after its other arguments. */
#define FOR_UP_TO_8(count, function, ...)      \
    ((count) == 8   ? function(__VA_ARGS__, 8) \
     : (count) == 7 ? function(__VA_ARGS__, 7) \
     : (count) == 6 ? function(__VA_ARGS__, 6) \
     : (count) == 5 ? function(__VA_ARGS__, 5) \
                    : FOR_UP_TO_4(count, function, __VA_ARGS__))

static __attribute__((noinline)) void count_word(pass *p)
{
    _Alignas(RK_LINE) uint64_t counters[WORD_COLUMNS * COUNTERS];
    const bool wide = p->chunk->batch->level != RK_LEVEL_BASELINE;
    if (!join(p, 4) && !join(p, 2))
        join(p, 1);
    wide ? start_counters_avx2(p, counters) : start_counters(p, counters);
    if (p->joined == 1)
        FOR_UP_TO_8(p->lanes, add_to_counters, p, counters, 1);
    else if (p->joined == 2)
        FOR_UP_TO_4(p->lanes, add_to_counters, p, counters, 2);
    else
        p->lanes == 2 ? add_to_counters(p, counters, 4, 2) : add_to_counters(p, counters, 4, 1);
    for (int lane = 0; lane < p->lanes; lane++) {
        const uint64_t *own = counters + (int64_t)lane * COUNTERS;
        wide ? empty_lane_avx2(p, lane, own) : empty_lane(p, lane, own);
    }
}

static void bin_word(pass *p)
{
    FOR_UP_TO_8(p->columns, add_to_bins, p);
}

/* Makes each pair the one integer `first + second * 2^32`. */
static void pack_pairs(rk_chunk *chunk)
{
    packed_pair *pairs = (packed_pair *)chunk->pairs;
    const int64_t rows = chunk->rows;
#pragma omp simd
    for (int64_t row = 0; row < rows; row++)
        pairs[row] -= (pairs[row] & 0x80000000U) << 1;
}

void rk_chunk_add(rk_chunk *chunk, const rk_panel_sums *sums, rk_chunk *next)
{
    gather(chunk, chunk->rows);
    int32_t quick = chunk->loadable;
    for (int32_t column = 0; column < quick; column++)
        if (chunk->highest[column] >= sums[column].count)
            quick = 0;
    for (int32_t first = quick; first < chunk->columns; first += WORD_COLUMNS)
        add_plainly(chunk, sums, first, (int32_t)rk_least(first + WORD_COLUMNS, chunk->columns));

    const bool counted = chunk->rows >= COUNTED_ROWS && fits_counters(chunk->below, chunk->above);
    if (counted && quick)
        pack_pairs(chunk);
    for (int32_t first = 0; first < quick; first += WORD_COLUMNS) {
        pass p = {.chunk = chunk,
                  .words = chunk->words + (int64_t)first / WORD_COLUMNS * chunk->room,
                  .sums = sums + first,
                  .columns = (int)rk_least(WORD_COLUMNS, quick - first),
                  .next = next,
                  .gathers = (BLOCK_ROWS * WORD_COLUMNS + quick - 1) / quick};
        counted ? count_word(&p) : bin_word(&p);
    }
}
