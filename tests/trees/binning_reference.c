#include "binning_reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_stored(const matrix *x, int64_t k)
{
    return !isnan(x->expected[k]) || k % 97 == 0;
}

static void fill_sparse(raw_rows *raw, const matrix *x, int64_t begin, int64_t end)
{
    int64_t stored = 0;
    raw->row_starts.expected[0] = 0;
    for (int64_t k = begin * x->width; k < end * x->width; k++) {
        if (is_stored(x, k)) {
            raw->values.expected[stored] = x->expected[k];
            raw->columns.expected[stored++] = (double)(k % x->width);
        }
        raw->row_starts.expected[k / x->width - begin + 1] = (double)stored;
    }
    ASSERT_OK(matrix_scatter(&raw->row_starts, 0, end - begin + 1));
    ASSERT_OK(matrix_scatter(&raw->columns, 0, stored));
}

raw_rows raw_rows_new(rk_context *context, const matrix *x, int64_t begin, int64_t end, bool sparse,
                      storage where)
{
    raw_rows raw = {0};
    if (sparse) {
        const rk_type index = x->type == RK_F32 ? RK_I32 : RK_I64;
        int64_t stored = 0;
        for (int64_t k = begin * x->width; k < end * x->width; k++)
            stored += is_stored(x, k);
        raw.values = matrix_new(context, "values", x->type, stored, 1, where);
        raw.columns = matrix_new(context, "columns", index, stored, 1, where);
        raw.row_starts = matrix_new(context, "row_starts", index, end - begin + 1, 1, where);
        fill_sparse(&raw, x, begin, end);
    } else {
        raw.values = matrix_new(context, "values", x->type, end - begin, x->width, where);
        for (int64_t k = 0; k < (end - begin) * x->width; k++)
            raw.values.expected[k] = x->expected[begin * x->width + k];
    }
    ASSERT_OK(matrix_scatter(&raw.values, 0, raw.values.rows));
    raw.features = (rk_features){.size = sizeof raw.features,
                                 .values = raw.values.vector,
                                 .row_starts = raw.row_starts.vector,
                                 .columns = raw.columns.vector,
                                 .width = x->width};
    return raw;
}

void raw_rows_free(raw_rows *raw)
{
    if (raw->values.vector)
        matrix_free(&raw->values);
    if (raw->columns.vector) {
        matrix_free(&raw->columns);
        matrix_free(&raw->row_starts);
    }
    *raw = (raw_rows){0};
}

void thin_out(const matrix *x, int one_in)
{
    test_random random = {11};
    for (int64_t k = 0; k < x->rows * x->width; k++)
        x->expected[k] = random_below(&random, one_in) ? NAN : x->expected[k];
    ASSERT_OK(matrix_scatter(x, 0, x->rows));
}

/* Each value has a bin if there are enough. Otherwise the bins are about as heavy as each other,
 * but for those with one value. */
static void check_cuts(const float *cuts, int32_t bins, int32_t most, const sorted_column *s, int f)
{
    ASSERT(bins >= 1 && bins <= most && cuts[0] == -INFINITY, "feature %d has %d bins", f, bins);
    if (s->count <= most) {
        ASSERT(bins == s->count || !s->count, "feature %d has %d bins", f, bins);
        for (int32_t bin = 1; bin < s->count; bin++)
            ASSERT(cuts[bin] == s->values[bin], "feature %d, bin %d: %g", f, bin, cuts[bin]);
        return;
    }
    ASSERT(2 * bins + 2 >= most, "feature %d has only %d bins", f, bins);
    const double share = s->through[s->count - 1] / most;
    for (int64_t bin = 0, k = 0; bin < bins; bin++) {
        const int64_t first = k;
        ASSERT(!bin || cuts[bin] > cuts[bin - 1], "feature %d: the cuts do not ascend", f);
        while (k < s->count && (bin == bins - 1 || s->values[k] < cuts[bin + 1]))
            k++;
        ASSERT(k <= first + 1 || s->through[k - 1] - s->through[first] <= 4 * share,
               "feature %d: bin %d is too heavy", f, (int)bin);
    }
}

static bool is_gap(const rk_binned *b, int32_t f, float value)
{
    return isnan(value) || (b->categorical[f] && value >= (float)b->value_bins[f]);
}

static int32_t bin_of(const rk_binned *b, int32_t f, float value)
{
    int32_t bin = 0;
    for (int32_t step = 1 << 16; step; step /= 2)
        if (bin + step < b->value_bins[f] && b->cuts[b->starts[f] + bin + step] <= value)
            bin += step;
    return is_gap(b, f, value) ? b->value_bins[f] : bin;
}

static bool counts(const matrix *w, int64_t row)
{
    return !w || w->expected[row] > 0;
}

