/* The one way in which Python objects become the vectors of a library call:
 *
 *     call c;
 *     call_begin(&c);
 *     operand *x = call_add(&c, "x", object, REALS, 0);
 *     const bool done = call_hold(&c, context) && call_run(&c, work, data);
 *     call_end(&c);
 *
 * `work` runs without the GIL, and finds x->vector ready. */
#ifndef RK_PYTHON_CALL_H
#define RK_PYTHON_CALL_H

#include "array.h"

/* Sets of the types that an operand may have. An input of any other type is converted. */
#define ONLY(type) (1u << (type))
enum { REALS = ONLY(RK_F32) | ONLY(RK_F64), INTEGERS = ONLY(RK_I32) | ONLY(RK_I64) };

enum {
    OPTIONAL = 1,   /* may be None, and then has no vector */
    WRITTEN = 2,    /* is used where it lies or not at all */
    IN_PLACE = 4,   /* is written, and may be the very array that another operand is */
    ROW_MAJOR = 8,  /* is converted unless it has this order */
    FRESH = 16,     /* was made for this call, so that no one can mind its being written */
    UNROUNDED = 32, /* is read in double, so wide integers become float64 and not float32 */
    BOOLEANS = 64,  /* are borrowed as uint8 */
    KEPT = 128      /* its vector outlives a call_run that succeeds, and is the caller's to free */
};

typedef struct operand {
    const char *name;
    PyObject *source;
    unsigned types, flags;
    array held; /* of a Vector, only the shape */
    rk_vector *vector;
    struct wrap *place;              /* where `vector` is kept after the call, or NULL */
    bool foreign;                    /* `held` is an array, for which the call makes the vector */
    bool boolean;                    /* it was, under BOOLEANS */
    const struct operand *double_of; /* an earlier operand that is the same array */
} operand;

enum { MAX_OPERANDS = 40 };

typedef struct call {
    py_context *context;
    struct {
        void *stream;
        int device;
    } waited; /* the producer's stream that `call_run` waited for last */
    library_answers known;
    bool repeats; /* it is likely to, on the same arrays; see wraps.h */
    int count;
    const operand *misplaced; /* claimed to be on a device, and is not */
    operand operands[MAX_OPERANDS];
} call;

static inline void call_begin(call *c)
{
    c->context = NULL;
    c->waited.stream = NULL;
    c->known = (library_answers){0};
    c->repeats = false;
    c->count = 0;
    c->misplaced = NULL;
}

/* Cannot fail; the caller keeps within MAX_OPERANDS. `name` must last until call_end. */
operand *call_add(call *c, const char *name, PyObject *source, unsigned types, unsigned flags);

/* Holds the operands so far, in `context`, or if that is None in the context where they are. */
bool call_hold(call *c, PyObject *context);

/* Adds and holds a new float32 array of the kind, device, rows and order of `like`. A `width` of 0
 * gives it one dimension. */
operand *call_add_result(call *c, const char *name, const operand *like, int64_t width);

/* Adds and holds `made`, whose reference it takes. That may be NULL, after an exception. */
operand *call_add_made(call *c, const char *name, PyObject *made, unsigned types, unsigned flags);

bool call_run(call *c, rk_status (*work)(void *data), void *data);
void call_end(call *c);

#endif
