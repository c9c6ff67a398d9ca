/* The vectors that a context's last gradient wrapped around device arrays. A loop gives the same
 * arrays again, and wrapping them anew would take a fifth of a small call. Between calls such a
 * vector holds no memory, no copy and no reference, and nothing reads its address. */
#ifndef RK_PYTHON_WRAPS_H
#define RK_PYTHON_WRAPS_H

#include "array.h"

enum { MAX_WRAPS = 8, WRAP_NAME = 16 };

typedef struct wrap {
    rk_vector *vector; /* or NULL */
    array around;      /* only its address and form count */
    char name[WRAP_NAME];
} wrap;

typedef struct wraps {
    rk_context *context;
    bool taken;         /* by a call, which then needs no GIL for the rest; the GIL guards it */
    wrap of[MAX_WRAPS]; /* by the operand's place in the call */
} wraps;

/* These run without the GIL. */

/* Takes the vector out, if it is that of `held`. Another one is freed. */
rk_vector *wrap_take(wrap *kept, const array *held, const char *name);

/* Keeps `vector` in an empty place. */
void wrap_keep(wrap *kept, rk_vector *vector, const array *held, const char *name);

/* Frees them, and then the context. */
void wraps_free(wraps *all);

#endif
