/* Holding arrays, reading DLPack and the CUDA array interface, and the geometry of what is held. */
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

static bool is_real(DLDataType type)
{
    const bool whole = type.bits == 8 || type.bits == 16 || type.bits == 32 || type.bits == 64;
    switch (type.lanes == 1 && whole ? type.code : -1) {
    case kDLInt:
    case kDLUInt:
        return true;
    case kDLFloat:
        return type.bits > 8;
    case kDLBfloat:
        return type.bits == 16;
    case kDLBool:
        return type.bits == 8;
    default:
        return false;
    }
}

static bool read_tensor(array *held, const char *name, const DLTensor *tensor)
{
    if (!is_real(tensor->dtype)) {
        if (tensor->dtype.code == kDLComplex)
            PyErr_Format(PyExc_TypeError, "'%s' holds complex numbers, expected real ones", name);
        else
            PyErr_Format(PyExc_TypeError,
                         "'%s' has a type that rowkern cannot read (DLPack code %d, %d bits)", name,
                         tensor->dtype.code, tensor->dtype.bits * tensor->dtype.lanes);
        return false;
    }
    held->type = tensor->dtype;
    held->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    held->on_device =
        tensor->device.device_type != kDLCPU && tensor->device.device_type != kDLCUDAHost;
    return array_set_shape(held, name, tensor->ndim, tensor->shape, tensor->strides,
                           tensor->dtype.bits / 8);
}

bool array_take_tensor(array *held, const char *name, DLManagedTensorVersioned *tensor)
{
    held->versioned = tensor;
    if (tensor->version.major != 1) {
        PyErr_Format(PyExc_TypeError, "'%s' speaks DLPack %u, and rowkern version 1", name,
                     tensor->version.major);
        return false;
    }
    /* What is written to a copy would be lost. */
    held->read_only =
        tensor->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED);
    return read_tensor(held, name, &tensor->dl_tensor);
}

static bool read_capsule(array *held, const char *name, PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, LEGACY_CAPSULE)) {
        held->managed = PyCapsule_GetPointer(capsule, LEGACY_CAPSULE);
        PyCapsule_SetName(capsule, "used_" LEGACY_CAPSULE);
        return read_tensor(held, name, &held->managed->dl_tensor);
    }
    if (!PyCapsule_IsValid(capsule, VERSIONED_CAPSULE)) {
        PyErr_Format(PyExc_TypeError, "'%s' gave %R, expected an unused DLPack capsule", name,
                     capsule);
        return false;
    }
    DLManagedTensorVersioned *tensor = PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE);
    PyCapsule_SetName(capsule, "used_" VERSIONED_CAPSULE);
    return array_take_tensor(held, name, tensor);
}

/* The tuple is an _arrays.Interface. The caller's reference to the source keeps the memory. */
static bool read_interface(array *held, const char *name, PyObject *tuple)
{
    unsigned long long address, stream;
    long long rows, width, row_stride, col_stride;
    int read_only;
    DLTensor tensor = {.device.device_type = kDLCUDA, .dtype.lanes = 1};
    if (!PyArg_ParseTuple(tuple, "Kpbbi(LL)(LL)K", &address, &read_only, &tensor.dtype.code,
                          &tensor.dtype.bits, &tensor.ndim, &rows, &width, &row_stride, &col_stride,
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

bool array_hold_directly(array *held, PyObject *source, library_answers *known)
{
    if (is_ndarray(source) ? ndarray_is_plain(source) && ndarray_hold(held, source, "")
                           : shortcut_hold(held, source, known))
        return true;
    /* array_hold meets the same trouble, and has the words for it. */
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    array_release(held);
    *held = (array){0};
    return false;
}

bool array_hold(array *held, PyObject *source, const char *name, py_context *context, bool writes)
{
    PyObject *exposed = PyObject_CallFunction(hooks.expose, "OsOO", source, name, context,
                                              writes ? Py_True : Py_False);
    if (!exposed)
        return false;
    const bool read = PyTuple_Check(exposed) ? read_interface(held, name, exposed)
                      : is_ndarray(exposed) && ndarray_is_plain(exposed)
                          ? ndarray_hold(held, exposed, name)
                          : read_capsule(held, name, exposed);
    Py_DECREF(exposed);
    return read;
}

void array_release(array *held)
{
    Py_XDECREF(held->ndarray);
    if (held->managed && held->managed->deleter)
        held->managed->deleter(held->managed);
    if (held->versioned && held->versioned->deleter)
        held->versioned->deleter(held->versioned);
}

rk_type array_type(const array *held)
{
    for (rk_type type = RK_F32; type <= RK_U64; type++)
        if (dlpack_type_of(type).code == held->type.code &&
            dlpack_type_of(type).bits == held->type.bits)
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

bool arrays_equal(const array *a, const array *b)
{
    return a->data == b->data && a->type.code == b->type.code && a->type.bits == b->type.bits &&
           a->rows == b->rows && a->width == b->width && a->row_stride == b->row_stride &&
           a->col_stride == b->col_stride;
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
