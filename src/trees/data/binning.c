#include "raw_arguments.h"

/* Dense features are binned a bundle at a time, so that their searches overlap and make SIMD.
 *
 * A bundle's cuts are complete binary trees of one depth, padded with NaN, in one heap: the roots
 * are the nodes BUNDLE to 2 BUNDLE - 1, and node i has the children 2 i and 2 i + 1. A row of
 * `bundles` has where its heap starts in `forest`, its depth, and each feature's bin for a gap. */
enum { BUNDLE = 16, HEAP = 0, DEPTH, GAP_BINS, BUNDLE_FIELDS = GAP_BINS + BUNDLE };

/* A row of `layout` describes a feature. */
enum { FIRST_BIN, VALUE_BINS, GAP_BIN, CATEGORICAL, LAYOUT_FIELDS };

#define CELLS                                                           \
    RK_PARAM(int32_t, wide), RK_OPTIONAL(RK_OUT(uint8_t, cells_u8), 0), \
        RK_OPTIONAL(RK_OUT(uint16_t, cells_u16), 0)
#define SET_CELL(f, bin)                                            \
    (wide ? (void)(RK_CELL(cells_u16, rk_row, f) = (uint16_t)(bin)) \
          : (void)(RK_CELL(cells_u8, rk_row, f) = (uint8_t)(bin)))

RK_INLINE void search_bundle(const int32_t *bundle, const float *heap, const float *x,
                             float missing, int32_t *bin)
{
    const int32_t depth = bundle[DEPTH];
    int32_t node[BUNDLE];
    RK_SIMD for (int k = 0; k < BUNDLE; k++) node[k] = BUNDLE + k;
    for (int32_t level = 0; level < depth; level++)
        RK_SIMD for (int k = 0; k < BUNDLE; k++) node[k] += node[k] + (x[k] >= heap[node[k]]);
    RK_SIMD for (int k = 0; k < BUNDLE; k++)
    {
        const int32_t found = node[k] & ((1 << depth) - 1), gap = bundle[GAP_BINS + k];
        bin[k] = RK_RAW_PRESENT(x[k]) ? found : gap;
    }
}

/* A row of cells is whole units of 16 bytes, each of which takes one store. */
typedef struct __attribute__((aligned(16), may_alias)) unit {
    uint32_t words[4];
} unit;

RK_INLINE void store_unit(void *to, const void *from)
{
    unit cells;
    __builtin_memcpy(&cells, from, sizeof cells);
    *(unit *)to = cells;
}

RK_INDEXED_KERNEL(rk_bin_dense, RK_PARAM(int32_t, features), RK_RAW_VALUES(RK_IN),
                  RK_TABLE_IN(float, forest), RK_TABLE_IN(int32_t, bundles), CELLS)
{
    for (int64_t first = 0; first < features; first += BUNDLE) {
        const int32_t *bundle = &RK_AT(bundles, first / BUNDLE);
        const int64_t left = features - first;
        float x[BUNDLE];
        int32_t bin[BUNDLE];
        if (!doubles && values_f32.col_stride == 1 && left >= BUNDLE) {
            const float *from = &RK_CELL(values_f32, rk_row, first);
            RK_SIMD for (int k = 0; k < BUNDLE; k++) x[k] = from[k];
        } else {
            for (int k = 0; k < BUNDLE; k++)
                x[k] = k < left ? RK_RAW_VALUE(rk_row, first + k) : 0;
        }
        search_bundle(bundle, &RK_AT(forest, bundle[HEAP]), x, missing, bin);
        if (wide) {
            uint16_t pairs[BUNDLE];
            RK_SIMD for (int k = 0; k < BUNDLE; k++) pairs[k] = (uint16_t)bin[k];
            store_unit(&RK_CELL(cells_u16, rk_row, first), pairs);
            if (left > BUNDLE / 2)
                store_unit(&RK_CELL(cells_u16, rk_row, first + BUNDLE / 2), pairs + BUNDLE / 2);
        } else {
            uint8_t bytes[BUNDLE];
            RK_SIMD for (int k = 0; k < BUNDLE; k++) bytes[k] = (uint8_t)bin[k];
            store_unit(&RK_CELL(cells_u8, rk_row, first), bytes);
        }
    }
}

RK_INLINE bool is_unseen(const int32_t *feature, float value)
{
    return feature[CATEGORICAL] && value >= (float)feature[VALUE_BINS];
}

