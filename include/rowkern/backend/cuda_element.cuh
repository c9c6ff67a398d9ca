/* The GPU schedule of element kernels. Where the vectors are dense, a thread loads four values
 * of each at once and computes them with no branch between. All else goes value by value: the
 * last few, other layouts, and the values of a thread that has found a bad one. */
#ifndef ROWKERN_BACKEND_CUDA_ELEMENT_CUH
#define ROWKERN_BACKEND_CUDA_ELEMENT_CUH

#include "cuda_slot.cuh"

namespace rk
{

struct Elements {
    static constexpr int items = RK_CUDA_ITEMS, tile = RK_CUDA_BLOCK * items;

    /* A value of the piece, counted along the rows. */
    struct Cursor {
        int64_t index, row;
        int32_t col;

        RK_METHOD void locate(int32_t width)
        {
            row = width == 1 ? index : index / width;
            col = (int32_t)(index - row * width);
        }
    };

    /* A thread's values: neighbours where the vectors are aligned, else a warp apart, so that
     * the lines which two accesses share are that warp's own. */
    struct Four {
        int64_t index;
        bool apart;

        RK_METHOD int step() const
        {
            return apart ? 32 : 1;
        }

        template <class T> RK_METHOD Pack<T, items> get(const T *data) const
        {
            if (!apart)
                return *(const Pack<T, items> *)(data + index);
            Pack<T, items> values;
#pragma unroll
            for (int k = 0; k < items; k++)
                values.v[k] = (data + index)[k * 32];
            return values;
        }

        template <class T> RK_METHOD void set(T *data, const Pack<T, items> &values) const
        {
            if (!apart) {
                *(Pack<T, items> *)(data + index) = values;
                return;
            }
#pragma unroll
            for (int k = 0; k < items; k++)
                (data + index)[k * 32] = values.v[k];
        }
    };

    template <class A> struct Slot : A {
        using T = typename A::Type;
        using Quad = Pack<T, items>;
        using A::A;
        Quad held;

        /* Whether it has to be read by row and column although the piece is dense. */
        RK_METHOD bool broadcast() const
        {
            return A::reads && A::extent != RK_PER_CELL && !A::absent() && !A::view.packed;
        }

        RK_METHOD void load(const Four &four, bool may_broadcast)
        {
#pragma unroll
            for (T &value : held.v)
                value = A::initial();
            if constexpr ((A::flags & RK_ARG_SECOND) != 0) {
                if (A::view.paired) {
                    const auto both = four.get((const Pack<T, 2> *)(A::data() - 1));
#pragma unroll
                    for (int k = 0; k < items; k++)
                        held.v[k] = both.v[k].v[1];
                    return;
                }
            }
            if (A::reads && !A::absent() && !(may_broadcast && broadcast()))
                held = four.get((const T *)A::data());
        }

        RK_METHOD void load_one(const Cursor &cursor, int k, bool wanted)
        {
            if (wanted)
                held.v[k] =
                    A::reads && !A::absent() ? A::get(cursor.row, cursor.col) : A::initial();
        }

        RK_METHOD auto actual(int k)
        {
            if constexpr (A::extent == RK_PER_TABLE)
                return A::lookup();
            else if constexpr (A::writes || A::folds)
                return &held.v[k];
            else
                return held.v[k];
        }

        RK_METHOD void store(const Four &four)
        {
            if constexpr (A::folds) {
                A::fold.add_all(held.v);
            } else if (A::writes && !A::absent()) {
                four.set(A::data(), held);
            }
        }

        RK_METHOD void store_one(const Cursor &cursor)
        {
            if constexpr (A::folds)
                A::fold.add(held.v[0]);
            else if (A::writes && !A::absent())
                A::set(cursor.row, cursor.col, held.v[0]);
        }

        RK_METHOD bool pairs(const Four &) const
        {
            return A::view.paired;
        }

        template <class Next> RK_METHOD void store_with(const Four &four, const Next &next)
        {
            Pack<Pack<T, 2>, items> both;
#pragma unroll
            for (int k = 0; k < items; k++)
                both.v[k] = {{held.v[k], next.held.v[k]}};
            four.set((Pack<T, 2> *)A::data(), both);
        }
    };

    template <class... S>
    RK_INLINE void load_any(const rk_piece &piece, const Four &four, S &...slot)
    {
        (slot.load(four, true), ...);
        if ((slot.broadcast() || ...)) {
            Cursor cursor = {four.index};
            cursor.locate(piece.width);
#pragma unroll
            for (int k = 0; k < items; k++) {
                (slot.load_one(cursor, k, slot.broadcast()), ...);
                if (++cursor.col == piece.width)
                    cursor.row++, cursor.col = 0;
            }
        }
    }

    /* On values that are loaded. Returns false, having stored nothing, if one breaks a rule. */
    template <class Kernel, class... S>
    RK_INLINE bool together(const rk_piece &piece, const Four &four, S &...slot)
    {
        bool good = true;
#pragma unroll
        for (int k = 0; k < items; k++) {
            Cursor own = {four.index + k * four.step()};
            own.locate(piece.width);
            Kernel::body({piece, 0, 0, &good}, piece.first_row + own.row * piece.step, own.col,
                         slot.actual(k)...);
        }
        if (good && !(S::folds || ...) && !four.apart)
            store_all(Four{four.index, false}, false, slot...);
        else if (good)
            store_all(four, false, slot...);
        return good;
    }

    template <class Kernel, class... S> RK_INLINE void walk(const rk_piece &piece, S... slot)
    {
        const int64_t values = piece.count * piece.width;
        (slot.begin(), ...);
        for (int64_t at = blockIdx.x * (int64_t)tile; at < values;
             at += gridDim.x * (int64_t)tile) {
            /* A fold goes backwards, and so leaves in the cache what the next pass reads first. */
            const int64_t base = (S::folds || ...) ? (values - 1) / tile * tile - at : at;
            Four four = {base + threadIdx.x * items, false};
            bool loaded = true;
            /* A long kernel is bound by its instructions, so the usual tile is told at once. */
            if (piece.dense & piece.aligned & (base + tile <= values) & !(slot.broadcast() | ...)) {
                (slot.load(four, false), ...);
            } else {
                const bool dense = piece.dense && (piece.aligned || !(slot.broadcast() || ...));
                four.apart = !(dense && piece.aligned);
                four.index -= four.apart ? threadIdx.x % 32 * (items - 1) : 0;
                loaded = dense && four.index + (items - 1) * four.step() < values;
                if (loaded)
                    load_any(piece, four, slot...);
            }
            if (!loaded || !together<Kernel>(piece, four, slot...)) {
                Cursor cursor = {four.index};
#pragma unroll 1
                for (int k = 0; k < items && cursor.index < values;
                     k++, cursor.index += four.step()) {
                    cursor.locate(piece.width);
                    (slot.load_one(cursor, 0, true), ...);
                    Kernel::body({piece, cursor.row}, piece.first_row + cursor.row * piece.step,
                                 cursor.col, slot.actual(0)...);
                    (slot.store_one(cursor), ...);
                }
            }
            if constexpr (!(S::folds || ...))
                break;
        }
        end_folds<RK_CUDA_BLOCK>(piece, slot...);
    }

    template <class Kernel, class... A>
    RK_INLINE void run(const rk_piece &piece, const rk_view *views)
    {
        walk<Kernel>(piece, Slot<A>(views)...);
    }
};

} // namespace rk

#endif
