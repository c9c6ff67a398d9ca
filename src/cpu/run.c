/* Running a piece: a share of its rows for each thread, slice by slice and tile by tile. A thread
 * that is done takes slices of the others, since cores that other programs use are slower. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/modes.h"
#include "base/rowset.h"
#include "base/total.h"
#include "bins.h"
#include "cpu.h"
#include "histogram.h"
#include "row_cost.h"
#include "row_list.h"
#include "stage.h"
#include "threads.h"

/* A workspace up to this size lies on the thread's stack. */
enum { STACK_BYTES = 48 << 10 };

typedef struct run {
    const rk_kernel *kernel;
    const rk_launch *launch;
    int level, threads;
    size_t bins_bytes; /* of a thread's own bins, which come first in the scratch */
    rk_tile_function function;
    rk_tiling tiling;
    const rk_row_list *listed; /* or NULL */
    bool timed;
    int64_t busy;          /* the nanoseconds that the parts have spent on rows */
    pthread_mutex_t mutex; /* for that and the piece's report */
    atomic_uint *taken;    /* for each share, how many slices after its first have been taken */
} run;

/* Shares begin at multiples of RK_LANES rows where there are enough, to keep cache lines apart. */
static int64_t share_begin(int64_t rows, int part, int parts)
{
    const int64_t unit = rows / parts >= 16 * (int64_t)RK_LANES ? RK_LANES : 1, units = rows / unit;
    return part == parts ? rows : (units / parts * part + rk_least(part, units % parts)) * unit;
}

static void describe(rk_report *report, const run *r, const rk_stage *stage,
                     const rk_breach *breach)
{
    const int64_t within =
        r->tiling.layout == RK_LAYOUT_ELEMENT ? breach->index / stage->cols : breach->index;
    report->broken = rk_breach_key(
        r->launch->piece.position + (stage->row + within) / r->tiling.folded, breach->site);
    report->value = breach->value;
    (void)snprintf(report->rule, sizeof report->rule, "%s", breach->rule);
}

/* Stops at the first bad row. */
static void run_tiles(const run *r, rk_stage *stage, int64_t begin, rk_report *report)
{
    const rk_tiling *t = &r->tiling;
    const rk_piece *piece = &r->launch->piece;
    stage->tile.step = piece->step;
    stage->tile.row_width = piece->width;
    for (stage->row = begin; stage->row < stage->end; stage->row += stage->rows) {
        stage->rows = rk_least(t->tile_rows, stage->end - stage->row);
        const int64_t row = t->folded > 1 ? stage->row / t->folded : stage->row;
        stage->tile.first_row = piece->first_row + row * piece->step;
        for (stage->col = 0; stage->col < t->width; stage->col += stage->cols) {
            stage->cols = rk_least(t->tile_cols, t->width - stage->col);
            stage->tile.first_col = (int32_t)(stage->row - row * t->folded + stage->col);
            rk_stage_in(stage);
            rk_breach breach;
            if (r->function(&stage->tile, &breach)) {
                describe(report, r, stage, &breach);
                return;
            }
            rk_stage_out(stage);
        }
    }
}

/* Returns false if the share has no such slice. */
static bool run_slice(const run *r, rk_stage *stage, int share, int64_t slice, rk_report *report)
{
    const rk_tiling *t = &r->tiling;
    const int64_t begin = share_begin(t->rows, share, t->parts) + slice * t->slice_rows;
    stage->end = rk_least(begin + t->slice_rows, share_begin(t->rows, share + 1, t->parts));
    if (r->listed)
        rk_row_list_run(r->listed, r->function, stage, begin, report);
    else
        run_tiles(r, stage, begin, report);
    return begin < stage->end;
}

/* A bad row ends the thread's work. Every lower slice is then taken, or is still its owner's to do.
 */
static void run_slices(const run *r, rk_stage *stage, int part, rk_report *report)
{
    const rk_tiling *t = &r->tiling;
    run_slice(r, stage, part, 0, report);
    for (int turn = 0; turn < t->parts && t->slice_rows < t->rows; turn++) {
        const int share = (part + turn) % t->parts;
        while (
            (!report->broken || r->listed) &&
            run_slice(r, stage, share, 1 + (int64_t)atomic_fetch_add(&r->taken[share], 1), report))
            continue;
    }
}

