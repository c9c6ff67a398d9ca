/* Someone else's array, held for the length of a call. */
#ifndef RK_PYTHON_ARRAY_H
#define RK_PYTHON_ARRAY_H

#include "binding.h"

#include "tensor.h"

typedef struct array {
    char *data;
    DLDataType type;
    int ndim;
    int64_t rows, width;
    int64_t row_stride, col_stride; /* in bytes */
    bool on_device, read_only;
    int device_type, ordinal; /* DLPack's; 0 if the producer has not told */
    void *stream;             /* the producer's, if we have yet to wait for it */

    /* What keeps the memory alive; at most one is set. */
    PyObject *ndarray;
    DLManagedTensor *managed;
    DLManagedTensorVersioned *versioned;
} array;

/* From rowkern._arrays, which knows the array libraries. */
extern struct hooks {
    PyObject *context_for, *default_context, *empty, *expose, *shortcut_for;
} hooks;

/* What an array's library has answered, which holds for a call's next array of the same type. It
 * starts as zeros, and `shortcut` is a reference. */
typedef struct library_answers {
    PyTypeObject *type;
    PyObject *shortcut;
    int ordinal; /* of the GPU whose current stream is `stream`, or -1 */
    void *stream;
} library_answers;

/* Holds `source` if that takes no context and little time. Otherwise, as for any array that is to
 * be refused, it returns false with `held` still zeros, and no exception but an interrupt. */
bool array_hold_directly(array *held, PyObject *source, library_answers *known);

/* Holds `source`, whose memory is then ready in the order of the context's stream, or of `stream`.
 * `held` starts as zeros, and is to be released even after a failure. */
bool array_hold(array *held, PyObject *source, const char *name, py_context *context, bool writes);
void array_release(array *held);

/* Holds a dense copy of the type `to` instead, if NumPy can make one: on the host its loops are
 * several times faster than a kernel that serves every type. Otherwise it changes nothing. */
bool array_cast_on_host(array *held, rk_type to);

/* The type that a vector over the array would have, or 0. */
rk_type array_type(const array *held);

/* Whether a vector can describe its alignment and strides, and with which order and pitch. */
bool array_layout(const array *held, rk_vector_options *options);

/* The bytes that it spans, relative to `data`. */
rk_range array_extent(const array *held);

/* Whether they are the same memory, of the same type, shape and strides. */
bool arrays_equal(const array *a, const array *b);

/* Whether two arrays may have a byte in common. */
bool arrays_overlap(const array *a, const array *b);

/* ---- NumPy (ndarray.c) ---- */

extern PyTypeObject *ndarray_type;
bool ndarray_import(void);

/* Not of a subclass, which may be more than its memory. */
static inline bool is_ndarray(PyObject *object)
{
    return Py_TYPE(object) == ndarray_type;
}

/* Whether its values are booleans, integers or floats of up to 64 bits, in native byte order. */
bool ndarray_is_plain(PyObject *source);

/* False, with no exception, unless `dtype` is the dtype of such an array. */
bool ndarray_read_dtype(PyObject *dtype, DLDataType *type);

/* Holds a plain one. */
bool ndarray_hold(array *held, PyObject *source, const char *name);

/* A dense array of float32. A `width` of 0 gives it one dimension. */
PyObject *ndarray_new(int64_t rows, int64_t width, bool by_columns);

/* The predictor's shortcut: a copy of a few rows as float32. Returns their number, or else -1 if
 * `source` is no two-dimensional array of floats with that width and at most `room` values. */
int64_t ndarray_read_rows(PyObject *source, int64_t width, float *values, int64_t room);
void *ndarray_data(PyObject *source);

/* ---- For the readers of arrays ---- */

/* Sets the shape, given strides in units of `unit` bytes, or none for a dense array. */
bool array_set_shape(array *held, const char *name, int ndim, const int64_t *shape,
                     const int64_t *strides, int64_t unit);

/* Takes the tensor over, also if it fails. */
bool array_take_tensor(array *held, const char *name, DLManagedTensorVersioned *tensor);

/* Holds an array of a library that has a _libraries.Shortcut (shortcut.c). False may come without
 * an exception. */
bool shortcut_hold(array *held, PyObject *source, library_answers *known);

#endif
