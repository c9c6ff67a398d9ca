/* The kernel language. docs/kernels.md is its manual.
 *
 * A header of kernels includes this file and is given to rowkern_add_kernels, which compiles it for
 * each CPU level and for CUDA. Ordinary code includes the same header to get, for a kernel `k`, the
 * struct `k_args` and the descriptor `k_kernel` that RK_TRANSFORM uses. Functions that kernels call
 * are marked RK_INLINE. Names that begin with rk_ are reserved.
 */
#ifndef ROWKERN_KERNEL_H
#define ROWKERN_KERNEL_H

#include "backend/abi.h"
#include "backend/each.h"
#include "math.h"
#include "random.h"

/* ---- Arguments. `type` is float, double, or one of int8_t to uint64_t. ----
 *
 *                     element kernel   row kernel   indexed kernel
 *   RK_IN             x                x[j]         RK_AT(x, row), RK_CELL(x, row, col)
 *   RK_OUT, RK_INOUT  *y               y[j]         the same
 *   RK_ROW_IN         x                x[i]         RK_AT(x, row)
 *   RK_ROW_OUT, ...   -                y[i]         the same
 *   RK_COLUMN_IN      x                x[j]         -
 *   RK_TABLE_IN       RK_LOOKUP        RK_LOOKUP    RK_AT(x, any row), RK_CELL
 *   RK_TABLE_INOUT    -                -            the same
 *   RK_BINS, ...      -                -            RK_PUT, RK_PUT_PAIR
 *   RK_FOLD_SUM, ...  *total           total[i]     *total
 */

/* A value, the same for the whole call. */
#define RK_PARAM(type, name) (PARAM, type, name, RK_PER_CELL, 0, 0)

/* Vectors with one value for each cell. Element and row kernels need them equally wide. An RK_OUT
 * is not fetched, so the kernel must write all of it. Binding one vector of twice the width to two
 * RK_OUTs that follow each other makes their values alternate in it. */
#define RK_IN(type, name) (IN, type, name, RK_PER_CELL, 0, 0)
#define RK_OUT(type, name) (OUT, type, name, RK_PER_CELL, 0, 0)
#define RK_INOUT(type, name) (INOUT, type, name, RK_PER_CELL, 0, 0)

/* Vectors of width 1: one value for each row. */
#define RK_ROW_IN(type, name) (IN, type, name, RK_PER_ROW, 0, 0)
#define RK_ROW_OUT(type, name) (OUT, type, name, RK_PER_ROW, 0, 0)
#define RK_ROW_INOUT(type, name) (INOUT, type, name, RK_PER_ROW, 0, 0)

/* Vectors that every device gets whole: one value for each column (as one row or one column), and a
 * table of any shape. */
#define RK_COLUMN_IN(type, name) (IN, type, name, RK_PER_COLUMN, 0, 0)
#define RK_TABLE_IN(type, name) (IN, type, name, RK_PER_TABLE, 0, 0)

/* A table that an indexed kernel may write anywhere, as long as no row of the range touches a value
 * that another writes. The call runs on one device: the first, unless a distribution names one. */
#define RK_TABLE_INOUT(type, name) (INOUT, type, name, RK_PER_TABLE, 0, 0)

/* Bins: one fold for each value of a vector, counted row after row. The caller binds a vector of
 * double, or of int64_t for the integer types (uint64_t for that type), and it is overwritten. An
 * empty bin has what a fold of nothing has. */
#define RK_BINS(type, name) (BINS, type, name, RK_PER_BIN, 0, 0)
#define RK_BINS_MIN(type, name) (BINS, type, name, RK_PER_BIN, RK_ARG_MIN, 0)
#define RK_BINS_MAX(type, name) (BINS, type, name, RK_PER_BIN, RK_ARG_MAX, 0)

/* Tables of int32_t or int64_t that choose a kernel's rows. An indexed kernel runs on the rows of
 * the range that the list names, each of which it may name once, in any order. The count is one
 * value, for element and row kernels too: only so many of the list's entries, or without a list of
 * the range's rows, are run. The host reads neither, so an earlier call may still be writing them.
 * Other rows keep their values. */
#define RK_ROW_LIST(type, name) (IN, type, name, RK_PER_TABLE, RK_ARG_LIST, 0)
#define RK_ROW_COUNT(type, name) (IN, type, name, RK_PER_TABLE, RK_ARG_COUNT, 0)

