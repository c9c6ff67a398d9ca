/* Summing a histogram's listed rows.
 *
 * Columns come in panels of up to a cache line, and a group's panel is a task. A short task is one
 * thread's, which adds straight to the sums. A long one is cut into slices, and each thread that
 * takes some adds them to a copy. The tasks' rows are laid end to end, and handed out in spans. A
 * slice or a short task belongs to the span in which it begins. */
#include <string.h>

#include "base/rowset.h"
#include "histogram_chunk.h"
#include "shares.h"

enum {
    LEAST_SLICE_ROWS = 768, /* fewer are not worth a copy of the bins */
    TASKS_IN_A_SHARE = 4    /* balance the threads well enough without being cut */
};

typedef struct task {
    int64_t group;
    int32_t first, columns;
    bool shared;
} task;

/* A thread's place in the work. */
typedef struct cursor {
    rk_batch *batch;
    int32_t panel_columns, panels;
    int64_t slice_rows, short_rows; /* the most of a slice, and of a task that is not cut */
    rk_shares spans;
    rk_interval span; /* what is left of it after the task */
    task task;
    int64_t run, skip, left; /* the task's rows: `skip` on from the group's first in `run` */
} cursor;

size_t rk_batch_sum_workspace(const rk_launch *launch, int parts)
{
    const int64_t most =
        launch->views[RK_HISTOGRAM_CELLS].type == RK_U8 ? RK_LINE << 8 : RK_LINE << 15;
    const int64_t bins =
        parts == 1 ? 0 : rk_least(launch->views[RK_HISTOGRAM_SUMS].width / 2, most);
    return 2 * rk_chunk_bytes(launch) + (size_t)bins * sizeof(rk_wide_pair);
}

static cursor cursor_of(rk_batch *batch, int part, int parts)
{
    const rk_view *views = batch->launch->views;
    const int32_t columns = rk_histogram_columns(views),
                  loads = (columns - 1) / RK_LOAD_COLUMNS + 1;
    const int32_t most =
        RK_PANEL_COLUMNS / RK_LOAD_COLUMNS / (views[RK_HISTOGRAM_CELLS].type == RK_U8 ? 1 : 2);
    cursor at = {.batch = batch};
    at.panel_columns = ((loads - 1) / ((loads - 1) / most + 1) + 1) * RK_LOAD_COLUMNS;
    at.panels = (columns - 1) / at.panel_columns + 1;
    const int64_t share = (batch->before[batch->groups] * at.panels - 1) / parts + 1;
    const int64_t spans = parts == 1 ? 1 : (share - 1) / RK_CHUNK_ROWS + 1;
    at.slice_rows = parts == 1 ? share : rk_most(rk_least(share, RK_CHUNK_ROWS), LEAST_SLICE_ROWS);
    at.short_rows = rk_most(at.slice_rows, share / TASKS_IN_A_SHARE);
    at.spans =
        (rk_shares){.taken = batch->taken, .items = spans * parts, .part = part, .parts = parts};
    return at;
}

/* Returns false when all work is taken. */
static bool next_span(cursor *at)
{
    const int64_t all = at->batch->before[at->batch->groups] * at->panels, spans = at->spans.items;
    const int64_t span = rk_shares_next(&at->spans);
    if (span >= 0)
        at->span = (rk_interval){all * span / spans, all * (span + 1) / spans};
    return span >= 0;
}

/* The group of a row of the list. */
static int64_t group_of(const rk_batch *batch, int64_t row)
{
    int64_t group = 0;
    for (int64_t rest = batch->groups; rest > 1; rest -= rest / 2)
        group += batch->before[group + rest / 2] <= row ? rest / 2 : 0;
    return group;
}

/* Where the first slice from `row` on begins, or the task ends. */
static int64_t slice_from(int64_t row, int64_t rows, int64_t slices)
{
    return (row * slices + rows - 1) / rows * rows / slices;
}

/* Takes the span's rows of one task, which may be none. */
static void next_task(cursor *at)
{
    const int64_t *before = at->batch->before;
    const int64_t group = group_of(at->batch, at->span.begin / at->panels);
    const int64_t rows = before[group + 1] - before[group];
    const int64_t within = at->span.begin - before[group] * at->panels;
    const int64_t begin = within % rows, end = rk_least(begin + rk_length(at->span), rows);
    const int64_t slices = rows <= at->short_rows ? 1 : (rows - 1) / at->slice_rows + 1;
    at->span.begin += end - begin;
    at->run = 0;
    at->skip = slice_from(begin, rows, slices);
    at->left = slice_from(end, rows, slices) - at->skip;
    const int32_t first = (int32_t)(within / rows) * at->panel_columns;
    const int32_t rest = rk_histogram_columns(at->batch->launch->views) - first;
    at->task = (task){group, first, (int32_t)rk_least(at->panel_columns, rest), at->left < rows};
}

