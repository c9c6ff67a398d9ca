/* _core.Context: a handle, and what can be asked of it. */
#include "wraps.h"

#include <stdlib.h>

static rk_status open_context(py_context *self, const char *devices,
                              const rk_context_options *options)
{
    self->wraps->context = self->handle = rk_context_new(devices, options);
    rk_context_info info = {.size = sizeof info, .kind = ""};
    rk_status status = self->handle ? rk_context_get_info(self->handle, &info) : rk_last_status();
    for (; status == RK_OK && self->devices < info.devices; self->devices++) {
        rk_device_info device = {.size = sizeof device};
        status = rk_device_get_info(self->handle, self->devices, &device);
        /* `sim` presents itself as an extension device, which no real framework will touch. */
        self->device_type = strcmp(info.kind, "cuda") == 0 ? kDLCUDA : kDLExtDev;
        self->ordinals[self->devices] = device.ordinal;
        self->streams[self->devices] = device.stream;
    }
    return status;
}

static PyObject *context_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    const char *devices;
    Py_ssize_t limit;
    int rank, ranks;
    rk_context_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(args, "sindzzzzzii", &devices, &options.threads, &limit,
                          &options.memory_share, &options.allocator, &options.host_allocator,
                          &options.eviction, &options.cpu_level, &options.allocation_log, &rank,
                          &ranks))
        return NULL;
    options.memory_limit = (size_t)limit;
    py_context *self = (py_context *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->process = getpid();
    const rk_collective collective = collective_of(self, rank, ranks);
    options.collective = &collective;
    self->wraps = calloc(1, sizeof *self->wraps);
    if (!self->wraps)
        PyErr_NoMemory();
    if (!self->wraps || !WITHOUT_GIL(open_context(self, devices, &options)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void release(void *handle)
{
    wraps_free(handle);
}

static void context_dealloc(py_context *self)
{
    dispose((PyObject *)self, (remains){release, self->wraps, self->allocator, self->process,
                                        self->allocator != NULL});
}

static PyObject *info(py_context *self, PyObject *unused)
{
    (void)unused;
    rk_context_info about = {.size = sizeof about};
    return WITHOUT_GIL(rk_context_get_info(self->handle, &about))
               ? Py_BuildValue("sssii", about.kind, about.reason, about.cpu_level, about.threads,
                               about.devices)
               : NULL;
}

static PyObject *device(py_context *self, PyObject *args)
{
    int index;
    rk_device_info about = {.size = sizeof about};
    return PyArg_ParseTuple(args, "i", &index) &&
                   WITHOUT_GIL(rk_device_get_info(self->handle, index, &about))
               ? Py_BuildValue("siN", about.name, about.ordinal, PyLong_FromVoidPtr(about.stream))
               : NULL;
}

typedef unsigned long long count;

static PyObject *counters(py_context *self, PyObject *unused)
{
    (void)unused;
    rk_counters c = {.size = sizeof c};
    return WITHOUT_GIL(rk_context_get_counters(self->handle, &c))
               ? Py_BuildValue("KKKKKKKK", (count)c.to_device_bytes, (count)c.to_host_bytes,
                               (count)c.peer_bytes, (count)c.local_bytes, (count)c.copies,
                               (count)c.launches, (count)c.allocations, (count)c.evictions)
               : NULL;
}

static PyObject *usage(py_context *self, PyObject *args)
{
    int index;
    rk_memory_usage u = {.size = sizeof u};
    if (!PyArg_ParseTuple(args, "i", &index) ||
        !WITHOUT_GIL(rk_memory_get_usage(self->handle, index, &u)))
        return NULL;
    return Py_BuildValue("KKNKKKKKKK", (count)u.total, (count)u.free,
                         u.limit == SIZE_MAX ? Py_NewRef(Py_None) : PyLong_FromSize_t(u.limit),
                         (count)u.in_use, (count)u.peak, (count)u.cached, (count)u.read_locked,
                         (count)u.write_locked, (count)u.unlocked, (count)u.other);
}

static PyObject *memory_report(py_context *self, PyObject *unused)
{
    (void)unused;
    /* Other threads may make the report grow between two tries. */
    for (size_t capacity = 4096, length = 0;; capacity = 2 * length) {
        char *text = PyMem_Malloc(capacity);
        if (!text)
            return PyErr_NoMemory();
        const bool ok =
            WITHOUT_GIL((length = rk_memory_report(self->handle, text, capacity), RK_OK));
        const bool whole = ok && length < capacity;
        PyObject *report = whole ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace") : NULL;
        PyMem_Free(text);
        if (whole || !ok)
            return report;
    }
}

static PyObject *trim(py_context *self, PyObject *unused)
{
    (void)unused;
    return none_if(WITHOUT_GIL(rk_memory_trim(self->handle, RK_ALL_DEVICES)) &&
                   WITHOUT_GIL(rk_memory_trim(self->handle, RK_HOST)));
}

static PyObject *use_allocator(py_context *self, PyObject *allocator)
{
    return none_if(set_allocator(self, allocator));
}

static PyMethodDef methods[] = {{"_info", METHOD(info), METH_NOARGS, NULL},
                                {"_device", METHOD(device), METH_VARARGS, NULL},
                                {"_counters", METHOD(counters), METH_NOARGS, NULL},
                                {"_usage", METHOD(usage), METH_VARARGS, NULL},
                                {"_report", METHOD(memory_report), METH_NOARGS, NULL},
                                {"_trim", METHOD(trim), METH_NOARGS, NULL},
                                {"_agree", METHOD(agree), METH_VARARGS, NULL},
                                {"_use_allocator", METHOD(use_allocator), METH_O, NULL},
                                {0}};

PyType_Spec context_spec = {
    .name = "rowkern._core.Context",
    .basicsize = sizeof(py_context),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){
        {Py_tp_new, context_new}, {Py_tp_dealloc, context_dealloc}, {Py_tp_methods, methods}, {0}}};