RK_INLINE int32_t find_bin(const float *cuts, const int32_t *feature, float value)
{
    int32_t bin = feature[FIRST_BIN];
    for (int32_t left = feature[VALUE_BINS]; left > 1; left -= left / 2)
        bin += left / 2 & -(value >= cuts[bin + left / 2]);
    return bin;
}

RK_INDEXED_KERNEL(rk_bin_sparse_rows, RK_PARAM(int32_t, width), RK_RAW_VALUES(RK_TABLE_IN),
                  RK_RAW_INDICES(RK_TABLE_IN, row_starts), RK_RAW_INDICES(RK_TABLE_IN, columns),
                  RK_TABLE_IN(float, cuts), RK_TABLE_IN(int32_t, layout), CELLS)
{
    for (int64_t f = 0; f < width; f++)
        SET_CELL(f, f < layout.end ? RK_CELL(layout, f, GAP_BIN) : 0);
    const int64_t end = RK_RAW_INDEX(row_starts, rk_row + 1);
    for (int64_t k = RK_RAW_INDEX(row_starts, rk_row); k < end; k++) {
        const int64_t f = RK_RAW_INDEX(columns, k);
        const float x = RK_RAW_VALUE(k, 0);
        if (RK_RAW_PRESENT(x) && !is_unseen(&RK_AT(layout, f), x))
            SET_CELL(f, find_bin(cuts.data, &RK_AT(layout, f), x) - RK_CELL(layout, f, FIRST_BIN));
    }
}

/* Each stored value's bin among all features', or -1. */
RK_INDEXED_KERNEL(rk_bin_sparse_values, RK_RAW_VALUES(RK_ROW_IN),
                  RK_RAW_INDICES(RK_ROW_IN, columns), RK_TABLE_IN(float, cuts),
                  RK_TABLE_IN(int32_t, layout), RK_ROW_OUT(int32_t, bins))
{
    const float x = RK_RAW_VALUE(rk_row, 0);
    const int64_t f = RK_RAW_INDEX(columns, rk_row);
    const bool known = RK_RAW_PRESENT(x) && !is_unseen(&RK_AT(layout, f), x);
    RK_AT(bins, rk_row) = known ? find_bin(cuts.data, &RK_AT(layout, f), x) : -1;
}

#if RK_HOST_CODE

#include <math.h>
#include <stdlib.h>

#include "bands.h"
#include "binning.h"

/* ---- Tables ---- */

/* A numerical feature whose only gaps are in rows of weight 0 has no bin for them. They share the
 * last, which every threshold sends right, as it does a gap that training did not see. Cells that
 * are on their way to be entries mark gaps wherever they have the room. */
static int32_t gap_bin(const rk_binner *binner, int32_t f)
{
    const rk_binned *b = binner->binned;
    const int32_t bins = b->value_bins[f];
    const int32_t room = !binner->sparse              ? b->starts[f + 1] - b->starts[f]
                         : binner->cell_type == RK_U8 ? 256
                                                      : RK_MAX_BIN;
    return bins < room ? bins : bins - 1;
}

static void shape_cells(rk_binner *binner)
{
    const rk_binned *b = binner->binned;
    bool wide = false;
    for (int32_t f = 0; f < b->features; f++)
        wide |= b->starts[f + 1] - b->starts[f] + binner->sparse > 256;
    const int64_t step = sizeof(unit) / (wide ? 2 : 1);
    binner->cell_type = wide ? RK_U16 : RK_U8;
    binner->cell_width = (b->features + step - 1) / step * step;
}

static rk_status make_layout(rk_binner *binner)
{
    const rk_binned *b = binner->binned;
    int32_t(*layout)[LAYOUT_FIELDS] = calloc((size_t)b->features, sizeof *layout);
    RK_TRY(rk_allocated(layout, "the bins"));
    for (int32_t f = 0; f < b->features; f++) {
        layout[f][FIRST_BIN] = b->starts[f];
        layout[f][VALUE_BINS] = b->value_bins[f];
        layout[f][GAP_BIN] = gap_bin(binner, f);
        layout[f][CATEGORICAL] = b->categorical[f];
    }
    const rk_status status = rk_make_table(b->context, RK_I32, b->features, LAYOUT_FIELDS, "bins",
                                           layout, &binner->layout);
    free(layout);
    RK_TRY(status);
    return rk_make_table(b->context, RK_F32, b->starts[b->features], 1, "cuts", b->cuts,
                         &binner->cuts);
}

/* The bins that a search can end in. Codes beyond the categories end in that of the gaps. */
static int32_t searched_bins(const rk_binner *binner, int32_t f)
{
    const rk_binned *b = binner->binned;
    if (f >= b->features)
        return 0;
    return b->categorical[f] ? gap_bin(binner, f) + 1 : b->value_bins[f];
}

