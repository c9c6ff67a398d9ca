/* A GPU block's share of bins. Sums that fit are kept in shared memory, with a replica for each
 * lane as far as there is room, so that lanes do not wait for each other even in one bin. Extremes
 * that fit are kept there once. */
#ifndef ROWKERN_BACKEND_CUDA_BINS_CUH
#define ROWKERN_BACKEND_CUDA_BINS_CUH

#include "bins.h"
#include "cuda_slot.cuh"

namespace rk
{

template <class T> struct BinsOf;
#define RK_BINS_TRAITS(type)          \
    template <> struct BinsOf<type> { \
        using Type = rk_bins_##type;  \
    };
RK_EACH_TYPE(RK_BINS_TRAITS)

template <class A>
inline constexpr bool summed_bins = A::extent == RK_PER_BIN &&RK_BINS_FOLD(A::flags) == RK_ROLE_SUM;

/* `Sharers` arguments of its kind divide 32 KB for sums, or 8 KB for extremes. */
template <class A, int Sharers> struct Bins : A {
    static constexpr int code = Traits<typename A::Type>::code,
                         halves = summed_bins<A> ? RK_BIN_COUNTERS(code) : 2;
    static constexpr int room = (summed_bins<A> ? 8192 : 2048) / Sharers;
    using A::A;

    int32_t replicas = 0;
    rk_bins bins; /* made once, or else each row would work out the count again */

    RK_INLINE int32_t *counters()
    {
        __shared__ __align__(8) int32_t all[room];
        return all;
    }

    RK_METHOD int64_t words() const
    {
        return (A::view.end - A::view.begin) * A::view.width;
    }

    RK_METHOD void begin()
    {
        replicas = summed_bins<A> ? 32 : 1;
        while (words() * halves * replicas > room)
            replicas /= 2;
        for (int k = threadIdx.x; k < words() * halves * replicas; k += RK_CUDA_BLOCK)
            counters()[k] = 0;
        __syncthreads();
        const uint32_t own =
            (uint32_t)__cvta_generic_to_shared(counters()) + 4 * (threadIdx.x & (replicas - 1));
        bins = RK_BINS_OF(A::view, code, A::flags, own, replicas);
    }

    RK_METHOD auto actual(const rk_piece &) const
    {
        return typename BinsOf<typename A::Type>::Type{bins, 0};
    }

    /* The same where there are replicas. It tells the compiler so, and the count if known. */
    RK_METHOD auto in_shared_memory(int count) const
    {
        typename BinsOf<typename A::Type>::Type known = {bins, 0};
        known.to.count = count ? count : bins.count;
        __builtin_assume(bins.replicas != 0);
        return known;
    }

    RK_METHOD void add() {}

    RK_METHOD uint64_t sum_of(int word) const
    {
        uint64_t sum = 0;
        for (int k = 0; k < replicas; k++) {
            const int at = word * halves * replicas + ((k + word) & (replicas - 1));
            sum += (uint64_t)(int64_t)counters()[at];
            if (halves == 2)
                sum += (uint64_t)counters()[at + replicas] << 32;
        }
        return sum;
    }

    template <int Threads> RK_METHOD void end(rk_total *&)
    {
        __syncthreads();
        rk_bins all = bins;
        all.replicas = 0;
        for (int word = threadIdx.x; replicas && word < words(); word += Threads) {
            if constexpr (summed_bins<A>) {
                if (const uint64_t sum = sum_of(word))
                    rk_bins_merge(all, word, sum);
            } else if (const uint64_t key = ((const uint64_t *)counters())[word]) {
                rk_bins_raise(all, word, key);
            }
        }
    }
};

} // namespace rk

#endif
