#include "wraps.h"

#include <stdlib.h>

rk_vector *wrap_take(wrap *kept, const array *held, const char *name)
{
    rk_vector *vector = kept->vector;
    kept->vector = NULL;
    if (vector && arrays_equal(&kept->around, held) && kept->around.read_only == held->read_only &&
        strcmp(kept->name, name) == 0)
        return vector;
    rk_vector_free(vector);
    return NULL;
}

void wrap_keep(wrap *kept, rk_vector *vector, const array *held, const char *name)
{
    const size_t size = strlen(name) + 1;
    if (size > sizeof kept->name) {
        rk_vector_free(vector);
        return;
    }
    kept->vector = vector;
    kept->around = *held;
    memcpy(kept->name, name, size);
}

void wraps_free(wraps *all)
{
    for (int k = 0; k < MAX_WRAPS; k++)
        rk_vector_free(all->of[k].vector);
    rk_context_free(all->context);
    free(all);
}
