/* Reading the buffer protocol, DLPack and the CUDA array interface. */
#include "array.h"

/* CuPy divides a negative stride by the size as an unsigned number, which this undoes. */
static int64_t in_bytes(int64_t stride, int64_t unit)
{
    return (int64_t)((uint64_t)stride * (uint64_t)unit);
}

/* Whether so many steps stay within a vector's limit, so that sums of them cannot overflow. */
static bool spans_little(int64_t count, int64_t stride)
{
    const int64_t most = INT64_C(1) << 56;
    int64_t bytes;
    return !__builtin_mul_overflow(count, stride, &bytes) && bytes >= -most && bytes <= most;
}

bool array_set_shape(array *held, const char *name, int ndim, const int64_t *shape,
                     const int64_t *strides, int64_t unit)
{
    if (ndim != 1 && ndim != 2) {
        PyErr_Format(PyExc_ValueError, "'%s' has %d dimensions, expected 1 or 2", name, ndim);
        return false;
    }
    const int64_t size = held->type.bits / 8;
    held->ndim = ndim;
    held->rows = shape[0];
    held->width = ndim == 2 ? shape[1] : 1;
    if (held->width < 1 || held->width > RK_MAX_WIDTH) {
        PyErr_Format(PyExc_ValueError, "'%s' has %lld columns, expected 1 to %d", name,
                     (long long)held->width, RK_MAX_WIDTH);
        return false;
    }
    if (held->rows < 0 || held->rows > INT64_C(1) << 47) {
        PyErr_Format(PyExc_ValueError, "'%s' has %lld rows, expected 0 to 2**47", name,
                     (long long)held->rows);
        return false;
    }
    /* Producers put anything in the stride of an axis that has no second entry. */
    held->col_stride =
        strides && held->width > 1 && held->rows > 0 ? in_bytes(strides[1], unit) : size;
    held->row_stride = strides && held->rows > 1 ? in_bytes(strides[0], unit) : held->width * size;
    if (held->rows == 1 && held->col_stride != size)
        held->row_stride = size;
    if (spans_little(held->rows, held->width * size) &&
        spans_little(held->rows, held->row_stride) && spans_little(held->width, held->col_stride))
        return true;
    PyErr_Format(PyExc_ValueError, "'%s' spans more than 2**56 bytes", name);
    return false;
}

static bool is_real(dl_type type)
{
    const bool whole = type.bits == 8 || type.bits == 16 || type.bits == 32 || type.bits == 64;
    switch (type.lanes == 1 && whole ? type.code : -1) {
    case DL_INT:
    case DL_UINT:
        return true;
    case DL_FLOAT:
        return type.bits > 8;
    case DL_BFLOAT:
        return type.bits == 16;
    case DL_BOOL:
        return type.bits == 8;
    default:
        return false;
    }
}

bool array_set_type(array *held, char letter, Py_ssize_t size)
{
    const int code = strchr("fde", letter)     ? DL_FLOAT
                     : strchr("lqihb", letter) ? DL_INT
                     : strchr("LQIHB", letter) ? DL_UINT
                     : letter == '?'           ? DL_BOOL
                                               : DL_COMPLEX;
    held->type = (dl_type){(uint8_t)code, (uint8_t)(size * 8), 1};
    return code != DL_COMPLEX;
}