/* Folds over the whole range. The kernel assigns its share, or leaves it to add nothing. The caller
 * binds a double * (an int64_t * for the integer types). A floating-point sum is exact until it is
 * rounded once, so its bits do not depend on threads, shards or pieces. A NaN wins every fold. */
#define RK_FOLD_SUM(type, name) (SUM, type, name, RK_PER_ROW, 0, 0)
#define RK_FOLD_MIN(type, name) (MIN, type, name, RK_PER_ROW, 0, 0)
#define RK_FOLD_MAX(type, name) (MAX, type, name, RK_PER_ROW, 0, 0)

/* Lets the caller leave an argument unbound. A parameter or an input then reads as `fallback`, and
 * what is written to an output is dropped: RK_OPTIONAL(RK_ROW_IN(float, weight), 1). */
#define RK_OPTIONAL(arg, fallback) RK_APPLY(RK_OPTIONAL_, fallback, RK_UNPACK arg)

/* Lets a float or double argument of an element or row kernel take a vector of the other one of the
 * two types, converted tile by tile. */
#define RK_CONVERTED(arg) RK_APPLY(RK_CONVERTED_, RK_UNPACK arg)

/* ---- Shapes. Each is followed by the kernel's body, in braces. ----
 *
 * RK_KERNEL(name, args...): plain C for one value, which is in the row `rk_row` and the column
 * `rk_col`.
 *
 * RK_ROW_KERNEL(name, args...): steps over a row of `rk_width` cells.
 *   RK_CELLS statement             for each cell; j is the cell, col its column, i its row
 *   RK_ROWS statement              for the row i
 *   RK_ROW_VAR(type, v);           declares v[i]
 *   RK_ROW_SUM(type, v, value);    declares v[i] as the sum of `value` over the cells
 *   RK_ROW_MAX, RK_ROW_MIN         likewise, passing over NaN
 *   RK_ROW_ARGMAX(type, v, value); declares int32_t v[i], the first column of the maximum
 * i and j are places in a tile; the row's number is rk_row[i]. Only parameters and rk_width may
 * decide which steps run. A step may also run on padding, whose results are dropped, and may assign
 * to a per-row value only in RK_ROWS.
 *
 * RK_INDEXED_KERNEL(name, args...): any C for the row `rk_row`. A vector x is a span, with the rows
 * x.begin to x.end at hand and x.width values in each. Unless NDEBUG is defined, an access outside
 * them rejects the row. On `sim` it always does.
 *
 * RK_LOOKUP(table, row, col) reads a table of table.rows x table.width values in an element kernel,
 * or in a step of a row kernel. A place outside the table rejects the row.
 *
 * RK_PUT(bins, bin, value) folds a value into a bin, and RK_PUT_PAIR(bins, bin, a, b) two values
 * into the bins 2 * bin and 2 * bin + 1. A bin that does not exist rejects the row.
 *
 * RK_HISTOGRAM_KERNEL(name, type, args...): an indexed kernel that may end with
 * RK_PUT_ROW(group, a, b). That adds the int32_t pair to one bin of every column: the pair
 * starts[column] + cells[row][column] of the row `group` of `sums`. A negative group is none. The
 * caller binds these three besides `args`: `cells` of `type`, uint8_t or uint16_t; `starts`, a
 * column of int32_t with one more value than there are columns to sum; and `sums`, of int64_t,
 * which is overwritten. It has no folds or bins, and its only outputs are its own row of RK_ROW_OUT
 * or RK_ROW_INOUT vectors. Where its per-row vectors have several columns, the body runs once for
 * each of these layers: RK_AT reaches that column, and RK_LAYER is its number.
 *
 * RK_REQUIRE(condition, value, "rule") rejects the row unless the condition holds, and yields the
 * condition. The call then fails with "name: row 7: rule, got value", for the lowest such row; of
 * the rules that one value breaks, the first in the text is named. Which of a row's bad values is
 * named depends on the device. In a row kernel it stands inside a step.
 *
 * if (RK_SHORTCUT(condition)) offers a quicker way for the values that meet the condition, where
 * RK_REQUIRE may stand. Every device takes it for exactly those values, and the CPU is slow for the
 * others. It may also run on other values, whose results are dropped.
 *
 * RK_EARLY(lead, value) is the float `value`, in an element kernel. Where RK_PIPELINE is defined,
 * the CPU computes it 1, 2 or 3 steps ahead of the results, which changes no bit. A function that
 * uses it takes the body's `rk_pipe`, or NULL, as `rk_pipeline *rk_pipe`.
 */