/* Leaves the chunk empty when all work is taken. */
static void read_chunk(cursor *at, rk_chunk *chunk)
{
    const rk_batch *batch = at->batch;
    while (!at->left && (rk_length(at->span) || next_span(at)))
        if (rk_length(at->span))
            next_task(at);
    rk_chunk_begin(chunk, at->task.first, at->task.columns);
    while (at->left) {
        const int32_t *offsets = batch->offsets + at->run * (batch->groups + 1) + at->task.group;
        const int64_t length = offsets[1] - offsets[0];
        if (at->skip >= length) {
            at->skip -= length;
            at->run++;
            continue;
        }
        if (!at->skip && at->run + 2 < batch->runs) {
            const int64_t later =
                (at->run + 2) * batch->run_rows + offsets[2 * (batch->groups + 1)];
            __builtin_prefetch(batch->indices + later);
            __builtin_prefetch(batch->pairs + later);
        }
        const int64_t count =
            rk_chunk_append(chunk, at->run * batch->run_rows + offsets[0] + at->skip,
                            rk_least(length - at->skip, at->left));
        if (!count)
            return;
        at->skip += count;
        at->left -= count;
    }
}

static rk_wide_pair *sums_of(const rk_batch *batch, task t, int32_t column)
{
    const rk_view *views = batch->launch->views, *view = &views[RK_HISTOGRAM_SUMS];
    return (rk_wide_pair *)view->data + t.group * (view->row_stride / 2) +
           rk_histogram_column(views, t.first + column).start;
}

static void open_task(const rk_batch *batch, task t, rk_wide_pair *copy, rk_panel_sums *sums)
{
    const rk_view *views = batch->launch->views;
    const int64_t most = views[RK_HISTOGRAM_CELLS].type == RK_U8 ? 1 << 8 : 1 << 16;
    int64_t copied = 0;
    for (int32_t column = 0; column < t.columns; column++) {
        /* Columns overlap only beside one that has no bins, and then every row is rejected. */
        const int64_t count = rk_least(rk_histogram_column(views, t.first + column).count,
                                       rk_least(most, views[RK_HISTOGRAM_SUMS].width / 2 - copied));
        sums[column] =
            (rk_panel_sums){t.shared ? copy + copied : sums_of(batch, t, column), (int32_t)count};
        copied += count;
    }
    if (t.shared)
        memset(copy, 0, (size_t)copied * sizeof *copy);
}

/* Threads start at different columns, so that they seldom wait for each other. */
static void merge_copy(rk_batch *batch, task t, const rk_panel_sums *sums, int part)
{
    const int64_t first = t.group * rk_histogram_columns(batch->launch->views) + t.first;
    for (int32_t turn = 0; turn < t.columns; turn++) {
        const int32_t column = (turn + part * t.columns / batch->parts) % t.columns;
        const rk_panel_sums own = sums[column];
        rk_wide_pair *to = sums_of(batch, t, column);
        pthread_mutex_t *lock = &batch->column_locks[(first + column) % RK_COLUMN_LOCKS];
        pthread_mutex_lock(lock);
        for (int32_t bin = 0; bin < own.count; bin++)
            to[bin] += own.bins[bin];
        pthread_mutex_unlock(lock);
    }
}

void rk_batch_sum(void *data, int part, int parts)
{
    rk_batch *batch = data;
    char *workspace = batch->workspaces + (size_t)part * batch->workspace;
    const size_t bytes = rk_chunk_bytes(batch->launch);
    rk_chunk chunks[2], *now = &chunks[0], *next = &chunks[1];
    rk_chunk_open(now, batch, workspace);
    rk_chunk_open(next, batch, workspace + bytes);
    cursor at = cursor_of(batch, part, parts);
    for (read_chunk(&at, next); next->rows;) {
        const task t = at.task;
        rk_panel_sums sums[RK_PANEL_COLUMNS];
        open_task(batch, t, (rk_wide_pair *)(workspace + 2 * bytes), sums);
        while (next->rows && at.task.group == t.group && at.task.first == t.first) {
            rk_chunk *spent = now;
            now = next;
            next = spent;
            read_chunk(&at, next);
            rk_chunk_add(now, sums, next);
        }
        if (t.shared)
            merge_copy(batch, t, sums, part);
    }
}
