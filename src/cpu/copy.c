/* Copies and fills of memory that the CPU can reach. */
#include <string.h>

#include "cpu.h"
#include "move.h"
#include "threads.h"

/* What is cleared is about to be added to by all threads, so it had better lie in their caches. */
enum { COPIED_BY_THREADS = 2 << 20, BYTES_FOR_THREADS = 1 << 18 };

/* Many lines are shared out whole; a few long ones are each cut up. */
static void copy_part(void *data, int part, int parts)
{
    const rk_transfer *t = data;
    const bool by_line = t->lines >= t->bytes;
    const size_t whole = by_line ? t->lines : t->bytes, share = whole / (size_t)parts;
    const size_t begin = share * (size_t)part, end = part + 1 == parts ? whole : begin + share;
    const size_t skip = by_line ? 0 : begin, bytes = by_line ? t->bytes : end - begin;
    for (size_t line = by_line ? begin : 0; line < (by_line ? end : t->lines); line++)
        memmove((char *)t->to.data + line * t->to.pitch + skip,
                (const char *)t->from.data + line * t->from.pitch + skip, bytes);
}

/* It takes all threads or one, since GCC's OpenMP ends those that a smaller team leaves out. */
void rk_cpu_copy(const rk_transfer *transfer, int threads)
{
    rk_threads_run(transfer->bytes * transfer->lines < COPIED_BY_THREADS ? 1 : threads, copy_part,
                   (void *)transfer);
}

static void clear_part(void *data, int part, int parts)
{
    const rk_transfer *t = data;
    const size_t share = t->bytes / (size_t)parts, begin = share * (size_t)part;
    memset((char *)t->to.data + begin, 0, part + 1 == parts ? t->bytes - begin : share);
}

void rk_cpu_fill(const rk_transfer *transfer, uint64_t pattern, size_t size, int threads)
{
    if (pattern == 0 && transfer->lines == 1) {
        rk_threads_run(transfer->bytes < BYTES_FOR_THREADS ? 1 : threads, clear_part,
                       (void *)transfer);
        return;
    }
    const int type = size == 1 ? RK_U8 : size == 2 ? RK_I16 : size == 4 ? RK_I32 : RK_I64;
    rk_move((rk_grid){transfer->to.data, (int64_t)(transfer->to.pitch / size), 1, type},
            (rk_grid){&pattern, 0, 0, type}, (int64_t)transfer->lines,
            (int64_t)(transfer->bytes / size));
}
