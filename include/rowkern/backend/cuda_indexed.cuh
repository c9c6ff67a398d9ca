/* The GPU schedule of indexed kernels: one row for each thread, or a pack of rows.
 *
 * Under bins there are only as many blocks as run at once, and a body's atomics keep the next row's
 * loads behind them, so one value for each thread would be in flight. Where such a kernel only
 * reads single columns, at its own row, a thread loads 16 bytes of rows first, and the body's spans
 * lead to registers. The next pack is on its way meanwhile. */
#ifndef ROWKERN_BACKEND_CUDA_INDEXED_CUH
#define ROWKERN_BACKEND_CUDA_INDEXED_CUH

#include "cuda_bins.cuh"
#include "cuda_list.cuh"

namespace rk
{

template <class A>
inline constexpr bool by_row = A::vector && (A::extent == RK_PER_CELL || A::extent == RK_PER_ROW);

/* The rows of a pack, or 0 if the kernel takes none. */
template <class... A> RK_INLINE constexpr int pack_rows()
{
    int widest = 0;
    ((widest = by_row<A> && sizeof(typename A::Type) > widest ? sizeof(typename A::Type) : widest),
     ...);
    const bool bins = (... || summed_bins<A>);
    const bool plain = (... && !(by_row<A> && (A::writes || A::flags & RK_ARG_OPTIONAL)));
    const bool listed = (... || (A::flags & (RK_ARG_LIST | RK_ARG_COUNT)));
    return bins && plain && !listed && widest ? 16 / widest : 0;
}

struct Indexed {
    template <class A> struct Slot : A {
        using T = typename A::Type;
        using Span =
            typename Choose<A::writes, typename Traits<T>::Out, typename Traits<T>::In>::Type;
        using A::A;

        T held;

        /* The spare value is no local variable: nvcc 13.0 has dropped every store through a pointer
         * that might lead to one. */
        RK_METHOD auto actual(const rk_piece &piece)
        {
            held = A::initial();
            if constexpr (A::vector) {
                T *const spare = (T *)(A::writes ? &piece.report->spare : &A::view.value);
                return Span RK_SPAN_OF(A::view, A::absent() ? spare : A::data(), spare);
            } else if constexpr (A::folds) {
                return &held;
            } else {
                return held;
            }
        }

        RK_METHOD void add()
        {
            if constexpr (A::folds)
                A::fold.add(held);
        }
    };

    /* Summed bins must be in shared memory, and have the `Count`, if that is not 0. */
    template <class S, int Rows, int Count, bool = by_row<S>> struct Packed {
        S &slot;

        RK_METHOD bool fits(const rk_piece &) const
        {
            if constexpr (summed_bins<S>)
                return slot.replicas != 0 && (!Count || slot.bins.count == Count);
            else
                return true;
        }

        RK_METHOD void load(const rk_piece &, int64_t) {}

        RK_METHOD void advance() {}

        RK_METHOD auto actual(const rk_piece &piece, int)
        {
            if constexpr (summed_bins<S>)
                return slot.in_shared_memory(Count);
            else
                return slot.actual(piece);
        }
    };

    template <class S, int Rows, int Count> struct Packed<S, Rows, Count, true> {
        using Values = Pack<typename S::T, Rows>;
        /* Narrow values would be taken apart as soon as they are loaded, which waits for them. */
        using Word = typename Choose<(sizeof(Values) < 4), uint16_t, uint32_t>::Type;
        using Words = Pack<Word, sizeof(Values) / sizeof(Word)>;
        S &slot;
        Values values;
        Words next;

        RK_METHOD const Values *packs(const rk_piece &piece) const
        {
            return (const Values *)(slot.data() + (piece.first_row - slot.view.begin));
        }

        RK_METHOD bool fits(const rk_piece &piece) const
        {
            return slot.view.width == 1 && slot.view.row_stride == 1 &&
                   (uint64_t)packs(piece) % alignof(Values) == 0;
        }

        RK_METHOD void load(const rk_piece &piece, int64_t pack)
        {
            next = ((const Words *)packs(piece))[pack];
        }

        RK_METHOD void advance()
        {
            memcpy(&values, &next, sizeof values);
        }

        RK_METHOD auto actual(const rk_piece &, int k)
        {
            typename S::Span span RK_SPAN_OF(slot.view, &values.v[k], &values.v[k]);
            span.width = 1;
            span.row_stride = span.col_stride = 0;
            return span;
        }
    };

