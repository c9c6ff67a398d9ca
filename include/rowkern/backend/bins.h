/* Bins as the CPU and the GPU both keep them: words that only ever get an integer added, or a
 * larger key, so that no order shows. All zero is the empty bin. */
#ifndef ROWKERN_BACKEND_BINS_H
#define ROWKERN_BACKEND_BINS_H

#include "each.h"
#include "total.h"

/* A bin's fold, from its argument's flags. */
#define RK_BINS_FOLD(flags) \
    ((flags)&RK_ARG_MIN ? RK_ROLE_MIN : (flags)&RK_ARG_MAX ? RK_ROLE_MAX : RK_ROLE_SUM)

/* A floating-point sum has those digits of an rk_total that its type can reach, and then the counts
 * of NaNs and infinities. Every other bin is one word. */
#define RK_BIN_FIRST_DIGIT(type) ((type) == RK_F32 ? 27 : 0)
#define RK_BIN_DIGITS(type) ((type) == RK_F32 ? 12 : RK_DIGITS)
#define RK_BIN_WORDS(fold, type) \
    ((fold) == RK_ROLE_SUM && (type) <= RK_F64 ? RK_BIN_DIGITS(type) + 3 : 1)

typedef struct rk_bins {
    uint64_t *words;
    int64_t count;
    int32_t fold, type;
#ifdef __CUDACC__
    uint32_t counters; /* the address in shared memory of the thread's first */
    int32_t replicas;  /* for each half of a word; 0 if the bins do not fit there */
#else
    bool shared; /* with other threads */
#endif
} rk_bins;

/* `of` only carries the type. */
#define RK_BINS_TYPE(type)          \
    typedef struct rk_bins_##type { \
        rk_bins to;                 \
        type of;                    \
    } rk_bins_##type;
RK_EACH_TYPE(RK_BINS_TYPE)
#define RK_BINS_OF(view, type, flags, ...)                                                        \
    {                                                                                             \
        (uint64_t *)(view).data,                                                                  \
            ((view).end - (view).begin) * (view).width / RK_BIN_WORDS(RK_BINS_FOLD(flags), type), \
            RK_BINS_FOLD(flags), type, __VA_ARGS__                                                \
    }

/* Returns the word as it was. */
RK_INLINE uint64_t rk_word_add(const rk_bins bins, int64_t word, uint64_t amount)
{
#ifdef __CUDACC__
    return atomicAdd((unsigned long long *)bins.words + word, (unsigned long long)amount);
#else
    if (bins.shared)
        return __atomic_fetch_add(&bins.words[word], amount, __ATOMIC_RELAXED);
    return (bins.words[word] += amount) - amount;
#endif
}

/* Adds to one of the bins' own words. A digit that wraps carries into the next. */
RK_INLINE void rk_bins_merge(const rk_bins bins, int64_t word, uint64_t amount)
{
    const uint64_t old = rk_word_add(bins, word, amount), now = old + amount;
    if (bins.type <= RK_F64 && ((old ^ now) & (amount ^ now)) >> 63)
        rk_word_add(bins, word + 1, amount >> 63 ? 0 - (1ULL << 32) : 1ULL << 32);
}

#ifdef __CUDACC__
/* Shared memory adds 32 bits at once. A word of a narrow type has one counter there, and its rare
 * carries go straight to the word. */
#define RK_BIN_COUNTERS(type) ((type) <= RK_F64 || (type) == RK_I64 || (type) >= RK_U32 ? 2 : 1)

/* Returns the counter as it was. */
RK_INLINE int32_t rk_counter_add(const rk_bins bins, uint32_t counter, int32_t amount)
{
    int32_t old;
    asm volatile("atom.shared.add.s32 %0, [%1], %2;"
                 : "=r"(old)
                 : "r"(bins.counters + counter * (bins.replicas * 4)), "r"(amount)
                 : "memory");
    return old;
}

RK_INLINE void rk_bins_add(const rk_bins bins, int64_t word, uint64_t amount)
{
    if (!bins.replicas)
        return rk_bins_merge(bins, word, amount);
    const uint32_t counter = (uint32_t)word * RK_BIN_COUNTERS(bins.type);
    const int32_t low = (int32_t)amount, old = rk_counter_add(bins, counter, low);
    const int32_t now = (int32_t)((uint32_t)old + (uint32_t)low);
    const int32_t carry = (now < old) == (low < 0) ? 0 : low < 0 ? -1 : 1;
    if (RK_BIN_COUNTERS(bins.type) == 1) {
        if (carry)
            rk_word_add(bins, word, (uint64_t)(int64_t)carry << 32);
    } else if (const uint32_t high = (uint32_t)((amount - (uint64_t)(int64_t)low) >> 32) + carry) {
        rk_counter_add(bins, counter + 1, (int32_t)high);
    }
}
#else
#define rk_bins_add rk_bins_merge
#endif

