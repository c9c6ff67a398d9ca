/* Running a histogram kernel, batch by batch. */
#include "histogram.h"

#include <stdio.h>
#include <string.h>

#include "base/rowset.h"
#include "base/type.h"
#include "shares.h"

enum {
    /* A run is sorted in the second-level cache. A batch is long enough for each group's bins to be
     * worth loading. */
    RUN_ROWS = 1 << 13,
    BATCH_ROWS = 1 << 21,
    CELLS_FOR_THREADS = 1 << 16
};

static size_t in_lines(size_t bytes)
{
    return (bytes + RK_LINE - 1) / RK_LINE * RK_LINE;
}

/* Sets the sizes, and returns where each array starts in the scratch, and then its end. */
static void lay_out(rk_batch *batch, const rk_launch *launch, int threads, size_t at[5])
{
    const int64_t rows = rk_least(launch->piece.count, BATCH_ROWS);
    const int64_t groups = batch->groups = rk_histogram_groups(launch->views);
    batch->parts =
        rows * (rk_histogram_columns(launch->views) + 8) < CELLS_FOR_THREADS ? 1 : threads;
    batch->run_rows = rk_least(rk_most(RUN_ROWS, 8 * groups), (rows - 1) / batch->parts + 1);
    batch->runs = (rows - 1) / batch->run_rows + 1;
    batch->workspace =
        in_lines((size_t)rk_most((int64_t)rk_batch_sum_workspace(launch, batch->parts),
                                 batch->run_rows * 4 * (int64_t)sizeof(int32_t)));
    at[0] = 0;
    at[1] = at[0] + batch->workspace * (size_t)batch->parts;
    at[2] = at[1] + in_lines((size_t)rows * 3 * sizeof(int32_t));
    at[3] = at[2] + in_lines((size_t)(batch->runs * (groups + 1)) * sizeof(int32_t));
    at[4] = at[3] + (size_t)(groups + 1) * sizeof(int64_t);
}

size_t rk_histogram_scratch(const rk_launch *launch, int threads)
{
    rk_batch batch;
    size_t at[5];
    lay_out(&batch, launch, threads, at);
    return at[4];
}

void rk_batch_reject(rk_batch *batch, int64_t index, int32_t site, double value, const char *rule)
{
    const rk_piece *piece = &batch->launch->piece;
    const uint64_t key = rk_breach_key(piece->position + batch->first + index, site);
    pthread_mutex_lock(&batch->mutex);
    if (key > piece->report->broken) {
        piece->report->broken = key;
        piece->report->value = value;
        (void)snprintf(piece->report->rule, sizeof piece->report->rule, "%s", rule);
        *piece->alarm = 1;
    }
    pthread_mutex_unlock(&batch->mutex);
}

static void list_runs(void *data, int part, int parts)
{
    rk_batch *batch = data;
    const rk_piece *piece = &batch->launch->piece;
    rk_run_puts run = {.pairs =
                           (rk_narrow_pair *)(batch->workspaces + (size_t)part * batch->workspace)};
    run.groups = (int32_t *)(run.pairs + batch->run_rows);
    run.chosen = run.groups + batch->run_rows;
    rk_backlog none[RK_MAX_ARGS] = {0};
    rk_tile tile = {.views = batch->launch->views,
                    .step = piece->step,
                    .first_col = batch->layer,
                    .backlogs = none};
    tile.out[RK_HISTOGRAM_STARTS] = run.groups;
    tile.out[RK_HISTOGRAM_SUMS] = run.pairs;
    rk_shares runs = {.taken = batch->taken, .items = batch->runs, .part = part, .parts = parts};
    for (int64_t number; (number = rk_shares_next(&runs)) >= 0;) {
        run.first = (int32_t)(number * batch->run_rows);
        run.rows = tile.count = (int32_t)rk_least(batch->run_rows, batch->rows - run.first);
        tile.first_row = piece->first_row + (batch->first + run.first) * piece->step;
        rk_breach breach;
        if (batch->function(&tile, &breach))
            rk_batch_reject(batch, run.first + breach.index, breach.site, breach.value,
                            breach.rule);
        rk_list_by_group(batch, run, batch->offsets + number * (batch->groups + 1));
    }
}

static void share_out(rk_batch *batch, rk_work work)
{
    for (int part = 0; part < batch->parts; part++)
        atomic_init(&batch->taken[part], 0);
    rk_threads_run(batch->parts, work, batch);
}

static void run_batch(rk_batch *batch)
{
    batch->runs = (batch->rows - 1) / batch->run_rows + 1;
    share_out(batch, list_runs);

    const int64_t pitch = batch->groups + 1;
    memset(batch->before, 0, (size_t)pitch * sizeof *batch->before);
    for (int64_t run = 0; run < batch->runs; run++)
        for (int64_t group = 0; group < pitch; group++)
            batch->before[group] += batch->offsets[run * pitch + group];
    if (batch->before[batch->groups] && rk_histogram_columns(batch->launch->views))
        share_out(batch, rk_batch_sum);
}

/* Narrows the per-row views to one layer's column. */
static void view_layer(const rk_kernel *kernel, const rk_launch *all, int32_t layer, rk_launch *one)
{
    for (int a = 0; a < kernel->arg_count; a++) {
        rk_view *view = &one->views[a];
        if (kernel->args[a].extent != RK_PER_ROW || !view->data)
            continue;
        view->data = (char *)all->views[a].data +
                     (size_t)(layer * view->col_stride) * rk_type_size(view->type);
        view->width = 1;
    }
}

void rk_histogram_run(const rk_kernel *kernel, rk_tile_function function, const rk_launch *launch,
                      int level, int threads)
{
    rk_launch layer = *launch;
    rk_batch batch = {.launch = &layer, .function = function, .level = level};
    size_t at[5];
    lay_out(&batch, launch, threads, at);
    char *scratch = launch->piece.scratch;
    batch.workspaces = scratch + at[0];
    batch.pairs = (rk_narrow_pair *)(scratch + at[1]);
    batch.indices = (int32_t *)(batch.pairs + rk_least(BATCH_ROWS, launch->piece.count));
    batch.offsets = (int32_t *)(scratch + at[2]);
    batch.before = (int64_t *)(scratch + at[3]);
    pthread_mutex_init(&batch.mutex, NULL);
    for (int k = 0; k < RK_COLUMN_LOCKS; k++)
        pthread_mutex_init(&batch.column_locks[k], NULL);

    for (; batch.first < launch->piece.count; batch.first += batch.rows) {
        batch.rows = rk_least(BATCH_ROWS, launch->piece.count - batch.first);
        for (batch.layer = 0; batch.layer < launch->piece.width; batch.layer++) {
            view_layer(kernel, launch, batch.layer, &layer);
            run_batch(&batch);
        }
    }
    for (int k = 0; k < RK_COLUMN_LOCKS; k++)
        pthread_mutex_destroy(&batch.column_locks[k]);
    pthread_mutex_destroy(&batch.mutex);
}