/* False, with no exception, unless the values are plain numbers in this machine's byte order. */
static bool open_buffer(array *held, PyObject *source)
{
    Py_buffer *buffer = &held->buffer;
    if (PyObject_GetBuffer(source, buffer, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return false;
    }
    const char *format = buffer->format + (*buffer->format == '=');
    if (format[0] && !format[1] && array_set_type(held, format[0], buffer->itemsize))
        return true;
    PyBuffer_Release(buffer);
    return false;
}

static bool read_buffer(array *held, const char *name)
{
    const Py_buffer *buffer = &held->buffer;
    int64_t shape[2] = {0}, strides[2] = {0};
    for (int axis = 0; axis < buffer->ndim && axis < 2; axis++) {
        shape[axis] = buffer->shape[axis];
        strides[axis] = buffer->strides[axis];
    }
    held->data = buffer->buf;
    held->read_only = buffer->readonly;
    return array_set_shape(held, name, buffer->ndim, shape, strides, 1);
}

static bool read_tensor(array *held, const char *name, const dl_tensor *tensor)
{
    if (!is_real(tensor->type)) {
        if (tensor->type.code == DL_COMPLEX)
            PyErr_Format(PyExc_TypeError, "'%s' holds complex numbers, expected real ones", name);
        else
            PyErr_Format(PyExc_TypeError,
                         "'%s' has a type that rowkern cannot read (DLPack code %d, %d bits)", name,
                         tensor->type.code, tensor->type.bits * tensor->type.lanes);
        return false;
    }
    held->type = tensor->type;
    held->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    held->on_device = tensor->device_type != DL_CPU && tensor->device_type != DL_CUDA_HOST;
    return array_set_shape(held, name, tensor->ndim, tensor->shape, tensor->strides,
                           tensor->type.bits / 8);
}

bool array_take_tensor(array *held, const char *name, dl_versioned *tensor)
{
    held->versioned = tensor;
    if (tensor->major != 1) {
        PyErr_Format(PyExc_TypeError, "'%s' speaks DLPack %u, and rowkern version 1", name,
                     tensor->major);
        return false;
    }
    /* What is written to a copy would be lost. */
    held->read_only = tensor->flags & (DL_READ_ONLY | DL_COPIED);
    return read_tensor(held, name, &tensor->tensor);
}

static bool read_capsule(array *held, const char *name, PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, DL_CAPSULE)) {
        held->managed = PyCapsule_GetPointer(capsule, DL_CAPSULE);
        PyCapsule_SetName(capsule, "used_" DL_CAPSULE);
        return read_tensor(held, name, &held->managed->tensor);
    }
    if (!PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE)) {
        PyErr_Format(PyExc_TypeError, "'%s' gave %R, expected an unused DLPack capsule", name,
                     capsule);
        return false;
    }
    dl_versioned *tensor = PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE);
    PyCapsule_SetName(capsule, "used_" DL_VERSIONED_CAPSULE);
    return array_take_tensor(held, name, tensor);
}

/* The tuple is an _arrays.Interface. The caller's reference to the source keeps the memory. */
static bool read_interface(array *held, const char *name, PyObject *tuple)
{
    unsigned long long address, stream;
    long long rows, width, row_stride, col_stride;
    int read_only;
    dl_tensor tensor = {.device_type = DL_CUDA, .type.lanes = 1};
    if (!PyArg_ParseTuple(tuple, "Kpbbi(LL)(LL)K", &address, &read_only, &tensor.type.code,
                          &tensor.type.bits, &tensor.ndim, &rows, &width, &row_stride, &col_stride,
                          &stream))
        return false;
    int64_t shape[] = {rows, width};
    tensor.data = (void *)(uintptr_t)address;
    tensor.shape = shape;
    held->read_only = read_only;
    held->stream = (void *)(uintptr_t)stream;
    return read_tensor(held, name, &tensor) &&
           array_set_shape(held, name, tensor.ndim, shape, (int64_t[]){row_stride, col_stride}, 1);
}

bool array_hold(array *held, PyObject *source, const char *name, py_context *context, bool writes,
                PyObject **awaited)
{
    if (is_ndarray(source) && open_buffer(held, source))
        return read_buffer(held, name);

    *awaited = *awaited ? *awaited : PySet_New(NULL);
    if (!*awaited)
        return false;
    PyObject *exposed = PyObject_CallFunction(hooks.expose, "OsOOO", source, name, context,
                                              writes ? Py_True : Py_False, *awaited);
    if (!exposed)
        return false;
    const bool read = PyTuple_Check(exposed)       ? read_interface(held, name, exposed)
                      : open_buffer(held, exposed) ? read_buffer(held, name)
                                                   : read_capsule(held, name, exposed);
    Py_DECREF(exposed);
    return read;
}

