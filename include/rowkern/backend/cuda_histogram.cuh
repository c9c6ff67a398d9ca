/* The GPU schedule of histogram kernels, in the phases that abi.h names. */
#ifndef ROWKERN_BACKEND_CUDA_HISTOGRAM_CUH
#define ROWKERN_BACKEND_CUDA_HISTOGRAM_CUH

#include "cuda_column_tile.cuh"
#include "cuda_group_lists.cuh"
#include "cuda_indexed.cuh"

namespace rk
{

/* One layer of the piece's row `index`. */
struct Entry {
    int32_t index, layer;
};

/* An argument for a few entries at once. What they write is held in registers meanwhile, so that
 * one entry's loads need not wait for another's stores. */
template <class A, bool Narrow = false> struct Held : Indexed::Slot<A> {
    using Base = Indexed::Slot<A>;
    static constexpr bool layered = A::vector && A::extent == RK_PER_ROW,
                          own = layered && A::writes;
    using Base::Base;

    typename A::Type values[RK_CUDA_ITEMS];

    RK_METHOD typename A::Type &at(int64_t row, int32_t layer) const
    {
        return A::data()[rk_narrowed(Narrow, (row - A::view.begin) * A::view.row_stride +
                                                 layer * A::view.col_stride)];
    }

    RK_METHOD void load(int k, int64_t row, int32_t layer)
    {
        if constexpr (own)
            values[k] = A::reads && !A::absent() ? at(row, layer) : A::initial();
    }

    RK_METHOD auto actual(const rk_piece &piece, int k, int32_t layer)
    {
        if constexpr (own) {
            typename Base::Span span RK_SPAN_OF(A::view, &values[k], &values[k]);
            span.width = 1;
            span.row_stride = span.col_stride = 0;
            return span;
        } else if constexpr (A::vector) {
            auto span = Base::actual(piece);
            span.narrow = Narrow;
            if constexpr (layered) {
                span.data += rk_narrowed(Narrow, layer * span.col_stride);
                span.width = 1;
            }
            return span;
        } else {
            return Base::actual(piece);
        }
    }

    RK_METHOD void store(int k, int64_t row, int32_t layer) const
    {
        if constexpr (own)
            if (!A::absent())
                at(row, layer) = values[k];
    }
};

template <class Kernel, class Cells, class Starts, class Sums, class... A> struct HistogramPhases {
    /* Flushing a group costs about as much as summing `flush_rows`. */
    static constexpr int threads = RK_CUDA_HISTOGRAM_BLOCK, items = RK_CUDA_ITEMS,
                         flush_rows = 1024;
    using Tile = ColumnTile<typename Cells::Type>;

    const rk_piece &piece;
    const rk_view *views;
    const uint32_t reciprocal = ~0U / piece.width;

    RK_METHOD int32_t entries() const
    {
        return (int32_t)piece.count * piece.width;
    }

    RK_METHOD Entry entry_of(uint32_t number) const
    {
        const int32_t index = __umulhi(number, reciprocal), layer = number - index * piece.width;
        return layer < piece.width ? Entry{index, layer} : Entry{index + 1, layer - piece.width};
    }

    RK_METHOD int64_t row_of(int64_t index) const
    {
        return piece.first_row + index * piece.step;
    }

    template <class... H>
    RK_METHOD rk_row_put put_of(const Rules &rules, Entry entry, int k, H &...held) const
    {
        rk_row_put put = {entry.index, -1, {0, 0}};
        Kernel::body(rules, row_of(entry.index), Indexed::Slot<Cells>(views).actual(piece),
                     Indexed::Slot<Starts>(views).actual(piece),
                     rk_groups{&put, (int32_t)rk_histogram_groups(views), entry.layer},
                     held.actual(piece, k, entry.layer)...);
        return put;
    }

    template <class... H> RK_METHOD rk_row_put run_entry(Entry entry, H... held) const
    {
        (held.load(0, row_of(entry.index), entry.layer), ...);
        const rk_row_put put = put_of({piece, entry.index}, entry, 0, held...);
        (held.store(0, row_of(entry.index), entry.layer), ...);
        return put;
    }

    RK_METHOD void direct() const
    {
        rk_row_put *const puts = (rk_row_put *)rk_histogram_memory;
        const uint32_t columns = rk_histogram_columns(views);
        const int32_t each = (entries() - 1) / (int32_t)gridDim.x + 1;
        const int32_t end = min(entries(), each * (int32_t)(blockIdx.x + 1));
        const int32_t most = columns < 1 << 20 ? threads : 1;
        for (int32_t first = each * blockIdx.x; first < end; first += most) {
            const uint32_t count = min(most, end - first);
            if (threadIdx.x < count)
                puts[threadIdx.x] = run_entry(entry_of(first + threadIdx.x), Held<A>(views)...);
            __syncthreads();
            for (uint32_t at = threadIdx.x; at < count * columns; at += threads) {
                const rk_row_put put = puts[at / columns];
                if (put.group >= 0 &&
                    !add_to_sums(views, put.group, at % columns,
                                 rk_histogram_cell(views, row_of(put.index), at % columns),
                                 put.pair[0], put.pair[1]))
                    reject_cell(piece, views, put.index);
            }
            __syncthreads();
        }
    }

    /* What the entries of a run put, in shared memory. */
    struct Run {
        int32_t first, length;
        int2 *pairs;
        int32_t *keys;   /* the group << 16 | the entry's rank in it; negative for none */
        int32_t *groups; /* where each begins << 16 | its entries; and then all entries placed */

        RK_METHOD explicit Run(int32_t length)
            : first(blockIdx.x * length), length(length), pairs((int2 *)rk_histogram_memory),
              keys((int32_t *)(pairs + length)), groups(keys + length)
        {
        }

        RK_METHOD void note(int32_t at, rk_row_put put) const
        {
            pairs[at] = {put.pair[0], put.pair[1]};
            keys[at] = put.group < 0 ? -1 : put.group << 16 | atomicAdd(&groups[put.group], 1);
        }
    };

    /* Runs a thread's entries, a block apart. With no branch between a few of them, their loads
     * overlap. If one breaks a rule they are run again, one by one, and still listed: a lower row
     * may have a stray cell. */
    template <class... H> RK_METHOD void run_entries(const Run &run, H... held) const
    {
        const int32_t apart = blockDim.x, end = min(run.length, entries() - run.first);
#pragma unroll 1
        for (int32_t at = threadIdx.x; at < end; at += items * apart) {
            Entry entry[items];
            rk_row_put put[items];
            bool good = true;
#pragma unroll
            for (int k = 0; k < items; k++)
                entry[k] = entry_of(run.first + (at + k * apart < end ? at + k * apart : at));
#pragma unroll
            for (int k = 0; k < items; k++)
                (held.load(k, row_of(entry[k].index), entry[k].layer), ...);
#pragma unroll
            for (int k = 0; k < items; k++)
                put[k] = put_of({piece, 0, 0, &good}, entry[k], k, held...);
            if (!good) {
#pragma unroll 1
                for (; at < end; at += apart)
                    run.note(at, run_entry(entry_of(run.first + at), Held<A>(views)...));
                return;
            }
#pragma unroll
            for (int k = 0; k < items && at + k * apart < end; k++) {
                (held.store(k, row_of(entry[k].index), entry[k].layer), ...);
                run.note(at + k * apart, put[k]);
            }
        }
    }

    RK_METHOD void clear_sums() const
    {
        const rk_view &sums = views[RK_HISTOGRAM_SUMS];
        for (int64_t pair = blockIdx.x * blockDim.x + threadIdx.x;
             pair < (sums.end - sums.begin) * sums.width / 2; pair += gridDim.x * blockDim.x)
            ((int4 *)sums.data)[pair] = {0, 0, 0, 0};
    }

    RK_METHOD void list(int32_t groups) const
    {
        const GroupLists lists(piece, entries(), groups);
        const Run run(lists.run_length);
        if (piece.blank)
            clear_sums();
        for (int32_t group = threadIdx.x; group <= groups; group += blockDim.x)
            run.groups[group] = 0;
        __syncthreads();
        if (piece.narrow)
            run_entries(run, Held<A, true>(views)...);
        else
            run_entries(run, Held<A>(views)...);
        __syncthreads();
        for (int32_t group = threadIdx.x; group < groups; group += blockDim.x)
            if (const int32_t count = run.groups[group])
                run.groups[group] = atomicAdd(&run.groups[groups], count) << 16 | count;
        __syncthreads();
        for (int32_t at = threadIdx.x; at < min(run.length, entries() - run.first);
             at += blockDim.x) {
            if (const int32_t key = run.keys[at]; key >= 0) {
                const int32_t place = run.first + (run.groups[key >> 16] >> 16) + (key & 0xffff);
                lists.pairs[place] = run.pairs[at];
                lists.within[place] = (uint16_t)at;
            }
        }
        for (int32_t group = threadIdx.x; group < groups; group += blockDim.x)
            if (const int32_t both = run.groups[group])
                lists.append(group, run.first + (both >> 16), both & 0xffff);
    }

    /* Each warp has a stretch of the list, and reads an entry ahead. */
    RK_METHOD void sum_listed(const Tile &tile, const GroupLists &lists, int32_t group,
                              int32_t begin, int32_t end) const
    {
        const int32_t stretch = ((end - begin - 1) / threads + 1) * 32;
        begin += threadIdx.x / 32 * stretch;
        end = min(end, begin + stretch);
        if (begin >= end)
            return;
        ListReader reader(lists, group, begin);
        int32_t at = begin + threadIdx.x % 32, place = reader.place_of(min(at, end - 1));
        int32_t within = lists.within[place];
        for (int2 next = lists.pairs[place]; at < end;) {
            const int32_t index = entry_of((place & -lists.run_length) + within).index;
            const auto row = tile.fetch(index);
            const int2 pair = next;
            at += 32;
            place = reader.place_of(min(at, end - 1));
            within = lists.within[place], next = lists.pairs[place];
            tile.add(index, row, group, pair);
        }
    }

    RK_INLINE int32_t cost_of(int32_t entries)
    {
        return entries ? entries + flush_rows : 0;
    }

    RK_METHOD int32_t tiles() const
    {
        return (rk_histogram_columns(views) - 1) / RK_CUDA_TILE_COLUMNS + 1;
    }

    /* The block's part of `cost`. Neighbouring blocks take the tiles of the same rows. All parts'
     * flushes meet in the second-level cache, so few rows take few parts. */
    RK_METHOD int2 part_of(int32_t cost, int32_t groups) const
    {
        const int32_t parts =
            min((int32_t)gridDim.x / tiles(), groups + (int32_t)sqrtf(cost / 24.0F));
        const int64_t part = blockIdx.x / tiles();
        return {(int32_t)(cost * min(part, (int64_t)parts) / parts),
                (int32_t)(cost * min(part + 1, (int64_t)parts) / parts)};
    }

    RK_METHOD void sum(int32_t groups) const
    {
        /* Each lane adds up the costs of a few groups. */
        const GroupLists lists(piece, entries(), groups);
        const int32_t lane = threadIdx.x % 32, each = (groups + 31) / 32;
        int32_t own = 0;
        for (int32_t group = lane * each; group < min(groups, (lane + 1) * each); group++)
            own += cost_of(lists.sizes[group].entries);
        int32_t through = own;
        for (int distance = 1; distance < 32; distance *= 2) {
            const int32_t earlier = __shfl_up_sync(~0U, through, distance);
            through += lane >= distance ? earlier : 0;
        }
        const int2 part = part_of(__shfl_sync(~0U, through, 31), groups);
        if (part.x == part.y)
            return;

        const Tile tile(piece, views, blockIdx.x % tiles() * RK_CUDA_TILE_COLUMNS);
        const int32_t lanes_before = __popc(__ballot_sync(~0U, through <= part.x));
        int32_t before = __shfl_sync(~0U, through - own, lanes_before);
        for (int32_t group = lanes_before * each; before < part.y; group++) {
            const int32_t size = lists.sizes[group].entries;
            const int32_t begin = max(0, part.x - before - flush_rows),
                          end = min(size, part.y - before - flush_rows);
            before += cost_of(size);
            if (begin < end) {
                tile.clear();
                sum_listed(tile, lists, group, begin, end);
                tile.flush(group);
            }
        }
    }

    RK_METHOD void sum_unlisted() const
    {
        const int2 part = part_of((int32_t)piece.count, 1);
        if (part.x == part.y)
            return;
        const Tile tile(piece, views, blockIdx.x % tiles() * RK_CUDA_TILE_COLUMNS);
        tile.clear();
        for (int32_t index = part.x + threadIdx.x; index < part.y; index += threads) {
            const auto row = tile.fetch(index);
            const rk_row_put put = piece.narrow ? run_entry({index, 0}, Held<A, true>(views)...)
                                                : run_entry({index, 0}, Held<A>(views)...);
            if (put.group >= 0)
                tile.add(index, row, 0, {put.pair[0], put.pair[1]});
        }
        tile.flush(0);
    }

    RK_METHOD void run() const
    {
        const int32_t groups = (int32_t)rk_histogram_groups(views);
        if (piece.phase == RK_PHASE_DIRECT)
            direct();
        else if (piece.phase == RK_PHASE_LIST)
            list(groups);
        else if (piece.phase == RK_PHASE_SUM)
            sum(groups), GroupLists::leave(piece, groups);
        else if constexpr (!(... || A::writes))
            sum_unlisted();
    }
};

struct Histogram {
    template <class Kernel, class... A>
    RK_INLINE void run(const rk_piece &piece, const rk_view *views)
    {
        HistogramPhases<Kernel, A...>{piece, views}.run();
    }
};

} // namespace rk

#endif
