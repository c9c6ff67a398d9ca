/* Writing one run of memory tile by tile, past the cache when the output is too large for it.
 *
 * Streaming stores spare the read that an ordinary store makes first, but only for whole cache
 * lines. So the end of a tile that stops inside a line is held back for the next one. The whole
 * lines become a backlog, for the kernel to store while it fills a second buffer. */
#ifndef RK_CPU_SINK_H
#define RK_CPU_SINK_H

#include "rowkern/backend/abi.h"

typedef void (*rk_line_writer)(char *to, const char *from, size_t lines);

/* The streaming stores of a CPU level, or NULL where there are none. */
rk_line_writer rk_line_writer_for(int level);

typedef struct rk_sink {
    rk_line_writer stream; /* NULL: ordinary stores */
    char *buffer, *other;  /* the RK_LINE bytes before each are the sink's */
    rk_backlog *backlogs;  /* one for each output that goes through the sink */
    int outputs;
    char *next; /* where the bytes held back belong */
    size_t held;
} rk_sink;

/* Writes the buffer's first `bytes` to `to`, and may change buffers. Finish before anyone reads
 * them. */
void rk_sink_write(rk_sink *sink, char *to, size_t bytes);
void rk_sink_finish(rk_sink *sink);

#endif