void array_release(array *held)
{
    if (held->buffer.obj)
        PyBuffer_Release(&held->buffer);
    if (held->managed && held->managed->deleter)
        held->managed->deleter(held->managed);
    if (held->versioned && held->versioned->deleter)
        held->versioned->deleter(held->versioned);
}

bool array_cast_on_host(array *held, rk_type to)
{
    /* NumPy would not say if a value did not fit an integer type. */
    if (held->on_device || held->rows == 0 || held->type.code == DL_BFLOAT ||
        dl_type_of(to).code != DL_FLOAT)
        return true;
    const char type[] = {"iuf...b"[held->type.code], (char)('0' + held->type.bits / 8), '\0'};
    const rk_range extent = array_extent(held);
    PyObject *view = PyObject_CallFunction(
        hooks.ndarray, "(LL)sNL(LL)", (long long)held->rows, (long long)held->width, type,
        PyMemoryView_FromMemory(held->data + extent.begin, extent.end - extent.begin, PyBUF_READ),
        (long long)-extent.begin, (long long)held->row_stride, (long long)held->col_stride);
    PyObject *copy =
        view ? PyObject_CallMethod(view, "astype", "ss", to == RK_F32 ? "f" : "d", "C") : NULL;
    Py_XDECREF(view);
    if (!copy)
        return false;
    const int ndim = held->ndim;
    array_release(held);
    *held = (array){0};
    const bool read = open_buffer(held, copy) ? read_buffer(held, "") : PyErr_NoMemory() != NULL;
    held->ndim = ndim;
    Py_DECREF(copy);
    return read;
}

rk_type array_type(const array *held)
{
    for (rk_type type = RK_F32; type <= RK_U8; type++)
        if (dl_type_of(type).code == held->type.code && dl_type_of(type).bits == held->type.bits)
            return type;
    return 0;
}

bool array_layout(const array *held, rk_vector_options *options)
{
    const int64_t size = held->type.bits / 8;
    if (((uintptr_t)held->data | (uint64_t)held->row_stride | (uint64_t)held->col_stride) &
        (uint64_t)(size - 1))
        return false;
    const bool by_rows = held->col_stride == size && held->row_stride >= held->width * size;
    options->order = by_rows ? RK_ROW_MAJOR : RK_COLUMN_MAJOR;
    options->pitch = (by_rows ? held->row_stride : held->col_stride) / size;
    return by_rows || (held->row_stride == size && held->col_stride >= held->rows * size);
}

rk_range array_extent(const array *held)
{
    if (held->rows == 0)
        return rk_rows(0, 0);
    const int64_t down = (held->rows - 1) * held->row_stride;
    const int64_t across = (held->width - 1) * held->col_stride;
    return rk_rows((down < 0 ? down : 0) + (across < 0 ? across : 0),
                   (down > 0 ? down : 0) + (across > 0 ? across : 0) + held->type.bits / 8);
}

/* The bytes of a line (a row, or a column if it is column-major) and from one line to the next. */
static bool lines_of(const array *held, int64_t *length, int64_t *pitch)
{
    rk_vector_options options;
    if (!array_layout(held, &options))
        return false;
    const int64_t size = held->type.bits / 8;
    *length = size * (options.order == RK_ROW_MAJOR ? held->width : held->rows);
    *pitch = size * options.pitch;
    return true;
}

bool arrays_overlap(const array *a, const array *b)
{
    const rk_range first = array_extent(a), second = array_extent(b);
    const int64_t distance = (intptr_t)b->data - (intptr_t)a->data;
    if (!a->rows || !b->rows || distance + second.begin >= first.end ||
        distance + second.end <= first.begin)
        return false;

    /* Different columns of one matrix interleave without meeting. */
    int64_t length_a, length_b, pitch, pitch_b;
    if (!lines_of(a, &length_a, &pitch) || !lines_of(b, &length_b, &pitch_b) || pitch != pitch_b)
        return true;
    const int64_t shift = (distance % pitch + pitch) % pitch;
    return shift < length_a || shift + length_b > pitch;
}
