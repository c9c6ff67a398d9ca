/* Someone else's array, held for the length of a call. */
#ifndef RK_PYTHON_ARRAY_H
#define RK_PYTHON_ARRAY_H

#include "binding.h"

#include "dlpack.h"

typedef struct array {
    char *data;
    dl_type type;
    int ndim;
    int64_t rows, width;
    int64_t row_stride, col_stride; /* in bytes */
    bool on_device, read_only;
    int device_type, ordinal; /* DLPack's; 0 if the producer has not told */
    void *stream;             /* the producer's, if we have yet to wait for it */

    /* What keeps the memory alive; at most one is set. */
    Py_buffer buffer;
    dl_managed *managed;
    dl_versioned *versioned;
} array;

/* From rowkern._arrays, which knows the array libraries. */
extern struct hooks {
    PyObject *context_for, *expose, *empty;
    /* With these, a call on the usual arrays runs no Python code. */
    PyObject *default_context, *shortcut_for, *numpy_table, *float32, *ndarray;
} hooks;

static inline bool is_ndarray(PyObject *object)
{
    return (PyObject *)Py_TYPE(object) == hooks.ndarray;
}

/* Holds `source` if that takes no context and little time. Otherwise, as for any array that is to
 * be refused, it returns false with `held` still zeros, and no exception but an interrupt. */
bool array_hold_directly(array *held, PyObject *source);

/* A dense NumPy array of float32. A `width` of 0 gives it one dimension. NULL, with no exception,
 * under a NumPy whose binary interface is unknown. */
PyObject *array_new_directly(int64_t rows, int64_t width);

/* Holds `source`, whose memory is then ready in the order of the context's stream, or of `stream`.
 * `held` starts as zeros, and is to be released even after a failure. The arrays of a call share
 * `*awaited`, a reference that starts as NULL, so that no stream is waited for twice. */
bool array_hold(array *held, PyObject *source, const char *name, py_context *context, bool writes,
                PyObject **awaited);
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

/* Whether two arrays may have a byte in common. */
bool arrays_overlap(const array *a, const array *b);

/* ---- For direct.c ---- */

/* Sets the shape, given strides in units of `unit` bytes, or none for a dense array. */
bool array_set_shape(array *held, const char *name, int ndim, const int64_t *shape,
                     const int64_t *strides, int64_t unit);

/* Sets the type from its letter in NumPy. False, with no exception, unless it is real. */
bool array_set_type(array *held, char letter, Py_ssize_t size);

/* Takes the tensor over, also if it fails. */
bool array_take_tensor(array *held, const char *name, dl_versioned *tensor);

#endif
