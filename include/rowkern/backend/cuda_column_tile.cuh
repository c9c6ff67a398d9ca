/* A GPU block's part of a histogram: 32 columns of one group, in 32-bit counters in shared memory.
 *
 * A lane has a row, and at step k takes the column k ^ lane, which is also the bank of that
 * column's counters: lanes never meet, however skewed the cells. A counter that wraps carries into
 * the 64-bit sum. A tile of up to 8 or 16 columns repeats them across the banks, and takes that
 * many steps. */
#ifndef ROWKERN_BACKEND_CUDA_COLUMN_TILE_CUH
#define ROWKERN_BACKEND_CUDA_COLUMN_TILE_CUH

#include "cuda_bins.cuh"

extern __shared__ __align__(16) int32_t rk_histogram_memory[];

namespace rk
{

static __device__ __noinline__ void reject_cell(const rk_piece &piece, const rk_view *views,
                                                int64_t index)
{
    reject(piece, index, RK_CELL_SITE,
           rk_histogram_stray(views, piece.first_row + index * piece.step), RK_CELL_RULE);
}

/* Adds to a bin in global memory, and returns false if there is no such bin. */
static __device__ __noinline__ bool add_to_sums(const rk_view *views, int32_t group, int32_t column,
                                                int32_t cell, int64_t first, int64_t second)
{
    if (column >= rk_histogram_columns(views))
        return true;
    const rk_column_bins bins = rk_histogram_column(views, column);
    if (cell >= bins.count)
        return false;
    const rk_view &sums = views[RK_HISTOGRAM_SUMS];
    Word *const pair = (Word *)sums.data + group * sums.row_stride + 2 * (bins.start + cell);
    if (first)
        atomicAdd(pair, (Word)first);
    if (second)
        atomicAdd(pair + 1, (Word)second);
    return true;
}

/* Adds what the counters lost by wrapping. `wrapped` has a bit for each step of the firsts, and
 * then of the seconds. */
static __device__ __noinline__ void carry_to_sums(const rk_view *views, int64_t row, int32_t group,
                                                  int32_t first, int32_t steps, int2 pair,
                                                  uint64_t wrapped)
{
    for (; wrapped; wrapped &= wrapped - 1) {
        const int32_t bit = __ffsll(wrapped) - 1,
                      column = first + ((bit ^ threadIdx.x) & (steps - 1));
        if (column >= rk_histogram_columns(views))
            continue;
        const int64_t carry = (bit < 32 ? pair.x : pair.y) < 0 ? -(1LL << 32) : 1LL << 32;
        add_to_sums(views, group, column, rk_histogram_cell(views, row, column),
                    bit < 32 ? carry : 0, bit < 32 ? 0 : carry);
    }
}

/* An amount wraps the counters that lie less than `reach` above `from`. */
struct Wrapping {
    uint32_t from, reach, steps = 0; /* a bit for each in which it did */

    RK_METHOD explicit Wrapping(int32_t amount)
        : from((1U << 31) - max(amount, 0)), reach(amount < 0 ? 0U - amount : amount)
    {
    }

    RK_METHOD bool any(const uint32_t (&old)[4]) const
    {
        return min(min(min(old[0] - from, old[1] - from), old[2] - from), old[3] - from) < reach;
    }

