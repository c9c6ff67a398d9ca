#include "sink.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

static void stream_sse2(char *to, const char *from, size_t lines)
{
    for (size_t at = 0; at < lines * RK_LINE; at += 16)
        _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
}

__attribute__((target("avx2"))) static void stream_avx2(char *to, const char *from, size_t lines)
{
    for (size_t at = 0; at < lines * RK_LINE; at += RK_LINE) {
        _mm256_stream_si256((void *)(to + at), _mm256_loadu_si256((const void *)(from + at)));
        _mm256_stream_si256((void *)(to + at + 32),
                            _mm256_loadu_si256((const void *)(from + at + 32)));
    }
}

__attribute__((target("avx512f"))) static void stream_avx512(char *to, const char *from,
                                                             size_t lines)
{
    for (size_t at = 0; at < lines * RK_LINE; at += RK_LINE)
        _mm512_stream_si512((void *)(to + at), _mm512_loadu_si512(from + at));
}

rk_line_writer rk_line_writer_for(int level)
{
    static const rk_line_writer writers[RK_LEVELS] = {stream_sse2, stream_avx2, stream_avx512};
    return writers[level];
}

static void fence(void)
{
    _mm_sfence();
}
#else
rk_line_writer rk_line_writer_for(int level)
{
    (void)level;
    return NULL;
}

static void fence(void) {}
#endif

static void write_held(rk_sink *sink)
{
    if (sink->held)
        memcpy(sink->next, sink->buffer - sink->held, sink->held);
    sink->held = 0;
}

static void write_backlogs(rk_sink *sink)
{
    for (rk_backlog *b = sink->backlogs; b < sink->backlogs + sink->outputs; b++) {
        if (b->stored < b->bytes)
            sink->stream(b->to + b->stored, b->from + b->stored, (b->bytes - b->stored) / RK_LINE);
        b->bytes = b->stored = 0;
    }
}

static void put_off(rk_sink *sink, char *to, const char *from, size_t lines)
{
    const size_t first = (sink->outputs == 2 ? lines / 2 : lines) * RK_LINE;
    sink->backlogs[0] = (rk_backlog){from, to, first, 0};
    if (sink->outputs == 2)
        sink->backlogs[1] = (rk_backlog){from + first, to + first, lines * RK_LINE - first, 0};
    char *const full = sink->buffer;
    sink->buffer = sink->other;
    sink->other = full;
}

void rk_sink_write(rk_sink *sink, char *to, size_t bytes)
{
    write_backlogs(sink);
    if (sink->held && sink->next + sink->held != to)
        write_held(sink);
    const char *from = sink->buffer - sink->held;
    to -= sink->held;
    bytes += sink->held;
    sink->held = 0;

    const size_t head = -(uintptr_t)to % RK_LINE;
    if (!sink->stream || bytes < head + RK_LINE) {
        memcpy(to, from, bytes);
        return;
    }
    if (head)
        memcpy(to, from, head);
    const size_t lines = (bytes - head) / RK_LINE;
    put_off(sink, to + head, from + head, lines);
    sink->next = to + head + lines * RK_LINE;
    sink->held = (bytes - head) % RK_LINE;
    if (sink->held)
        memcpy(sink->buffer - RK_LINE, from + bytes - RK_LINE, RK_LINE);
}

void rk_sink_finish(rk_sink *sink)
{
    write_backlogs(sink);
    write_held(sink);
    if (sink->stream)
        fence();
}
