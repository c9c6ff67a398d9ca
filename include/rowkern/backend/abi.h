/* The contract between compiled kernels and the library. Kernels are compiled into users'
 * programs, so a release that changes this file takes a new RK_KERNEL_ABI. The library refuses
 * kernels of any other, and asks for them to be rebuilt. */
#ifndef ROWKERN_BACKEND_ABI_H
#define ROWKERN_BACKEND_ABI_H

#include "../types.h"

enum { RK_KERNEL_ABI = 2, RK_MAX_ARGS = 25, RK_MAX_FOLDS = 8 };

enum { RK_SHAPE_ELEMENT, RK_SHAPE_ROW, RK_SHAPE_INDEXED };
enum { RK_LEVEL_BASELINE, RK_LEVEL_AVX2, RK_LEVEL_AVX512, RK_LEVELS };

/* What an argument is for. The vector roles have the values of rk_access. */
enum {
    RK_ROLE_PARAM,
    RK_ROLE_IN,
    RK_ROLE_OUT,
    RK_ROLE_INOUT,
    RK_ROLE_SUM,
    RK_ROLE_MIN,
    RK_ROLE_MAX
};
#define RK_READS(role) ((role) == RK_ROLE_IN || (role) == RK_ROLE_INOUT)
#define RK_WRITES(role) ((role) == RK_ROLE_OUT || (role) == RK_ROLE_INOUT)
#define RK_FOLDS(role) ((role) >= RK_ROLE_SUM)

/* What a vector has one value for. A table is needed whole. */
enum { RK_PER_CELL, RK_PER_ROW, RK_PER_COLUMN, RK_PER_TABLE, RK_PER_BIN };
enum {
    RK_ARG_OPTIONAL = 1,
    RK_ARG_CONVERTED = 2,
    /* Of bins, which otherwise sum single values. */
    RK_ARG_MIN = 4,
    RK_ARG_MAX = 8,
    RK_ARG_HISTOGRAM = 16,
    /* Of a per-cell input: where its vector is twice as wide as an earlier argument's, it reads the
     * second value of each pair. */
    RK_ARG_SECOND = 32,
    /* Of the tables that choose a kernel's rows (list.h). */
    RK_ARG_LIST = 64,
    RK_ARG_COUNT = 128
};

/* To the executor, bins are vectors that are read and written, and a histogram kernel is indexed.
 */
#define RK_ROLE_BINS RK_ROLE_INOUT
#define RK_ROLE_GROUPS RK_ROLE_INOUT
#define RK_SHAPE_HISTOGRAM RK_SHAPE_INDEXED

typedef struct rk_arg {
    const char *name;
    uint8_t role, extent, type, flags;
    uint32_t offset; /* in the kernel's struct of arguments */
    double fallback; /* what an optional input reads as when it is absent */
} rk_arg;

/* An argument as one launch sees it. */
typedef struct rk_view {
    /* Element and row kernels: the launch's first row, with the range's step folded into
     * row_stride. Indexed kernels and tables: row `begin`. NULL: the argument is absent, or no
     * vector. */
    void *data;
    int64_t row_stride, col_stride;
    int64_t begin, end; /* the rows that an indexed kernel may touch */
    uint64_t value;     /* the bytes of a parameter, or of an absent input's fallback */
    int32_t width;
    uint8_t type;   /* of the memory, which differs from the argument's when it is converted */
    uint8_t packed; /* the launch's values lie side by side, in the argument's own type */
    uint8_t shared; /* another argument writes this memory, or the argument is read and written */
    /* With no gaps, this output's values alternate with the next argument's, or this input's are
     * the second of each pair. */
    uint8_t paired;
} rk_view;

/* A fold's running result; all zero is the empty one. A floating-point sum is held exactly, as
 * base-2^32 digits from 2^-1074 upwards, each with room for carries. Other folds use digit 0. */
enum { RK_DIGITS = 68, RK_TOTAL_NAN = RK_DIGITS, RK_TOTAL_UP, RK_TOTAL_DOWN, RK_TOTAL_WORDS };
typedef struct rk_total {
    int64_t word[RK_TOTAL_WORDS];
} rk_total;

/* What a kernel tells the host; all zero before the first launch. Launches may share one. */
enum { RK_RULE_LENGTH = 160, RK_SITE_BITS = 16 };
typedef struct rk_report {
    /* The complement of (position in the range << RK_SITE_BITS | source line) for the lowest
     * broken RK_REQUIRE, or 0. `claimed` runs ahead of it, to keep threads away from the lock. */
    uint64_t broken, claimed;
    double value;
    uint64_t spare; /* takes the writes of an indexed kernel that are dropped */
    int32_t lock;
    uint32_t arrivals; /* of a histogram kernel's blocks */
    char rule[RK_RULE_LENGTH];
    rk_total totals[RK_MAX_FOLDS];
} rk_report;