    RK_METHOD void note(const uint32_t (&old)[4], int first)
    {
#pragma unroll
        for (int k = 0; k < 4; k++)
            steps |= (uint32_t)(old[k] - from < reach) << (first + k);
    }
};

/* A block's 32 columns. The counters of a bin are 32 firsts and then 32 seconds. It is bound by its
 * integer instructions as much as by its atomic ones, so it has few for each cell. */
template <class Cell> struct ColumnTile {
    static constexpr int words = RK_CUDA_TILE_COLUMNS / 4;

    /* A row's cells, a byte each, from the column `turn` on and then round. */
    struct Row {
        uint32_t word[words];
    };

    const rk_piece &piece;
    const rk_view *views;
    int32_t first, lane, steps, turn;
    const char *packed; /* the piece's first cells, if they can be loaded 16 at a time */
    Row spare;          /* how far each column's last bin is below 255 */
    bool hopeless;      /* a column has no bins */

    RK_METHOD ColumnTile(const rk_piece &piece, const rk_view *views, int32_t first)
        : piece(piece), views(views), first(first), lane(threadIdx.x % 32)
    {
        const rk_view &view = views[RK_HISTOGRAM_CELLS];
        const int32_t columns = rk_histogram_columns(views) - first;
        steps = columns <= 8 ? 8 : columns <= 16 ? 16 : 32;
        turn = lane & 16 & (steps - 1);
        packed =
            sizeof(Cell) == 1 && view.col_stride == 1 &&
                    ((uint64_t)view.data | view.row_stride | view.width) % 16 == 0
                ? (const char *)view.data + (piece.first_row - view.begin) * view.row_stride + first
                : nullptr;
        const int32_t bins = lane < columns ? rk_histogram_column(views, first + lane).count : 256;
        hopeless = __any_sync(~0U, bins == 0);
        uint32_t four = (256 - min(bins, 256) & 255U) << lane % 4 * 8;
        four |= __shfl_xor_sync(~0U, four, 1);
        four |= __shfl_xor_sync(~0U, four, 2);
#pragma unroll
        for (int w = 0; w < words; w++)
            spare.word[w] = __shfl_sync(~0U, four, 4 * w ^ turn);
    }

    RK_METHOD void clear() const
    {
        __syncthreads();
        for (int k = threadIdx.x; k < RK_CUDA_TILE_BYTES / 16; k += RK_CUDA_HISTOGRAM_BLOCK)
            ((int4 *)rk_histogram_memory)[k] = {0, 0, 0, 0};
        __syncthreads();
    }

    /* Zeros, unless the cells are packed. */
    RK_METHOD Row fetch(uint32_t index) const
    {
        uint4 a = {}, b = {};
        if (packed) {
            const char *const from =
                packed + index * (piece.step * views[RK_HISTOGRAM_CELLS].row_stride);
            a = __ldg((const uint4 *)(from + turn));
            if (steps == 32)
                b = __ldg((const uint4 *)(from + (16 - turn)));
        }
        return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
    }

    /* The way for any cells: the four from `column` on, and above them a bit for each that was 256
     * or more, and so went straight to the sums. One more bit says that it had no bin. */
    static __device__ __noinline__ uint64_t gather(const rk_view *views, int64_t row,
                                                   int32_t column, int32_t group, int2 pair)
    {
        uint64_t found = 0;
#pragma unroll 1
        for (int32_t k = 0; k < 4 && column + k < rk_histogram_columns(views); k++) {
            const uint64_t cell = rk_histogram_cell(views, row, column + k);
            if (sizeof(Cell) == 1 || cell < 256)
                found |= cell << 8 * k;
            else
                found |=
                    1ULL << (add_to_sums(views, group, column + k, cell, pair.x, pair.y) ? 32 + k
                                                                                         : 36);
        }
        return found;
    }

    /* A cell is past its column's bins if adding the spare ones carries out of its byte. */
    RK_METHOD bool has_stray(const Row &row) const
    {
        uint32_t carries = 0;
#pragma unroll
        for (int w = 0; w < words; w++) {
            const uint32_t a = row.word[w], b = spare.word[w];
            carries |= (a & b) | ((a | b) & ~(a + b));
        }
        return hopeless | ((carries & 0x80808080U) != 0);
    }

    /* Registers cannot be indexed, so word w ^ lane / 4 is brought to place w. `turn` has done that
     * for the halves. */
    RK_METHOD void permute(Row &row) const
    {
#pragma unroll
        for (int bit = 1; bit < 4; bit *= 2) {
            const bool swap = lane & (steps - 1) & 4 * bit;
#pragma unroll
            for (int w = 0; w < words; w++) {
                if (!(w & bit)) {
                    const uint32_t a = row.word[w], b = row.word[w | bit];
                    row.word[w] = swap ? b : a, row.word[w | bit] = swap ? a : b;
                }
            }
        }
    }

    /* In bytes, 256 x cell + 4 x bank. The upper two bytes repeat a bank's sign, which is 0. */
    RK_METHOD uint32_t place_of(uint32_t cells, int w, int k) const
    {
        const uint32_t banks = lane * 0x04040404U ^ 0x0c080400U ^ w * 0x10101010U;
        uint32_t place;
        asm("prmt.b32 %0, %1, %2, %3;"
            : "=r"(place)
            : "r"(cells), "r"(banks), "r"(0xcc04 + k | (k ^ lane % 4) << 4));
        return place;
    }

    RK_METHOD void add(int32_t index, Row row, int32_t group, int2 pair) const
    {
        uint32_t done = 0;
        bool good = true;
        if (!packed) {
#pragma unroll
            for (int w = 0; w < words && 4 * w < steps; w++) {
                const uint64_t found = gather(views, piece.first_row + index * piece.step,
                                              first + (4 * w ^ turn), group, pair);
                row.word[w] = (uint32_t)found;
                done |= (uint32_t)(found >> 32 & 15) << (4 * w ^ turn);
                good &= !(found >> 36);
            }
        }
        if (!good || has_stray(row))
            return reject_cell(piece, views, index);
        permute(row);
        Wrapping x(pair.x), y(pair.y);
#pragma unroll
        for (int w = 0; w < words && 4 * w < steps; w++) {
            uint32_t a[4] = {}, b[4] = {};
#pragma unroll
            for (int k = 0; k < 4; k++) {
                uint32_t *const counter =
                    (uint32_t *)((char *)rk_histogram_memory + place_of(row.word[w], w, k));
                if (sizeof(Cell) == 1 || !(done >> ((4 * w + k ^ lane) & (steps - 1)) & 1))
                    a[k] = atomicAdd(counter, pair.x), b[k] = atomicAdd(counter + 32, pair.y);
            }
            if (__builtin_expect(x.any(a) | y.any(b), false)) {
                asm volatile(""); /* or it would be predicated, and take its time in any case */
                x.note(a, 4 * w), y.note(b, 4 * w);
            }
        }
        if (x.steps | y.steps)
            carry_to_sums(views, piece.first_row + index * piece.step, group, first, steps, pair,
                          (uint64_t)y.steps << 32 | x.steps);
    }

    /* Four lanes take two bins of a column, which are 32 bytes of the sums. */
    RK_METHOD void flush(int32_t group) const
    {
        constexpr int apart = RK_CUDA_HISTOGRAM_BLOCK / 64;
        const int32_t warp = threadIdx.x / 32, column = warp % 4 * 8 + lane / 4, half = lane % 2,
                      bin = warp / 4 * 2 + lane / 2 % 2;
        const rk_column_bins bins = first + column < rk_histogram_columns(views)
                                        ? rk_histogram_column(views, first + column)
                                        : rk_column_bins{0, 0};
        const rk_view &sums = views[RK_HISTOGRAM_SUMS];
        Word *const to =
            (Word *)sums.data + group * sums.row_stride + 2 * (bins.start + bin) + half;
        const int32_t *const counters = rk_histogram_memory + 64 * bin + 32 * half + column;
        __syncthreads();
#pragma unroll 4
        for (int32_t k = 0; k < min(bins.count, 256) - bin; k += apart) {
            int64_t sum = counters[64 * k];
#pragma unroll
            for (int32_t bank = 8; bank < 32; bank += 8)
                sum += bank & (steps - 1) ? 0 : counters[64 * k + bank];
            if (sum)
                atomicAdd(to + 2 * k, (Word)sum);
        }
    }
};

} // namespace rk

#endif
