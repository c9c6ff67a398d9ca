/* The entries of each group of a histogram, in a piece's scratch. An entry is one layer of one row.
 *
 * A block sorts a run of entries by group, so a group's list is a segment of every run that has any
 * of them. One atomic addition gives a segment both its number and its start in the list.
 *
 *   run 0  | g1 g1 g1 | g0 g0 |    |      group 0's segments: (start 0, place 3), (2, 8)
 *   run 1  | g0 g0 g0 g0 | g1 |    |      group 1's segments: (start 0, place 0), (3, 12)
 */
#ifndef ROWKERN_BACKEND_CUDA_GROUP_LISTS_CUH
#define ROWKERN_BACKEND_CUDA_GROUP_LISTS_CUH

#include "cuda_slot.cuh"

namespace rk
{

struct GroupLists {
    struct __align__(8) Segment
    {
        int32_t start, place;
    };
    struct __align__(8) Size
    {
        int32_t entries, segments;
    };

    int32_t run_length, runs;
    Size *sizes;       /* of each group; they start at zero */
    Segment *segments; /* `runs` for each group */
    int2 *pairs;
    uint16_t *within; /* each entry's number in its run */

    RK_METHOD GroupLists(const rk_piece &piece, int32_t entries, int32_t groups)
        : run_length(RK_CUDA_LONGEST_RUN >> piece.thinning), runs((entries - 1) / run_length + 1),
          sizes(
              (Size *)(groups <= RK_CUDA_GROUPS_IN_REPORT ? piece.report->totals : piece.scratch)),
          segments((Segment *)piece.scratch + groups), pairs((int2 *)(segments + groups * runs)),
          within((uint16_t *)(pairs + entries))
    {
    }

    /* The last block to be done with the lists leaves the report all zero again. */
    RK_INLINE void leave(const rk_piece &piece, int32_t groups)
    {
        if (groups > RK_CUDA_GROUPS_IN_REPORT)
            return;
        __syncthreads();
        if (threadIdx.x >= 32)
            return;
        const bool last =
            threadIdx.x == 0 && atomicInc(&piece.report->arrivals, gridDim.x - 1) == gridDim.x - 1;
        if (__any_sync(~0U, last))
            for (int32_t group = threadIdx.x; group < groups; group += 32)
                ((Word *)piece.report->totals)[group] = 0;
    }

    RK_METHOD void append(int32_t group, int32_t place, int32_t entries) const
    {
        const Word before = atomicAdd((Word *)&sizes[group], 1ULL << 32 | entries);
        segments[group * runs + (int32_t)(before >> 32)] = {(int32_t)before, place};
    }
};

/* A thread's way through a list, which only goes forwards. A whole warp opens it at one entry. */
struct ListReader {
    const GroupLists &lists;
    int32_t next, end; /* among all segments */
    int32_t limit = 0; /* the next one's start */
    int32_t shift;     /* from an entry of the list to its place */

    RK_METHOD ListReader(const GroupLists &lists, int32_t group, int32_t first)
        : lists(lists), next(group * lists.runs), end(next + lists.sizes[group].segments)
    {
        for (int32_t span = end - next; span > 1;) {
            span = (span + 31) / 32;
            const int32_t tried = next + threadIdx.x % 32 * span;
            const bool begun = tried < end && lists.segments[tried].start <= first;
            next += (__popc(__ballot_sync(~0U, begun)) - 1) * span;
        }
    }

    RK_METHOD int32_t place_of(int32_t entry)
    {
        while (entry >= limit) {
            const GroupLists::Segment segment = lists.segments[next++];
            shift = segment.place - segment.start;
            limit = next < end ? lists.segments[next].start : 0x7fffffff;
        }
        return entry + shift;
    }
};

} // namespace rk

#endif
