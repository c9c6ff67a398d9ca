#include "call.h"

#include "convert.h"
#include "wraps.h"

struct hooks hooks;

/* The package imports this module, so the hooks cannot be there when it starts. */
static bool find_hooks(void)
{
    const struct {
        const char *name;
        PyObject **hook;
    } wanted[] = {{"default_context", &hooks.default_context},
                  {"context_for", &hooks.context_for},
                  {"expose", &hooks.expose},
                  {"empty", &hooks.empty},
                  {"shortcut_for", &hooks.shortcut_for}};
    PyObject *module = PyImport_ImportModule("rowkern._arrays");
    for (size_t i = 0; module && i < sizeof wanted / sizeof *wanted; i++) {
        *wanted[i].hook = PyObject_GetAttrString(module, wanted[i].name);
        if (!*wanted[i].hook)
            Py_CLEAR(module);
    }
    Py_XDECREF(module);
    return module != NULL;
}

operand *call_add(call *c, const char *name, PyObject *source, unsigned types, unsigned flags)
{
    static operand absent;
    if (source == Py_None && (flags & OPTIONAL))
        return &absent;
    operand *added = &c->operands[c->count++];
    *added = (operand){.name = name, .source = Py_NewRef(source), .types = types, .flags = flags};
    return added;
}

/* The type that the operand has to be copied to, or 0 if it can be borrowed with `options`. */
static rk_type conversion(const operand *o, rk_vector_options *options)
{
    const rk_type type = array_type(&o->held);
    if (!(o->types & ONLY(type))) {
        if (o->flags & UNROUNDED && o->held.type.bits >= 32)
            return RK_F64;
        return o->types == INTEGERS ? RK_I64 : (rk_type)__builtin_ctz(o->types);
    }
    const bool fits = array_layout(&o->held, options) &&
                      (options->order == RK_ROW_MAJOR || !(o->flags & ROW_MAJOR));
    return fits ? 0 : type;
}

/* ---- With the GIL ---- */

/* The context of operands that need not be asked where they are; NULL, with no exception, if there
 * are others, or they are on several GPUs. */
static PyObject *evident_context(const call *c)
{
    int gpu = -1;
    bool evident = true;
    for (const operand *o = c->operands; o < c->operands + c->count; o++) {
        if (!o->foreign)
            return Py_NewRef((PyObject *)((py_vector *)o->source)->context);
        if (o->held.device_type == kDLCUDA && (gpu < 0 || gpu == o->held.ordinal))
            gpu = o->held.ordinal;
        else
            evident &= o->held.device_type == kDLCPU || is_ndarray(o->source);
    }
    if (!evident)
        return NULL;
    return gpu < 0 ? PyObject_CallNoArgs(hooks.default_context)
                   : PyObject_CallFunction(hooks.default_context, "i", gpu);
}

static PyObject *context_for(const call *c)
{
    PyObject *evident = evident_context(c);
    if (evident || PyErr_Occurred())
        return evident;

    PyObject *sources = PyTuple_New(c->count);
    for (int o = 0; sources && o < c->count; o++)
        PyTuple_SetItem(sources, o, Py_NewRef(c->operands[o].source));
    PyObject *context = sources ? PyObject_CallObject(hooks.context_for, sources) : NULL;
    Py_XDECREF(sources);
    return context;
}

static bool refuse(PyObject *exception, const operand *o, const char *reason)
{
    PyErr_Format(exception, "'%s' %s", o->name, reason);
    return false;
}

static bool check_written(const operand *o)
{
    static const char *const names[] = {"",     "float32", "float64", "int32",  "int64", "uint8",
                                        "int8", "int16",   "uint16",  "uint32", "uint64"};
    rk_vector_options options;
    if (!(o->types & ONLY(array_type(&o->held)))) {
        PyErr_Format(PyExc_TypeError, "'%s' is written to, so it must be %s", o->name,
                     o->types == REALS ? "float32 or float64" : names[__builtin_ctz(o->types)]);
        return false;
    }
    if (o->held.read_only && !(o->flags & FRESH))
        return refuse(PyExc_ValueError, o, "is read-only");
    return array_layout(&o->held, &options) ||
           refuse(PyExc_ValueError, o,
                  "is written to, so it must be aligned, with ascending strides and either its "
                  "rows or its columns contiguous");
}

/* The library sees that two arguments share memory only if they are one vector. */
static bool check_sharing(call *c, operand *o)
{
    for (operand *other = c->operands; other < o; other++) {
        const unsigned flags = o->flags | other->flags;
        const bool arrays = o->foreign && other->foreign;
        if (!(flags & WRITTEN) || !(arrays ? arrays_overlap(&o->held, &other->held)
                                           : o->vector && o->vector == other->vector))
            continue;
        if (!(flags & IN_PLACE) || (o->flags & other->flags & WRITTEN) ||
            (arrays && !arrays_equal(&o->held, &other->held))) {
            PyErr_Format(PyExc_ValueError, "'%s' shares memory with '%s'", o->name, other->name);
            return false;
        }
        if (!arrays || !(o->types & other->types & ONLY(array_type(&o->held))))
            continue; /* the input is converted, which copies it first */
        if (o->double_of)
            other->double_of = o->double_of;
        else
            o->double_of = other->double_of ? other->double_of : other;
        other->held.read_only = false;
    }
    return true;
}

