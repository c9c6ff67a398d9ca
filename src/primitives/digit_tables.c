#include "rowkern/kernel.h"

/* A prefix's place is its number among all that the table could tell apart by the bits known so
 * far. The rows behind the prefixes' take the columns' counts from the table's end. */
RK_INDEXED_KERNEL(rk_fold_digits, RK_PARAM(int64_t, rows), RK_PARAM(int32_t, digit_bits),
                  RK_PARAM(int32_t, later_bits), RK_TABLE_IN(int64_t, places),
                  RK_TABLE_IN(int64_t, table), RK_ROW_OUT(int64_t, sum))
{
    const int64_t n = rk_row >> digit_bits;
    if (n >= places.end) {
        RK_AT(sum, rk_row) = RK_AT(table, table.end - rows + rk_row);
        return;
    }
    const int64_t digit = rk_row - (n << digit_bits);
    const int64_t place = RK_AT(places, n);
    const int64_t *run = &RK_AT(table, ((place << digit_bits) + digit) << later_bits);
    int64_t total = 0;
    for (int32_t k = 0; k < 1 << later_bits; k++)
        total += run[k];
    RK_AT(sum, rk_row) = total;
}

#if RK_HOST_CODE

#include <stdlib.h>
#include <string.h>

#include "digit_tables.h"
#include "placement.h"

static void *copy_of(const rk_prefixes *p, const void *words, int64_t count)
{
    void *copy = rk_placement_malloc(p->context, count, 8);
    return copy ? memcpy(copy, words, (size_t)count * 8) : NULL;
}

static rk_placement on_device(const rk_prefixes *p, int device)
{
    rk_placement placement = {.context = p->context,
                              .devices = p->context->platform.count,
                              .rows = rk_prefix_words(p),
                              .options.size = sizeof placement.options};
    for (int d = device + 1; d <= placement.devices; d++)
        placement.offsets[d] = placement.rows;
    return placement;
}

rk_status rk_digit_tables_open(rk_digit_tables *t, const rk_prefixes *p, int device)
{
    const int64_t columns = p->options->columns;
    if (t->addresses[device])
        return RK_OK;
    t->known_bits = p->known_bits;
    t->digit_bits = p->digit_bits;
    if (!t->first && (!(t->first = copy_of(p, p->first, columns + 1)) ||
                      !(t->keys = copy_of(p, p->keys, p->first[columns]))))
        return RK_ENOMEM;

    const rk_placement placement = on_device(p, device);
    const rk_distribution there = {.size = sizeof there, .devices = 1ULL << device};
    rk_shard shard = {.size = sizeof shard};
    RK_TRY(rk_placement_vector(&placement, RK_I64, 1, "sums by digit", &t->vectors[device]));
    RK_TRY(rk_vector_reshard(t->vectors[device], &there));
    RK_TRY(rk_vector_acquire(t->vectors[device], device, RK_READ_WRITE, &shard));
    t->addresses[device] = shard.data;
    return RK_OK;
}

/* Each prefix continues one of the table's, and both lists ascend. */
static void find_places(const rk_digit_tables *t, const rk_prefixes *p, int64_t *places)
{
    const int learned = p->known_bits - t->known_bits;
    for (int64_t c = 0; c < p->options->columns; c++) {
        for (int64_t n = p->first[c], own = t->first[c]; n < p->first[c + 1]; n++) {
            while (t->keys[own] != p->keys[n] >> learned)
                own++;
            places[n] = (own << learned) + (int64_t)(p->keys[n] & ((1ULL << learned) - 1));
        }
    }
}

static rk_status fold(const rk_digit_tables *t, const rk_prefixes *p, int device, rk_vector **sums)
{
    const rk_placement placement = on_device(p, device);
    const int64_t count = p->first[p->options->columns];
    RK_TRY(rk_placement_vector(&placement, RK_I64, 1, "sums by digit", sums));
    int64_t *list = rk_placement_malloc(p->context, count, sizeof *list);
    if (!list)
        return RK_ENOMEM;
    find_places(t, p, list);
    rk_vector *places = rk_vector_wrap(p->context, RK_I64, count, 1, list, NULL);
    const rk_status status =
        !places
            ? rk_last_status()
            : RK_RUN(&placement, rk_fold_digits, .rows = placement.rows,
                     .digit_bits = p->digit_bits,
                     .later_bits = t->known_bits + t->digit_bits - p->known_bits - p->digit_bits,
                     .places = places, .table = t->vectors[device], .sum = *sums);
    rk_discard(&places, 1);
    free(list);
    return status;
}

static void unlock(rk_digit_tables *t, int device)
{
    if (t->addresses[device])
        rk_vector_release(t->vectors[device]);
    t->addresses[device] = NULL;
}

rk_status rk_digit_tables_fold(rk_digit_tables *t, const rk_prefixes *p, int device,
                               rk_vector **sums)
{
    unlock(t, device);
    if (t->vectors[device] && p->digit_bits < t->digit_bits)
        return fold(t, p, device, sums);
    *sums = t->vectors[device];
    t->vectors[device] = NULL;
    return RK_OK;
}

void rk_digit_tables_close(rk_digit_tables *t)
{
    for (int d = 0; d < RK_MAX_DEVICES; d++)
        unlock(t, d);
    rk_discard(t->vectors, RK_MAX_DEVICES);
    free(t->first);
    free(t->keys);
    *t = (rk_digit_tables){0};
}

#endif