/* Few values raise a maximum, so most only read it. */
RK_INLINE void rk_bins_raise(const rk_bins bins, int64_t word, uint64_t key)
{
#ifdef __CUDACC__
    if (bins.replicas) {
        auto *const own = (unsigned long long *)__cvta_shared_to_generic(bins.counters) + word;
        if (key > *(volatile unsigned long long *)own)
            atomicMax(own, (unsigned long long)key);
    } else if (key > *(volatile uint64_t *)(bins.words + word))
        atomicMax((unsigned long long *)bins.words + word, (unsigned long long)key);
#else
    uint64_t held = __atomic_load_n(&bins.words[word], __ATOMIC_RELAXED);
    while (key > held && !__atomic_compare_exchange_n(&bins.words[word], &held, key, true,
                                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
#endif
}

RK_INLINE void rk_bins_put_integer(const rk_bins bins, int64_t bin, uint64_t value)
{
    const bool minimum = bins.fold == RK_ROLE_MIN;
    if (bins.fold == RK_ROLE_SUM)
        rk_bins_add(bins, bin, value);
    else if (bins.type == RK_U64)
        rk_bins_raise(bins, bin, minimum ? ~value : value);
    else
        rk_bins_raise(bins, bin, rk_integer_key((int64_t)value, minimum));
}

RK_INLINE void rk_bins_put_real(const rk_bins bins, int64_t bin, double value)
{
    if (bins.fold != RK_ROLE_SUM) {
        rk_bins_raise(bins, bin, rk_real_key(value, bins.fold == RK_ROLE_MIN));
        return;
    }
    int64_t amounts[3];
    const int digit = rk_total_split(value, amounts);
    const int64_t word = bin * RK_BIN_WORDS(RK_ROLE_SUM, bins.type) +
                         (digit < RK_DIGITS ? digit - RK_BIN_FIRST_DIGIT(bins.type)
                                            : digit - RK_DIGITS + RK_BIN_DIGITS(bins.type));
    for (int k = 0; k < 3; k++)
        if (amounts[k])
            rk_bins_add(bins, word + k, (uint64_t)amounts[k]);
}

#ifdef __cplusplus
#define RK_INFERRED auto
#define RK_TYPE_OF(value) decltype(value)
#else
#define RK_INFERRED __auto_type
#define RK_TYPE_OF(value) __typeof__(value)
#endif

#define RK_PUT_CHECKED(bins, bin, value)                           \
    do {                                                           \
        const RK_TYPE_OF((bins).of) rk_put = (value);              \
        if ((bins).to.type <= RK_F64)                              \
            rk_bins_put_real((bins).to, bin, (double)rk_put);      \
        else                                                       \
            rk_bins_put_integer((bins).to, bin, (uint64_t)rk_put); \
    } while (0)

/* ---- Histograms. Their first three arguments are the cells, the starts and the sums. ---- */

enum { RK_HISTOGRAM_CELLS, RK_HISTOGRAM_STARTS, RK_HISTOGRAM_SUMS };

/* What a body says of its row. A negative group is none. */
typedef struct rk_row_put {
    int32_t index, group, pair[2];
} rk_row_put;

typedef struct rk_groups {
    rk_row_put *put;
    int32_t count, layer;
} rk_groups;

/* A row breaks its body's rules before this one. */
enum { RK_CELL_SITE = (1 << RK_SITE_BITS) - 1 };
#define RK_CELL_RULE \
    "a cell must be below the number of bins that 'starts' gives its column in 'sums'"

RK_INLINE int32_t rk_histogram_columns(const rk_view *views)
{
    return (int32_t)views[RK_HISTOGRAM_STARTS].end - 1;
}

RK_INLINE int64_t rk_histogram_groups(const rk_view *views)
{
    return views[RK_HISTOGRAM_SUMS].end - views[RK_HISTOGRAM_SUMS].begin;
}

/* A column whose starts make no sense has no bins. */
typedef struct rk_column_bins {
    int32_t start, count;
} rk_column_bins;

RK_INLINE rk_column_bins rk_histogram_column(const rk_view *views, int32_t column)
{
    const rk_view *view = &views[RK_HISTOGRAM_STARTS];
    const int32_t *starts = (const int32_t *)view->data + column * view->row_stride;
    const int32_t start = starts[0], end = starts[view->row_stride];
    const bool valid = start >= 0 && start <= end && end <= views[RK_HISTOGRAM_SUMS].width / 2;
    const rk_column_bins bins = {valid ? start : 0, valid ? end - start : 0};
    return bins;
}

RK_INLINE int32_t rk_histogram_cell(const rk_view *views, int64_t row, int32_t column)
{
    const rk_view *view = &views[RK_HISTOGRAM_CELLS];
    const int64_t at = (row - view->begin) * view->row_stride + column * view->col_stride;
    return view->type == RK_U8 ? ((const uint8_t *)view->data)[at]
                               : ((const uint16_t *)view->data)[at];
}

/* The row's first cell that has no bin, or -1. */
RK_INLINE int32_t rk_histogram_stray(const rk_view *views, int64_t row)
{
    for (int32_t column = 0; column < rk_histogram_columns(views); column++)
        if (rk_histogram_cell(views, row, column) >= rk_histogram_column(views, column).count)
            return rk_histogram_cell(views, row, column);
    return -1;
}

#endif