static void plant(const rk_binner *binner, int32_t f, int32_t depth, float *heap)
{
    const rk_binned *b = binner->binned;
    const int32_t bins = searched_bins(binner, f);
    for (int32_t level = 0; level < depth; level++) {
        for (int32_t k = 0; k < 1 << level; k++) {
            const int32_t bin = (2 * k + 1) << (depth - 1 - level);
            heap[((BUNDLE + f % BUNDLE) << level) + k] = bin >= bins ? NAN
                                                         : b->categorical[f]
                                                             ? (float)bin
                                                             : b->cuts[b->starts[f] + bin];
        }
    }
}

static rk_status plant_forest(rk_binner *binner, int32_t (*bundles)[BUNDLE_FIELDS], int64_t count)
{
    const rk_binned *b = binner->binned;
    int32_t nodes = 0;
    for (int32_t f = 0; f < b->features; f++) {
        int32_t *bundle = bundles[f / BUNDLE];
        bundle[GAP_BINS + f % BUNDLE] = gap_bin(binner, f);
        while (1 << bundle[DEPTH] < searched_bins(binner, f))
            bundle[DEPTH]++;
    }
    for (int64_t k = 0; k < count; nodes += BUNDLE << bundles[k++][DEPTH])
        bundles[k][HEAP] = nodes;
    RK_TRY(
        rk_make_table(b->context, RK_I32, count, BUNDLE_FIELDS, "bins", bundles, &binner->bundles));

    rk_shard forest = {.size = sizeof forest};
    RK_TRY(rk_make_vector(b->context, RK_F32, nodes, 1, "cuts", &binner->forest));
    RK_TRY(rk_vector_acquire(binner->forest, RK_HOST, RK_READ_WRITE, &forest));
    for (int32_t f = 0; f < count * BUNDLE; f++)
        plant(binner, f, bundles[f / BUNDLE][DEPTH],
              (float *)forest.data + bundles[f / BUNDLE][HEAP]);
    return rk_vector_release(binner->forest);
}

static rk_status make_forest(rk_binner *binner)
{
    const int64_t count = (binner->binned->features + BUNDLE - 1) / BUNDLE;
    int32_t(*bundles)[BUNDLE_FIELDS] = calloc((size_t)count, sizeof *bundles);
    RK_TRY(rk_allocated(bundles, "the bins"));
    const rk_status status = plant_forest(binner, bundles, count);
    free(bundles);
    return status;
}

/* ---- A batch ---- */

static rk_status make_cells(const rk_binner *binner, int64_t rows, rk_vector **cells)
{
    return rk_make_vector(binner->binned->context, binner->cell_type, rows, binner->cell_width,
                          "binned features", cells);
}

static rk_status bin_to_cells(const rk_binner *binner, const rk_raw_features *raw,
                              rk_vector **cells)
{
    RK_TRY(make_cells(binner, raw->rows, cells));
    const bool wide = binner->cell_type == RK_U16;
    if (!raw->row_starts)
        return RK_TRANSFORM_RAW(
            raw, rk_bin_dense, rk_rows(0, raw->rows), .features = raw->width,
            RK_BIND_RAW_VALUES(raw), .forest = binner->forest, .bundles = binner->bundles,
            .wide = wide, .cells_u8 = wide ? NULL : *cells, .cells_u16 = wide ? *cells : NULL);
    return RK_TRANSFORM_RAW(raw, rk_bin_sparse_rows, rk_rows(0, raw->rows),
                            .width = (int32_t)binner->cell_width, RK_BIND_RAW_VALUES(raw),
                            RK_BIND_RAW_INDICES(raw, row_starts), RK_BIND_RAW_INDICES(raw, columns),
                            .cuts = binner->cuts, .layout = binner->layout, .wide = wide,
                            .cells_u8 = wide ? NULL : *cells, .cells_u16 = wide ? *cells : NULL);
}

static rk_status bin_values(const rk_binner *binner, const rk_raw_features *raw, rk_vector **bins)
{
    RK_TRY(rk_make_vector(raw->context, RK_I32, raw->stored, 1, "binned features", bins));
    return RK_TRANSFORM_RAW(raw, rk_bin_sparse_values, rk_rows(0, raw->stored),
                            RK_BIND_RAW_VALUES(raw), RK_BIND_RAW_INDICES(raw, columns),
                            .cuts = binner->cuts, .layout = binner->layout, .bins = *bins);
}

