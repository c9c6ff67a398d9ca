/* Row after row, a CPU would miss its cache at every bin of a wide histogram, and its threads would
 * take the same lines from each other. So each block of rows has its entries sorted by bands of
 * features. Then one thread can own a band, and both its bins and the rows' gradients stay in the
 * cache. A device keeps the rows' order, in which its neighbouring threads seldom meet in one bin.
 */
#include "bands.h"

#include "../calls.h"
#include "band_bins.h"

enum {
    CACHED_BINS = 1 << 14,
    FEATURES_A_THREAD = 4,
    BANDS_A_THREAD = 8,
    BLOCK_ROWS = 1 << 17,
    BLOCK_ENTRIES = 1 << 22
};

typedef struct sorter {
    rk_binned *data;
    int32_t (*entries)[2], (*spare)[2];
    int64_t count, blocks;
    int32_t bands;
    int32_t *band_of; /* each bin */
    int32_t *firsts;  /* each band's first feature */
    int32_t *cursors;
    int64_t *table;
} sorter;

/* A band ends before it has too many bins for the cache, or too many entries to share out. */
static void cut_bands(sorter *s, int threads)
{
    const int32_t *starts = s->data->starts;
    int32_t *uses = s->band_of;
    for (int64_t k = 0; k < s->count; k++)
        uses[s->entries[k][1]]++;
    const int64_t most = s->count / BANDS_A_THREAD / threads;
    int64_t held = 0;
    for (int32_t f = 0; f < s->data->features; f++) {
        int64_t own = 0;
        for (int32_t bin = starts[f]; bin < starts[f + 1]; bin++)
            own += uses[bin];
        if (f == 0 || held + own > most ||
            starts[f + 1] - starts[s->firsts[s->bands - 1]] > RK_BAND_BINS) {
            s->firsts[s->bands++] = f;
            held = 0;
        }
        held += own;
        for (int32_t bin = starts[f]; bin < starts[f + 1]; bin++)
            s->band_of[bin] = s->bands - 1;
    }
    s->firsts[s->bands] = s->data->features;
}

static int64_t end_of_block(const sorter *s, int64_t begin)
{
    int64_t end = begin;
    while (end < s->count && end - begin < BLOCK_ENTRIES &&
           s->entries[end][0] - s->entries[begin][0] < BLOCK_ROWS)
        end++;
    return end;
}

static void sort_block(const sorter *s, int64_t block, int64_t begin, int64_t end)
{
    memset(s->cursors, 0, (size_t)(s->bands + 1) * sizeof *s->cursors);
    for (int64_t k = begin; k < end; k++)
        s->cursors[1 + s->band_of[s->entries[k][1]]]++;
    for (int32_t band = 0; band <= s->bands; band++) {
        s->cursors[band] += band ? s->cursors[band - 1] : 0;
        s->table[band * (1 + s->blocks) + 1 + block] = begin + s->cursors[band];
    }
    for (int64_t k = begin; k < end; k++)
        memcpy(s->spare[s->cursors[s->band_of[s->entries[k][1]]]++], s->entries[k],
               sizeof *s->spare);
    memcpy(s->entries + begin, s->spare, (size_t)(end - begin) * sizeof *s->spare);
}

static rk_status sort(sorter *s, int threads)
{
    rk_binned *data = s->data;
    RK_MAKE(s->band_of, rk_zeros((size_t)data->starts[data->features], sizeof *s->band_of));
    RK_MAKE(s->firsts, rk_zeros((size_t)data->features + 1, sizeof *s->firsts));
    cut_bands(s, threads);
    for (int64_t begin = 0; begin < s->count; begin = end_of_block(s, begin))
        s->blocks++;
    RK_MAKE(s->cursors, rk_zeros((size_t)s->bands + 1, sizeof *s->cursors));
    RK_MAKE(s->table, rk_zeros((size_t)s->bands + 1, (size_t)(1 + s->blocks) * sizeof *s->table));
    RK_MAKE(s->spare, rk_zeros(s->count < BLOCK_ENTRIES ? (size_t)s->count : BLOCK_ENTRIES,
                               sizeof *s->spare));
    for (int32_t band = 0; band <= s->bands; band++)
        s->table[band * (1 + s->blocks)] = s->firsts[band];
    for (int64_t block = 0, begin = 0; block < s->blocks; block++) {
        const int64_t end = end_of_block(s, begin);
        sort_block(s, block, begin, end);
        begin = end;
    }
    return rk_make_table(data->context, RK_I64, s->bands + 1, 1 + s->blocks, "bands of features",
                         s->table, &data->bands);
}

rk_status rk_sort_into_bands(rk_binned *data, int32_t (*entries)[2], int64_t count)
{
    const rk_context_info info = rk_context_info_of(data->context);
    if (info.devices || count == 0 ||
        (data->starts[data->features] <= CACHED_BINS &&
         data->features < FEATURES_A_THREAD * info.threads))
        return RK_OK;
    sorter s = {.data = data, .entries = entries, .count = count};
    const rk_status status = sort(&s, info.threads);
    free(s.band_of);
    free(s.firsts);
    free(s.cursors);
    free(s.table);
    free(s.spare);
    return status;
}