/* One piece of a transform: `count` rows from `first_row`, `step` apart. */
typedef struct rk_piece {
    int64_t first_row, count, step;
    int64_t position; /* how many rows of the range come before it */
    int32_t width;    /* or a histogram kernel's layers */
    uint8_t dense;    /* every per-cell view is packed, paired or absent */
    uint8_t aligned;  /* every packed or paired view starts on a multiple of 16 bytes */
    uint8_t phase;    /* of a histogram kernel on a GPU */
    uint8_t own_row;  /* an indexed kernel may read no row but the one that it runs on */
    uint8_t thinning; /* of an indexed kernel on a GPU: how often a block's rows are halved */
    uint8_t narrow;   /* of a histogram kernel on a GPU: every view's offsets fit 32 bits */
    uint8_t blank;    /* of a histogram kernel on a device: it must clear its sums first */
    rk_report *report;
    int32_t *alarm; /* host memory, set to 1 when a row is rejected */
    void *scratch;
} rk_piece;

/* The order of a floating-point sum along a row of up to RK_ORDERED_WIDTH cells, on every device.
 * Column c is added to the partial sum c % RK_PARTIAL_SUMS(width). Then the upper half of those is
 * added to the lower, until one is left. The counts suit the lanes of both kinds of schedule. */
enum { RK_ORDERED_WIDTH = 1024, RK_MOST_PARTIAL_SUMS = 32 };
#define RK_PARTIAL_SUMS(width) \
    ((width) <= 16 ? 1 : (width) <= 40 ? 2 : (width) <= 64 ? 4 : RK_MOST_PARTIAL_SUMS)

/* ---- CPU: the library cuts a piece into tiles, and the kernel's code computes one tile ---- */

enum { RK_LANES = 16, RK_CHUNK = 2 * RK_LANES, RK_LINE = 64 };

/* Whole cache lines of an earlier tile's results, which are still to be stored past the cache. `to`
 * is aligned to a line. A kernel may store the first few, and then says how many bytes that was. */
typedef struct rk_backlog {
    const char *from;
    char *to;
    size_t bytes, stored;
} rk_backlog;

/* Element kernels: `count` values, side by side in each array.
 * Row kernels: `count` groups. A group is RK_LANES rows, with cell (row, column) at
 * column * RK_LANES + row; or, when `along` is set, one row, read and written in whole steps of
 * RK_LANES. Per-row arrays have RK_LANES entries for each group either way.
 * Indexed kernels: `count` rows from `first_row`. Vectors are reached through `views`. */
typedef struct rk_tile {
    const void *in[RK_MAX_ARGS];
    void *out[RK_MAX_ARGS]; /* never overlaps an `in` array; folds write one value here too */
    const rk_view *views;
    int64_t first_row, step;
    int32_t count, width, along;
    /* Every shape's tile starts in `first_row`. An element kernel's starts at this column, of rows
     * that are this wide. A histogram kernel's is of the layer `first_col`. */
    int32_t first_col, row_width;
    const int64_t
        *listed; /* if not NULL, the rows of an indexed kernel, counted from `first_row` */

    /* Offers, which a kernel may ignore: for each input, memory to prefetch as it reads `in`, and
     * for each output, a backlog to store as it writes `out`. */
    const void *ahead[RK_MAX_ARGS];
    rk_backlog *backlogs;
} rk_tile;

/* A broken RK_REQUIRE. `rule` is NULL while there is none. */
typedef struct rk_breach {
    const char *rule;
    double value;
    int32_t site;
    int64_t index; /* the value (element kernels) or row within the tile, or an entry of `listed` */
} rk_breach;

/* Returns whether a rule was broken, and then describes the first breach. */
typedef bool (*rk_tile_function)(const rk_tile *tile, rk_breach *breach);

/* `sim` runs a second copy of an indexed kernel, which asks where each value of a span lies. */
typedef struct rk_watch {
    int64_t (*offset)(struct rk_watch *watch, int32_t arg, int64_t row, int64_t col);
    int64_t index, turn; /* of the row in hand: as in an rk_breach, and counting all so far */
} rk_watch;
typedef bool (*rk_watched_function)(const rk_tile *tile, rk_breach *breach, rk_watch *watch);

