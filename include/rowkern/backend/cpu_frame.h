/* A frame: the tile's arrays and parameters, typed, where the compiler sees them constant. */
#ifndef ROWKERN_BACKEND_CPU_FRAME_H
#define ROWKERN_BACKEND_CPU_FRAME_H

#include "abi.h"
#include "each.h"

#define RK_FRAME_FIELD(k, n, role, type, name, extent, ...) \
    struct {                                                \
        const type *in;                                     \
        type *out;                                          \
        rk_backlog backlog;                                 \
        size_t turn;                                        \
        const char *ahead;                                  \
        type value;                                         \
        RK_IF_TABLE(extent, rk_lookup_##type table;, )      \
    } name;
#define RK_FRAME_FILL(k, n, role, type, name, ...)      \
    rk_frame.name.in = (const type *)rk_t->in[n];       \
    rk_frame.name.out = (type *)rk_t->out[n];           \
    rk_frame.name.backlog = rk_t->backlogs[n];          \
    rk_frame.name.ahead = (const char *)rk_t->ahead[n]; \
    __builtin_memcpy(&rk_frame.name.value, &rk_t->views[n].value, sizeof(type));
#define RK_FRAME(k, ...)   \
    rk_frame_##k rk_frame; \
    RK_EACH(RK_FRAME_FILL, k, __VA_ARGS__)

/* The same for element and row kernels, which look tables up. */
#define RK_FRAME_TABLE(k, n, role, type, name, extent, ...) \
    RK_IF_TABLE(                                            \
        extent, rk_frame.name.table = ((rk_lookup_##type)RK_LOOKUP_OF(type, rk_t->views[n]));, )
#define RK_FULL_FRAME(k, ...)               \
    RK_FRAME(k, __VA_ARGS__)                \
    RK_EACH(RK_FRAME_TABLE, k, __VA_ARGS__) \
    rk_frame.rk_start = rk_origin_of(rk_t);

/* Where a tile lies in the vectors. A kernel that does not ask pays nothing for it. */
typedef struct rk_origin {
    uint64_t row, step;
    int32_t col, width;
    double per_width;
} rk_origin;

RK_INLINE rk_origin rk_origin_of(const rk_tile *tile)
{
    const rk_origin origin = {(uint64_t)tile->first_row, (uint64_t)tile->step, tile->first_col,
                              tile->row_width, 1.0 / tile->row_width};
    return origin;
}

/* How many rows down a value of an element tile is. SIMD has no integer division, and this is exact
 * for any count of 32 bits. */
#define RK_ROWS_DOWN(origin, value) \
    (int32_t)(((origin).col + (int32_t)(value) + 0.5) * (origin).per_width)
#define RK_ROW_NUMBER(origin, down) (int64_t)((origin).row + (uint32_t)(down) * (origin).step)

#endif