static void check_cells(const rk_binned *b, const matrix *x, const matrix *w)
{
    const rk_vector_info info = vector_info(b->cells);
    bool wide = false;
    for (int32_t f = 0; f < b->features; f++)
        wide |= b->starts[f + 1] - b->starts[f] > 256;
    ASSERT(info.type == (wide ? RK_U16 : RK_U8) && info.rows == b->rows &&
               info.width == (b->features * (1 + wide) + 15) / 16 * 16 / (1 + wide),
           "the cells have the wrong form");
    void *cells = calloc((size_t)(b->rows * info.width) + 1, 2);
    ASSERT_OK(rk_vector_gather(b->cells, 0, b->rows, cells));
    for (int64_t k = 0; k < b->rows * info.width; k++) {
        const int32_t cell = wide ? ((uint16_t *)cells)[k] : ((uint8_t *)cells)[k];
        const int32_t f = (int32_t)(k % info.width);
        const int64_t row = b->first_row + k / info.width;
        if (f >= b->features)
            ASSERT(cell == 0, "row %d has %d as padding", (int)row, cell);
        else if (counts(w, row) || b->categorical[f])
            ASSERT(cell == bin_of(b, f, (float)*matrix_at(x, row, f)), "row %d, feature %d: %d",
                   (int)row, f, cell);
        ASSERT(f >= b->features || cell < b->starts[f + 1] - b->starts[f], "no such bin");
    }
    free(cells);
}

static int by_row_and_bin(const void *one, const void *other)
{
    const int32_t *a = one, *b = other;
    return a[0] != b[0] ? a[0] - b[0] : a[1] - b[1];
}

static void check_entries(const rk_binned *b, const matrix *x)
{
    const int64_t count = vector_info(b->entries).rows;
    int32_t(*entries)[2] = calloc((size_t)count + 1, sizeof *entries);
    ASSERT_OK(rk_vector_gather(b->entries, 0, count, entries));
    qsort(entries, (size_t)count, sizeof *entries, by_row_and_bin);
    int64_t k = 0;
    for (int64_t row = 0; row < b->rows; row++) {
        for (int32_t f = 0; f < b->features; f++) {
            const float value = (float)*matrix_at(x, b->first_row + row, f);
            ASSERT(is_gap(b, f, value) || (k < count && entries[k][0] == row &&
                                           entries[k][1] == b->starts[f] + bin_of(b, f, value)),
                   "row %d, feature %d", (int)row, f);
            k += !is_gap(b, f, value);
        }
    }
    ASSERT(k == count, "there are entries left");
    free(entries);
}

void check_bins(const rk_dataset *data, const matrix *x, const matrix *w)
{
    const rk_binned *b = &data->binned;
    int64_t counted = 0, present = 0;
    ASSERT(data->all_rows == x->rows && b->features == x->width && !b->cells != !b->entries,
           "the shape is wrong");
    for (int64_t row = 0; row < x->rows; row++)
        counted += counts(w, row);
    for (int32_t f = 0; f < b->features; f++) {
        sorted_column s = sort_column(x, f, w, true);
        const bool gaps = s.present < counted,
                   full = data->max_bin == 256 || data->max_bin == 65536;
        const bool gap_bin = gaps || (b->categorical[f] && counted < x->rows);
        ASSERT(b->starts[f + 1] - b->starts[f] == b->value_bins[f] + (gap_bin && b->cells),
               "feature %d has the wrong bins for its gaps", f);
        for (int32_t code = 1; b->categorical[f] && code < b->value_bins[f]; code++)
            ASSERT(b->cuts[b->starts[f] + code] == (float)code, "feature %d", f);
        if (!b->categorical[f])
            check_cuts(b->cuts + b->starts[f], b->value_bins[f], data->max_bin - (gaps && full), &s,
                       f);
        present += s.present;
        sorted_free(&s);
    }
    ASSERT(!b->cells == (8 * present < counted * b->features),
           "the form does not suit the density");
    if (b->cells)
        check_cells(b, x, w);
    else
        check_entries(b, x);
}

void expect_same_cuts(const rk_dataset *a, const rk_dataset *b)
{
    for (int32_t f = 0; f < a->binned.features; f++) {
        const float *ours, *theirs;
        int32_t bins, their_bins;
        ASSERT_OK(rk_dataset_get_cuts(a, f, &ours, &bins));
        ASSERT_OK(rk_dataset_get_cuts(b, f, &theirs, &their_bins));
        const int32_t *own = &a->binned.starts[f], *other = &b->binned.starts[f];
        ASSERT(bins == their_bins &&
                   (a->binned.categorical[f] || own[1] - own[0] == other[1] - other[0]) &&
                   !memcmp(ours, theirs, (size_t)bins * sizeof *ours),
               "feature %d has other cuts", f);
    }
}