static void run_part(void *data, int part, int parts)
{
    run *r = data;
    const rk_piece *piece = &r->launch->piece;
    _Alignas(RK_LINE) char stack[STACK_BYTES];
    rk_report report;
    memset(&report, 0, rk_report_size(r->kernel));

    rk_stage stage;
    stage.tiling = &r->tiling;
    stage.kernel = r->kernel;
    char *scratch = piece->scratch;
    rk_view views[RK_MAX_ARGS];
    stage.views =
        rk_private_bins_open(r->kernel, r->launch, r->threads, parts,
                             r->bins_bytes ? scratch + (size_t)part * r->bins_bytes : NULL, views);
    stage.workspace =
        r->tiling.workspace <= STACK_BYTES
            ? stack
            : scratch + (size_t)r->threads * r->bins_bytes + (size_t)part * r->tiling.workspace;
    stage.totals = report.totals;
    rk_stage_open(&stage, r->level);
    const int64_t start = r->timed ? rk_now() : 0;
    run_slices(r, &stage, part, &report);
    const int64_t busy = r->timed ? rk_now() - start : 0;
    rk_stage_close(&stage);

    pthread_mutex_lock(&r->mutex);
    r->busy += busy;
    rk_private_bins_merge(r->kernel, r->launch, stage.views);
    rk_report_merge(piece->report, &report, r->kernel);
    if (report.broken)
        *piece->alarm = 1;
    pthread_mutex_unlock(&r->mutex);
}

size_t rk_cpu_scratch(const rk_kernel *kernel, const rk_launch *launch, int threads)
{
    if (rk_is_histogram(kernel))
        return rk_histogram_scratch(launch, threads);
    if (!rk_has_bins(kernel) && rk_tiling_surely_fits(kernel, launch, STACK_BYTES))
        return 0;
    rk_row_list chosen;
    if (rk_row_list_find(&chosen, kernel, launch))
        launch = &chosen.turns;
    rk_tiling tiling;
    rk_tiling_plan(&tiling, kernel, launch, threads, RK_COST_UNKNOWN);
    return rk_private_bins_bytes(kernel, launch, threads) * (size_t)threads +
           (tiling.workspace <= STACK_BYTES ? 0 : tiling.workspace * (size_t)tiling.parts);
}

void rk_cpu_run(const rk_kernel *kernel, const rk_launch *launch, int level, int threads)
{
    RK_PLAIN_FLOATS;
    rk_row_list chosen;
    const bool chooses = rk_row_list_find(&chosen, kernel, launch);
    if (chooses && !rk_row_list_cut(&chosen))
        return;
    if (chooses && kernel->shape == RK_SHAPE_INDEXED)
        launch = &chosen.turns;
    atomic_uint taken[RK_MAX_THREADS];
    run r = {.taken = taken,
             .kernel = kernel,
             .launch = launch,
             .listed = chosen.list ? &chosen : NULL,
             .level = level,
             .threads = threads,
             .bins_bytes = rk_private_bins_bytes(kernel, launch, threads),
             .mutex = PTHREAD_MUTEX_INITIALIZER};
    while (!kernel->cpu[level])
        level--;
    r.function = kernel->cpu[level];
    if (rk_is_histogram(kernel)) {
        const rk_view *sums = &launch->views[RK_HISTOGRAM_SUMS];
        if (launch->piece.blank && sums->data)
            memset(sums->data, 0,
                   (size_t)((sums->end - sums->begin) * sums->width) * sizeof(int64_t));
        rk_histogram_run(kernel, r.function, launch, level, threads);
        return;
    }
    r.timed = kernel->shape == RK_SHAPE_INDEXED && threads > 1;
    rk_tiling_plan(&r.tiling, kernel, launch, threads, rk_row_cost(kernel));
    if (chooses && kernel->shape != RK_SHAPE_INDEXED)
        rk_tiling_cut(&r.tiling, chosen.turns.piece.count);
    for (int part = 0; part < r.tiling.parts; part++)
        atomic_init(&taken[part], 0);
    rk_threads_run(r.tiling.parts, run_part, &r);
    pthread_mutex_destroy(&r.mutex);
    if (r.timed && !launch->piece.report->broken)
        rk_row_cost_note(kernel, r.busy, r.tiling.rows, r.tiling.parts);
}
