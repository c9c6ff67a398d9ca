/* The arrays that most calls get, read without the package's Python code. DLPack's Python methods
 * take several microseconds for each array, and NumPy's buffers as long as a small kernel. */
#include "array.h"

/* ---- NumPy, through the part of its binary interface that versions 1 and 2 share ---- */

typedef struct numpy_array {
    PyObject ob_base;
    char *data;
    int ndim;
    Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    unsigned flags;
} numpy_array;

enum { NUMPY_VERSION_ENTRY = 0, NUMPY_NEW_ENTRY = 94, NUMPY_NEWEST = 2 };
static const unsigned NUMPY_WRITABLE = 0x400, NUMPY_WARNS_ON_WRITE = 1u << 31;

/* Takes the reference to `dtype`. */
typedef PyObject *(*numpy_new)(PyObject *type, PyObject *dtype, int ndim, const Py_ssize_t *shape,
                               const Py_ssize_t *strides, void *data, int flags, PyObject *parent);

/* NULL if the interface is not the known one. */
static numpy_new numpy_constructor(void)
{
    static numpy_new known;
    if (!known && PyCapsule_IsValid(hooks.numpy_table, NULL)) {
        void **table = (void **)PyCapsule_GetPointer(hooks.numpy_table, NULL);
        if (((unsigned (*)(void))table[NUMPY_VERSION_ENTRY])() >> 24 <= NUMPY_NEWEST)
            known = (numpy_new)table[NUMPY_NEW_ENTRY];
    }
    return known;
}

PyObject *array_new_directly(int64_t rows, int64_t width)
{
    const numpy_new make = numpy_constructor();
    return make ? make(hooks.ndarray, Py_NewRef(hooks.float32), width ? 2 : 1,
                       (Py_ssize_t[]){rows, width}, NULL, NULL, 0, NULL)
                : NULL;
}

static bool read_numpy(array *held, const numpy_array *source)
{
    if (!numpy_constructor() || source->dtype != hooks.float32 || source->ndim < 1)
        return false;
    const int last = source->ndim - 1;
    held->data = source->data;
    held->type = dl_type_of(RK_F32);
    held->device_type = DL_CPU;
    held->read_only = (source->flags & (NUMPY_WRITABLE | NUMPY_WARNS_ON_WRITE)) != NUMPY_WRITABLE;
    return array_set_shape(held, "", source->ndim,
                           (int64_t[]){source->shape[0], source->shape[last]},
                           (int64_t[]){source->strides[0], source->strides[last]}, 1);
}

/* ---- Libraries that have a _libraries.Shortcut ---- */

enum { EXCHANGE, IS_UNUSUAL, DESCRIBE, CURRENT_STREAM };

/* rowkern's stream keeps order with the legacy default stream, which is both 0 and 1. */
static void *to_wait_for(void *stream)
{
    return (uintptr_t)stream > 1 ? stream : NULL;
}

static bool read_exchange(array *held, PyObject *source, PyObject *capsule)
{
    const dl_exchange *exchange = PyCapsule_GetPointer(capsule, DL_EXCHANGE_CAPSULE);
    while (exchange && exchange->major > 1)
        exchange = exchange->older;
    dl_versioned *tensor = NULL;
    if (!exchange || exchange->major != 1 || exchange->from_object(source, &tensor) != 0 ||
        !array_take_tensor(held, "", tensor))
        return false;
    held->device_type = tensor->tensor.device_type;
    held->ordinal = tensor->tensor.device_id;
    void *stream = NULL;
    if (held->on_device && exchange->current_stream(held->device_type, held->ordinal, &stream) != 0)
        return false;
    held->stream = to_wait_for(stream);
    return true;
}

static bool read_pair(PyObject *tuple, int64_t pair[2])
{
    const Py_ssize_t count = PyTuple_Size(tuple);
    for (Py_ssize_t axis = 0; axis < count && axis < 2; axis++)
        pair[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis));
    return !PyErr_Occurred();
}

static bool read_current_stream(array *held, PyObject *getter, PyObject *ordinal)
{
    PyObject *handle = PyObject_CallFunctionObjArgs(getter, ordinal, NULL);
    held->stream = handle ? to_wait_for(PyLong_AsVoidPtr(handle)) : NULL;
    Py_XDECREF(handle);
    return !PyErr_Occurred();
}

static bool read_description(array *held, PyObject *description, PyObject *current_stream)
{
    enum { ADDRESS, ORDINAL, LETTER, SIZE, SHAPE, STRIDES, COUNT };
    PyObject *parts[COUNT];
    for (int part = 0; part < COUNT; part++)
        if (!(parts[part] = PyTuple_GetItem(description, part)))
            return false;
    int64_t shape[2] = {0}, strides[2] = {0};
    held->data = PyLong_AsVoidPtr(parts[ADDRESS]);
    held->on_device = true;
    held->device_type = DL_CUDA;
    held->ordinal = (int)PyLong_AsLong(parts[ORDINAL]);
    return held->ordinal >= 0 &&
           array_set_type(held, (char)PyUnicode_ReadChar(parts[LETTER], 0),
                          PyLong_AsSsize_t(parts[SIZE])) &&
           read_pair(parts[SHAPE], shape) && read_pair(parts[STRIDES], strides) &&
           array_set_shape(held, "", (int)PyTuple_Size(parts[SHAPE]), shape, strides, 1) &&
           read_current_stream(held, current_stream, parts[ORDINAL]);
}

static bool is_usual(PyObject *source, PyObject *is_unusual)
{
    if (is_unusual == Py_None)
        return true;
    PyObject *answer = PyObject_CallFunctionObjArgs(is_unusual, source, NULL);
    const bool usual = answer == Py_False;
    Py_XDECREF(answer);
    return usual;
}

static bool take_shortcut(array *held, PyObject *source, PyObject *shortcut)
{
    if (!is_usual(source, PyTuple_GetItem(shortcut, IS_UNUSUAL)))
        return false;
    if (PyTuple_GetItem(shortcut, EXCHANGE) != Py_None)
        return read_exchange(held, source, PyTuple_GetItem(shortcut, EXCHANGE));
    PyObject *description =
        PyObject_CallFunctionObjArgs(PyTuple_GetItem(shortcut, DESCRIBE), source, NULL);
    const bool read = description && read_description(held, description,
                                                      PyTuple_GetItem(shortcut, CURRENT_STREAM));
    Py_XDECREF(description);
    return read;
}

static bool read_other(array *held, PyObject *source)
{
    PyObject *shortcut = PyObject_CallFunctionObjArgs(hooks.shortcut_for, Py_TYPE(source), NULL);
    const bool read = shortcut && shortcut != Py_None && take_shortcut(held, source, shortcut);
    Py_XDECREF(shortcut);
    return read;
}

bool array_hold_directly(array *held, PyObject *source)
{
    if (is_ndarray(source) ? read_numpy(held, (numpy_array *)source) : read_other(held, source))
        return true;
    /* The general way meets the same trouble, and has the words for it. */
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    array_release(held);
    *held = (array){0};
    return false;
}