static rk_status reserve_entries(rk_binner *binner, int64_t more)
{
    if (binner->count + more <= binner->capacity)
        return RK_OK;
    binner->capacity += binner->capacity / 2 + more;
    void *grown = realloc(binner->entries, (size_t)binner->capacity * sizeof *binner->entries);
    RK_TRY(rk_allocated(grown, "the binned features"));
    binner->entries = grown;
    return RK_OK;
}

static void append(rk_binner *binner, int64_t row, int32_t bin, bool present)
{
    binner->entries[binner->count][0] = (int32_t)row;
    binner->entries[binner->count][1] = bin;
    binner->count += present;
}

static rk_status append_values(rk_binner *binner, const rk_raw_features *raw, const int32_t *bins,
                               int64_t first_row)
{
    const bool narrow = rk_info_of(raw->row_starts).type == RK_I32;
    RK_TRY(reserve_entries(binner, raw->stored));
    void *starts = malloc((size_t)(raw->rows + 1) * sizeof(int64_t));
    RK_TRY(rk_allocated(starts, "the rows' starts"));
    const rk_status status = rk_vector_gather(raw->row_starts, 0, raw->rows + 1, starts);
    for (int64_t row = 0, k = 0; status == RK_OK && row < raw->rows; row++) {
        const int64_t end = narrow ? ((int32_t *)starts)[row + 1] : ((int64_t *)starts)[row + 1];
        for (; k < end; k++)
            append(binner, first_row + row, bins[k], bins[k] >= 0);
    }
    free(starts);
    return status;
}

static rk_status append_cells(rk_binner *binner, const rk_shard *part, int64_t first_row)
{
    const rk_binned *b = binner->binned;
    for (int64_t row = 0; row < part->end; row++) {
        RK_TRY(reserve_entries(binner, b->features));
        for (int64_t f = 0, at = row * part->row_stride; f < b->features; f++, at++) {
            const int32_t bin = binner->cell_type == RK_U8 ? ((const uint8_t *)part->data)[at]
                                                           : ((const uint16_t *)part->data)[at];
            append(binner, first_row + row, b->starts[f] + bin, bin < b->value_bins[f]);
        }
    }
    return RK_OK;
}

/* Takes a batch's cells, or its values' bins, into the whole. */
static rk_status collect(rk_binner *binner, const rk_raw_features *raw, rk_vector *part,
                         int64_t first_row)
{
    rk_binned *b = binner->binned;
    rk_shard rows = {.size = sizeof rows};
    if (!binner->sparse && !b->cells)
        RK_TRY(make_cells(binner, b->rows, &b->cells));
    RK_TRY(rk_vector_acquire(part, RK_HOST, RK_READ, &rows));
    const rk_status status =
        !binner->sparse   ? rk_vector_scatter(b->cells, first_row, first_row + rows.end, rows.data)
        : raw->row_starts ? append_values(binner, raw, rows.data, first_row)
                          : append_cells(binner, &rows, first_row);
    rk_vector_release(part);
    return status;
}

rk_status rk_binner_add(rk_binner *binner, const rk_raw_features *raw, int64_t first_row)
{
    rk_binned *b = binner->binned;
    if (!binner->cell_width)
        shape_cells(binner);
    if (!raw->rows)
        return RK_OK;
    if (raw->row_starts ? !binner->layout : !binner->forest)
        RK_TRY(raw->row_starts ? make_layout(binner) : make_forest(binner));
    if (!binner->sparse && raw->rows == b->rows)
        return bin_to_cells(binner, raw, &b->cells);

    rk_vector *part = NULL;
    rk_status status = binner->sparse && raw->row_starts ? bin_values(binner, raw, &part)
                                                         : bin_to_cells(binner, raw, &part);
    if (status == RK_OK)
        status = collect(binner, raw, part, first_row);
    rk_vector_free(part);
    return status;
}

rk_status rk_binner_finish(rk_binner *binner)
{
    rk_binned *b = binner->binned;
    if (!binner->sparse)
        return b->cells ? RK_OK : make_cells(binner, 0, &b->cells);
    RK_TRY(rk_sort_into_bands(b, binner->entries, binner->count));
    return rk_make_table(b->context, RK_I32, binner->count, 2, "binned features", binner->entries,
                         &b->entries);
}

void rk_binner_close(rk_binner *binner)
{
    rk_vector_free(binner->cuts);
    rk_vector_free(binner->layout);
    rk_vector_free(binner->forest);
    rk_vector_free(binner->bundles);
    free(binner->entries);
}

#endif
