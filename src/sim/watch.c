/* Watching a launch for mistakes that one thread on a whole shard would hide: a row that reaches
 * past its granule and halo, two rows at one written cell, and a write to a table. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/rowset.h"
#include "base/total.h"
#include "base/type.h"
#include "cpu/cpu.h"
#include "sim.h"

/* Behind every rule of the kernel's own in the same row. */
enum { SITE = (1 << RK_SITE_BITS) - 1 };

/* The history of a cell that may be written. */
typedef struct cell {
    int64_t turn; /* 0 until it is touched; negative once a second row has */
    int64_t rows[2];
    uint64_t before;
    bool changed; /* by the time of a later touch */
} cell;

typedef struct watcher {
    rk_watch watch;
    const rk_kernel *kernel;
    const rk_launch *launch;
    rk_watched_function function;
    const rk_tile *tile;
    cell *cells[RK_MAX_ARGS];
    rk_breach breach;
    char rule[RK_RULE_LENGTH];
    _Alignas(8) uint64_t spare; /* takes an access that is refused */
} watcher;

/* A tile function has no room for it. The machine's mutex guards it. */
static watcher *current;

static char *address_of(const rk_view *view, int64_t offset)
{
    return (char *)view->data + offset * (int64_t)rk_type_size(view->type);
}

static int64_t offset_of(const rk_view *view, int64_t row, int64_t col)
{
    return (row - view->begin) * view->row_stride + col * view->col_stride;
}

static uint64_t bits_at(const rk_view *view, int64_t row, int64_t col)
{
    uint64_t bits = 0;
    memcpy(&bits, address_of(view, offset_of(view, row, col)), rk_type_size(view->type));
    return bits;
}

static int64_t refuse(watcher *w, int32_t arg, const char *axis, const char *rule, int64_t value)
{
    const rk_view *view = &w->launch->views[arg];
    if (!w->breach.rule || w->watch.index < w->breach.index) {
        snprintf(w->rule, sizeof w->rule, "a %s of '%s' must be %s", axis,
                 w->kernel->args[arg].name, rule);
        w->breach = (rk_breach){w->rule, (double)value, SITE, w->watch.index};
    }
    w->spare = 0;
    return view->data
               ? ((intptr_t)&w->spare - (intptr_t)view->data) / (intptr_t)rk_type_size(view->type)
               : 0;
}

static void note_touch(const watcher *w, int32_t arg, int64_t own, int64_t row, int64_t col)
{
    const rk_view *view = &w->launch->views[arg];
    cell *touched = &w->cells[arg][(row - view->begin) * view->width + col];
    if (!touched->turn) {
        *touched = (cell){w->watch.turn, {own, 0}, bits_at(view, row, col), false};
        return;
    }
    touched->changed |= bits_at(view, row, col) != touched->before;
    if (touched->turn > 0 && touched->turn != w->watch.turn) {
        touched->turn = -1;
        touched->rows[1] = own;
    }
}

static int64_t checked_offset(rk_watch *watch, int32_t arg, int64_t row, int64_t col)
{
    watcher *w = (watcher *)watch;
    const rk_view *view = &w->launch->views[arg];
    if (row < view->begin || row >= view->end)
        return refuse(w, arg, "row", "in its span", row);
    if (col < 0 || col >= view->width)
        return refuse(w, arg, "column", "below its width", col);
    const int64_t own = w->tile->first_row + watch->index * w->tile->step;
    const int64_t granule = w->launch->granularity, halo = w->launch->halos[arg];
    if (row != own && granule && view->data && w->kernel->args[arg].extent <= RK_PER_ROW) {
        const int64_t begin = own / granule * granule;
        if (row < begin - halo || row >= begin + granule + halo)
            return refuse(w, arg, "row",
                          RK_WRITES(w->kernel->args[arg].role)
                              ? "in the row's own granule, or two rows may write one cell"
                              : "in the row's granule or the distribution's halo",
                          row);
    }
    if (w->cells[arg])
        note_touch(w, arg, own, row, col);
    return offset_of(view, row, col);
}

static bool run_tile(const rk_tile *tile, rk_breach *breach)
{
    watcher *w = current;
    w->tile = tile;
    w->breach.rule = NULL;
    const bool broken = w->function(tile, breach, &w->watch);
    if (w->breach.rule && (!broken || w->breach.index < breach->index))
        *breach = w->breach;
    return breach->rule != NULL;
}

/* A cell that two rows touched is a race if it has changed. An RK_OUT's counts as written even so,
 * since its memory may hold the same result from an earlier call. */
