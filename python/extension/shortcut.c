/* The arrays of libraries that have a _libraries.Shortcut. DLPack's Python methods take several
 * microseconds for each array, which is longer than a small kernel. */
#include "array.h"

enum { EXCHANGE, IS_UNUSUAL, CURRENT_STREAM };

/* rowkern's stream keeps order with the legacy default stream, which is both 0 and 1. */
static void *to_wait_for(void *stream)
{
    return (uintptr_t)stream > 1 ? stream : NULL;
}

static bool read_exchange(array *held, PyObject *source, PyObject *capsule)
{
    const DLPackExchangeAPIHeader *header = PyCapsule_GetPointer(capsule, EXCHANGE_CAPSULE);
    while (header && header->version.major > 1)
        header = header->prev_api;
    if (!header || header->version.major != 1)
        return false;
    const DLPackExchangeAPI *exchange = (const DLPackExchangeAPI *)header;
    DLManagedTensorVersioned *tensor = NULL;
    if (exchange->managed_tensor_from_py_object_no_sync(source, &tensor) != 0 ||
        !array_take_tensor(held, "", tensor))
        return false;
    const DLDevice device = tensor->dl_tensor.device;
    held->device_type = (int)device.device_type;
    held->ordinal = device.device_id;
    void *stream = NULL;
    if (held->on_device &&
        exchange->current_work_stream(device.device_type, device.device_id, &stream) != 0)
        return false;
    held->stream = to_wait_for(stream);
    return true;
}

/* ---- CuPy's attributes ---- */

typedef enum attribute { DATA, PTR, DEVICE_ID, DTYPE, SHAPE, STRIDES, ATTRIBUTES } attribute;

/* An `object` of NULL passes an exception on. */
static PyObject *get(PyObject *object, attribute which)
{
    static const char *const texts[] = {"data", "ptr", "device_id", "dtype", "shape", "strides"};
    static PyObject *names[ATTRIBUTES];
    if (object && !names[which])
        names[which] = PyUnicode_InternFromString(texts[which]);
    return object && names[which] ? PyObject_GetAttr(object, names[which]) : NULL;
}

static bool read_pointer(PyObject *owner, void **pointer)
{
    PyObject *number = get(owner, PTR);
    *pointer = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    return *pointer || !PyErr_Occurred();
}

/* Returns the number of axes, or -1. */
static int read_axes(PyObject *source, attribute which, int64_t pair[2])
{
    PyObject *tuple = get(source, which);
    const Py_ssize_t count = tuple ? PyTuple_Size(tuple) : -1;
    for (Py_ssize_t axis = 0; axis < count && axis < 2; axis++)
        pair[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis));
    Py_XDECREF(tuple);
    return PyErr_Occurred() ? -1 : (int)count;
}

static bool read_current_stream(array *held, PyObject *ordinal, library_answers *known)
{
    if (known->ordinal != held->ordinal) {
        PyObject *getter = PyTuple_GetItem(known->shortcut, CURRENT_STREAM);
        PyObject *current = PyObject_CallFunctionObjArgs(getter, ordinal, NULL);
        void *stream;
        const bool read = read_pointer(current, &stream);
        Py_XDECREF(current);
        if (!read)
            return false;
        known->ordinal = held->ordinal;
        known->stream = to_wait_for(stream);
    }
    held->stream = known->stream;
    return true;
}

static bool read_memory(array *held, PyObject *source, library_answers *known)
{
    PyObject *memory = get(source, DATA), *ordinal = get(memory, DEVICE_ID);
    void *data = NULL;
    held->on_device = true;
    held->device_type = kDLCUDA;
    held->ordinal = ordinal ? (int)PyLong_AsLong(ordinal) : -1;
    const bool read = held->ordinal >= 0 && read_pointer(memory, &data) &&
                      read_current_stream(held, ordinal, known);
    held->data = data;
    Py_XDECREF(ordinal);
    Py_XDECREF(memory);
    return read;
}

static bool read_attributes(array *held, PyObject *source, library_answers *known)
{
    PyObject *dtype = get(source, DTYPE);
    const bool plain = dtype && ndarray_read_dtype(dtype, &held->type);
    Py_XDECREF(dtype);
    int64_t shape[2] = {0}, strides[2] = {0};
    const int ndim = plain ? read_axes(source, SHAPE, shape) : -1;
    return ndim >= 0 && read_axes(source, STRIDES, strides) == ndim &&
           array_set_shape(held, "", ndim, shape, strides, 1) && read_memory(held, source, known);
}

/* ---- Either way ---- */

static bool is_usual(PyObject *source, PyObject *is_unusual)
{
    if (is_unusual == Py_None)
        return true;
    PyObject *answer = PyObject_CallFunctionObjArgs(is_unusual, source, NULL);
    const bool usual = answer == Py_False;
    Py_XDECREF(answer);
    return usual;
}

static bool take_shortcut(array *held, PyObject *source, library_answers *known)
{
    PyObject *shortcut = known->shortcut;
    if (!is_usual(source, PyTuple_GetItem(shortcut, IS_UNUSUAL)))
        return false;
    PyObject *exchange = PyTuple_GetItem(shortcut, EXCHANGE);
    return exchange == Py_None ? read_attributes(held, source, known)
                               : read_exchange(held, source, exchange);
}

bool shortcut_hold(array *held, PyObject *source, library_answers *known)
{
    if (known->type != Py_TYPE(source)) {
        PyObject *shortcut =
            PyObject_CallFunctionObjArgs(hooks.shortcut_for, Py_TYPE(source), NULL);
        if (!shortcut)
            return false;
        Py_XDECREF(known->shortcut);
        *known = (library_answers){Py_TYPE(source), shortcut, -1, NULL};
    }
    return known->shortcut != Py_None && take_shortcut(held, source, known);
}