/* Does as much of holding as needs no context. */
static bool look_at(call *c, operand *o)
{
    o->foreign = is_ndarray(o->source) || !PyObject_TypeCheck(o->source, vector_type);
    return !o->foreign || array_hold_directly(&o->held, o->source, &c->known) || !PyErr_Occurred();
}

static bool is_held_within(const array *held, const py_context *context)
{
    for (int d = 0; d < context->devices && held->device_type == context->device_type; d++)
        if (context->ordinals[d] == held->ordinal)
            return true;
    return held->device_type == kDLCPU;
}

static bool hold(call *c, operand *o)
{
    if (!o->foreign) {
        const py_vector *vector = (py_vector *)o->source;
        if (vector->context != c->context)
            return refuse(PyExc_ValueError, o, "is a vector of another context");
        o->vector = vector->handle;
        o->held = (array){.ndim = vector->ndim, .rows = vector->rows, .width = vector->width};
    } else {
        if (!is_held_within(&o->held, c->context)) {
            array_release(&o->held);
            o->held = (array){0};
            const bool writes = (o->flags & (WRITTEN | FRESH)) == WRITTEN;
            if (!array_hold(&o->held, o->source, o->name, c->context, writes))
                return false;
        }
        o->boolean = (o->flags & BOOLEANS) && o->held.type.code == kDLBool;
        if (o->boolean)
            o->held.type.code = kDLUInt;
        rk_vector_options options;
        const rk_type to = conversion(o, &options);
        if (o->flags & WRITTEN ? !check_written(o) : to && !array_cast_on_host(&o->held, to))
            return false;
    }
    return (o->flags & FRESH) || check_sharing(c, o);
}

bool call_hold(call *c, PyObject *context)
{
    if (!hooks.shortcut_for && !find_hooks())
        return false;
    for (int o = 0; o < c->count; o++)
        if (!look_at(c, &c->operands[o]))
            return false;
    context = context == Py_None ? context_for(c) : Py_NewRef(context);
    if (!context)
        return false;
    c->context = (py_context *)context;
    if (!PyObject_TypeCheck(context, context_type)) {
        PyErr_Format(PyExc_TypeError, "'context' must be a rowkern.Context, got %R", context);
        return false;
    }
    for (int o = 0; o < c->count; o++)
        if (!hold(c, &c->operands[o]))
            return false;
    return true;
}

static PyObject *make_like(const call *c, const operand *like, int64_t width)
{
    const array *model = &like->held;
    const bool by_columns = width > 1 && model->col_stride > model->row_stride;
    if (is_ndarray(like->source))
        return ndarray_new(model->rows, width, by_columns);
    return PyObject_CallFunction(
        hooks.empty, "ONOO", like->source,
        Py_BuildValue(width ? "LL" : "L", (long long)model->rows, (long long)width),
        by_columns ? Py_True : Py_False, c->context);
}

operand *call_add_result(call *c, const char *name, const operand *like, int64_t width)
{
    return call_add_made(c, name, make_like(c, like, width), REALS, 0);
}

operand *call_add_made(call *c, const char *name, PyObject *made, unsigned types, unsigned flags)
{
    if (!made)
        return NULL;
    operand *added = call_add(c, name, made, types, flags | WRITTEN | FRESH);
    Py_DECREF(made);
    return look_at(c, added) && hold(c, added) ? added : NULL;
}