#if defined(RK_BUILD_CUDA)
#include "backend/cuda.cuh"
#define RK_SHORTCUT(condition) __builtin_expect((bool)(condition), true)
#else
#include "backend/cpu.h"
#endif

/* Stands before a `for` loop of an indexed kernel whose turns are independent. The CPU runs them in
 * SIMD, and the GPU unrolls a loop of constant length. */
#if defined(RK_BUILD_CUDA)
#define RK_SIMD _Pragma("unroll")
#else
#define RK_SIMD RK_OMP()
#endif

/* True where ordinary code includes the header, for whatever else a file of kernels holds. */
#if defined(RK_BUILD_CUDA) || defined(RK_BUILD_LEVEL)
#define RK_HOST_CODE 0
#else
#define RK_HOST_CODE 1
#endif

#define RK_ROW_SUM(type, name, value) RK_ROW_FOLD(SUM, type, name, value)
#define RK_ROW_MAX(type, name, value) RK_ROW_FOLD(MAX, type, name, value)
#define RK_ROW_MIN(type, name, value) RK_ROW_FOLD(MIN, type, name, value)
#define RK_ROW_ARGMAX(type, name, value)    \
    RK_ROW_MAX(type, rk_top_##name, value); \
    RK_ROW_MIN(int32_t, name, (value) == rk_top_##name[i] ? col : rk_width - 1)

#define RK_PUT(bins, bin, value)                                             \
    do {                                                                     \
        const int64_t rk_bin = (bin);                                        \
        if (RK_REQUIRE((uint64_t)rk_bin < (uint64_t)(bins).to.count, rk_bin, \
                       "a bin of '" #bins "' must be one of its values"))    \
            RK_PUT_CHECKED(bins, rk_bin, value);                             \
    } while (0)
#define RK_PUT_PAIR(bins, bin, a, b)                                             \
    do {                                                                         \
        const int64_t rk_bin = (bin);                                            \
        if (RK_REQUIRE((uint64_t)rk_bin < (uint64_t)(bins).to.count / 2, rk_bin, \
                       "a bin of '" #bins "' must be one of its pairs")) {       \
            RK_PUT_CHECKED(bins, 2 * rk_bin, a);                                 \
            RK_PUT_CHECKED(bins, 2 * rk_bin + 1, b);                             \
        }                                                                        \
    } while (0)

#define RK_HISTOGRAM_KERNEL(name, type, ...)                                     \
    RK_DEFINE(HISTOGRAM, name, RK_IN(type, cells), RK_TABLE_IN(int32_t, starts), \
              (GROUPS, int32_t, sums, RK_PER_BIN, RK_ARG_HISTOGRAM, 0), __VA_ARGS__)
#define RK_LAYER (sums.layer + 0)
#define RK_PUT_ROW(to_group, a, b)                                                             \
    do {                                                                                       \
        const RK_INFERRED rk_group = (to_group) + 0;                                           \
        const bool rk_exists = RK_REQUIRE(rk_group < (RK_TYPE_OF(rk_group + 0)) sums.count,    \
                                          rk_group, "a group must be a row of 'sums'");        \
        sums.put->pair[0] = (a), sums.put->pair[1] = (b);                                      \
        sums.put->group =                                                                      \
            (int32_t)rk_group | -(int32_t)((!rk_exists) | ((rk_group < 1) & (rk_group != 0))); \
        return;                                                                                \
    } while (0)

#define RK_AT(span, row) RK_CELL(span, row, 0)
#ifdef NDEBUG
#define RK_CELL(span, row, col) ((span).data[RK_OFFSET(span, row, col)])
#else
/* Each use has names of its own, since one may stand in the row of another. */
#define RK_CELL(span, row, col) \
    RK_CHECKED_CELL(span, #span, row, col, RK_JOIN(rk_r, __COUNTER__), RK_JOIN(rk_c, __COUNTER__))
#define RK_CHECKED_CELL(span, name, row, col, r, c)                            \
    (*RK_AFTER(rk_inside ? (span).data + RK_OFFSET(span, r, c) : (span).spare, \
               const int64_t r = (row), c = (col);                             \
               const bool rk_inside =                                          \
                   RK_REQUIRE(r >= (span).begin && r < (span).end, r,          \
                              "a row of '" name "' must be in its span") &&    \
                   RK_REQUIRE(c >= 0 && c < (span).width, c,                   \
                              "a column of '" name "' must be below its width")))
#endif

#endif
