/* Listing the rows of a run by group. */
#include <string.h>

#include "histogram.h"

/* Copies the numbers and pairs of the rows from `row` on that have a group, after `count` others,
 * and closes up their groups. Returns the new count. Every row is written, so that there is no
 * branch to guess. */
RK_INLINE int32_t keep_each(rk_run_puts run, int32_t *indices, rk_narrow_pair *pairs, int64_t row,
                            int64_t count)
{
#pragma GCC unroll 4
    for (; row < run.rows; row++) {
        const int32_t group = run.groups[row];
        indices[count] = run.first + (int32_t)row;
        pairs[count] = run.pairs[row];
        run.groups[count] = group;
        count += group >= 0;
    }
    return (int32_t)count;
}

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx512f,popcnt"))) static int32_t
keep_avx512(rk_run_puts run, int32_t *indices, rk_narrow_pair *pairs)
{
    const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m512i numbers = _mm512_add_epi32(_mm512_set1_epi32(run.first), lanes);
    int64_t row = 0, count = 0;
    for (; row + 16 <= run.rows; row += 16) {
        const __m512i groups = _mm512_loadu_si512(run.groups + row);
        const __m512i low = _mm512_loadu_si512(run.pairs + row);
        const __m512i high = _mm512_loadu_si512(run.pairs + row + 8);
        const __mmask16 kept = _mm512_cmpge_epi32_mask(groups, _mm512_setzero_si512());
        _mm512_storeu_si512(run.groups + count, _mm512_maskz_compress_epi32(kept, groups));
        _mm512_storeu_si512(indices + count, _mm512_maskz_compress_epi32(kept, numbers));
        _mm512_storeu_si512(pairs + count, _mm512_maskz_compress_epi64((__mmask8)kept, low));
        _mm512_storeu_si512(pairs + count + __builtin_popcount(kept & 255),
                            _mm512_maskz_compress_epi64((__mmask8)(kept >> 8), high));
        count += __builtin_popcount(kept);
        numbers = _mm512_add_epi32(numbers, _mm512_set1_epi32(16));
    }
    return keep_each(run, indices, pairs, row, count);
}
#endif

static int32_t keep_grouped(int level, rk_run_puts run, int32_t *indices, rk_narrow_pair *pairs)
{
#ifdef __x86_64__
    if (level == RK_LEVEL_AVX512)
        return keep_avx512(run, indices, pairs);
#endif
    (void)level;
    return keep_each(run, indices, pairs, 0, 0);
}

void rk_list_by_group(const rk_batch *batch, rk_run_puts run, int32_t *offsets)
{
    int32_t *restrict indices = batch->indices + run.first;
    rk_narrow_pair *restrict pairs = batch->pairs + run.first;
    offsets[0] = 0;
    if (batch->groups == 1) {
        offsets[1] = keep_grouped(batch->level, run, indices, pairs);
        return;
    }
    const int32_t count = keep_grouped(batch->level, run, run.chosen, run.pairs);

    /* A few offsets share their cache line with those of other threads' runs. */
    enum { FEW = 512 };
    int32_t own[FEW], *restrict cursors = batch->groups <= FEW ? own : offsets + 1;
    memset(cursors, 0, (size_t)batch->groups * sizeof *cursors);
    for (int32_t k = 0; k < count; k++)
        cursors[run.groups[k]]++;
    for (int32_t group = 0, before = 0; group < batch->groups; group++) {
        const int32_t rows = cursors[group];
        cursors[group] = before;
        before += rows;
    }
    for (int32_t k = 0; k < count; k++) {
        const int32_t place = cursors[run.groups[k]]++;
        indices[place] = run.chosen[k];
        pairs[place] = run.pairs[k];
    }
    if (cursors == own)
        memcpy(offsets + 1, own, (size_t)batch->groups * sizeof *own);
}