void call_end(call *c)
{
    /* A producer's deleter may run Python code. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    for (int o = 0; o < c->count; o++) {
        array_release(&c->operands[o].held);
        Py_DECREF(c->operands[o].source);
    }
    Py_XDECREF(c->known.shortcut);
    Py_XDECREF((PyObject *)c->context);
    PyErr_Restore(type, value, traceback);
}

/* ---- Without the GIL ---- */

/* Makes a transform run on `home`, a device or the host. */
static rk_run_options run_on(int home, rk_distribution *there, const char *label)
{
    if (home == RK_HOST)
        return (rk_run_options){
            .size = sizeof(rk_run_options), .flags = RK_ON_HOST, .label = label};
    *there = (rk_distribution){.size = sizeof *there, .devices = (uint64_t)1 << home};
    return (rk_run_options){.size = sizeof(rk_run_options), .distribution = there, .label = label};
}

/* Finds where the operand's memory, which `borrowed` wraps, really is, and waits until it is ready.
 */
static rk_status arrive(call *c, const operand *o, rk_vector *borrowed, int *home)
{
    *home = RK_HOST;
    if (!o->held.on_device || o->held.rows == 0)
        return RK_OK;
    rk_vector_info info = {.size = sizeof info};
    const rk_status status = rk_vector_get_info(borrowed, &info);
    *home = info.home;
    if (status == RK_OK && info.home == RK_HOST) {
        c->misplaced = o;
        return RK_EINVAL;
    }
    if (status != RK_OK || !o->held.stream ||
        (c->waited.stream == o->held.stream && c->waited.device == info.home))
        return status;

    c->waited.stream = o->held.stream;
    c->waited.device = info.home;
    void *streams[RK_MAX_DEVICES];
    memcpy(streams, c->context->streams, sizeof streams);
    streams[info.home] = o->held.stream;
    rk_distribution there;
    rk_run_options options = run_on(info.home, &there, o->name);
    options.streams = streams;
    return RK_TRANSFORM_WITH(c->context->handle, &options, nothing, rk_rows(0, 1), .unused = 0);
}

static rk_status convert(call *c, operand *o, rk_type to)
{
    const array *from = &o->held;
    rk_context *context = c->context->handle;
    rk_vector_options named = {.size = sizeof named, .label = o->name};
    rk_vector *v = o->vector = rk_vector_new(context, to, from->rows, from->width, &named);
    if (!v || from->rows == 0)
        return status_of(v);

    const rk_range extent = array_extent(from);
    named.read_only = true;
    rk_vector *bytes = rk_vector_wrap(context, RK_U8, extent.end - extent.begin, 1,
                                      from->data + extent.begin, &named);
    int home;
    rk_status status = bytes ? arrive(c, o, bytes, &home) : rk_last_status();
    if (bytes && status == RK_OK) {
        rk_distribution there;
        const rk_run_options options = run_on(home, &there, o->name);
        status = RK_TRANSFORM_WITH(
            context, &options, convert, rk_rows(0, from->rows), .bytes = bytes,
            .origin = -extent.begin, .row_stride = from->row_stride, .col_stride = from->col_stride,
            .width = (int32_t)from->width, .code = from->type.code, .bits = from->type.bits,
            .to = to, .f32 = to == RK_F32 ? v : NULL, .f64 = to == RK_F64 ? v : NULL,
            .i32 = to == RK_I32 ? v : NULL, .i64 = to == RK_I64 ? v : NULL,
            .u8 = to == RK_U8 ? v : NULL, .i8 = to == RK_I8 ? v : NULL,
            .i16 = to == RK_I16 ? v : NULL, .u16 = to == RK_U16 ? v : NULL,
            .u32 = to == RK_U32 ? v : NULL, .u64 = to == RK_U64 ? v : NULL);
    }
    rk_vector_free(bytes);
    return status;
}

/* Where the operand's vector is kept between calls, or NULL. Its producer must have said that it is
 * on the context's device, since a vector that is used again does not ask the driver. */
static wrap *place_of(const call *c, const operand *o, wraps *kept)
{
    const ptrdiff_t index = o - c->operands;
    return kept && index < MAX_WRAPS && o->held.on_device && o->held.device_type ? &kept->of[index]
                                                                                 : NULL;
}

static rk_status make_vector(call *c, operand *o, wraps *kept)
{
    array *from = &o->held;
    rk_vector_options options = {.size = sizeof options, .label = o->name};
    const rk_type to = conversion(o, &options);
    if (to)
        return convert(c, o, to);

    options.read_only = from->read_only &= !(o->flags & FRESH);
    o->place = place_of(c, o, kept);
    o->vector = o->place ? wrap_take(o->place, from, o->name) : NULL;
    if (o->vector && !from->stream)
        return RK_OK;
    if (!o->vector)
        o->vector = rk_vector_wrap(c->context->handle, array_type(from), from->rows, from->width,
                                   from->data, &options);
    int home;
    return o->vector ? arrive(c, o, o->vector, &home) : rk_last_status();
}

static rk_status run(call *c, rk_status (*work)(void *data), void *data, wraps *kept)
{
    rk_status status = RK_OK;
    operand *o = c->operands;
    for (; status == RK_OK && o < c->operands + c->count; o++) {
        if (o->double_of)
            o->vector = o->double_of->vector;
        else if (o->foreign)
            status = make_vector(c, o, kept);
    }
    if (status == RK_OK)
        status = work(data);
    while (o-- > c->operands) {
        if (o->place && status == RK_OK)
            wrap_keep(o->place, o->vector, &o->held, o->name);
        else if (o->foreign && !o->double_of && !(o->flags & KEPT && status == RK_OK))
            rk_vector_free(o->vector);
    }
    return status;
}

bool call_run(call *c, rk_status (*work)(void *data), void *data)
{
    wraps *kept = c->context->wraps;
    if (c->repeats && c->context->devices == 1 && !kept->taken)
        kept->taken = true;
    else
        kept = NULL;
    const bool done = WITHOUT_GIL(run(c, work, data, kept));
    if (kept)
        kept->taken = false;
    return done || (c->misplaced && refuse(PyExc_ValueError, c->misplaced,
                                           "is not in the memory of the context's devices"));
}