/* ---- CUDA: a kernel's image has one entry for each schedule, named rk_<kernel>_<entry> ---- */

/* An entry takes an rk_piece followed by the kernel's views, as one struct by value. Its grid
 * covers the piece; kernels with folds, indexed kernels and "wide" take any number of blocks. */
enum { RK_CUDA_BLOCK = 256, RK_CUDA_ITEMS = 4 }; /* entry "all": element and indexed kernels */

/* Row kernels take the first entry whose lanes x cells hold a row. X(entry, threads of a block,
 * lanes that share a row, cells in each lane's registers, rows that a lane works on at once,
 * the narrowest row that it gets). A lane with fewer than about ten cells in use spends its time on
 * the row's own steps, so the entries lie close. */
#define RK_CUDA_ROW_SCHEDULES(X) RK_CUDA_ROW_SCHEDULES_FOR(RK_CUDA_ROW_SCHEDULE, X)
#define RK_CUDA_ROW_SCHEDULE(X, ...) X(__VA_ARGS__)
#define RK_CUDA_ROW_SCHEDULES_FOR(X, k) \
    X(k, w2, 128, 1, 2, 4, 1)           \
    X(k, w4, 128, 1, 4, 4, 3)           \
    X(k, w8, 128, 1, 8, 2, 5)           \
    X(k, w16, 128, 1, 16, 1, 9)         \
    X(k, w24, 128, 2, 12, 1, 17)        \
    X(k, w32, 128, 2, 16, 1, 25)        \
    X(k, w40, 128, 2, 20, 1, 33)        \
    X(k, w64, 128, 4, 16, 1, 41)        \
    X(k, w80, 128, 4, 20, 1, 65)        \
    X(k, w128, 128, 8, 16, 1, 81)       \
    X(k, w192, 128, 8, 24, 1, 129)      \
    X(k, w256, 128, 32, 8, 1, 193)      \
    X(k, w384, 128, 32, 12, 1, 257)     \
    X(k, w768, 128, 32, 24, 1, 385)     \
    X(k, w1024, 128, 32, 32, 1, 769)    \
    X(k, w2048, 128, 128, 16, 1, 1025)  \
    X(k, w4096, 256, 256, 16, 1, 2049)  \
    X(k, w10240, 512, 512, 20, 1, 4097)

/* Entry "wide" takes wider rows, one for each block, in memory. Each block needs a row of scratch,
 * 8 bytes a value, for every per-cell or per-column view that it cannot use in place. */
enum { RK_CUDA_WIDE_BLOCK = 1024 };

/* A histogram kernel's entry "all" is launched once for each phase. It adds each cell straight to
 * the sums; or it lists each group's rows, a run for each block, and then sums tiles of columns in
 * shared memory. One group and layer, from a body that only reads, is summed with no list. */
enum { RK_PHASE_DIRECT, RK_PHASE_LIST, RK_PHASE_SUM, RK_PHASE_SUM_UNLISTED };
enum { RK_CUDA_HISTOGRAM_BLOCK = 1024, RK_CUDA_TILE_COLUMNS = 32, RK_CUDA_TILE_BYTES = 64 << 10 };
/* Such a kernel has no folds, so a few groups' sizes lie in the report's totals, which are zero. */
enum { RK_CUDA_LONGEST_RUN = 4096, RK_CUDA_GROUPS_IN_REPORT = RK_MAX_FOLDS * RK_TOTAL_WORDS };

RK_INLINE bool rk_view_staged(const rk_view *view, int type)
{
    return !view->data || view->shared || view->col_stride != 1 || view->type != type;
}

/* What the library has learnt by running a kernel; all zero at first. Threads share it. */
typedef struct rk_memo {
    int64_t row_cost;   /* of an indexed kernel on the CPU, in nanoseconds and at least 1 */
    uint64_t probed[4]; /* a bit for each kind of call in which a row kernel was found sound */
} rk_memo;

struct rk_kernel {
    int32_t abi, shape;
    const char *name;
    const rk_arg *args;
    int32_t arg_count;
    rk_tile_function cpu[RK_LEVELS]; /* NULL where a level was not built */
    const void *cuda_image;          /* a fatbin, cubin or PTX; NULL when built without CUDA */
    struct rk_lazy *lazy; /* the library's, if it compiles the kernel at run time; else NULL */
    rk_watched_function watched[RK_LEVELS]; /* each has the bits of that level, or is NULL */
    rk_memo *memo;                          /* or NULL */
};

#endif