static void report_races(const watcher *w, int arg)
{
    const rk_view *view = &w->launch->views[arg];
    const rk_piece *piece = &w->launch->piece;
    for (int64_t at = 0; at < (view->end - view->begin) * view->width; at++) {
        const cell *touched = &w->cells[arg][at];
        if (touched->turn >= 0)
            continue;
        const int64_t row = view->begin + at / view->width, col = at % view->width;
        const int64_t later = rk_most(touched->rows[0], touched->rows[1]);
        const uint64_t key =
            rk_breach_key(piece->position + (later - piece->first_row) / piece->step, SITE);
        const bool written = w->kernel->args[arg].role == RK_ROLE_OUT || touched->changed ||
                             bits_at(view, row, col) != touched->before;
        if (!written || key <= piece->report->broken)
            continue;
        piece->report->broken = key;
        piece->report->value = (double)rk_least(touched->rows[0], touched->rows[1]);
        snprintf(piece->report->rule, sizeof piece->report->rule,
                 "the written cell (%" PRId64 ", %" PRId64 ") of '%s' must have no other row at it",
                 row, col, w->kernel->args[arg].name);
        *piece->alarm = 1;
    }
}

/* Where granules are single rows, and each is run once, no two can meet. */
static bool rows_may_meet(const rk_kernel *kernel, const rk_launch *launch, int a)
{
    const rk_arg *arg = &kernel->args[a];
    if (!RK_WRITES(arg->role) || arg->extent == RK_PER_BIN || !launch->views[a].data)
        return false;
    bool listed = false;
    for (int other = 0; other < kernel->arg_count; other++)
        listed |= (kernel->args[other].flags & RK_ARG_LIST) != 0;
    return listed || arg->extent == RK_PER_TABLE || launch->granularity != 1;
}

/* Without the memory for an argument's history, its races go unseen. */
static void run_indexed(sim_work *work, rk_watched_function function)
{
    const rk_launch *launch = &work->launch;
    const rk_kernel *kernel = work->kernel;
    const rk_kernel watched = {.shape = kernel->shape,
                               .args = kernel->args,
                               .arg_count = kernel->arg_count,
                               .cpu = {run_tile}};
    watcher w = {
        .watch.offset = checked_offset, .kernel = kernel, .launch = launch, .function = function};
    for (int a = 0; a < kernel->arg_count; a++) {
        const rk_view *view = &launch->views[a];
        if (rows_may_meet(kernel, launch, a))
            w.cells[a] = calloc((size_t)((view->end - view->begin) * view->width), sizeof(cell));
    }
    current = &w;
    rk_cpu_run(&watched, launch, work->level, 1);
    current = NULL;
    for (int a = 0; a < kernel->arg_count; a++) {
        if (w.cells[a])
            report_races(&w, a);
        free(w.cells[a]);
    }
}

/* Of a table that is only read, and else 0. Any one value shows in it. */
static uint64_t checksum(const rk_arg *arg, const rk_view *view)
{
    if (arg->extent != RK_PER_TABLE || arg->role != RK_ROLE_IN || !view->data)
        return 0;
    const bool by_rows = view->col_stride == 1;
    const int64_t rows = view->end - view->begin,
                  pitch = by_rows ? view->row_stride : view->col_stride;
    int64_t lines = by_rows ? rows : view->width, length = by_rows ? view->width : rows;
    if (length == pitch)
        length *= lines, lines = 1;
    const size_t bytes = (size_t)length * rk_type_size(view->type);
    uint64_t sum = 0;
    for (int64_t line = 0; line < lines; line++) {
        const char *data = address_of(view, line * pitch);
        for (size_t at = 0; at < bytes; at += sizeof sum) {
            uint64_t word = 0;
            if (bytes - at >= sizeof word)
                memcpy(&word, data + at, sizeof word);
            else
                memcpy(&word, data + at, bytes - at);
            sum = (sum << 29 | sum >> 35) * 0x9e3779b97f4a7c15U + word;
        }
    }
    return sum;
}

/* A GPU moves 16 bytes at a time on the executor's word, and dies of a misaligned address. */
static void check_alignment(const sim_work *work)
{
    for (int a = 0; a < work->kernel->arg_count && work->launch.piece.aligned; a++) {
        const rk_view *view = &work->launch.views[a];
        const bool second = view->paired && RK_READS(work->kernel->args[a].role);
        if ((view->packed || view->paired) &&
            (uintptr_t)view->data % 16 != (second ? rk_type_size(view->type) : 0))
            rk_sim_fault(work->device, "%s would reach '%s' at a misaligned address", work->label,
                         work->kernel->args[a].name);
    }
}

void rk_sim_run_watched(sim_work *work)
{
    check_alignment(work);
    const rk_kernel *kernel = work->kernel;
    const rk_view *views = work->launch.views;
    uint64_t sums[RK_MAX_ARGS] = {0};
    for (int a = 0; a < kernel->arg_count; a++)
        sums[a] = checksum(&kernel->args[a], &views[a]);

    int level = work->level;
    while (!kernel->watched[level] && !kernel->cpu[level])
        level--;
    if (kernel->watched[level])
        run_indexed(work, kernel->watched[level]);
    else
        rk_cpu_run(kernel, &work->launch, work->level, 1);

    /* The device's copy of the table is now wrong, and would count as current. */
    for (int a = 0; a < kernel->arg_count; a++)
        if (sums[a] != checksum(&kernel->args[a], &views[a]))
            rk_sim_fault(work->device,
                         "%s wrote to the table '%s', which it declares as RK_TABLE_IN; "
                         "use RK_TABLE_INOUT or RK_BINS",
                         work->label, kernel->args[a].name);
}
