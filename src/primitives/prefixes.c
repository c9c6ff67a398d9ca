#include "prefixes.h"

#include <stdlib.h>

#include "base/rowset.h"
#include "cpu/threads.h"
#include "placement.h"

/* Levels that are spaced half as far include the others, and a longer prefix tells more of them
 * apart. So a column's `halvings` can only fall from pass to pass, and what it followed earlier
 * includes all that it needs in the end. */
enum { MOST_HALVINGS = 28 };

typedef struct rk_column_tally {
    int64_t present, total;
    bool complete; /* every prefix that occurs is followed, since they are still few */
    int halvings;
    int64_t next; /* how many prefixes the next pass has */
} tally;

int rk_threads_for(const rk_context *context, int64_t words)
{
    return words < 1 << 15 ? 1 : context->platform.threads;
}

static void *zeros(const rk_prefixes *p, int64_t count, size_t size)
{
    return rk_placement_calloc(&(rk_placement){.context = p->context}, count, size);
}

static void free_lists(rk_prefixes *p)
{
    free(p->first);
    free(p->keys);
    free(p->below);
    free(p->through);
    free(p->filter);
    free(p->slots);
}

void rk_prefixes_close(rk_prefixes *p)
{
    free_lists(p);
    free(p->tallies);
    free(p->settled);
}

rk_status rk_prefixes_open(rk_prefixes *p, rk_context *context, const rk_quantile_options *options,
                           int key_bits)
{
    const int64_t columns = options->columns;
    *p = (rk_prefixes){.context = context, .options = options, .key_bits = key_bits};
    p->first = zeros(p, columns + 1, sizeof *p->first);
    p->keys = zeros(p, columns, sizeof *p->keys);
    p->below = zeros(p, columns, sizeof *p->below);
    p->tallies = zeros(p, columns, sizeof *p->tallies);
    p->settled = zeros(p, columns, sizeof *p->settled);
    if (!p->first || !p->keys || !p->below || !p->tallies || !p->settled)
        return RK_ENOMEM;
    for (int64_t c = 0; c < columns; c++) {
        p->first[c + 1] = c + 1;
        p->tallies[c].complete = options->distinct;
        p->tallies[c].halvings = options->distinct ? MOST_HALVINGS : 0;
    }
    return RK_OK;
}

/* The cumulative weight that level k asks for; past the last level, one that is never reached. */
static int64_t threshold(const rk_quantile_options *options, const tally *t, int64_t k)
{
    const int64_t last = (options->count - 1) << t->halvings;
    if (k > last)
        return INT64_MAX;
    const double level = options->levels ? options->levels[k]
                         : last          ? (double)k / (double)last
                                         : 0.5;
    const int64_t share = level == 1 ? t->total : (int64_t)rk_ceil(level * (double)t->total);
    return rk_most(rk_least(share, t->total), 1);
}

/* Moves level `*k` on to the first that asks for more than `through`, and returns what it asks. */
static int64_t pass_levels(const rk_quantile_options *options, const tally *t, int64_t through,
                           int64_t *k)
{
    if (t->halvings) {
        const double last = (double)((options->count - 1) << t->halvings);
        *k = rk_most(*k, (int64_t)((double)through / (double)t->total * last) - 2);
    }
    int64_t wanted;
    do
        wanted = threshold(options, t, ++*k);
    while (wanted <= through);
    return wanted;
}

typedef struct extension {
    const rk_prefixes *from;
    rk_prefixes to;
    const int64_t *sums;
    bool weighted, for_pass;
    const rk_sorted_columns *sorted; /* in place of sums */
} extension;

static void tally_column(const extension *e, int64_t c)
{
    const rk_prefixes *p = e->from;
    tally *t = &p->tallies[c];
    int64_t total = 0, occurring = 0;
    for (int64_t k = p->first[c] << p->digit_bits; k < p->first[c + 1] << p->digit_bits; k++) {
        total += e->sums[k];
        occurring += e->sums[k] != 0;
    }
    if (!p->known_bits) {
        const int64_t *counts = e->sums + rk_prefix_sums(p) + c * RK_COLUMN_COUNTS;
        t->total = total;
        t->present = e->weighted ? counts[RK_PRESENT_COUNT] : total;
        p->settled[c] = !total || !counts[RK_LONG_COUNT];
    }
    t->complete &= occurring <= p->options->count;
    t->next = occurring;
}

static void tally_sorted(const extension *e, int64_t c)
{
    const uint64_t *items = e->sorted->items;
    const int64_t begin = e->sorted->begins[c], end = e->sorted->ends[c];
    tally *t = &e->from->tallies[c];
    for (int64_t k = begin; k < end; k++) {
        t->total += (uint32_t)items[k];
        t->next += k == begin || (items[k] ^ items[k - 1]) >> 32;
    }
    t->present = end - begin;
    t->complete &= t->next <= e->from->options->count;
}

