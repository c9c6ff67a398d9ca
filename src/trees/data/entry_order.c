/* Row after row, a CPU would miss its cache at every bin of a wide histogram, and its threads would
 * take the same lines from each other. So each block of rows has its entries sorted by bands of
 * bins, and then both the band and the rows' gradients stay in the cache. A device keeps the rows'
 * order, in which its neighbouring threads seldom meet in one bin. */
#include "entry_order.h"

#include "../calls.h"

enum { CACHED_BINS = 1 << 14, BAND_BITS = 8, BLOCK_ROWS = 1 << 17, BLOCK_ENTRIES = 1 << 22 };

static void sort_block(int32_t (*entries)[2], int32_t count, int32_t bands, int32_t *cursors,
                       int32_t (*spare)[2])
{
    memset(cursors, 0, (size_t)(bands + 1) * sizeof *cursors);
    for (int32_t k = 0; k < count; k++)
        cursors[1 + (entries[k][1] >> BAND_BITS)]++;
    for (int32_t band = 1; band < bands; band++)
        cursors[band] += cursors[band - 1];
    for (int32_t k = 0; k < count; k++)
        memcpy(spare[cursors[entries[k][1] >> BAND_BITS]++], entries[k], sizeof *spare);
    memcpy(entries, spare, (size_t)count * sizeof *spare);
}

rk_status rk_order_entries(const rk_binned *data, int32_t (*entries)[2], int64_t count)
{
    const int32_t bins = data->starts[data->features], bands = (bins >> BAND_BITS) + 1;
    if (bins <= CACHED_BINS || count == 0 || rk_context_info_of(data->context).devices)
        return RK_OK;
    const int32_t most = count < BLOCK_ENTRIES ? (int32_t)count : BLOCK_ENTRIES;
    int32_t(*spare)[2] = malloc((size_t)(most + bands) * sizeof *spare);
    RK_TRY(rk_allocated(spare, "the binned features"));
    for (int32_t length = 0; count > 0; entries += length, count -= length) {
        length = 1;
        while (length < most && length < count && entries[length][0] - entries[0][0] < BLOCK_ROWS)
            length++;
        sort_block(entries, length, bands, (int32_t *)(spare + most), spare);
    }
    free(spare);
    return RK_OK;
}
