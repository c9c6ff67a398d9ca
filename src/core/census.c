#include "census.h"

#include <stdlib.h>

#include "memory.h"

int rk_census_places(const rk_context *context)
{
    return !context->counted && context->devices[0].identity ? context->count : 0;
}

static int ranks_using(int64_t identity, const int64_t *table, int ranks, int64_t places)
{
    int users = 0;
    for (int rank = 0; rank < ranks; rank++, table += places) {
        int64_t k = 0;
        while (k < places && table[k] != identity)
            k++;
        users += k < places;
    }
    return users;
}

rk_status rk_census_take(rk_context *context, int64_t places)
{
    if (places == 0)
        return RK_OK;
    const int ranks = rk_ranks_count(context->ranks), own = rk_census_places(context);
    int64_t *table = rk_calloc(NULL, (size_t)(ranks * places), sizeof *table);
    if (!table)
        return RK_ENOMEM;
    for (int d = 0; d < own; d++)
        table[rk_ranks_own(context->ranks) * places + d] = context->devices[d].identity;
    const rk_status status = rk_ranks_reduce(context->ranks, table, ranks * places, RK_REDUCE_MAX);
    if (status == RK_OK) {
        rk_context_lock(context);
        for (int d = 0; d < own; d++)
            rk_heap_divide(&context->devices[d],
                           ranks_using(context->devices[d].identity, table, ranks, places));
        rk_context_unlock(context);
        context->counted = true;
    }
    free(table);
    return status;
}