/* A walk up a column's keys, which follows those that its levels ask for. */
typedef struct walk {
    const rk_quantile_options *options;
    const tally *tally;
    const rk_prefixes *list; /* where to list them, from `first` on; or NULL */
    int64_t first, count, level, wanted;
} walk;

/* Returns false once they are too many. */
static bool take(walk *w, uint64_t key, int64_t below, int64_t through)
{
    if (w->list) {
        w->list->keys[w->first + w->count] = key;
        w->list->below[w->first + w->count] = below;
        w->list->through[w->first + w->count] = through;
    }
    if (!w->tally->complete)
        w->wanted = pass_levels(w->options, w->tally, through, &w->level);
    return ++w->count <= w->options->count;
}

static void walk_sums(const extension *e, int64_t c, walk *w)
{
    const rk_prefixes *p = e->from;
    const uint64_t digits = 1ULL << p->digit_bits;
    for (int64_t n = p->first[c]; n < p->first[c + 1]; n++) {
        const int64_t *sums = e->sums + (n << p->digit_bits);
        const int64_t end = p->through ? p->through[n] : w->tally->total;
        int64_t through = p->below[n], wanted = w->wanted;
        for (uint64_t digit = 0; digit < digits && wanted <= end; digit++) {
            through += sums[digit];
            if (through < wanted || !sums[digit])
                continue;
            if (!take(w, p->keys[n] << p->digit_bits | digit, through - sums[digit], through))
                return;
            wanted = w->wanted;
        }
    }
}

static void walk_sorted(const rk_sorted_columns *sorted, int64_t c, walk *w)
{
    const uint64_t *items = sorted->items;
    int64_t below = 0, through = 0;
    for (int64_t k = sorted->begins[c], end = sorted->ends[c]; k < end; k++) {
        through += (uint32_t)items[k];
        if (k + 1 < end && items[k + 1] >> 32 == items[k] >> 32)
            continue;
        if (through >= w->wanted && !take(w, items[k] >> 32, below, through))
            return;
        below = through;
    }
}

/* Returns how many of the column's prefixes are followed under `t`, and lists them if asked to. */
static int64_t follow(const extension *e, int64_t c, const tally *t, bool list)
{
    walk w = {.options = e->from->options,
              .tally = t,
              .list = list ? &e->to : NULL,
              .first = e->to.first[c],
              .wanted = t->complete ? 0 : threshold(e->from->options, t, 0)};
    if (e->sorted)
        walk_sorted(e->sorted, c, &w);
    else
        walk_sums(e, c, &w);
    return w.count;
}

/* Finds the most halvings that leave few enough prefixes, and how many. Most columns have none. */
static void settle_halvings(const extension *e, int64_t c, tally *t)
{
    tally trial = *t;
    int too_many = t->halvings + 1;
    for (t->halvings = 0; t->halvings + 1 < too_many;) {
        const int middle = (t->halvings + too_many) / 2, doubled = 2 * t->halvings + 1;
        trial.halvings = doubled < middle ? doubled : middle;
        const int64_t count = follow(e, c, &trial, false);
        if (count > e->from->options->count) {
            too_many = trial.halvings;
        } else {
            t->halvings = trial.halvings;
            t->next = count;
        }
    }
    if (!t->halvings)
        t->next = follow(e, c, t, false);
}

static void count_prefixes(void *data, int part, int parts)
{
    const extension *e = data;
    for (int64_t c = part; c < e->from->options->columns; c += parts) {
        tally *t = &e->from->tallies[c];
        if (e->from->settled[c])
            continue;
        if (e->sorted)
            tally_sorted(e, c);
        else if (t->complete || !e->from->known_bits)
            tally_column(e, c);
        if (!t->complete)
            settle_halvings(e, c, t);
    }
}

/* The zeros that a negative value ends in are ones in its key. */
static void extend_settled(const extension *e, int64_t c)
{
    const rk_prefixes *p = e->from, *to = &e->to;
    for (int64_t n = p->first[c], k = to->first[c]; n < p->first[c + 1]; n++, k++) {
        const uint64_t negative = !(p->keys[n] >> (p->known_bits - 1));
        to->keys[k] = ((p->keys[n] + negative) << p->digit_bits) - negative;
        to->below[k] = p->below[n];
        to->through[k] = p->through[n];
    }
}

static void list_prefixes(void *data, int part, int parts)
{
    const extension *e = data;
    const rk_prefixes *to = &e->to;
    for (int64_t c = part; c < to->options->columns; c += parts) {
        if (to->settled[c] && e->from->known_bits) {
            extend_settled(e, c);
            continue;
        }
        const int64_t count = follow(e, c, &to->tallies[c], true);
        for (int64_t n = 0; to->slots && n < count; n++) {
            const uint32_t hash = rk_hash_prefix(to->keys[to->first[c] + n], rk_hash_shift(count));
            to->filter[to->first[c] * RK_FILTER_WORDS_PER_PREFIX + hash / 32] |= 1U << hash % 32;
            uint32_t *slot =
                to->slots + to->first[c] * RK_SLOTS_PER_PREFIX + hash / RK_FILTER_BITS_PER_HOME;
            while (*slot)
                slot++;
            *slot = (uint32_t)n + 1;
        }
    }
}