    /* Returns how many of the piece's first rows the grid has run. A body that cannot change what
     * it reads is `Repeatable`: its rules only clear a flag, and a bad pack runs again. */
    template <class Kernel, int Rows, bool Repeatable, class... P>
    RK_INLINE int64_t walk_packs(const rk_piece &piece, P... packed)
    {
        if (!piece.own_row || piece.step != 1 || !(... && packed.fits(piece)))
            return 0;
        const int64_t packs = piece.count / Rows, threads = gridDim.x * (int64_t)RK_CUDA_BLOCK;
        int64_t pack = blockIdx.x * (int64_t)RK_CUDA_BLOCK + threadIdx.x;
        if (pack < packs)
            (packed.load(piece, pack), ...);
        for (; pack < packs; pack += threads) {
            (packed.advance(), ...);
            if (pack + threads < packs)
                (packed.load(piece, pack + threads), ...);
            bool good = true;
#pragma unroll
            for (int k = 0; k < Rows; k++) {
                Kernel::body({piece, pack * Rows, (uint32_t)k, Repeatable ? &good : nullptr},
                             piece.first_row + pack * Rows + k, packed.actual(piece, k)...);
                (packed.slot.add(), ...);
            }
            /* The call fails, so it does no harm that these rows count twice. */
#pragma unroll 1
            for (int64_t row = pack * Rows; !good && row < (pack + 1) * Rows; row++)
                Kernel::body({piece, row}, piece.first_row + row, packed.slot.actual(piece)...);
        }
        return packs * Rows;
    }

    template <class Kernel, class... S> RK_INLINE void walk(const rk_piece &piece, S... slot)
    {
        (slot.begin(), ...);
        const rk_view *const list = chooser<RK_ARG_LIST>(slot...);
        const int64_t end = turns(piece, list, chooser<RK_ARG_COUNT>(slot...));
        constexpr bool repeatable = (... && (!S::writes || S::extent == RK_PER_BIN));
        constexpr int rows = pack_rows<S...>();
        int64_t done = 0;
        /* No byte can miss 256 bins, and checking that would take as long as all the rest. */
        if constexpr (rows == 16)
            done = walk_packs<Kernel, rows, repeatable>(piece, Packed<S, rows, 256>{slot}...);
        if constexpr (rows > 0) {
            if (done == 0)
                done = walk_packs<Kernel, rows, repeatable>(piece, Packed<S, rows, 0>{slot}...);
        }
        const int32_t each = RK_CUDA_BLOCK >> piece.thinning;
        for (int64_t turn = threadIdx.x < each ? done + blockIdx.x * (int64_t)each + threadIdx.x
                                               : end;
             turn < end; turn += gridDim.x * (int64_t)each) {
            int64_t index = turn;
            if (list) {
                const int64_t row = rk_list_entry(list, turn);
                if (!rk_entry_is_valid(&piece, list, row))
                    reject(piece, -piece.position, RK_SITE_LIST, (double)row, RK_LIST_RULE);
                if (!rk_piece_has(&piece, row))
                    continue;
                index = row - piece.first_row;
            }
            Kernel::body({piece, index}, piece.first_row + index * piece.step,
                         slot.actual(piece)...);
            (slot.add(), ...);
        }
        end_folds<RK_CUDA_BLOCK>(piece, slot...);
    }

    template <class Kernel, class... A>
    RK_INLINE void run(const rk_piece &piece, const rk_view *views)
    {
        constexpr int sums = (0 + ... + summed_bins<A>),
                      extremes = (0 + ... + (A::extent == RK_PER_BIN)) - sums;
        walk<Kernel>(
            piece,
            typename Choose<A::extent == RK_PER_BIN, Bins<A, summed_bins<A> ? sums : extremes>,
                            Slot<A>>::Type(views)...);
    }
};

} // namespace rk

#endif