static rk_status fill_lists(extension *e)
{
    rk_prefixes *to = &e->to;
    const int64_t columns = to->options->columns;
    const int threads = rk_threads_for(to->context, e->sums     ? rk_prefix_sums(e->from)
                                                    : e->sorted ? e->sorted->ends[columns - 1]
                                                                : 0);
    if (!(to->first = zeros(to, columns + 1, sizeof *to->first)))
        return RK_ENOMEM;
    rk_threads_run(threads, count_prefixes, e);
    for (int64_t c = 0; c < columns; c++)
        to->first[c + 1] = to->first[c] + to->tallies[c].next;

    const int64_t count = to->first[columns];
    const bool hashed = e->for_pass && to->known_bits < to->key_bits;
    to->keys = rk_placement_malloc(to->context, count, sizeof *to->keys);
    to->below = rk_placement_malloc(to->context, count, sizeof *to->below);
    to->through = rk_placement_malloc(to->context, count, sizeof *to->through);
    if (hashed) {
        to->filter = zeros(to, count * RK_FILTER_WORDS_PER_PREFIX, sizeof *to->filter);
        to->slots = zeros(to, count * RK_SLOTS_PER_PREFIX, sizeof *to->slots);
    }
    if (!to->keys || !to->below || !to->through || (hashed && (!to->filter || !to->slots)))
        return RK_ENOMEM;
    rk_threads_run(threads, list_prefixes, e);
    return RK_OK;
}

bool rk_prefixes_settled(const rk_prefixes *p)
{
    for (int64_t c = 0; c < p->options->columns; c++)
        if (!p->settled[c])
            return false;
    return true;
}

static rk_status extend(rk_prefixes *p, extension e)
{
    e.from = p;
    e.to = (rk_prefixes){.context = p->context,
                         .options = p->options,
                         .key_bits = p->key_bits,
                         .known_bits = p->known_bits + p->digit_bits,
                         .tallies = p->tallies,
                         .settled = p->settled};
    const rk_status status = fill_lists(&e);
    free_lists(p);
    *p = e.to;
    return status;
}

rk_status rk_prefixes_extend(rk_prefixes *p, const int64_t *sums, bool weighted, bool for_pass)
{
    return extend(p, (extension){.sums = sums, .weighted = weighted, .for_pass = for_pass});
}

rk_status rk_prefixes_read_off(rk_prefixes *p, const rk_sorted_columns *sorted)
{
    p->digit_bits = p->key_bits;
    return extend(p, (extension){.sorted = sorted});
}

static double value_of(const rk_prefixes *p, int64_t n)
{
    const uint64_t key = p->keys[n], top = 1ULL << (p->key_bits - 1);
    const uint64_t bits = key & top ? key ^ top : ~key;
    return p->key_bits == 32 ? rk_math_from_bitsf((uint32_t)bits) : rk_math_from_bits(bits);
}

static int64_t values_in(const rk_prefixes *p, int64_t c)
{
    const int64_t found = p->first[c + 1] - p->first[c];
    return p->options->distinct || !found ? found : p->options->count;
}

static void list_distinct(const rk_prefixes *p, int64_t c, rk_column_quantiles *column,
                          double *room)
{
    const double total = (double)p->tallies[c].total;
    double *below = room + column->count, *through = below + column->count;
    for (int64_t k = 0, n = p->first[c]; k < column->count; k++, n++) {
        room[k] = value_of(p, n);
        below[k] = (double)p->below[n] / total;
        through[k] = (double)p->through[n] / total;
    }
    column->complete = p->tallies[c].complete;
    column->below = below;
    column->through = through;
}

static void list_levels(const rk_prefixes *p, int64_t c, int64_t count, double *room)
{
    for (int64_t k = 0, n = p->first[c]; k < count; k++) {
        while (n + 1 < p->first[c + 1] && p->through[n] < threshold(p->options, &p->tallies[c], k))
            n++;
        room[k] = value_of(p, n);
    }
}

rk_column_quantiles *rk_prefixes_values(const rk_prefixes *p)
{
    const int64_t columns = p->options->columns, arrays = p->options->distinct ? 3 : 1;
    size_t bytes = (size_t)columns * sizeof(rk_column_quantiles);
    for (int64_t c = 0; c < columns; c++)
        bytes += (size_t)(arrays * values_in(p, c)) * sizeof(double);
    rk_column_quantiles *result = rk_placement_malloc(p->context, 1, bytes);
    if (!result)
        return NULL;
    double *room = (double *)(result + columns);
    for (int64_t c = 0; c < columns; room += arrays * result[c++].count) {
        result[c] = (rk_column_quantiles){
            .present = p->tallies[c].present, .count = values_in(p, c), .values = room};
        if (p->options->distinct)
            list_distinct(p, c, &result[c], room);
        else
            list_levels(p, c, result[c].count, room);
    }
    return result;
}
