/* What the files of rowkern._core share. A function that returns bool or a pointer has raised a
 * Python exception when that is false or NULL, unless it is said to run without the GIL. */
#ifndef RK_PYTHON_BINDING_H
#define RK_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "rowkern.h"

typedef struct py_context {
    PyObject ob_base;
    rk_context *handle;
    struct wraps *wraps; /* owns the handle */
    PyObject *allocator; /* or NULL */
    pid_t process;
    int devices;
    int device_type; /* DLPack's, for the devices */
    int ordinals[RK_MAX_DEVICES];
    void *streams[RK_MAX_DEVICES];
} py_context;

typedef struct py_vector {
    PyObject ob_base;
    rk_vector *handle;
    py_context *context;
    pid_t process;
    rk_type type;
    int ndim;
    int64_t rows, width;
    PyObject *lender; /* what keeps borrowed memory alive, and the context with it; or NULL */
    bool lent;        /* the handle is the lender's too */
} py_vector;

typedef struct py_objective {
    PyObject ob_base;
    rk_objective *handle;
    pid_t process;
} py_objective;

extern PyTypeObject *context_type, *vector_type, *objective_type;
extern PyType_Spec context_spec, vector_spec, shard_spec, objective_spec, kernel_spec;

PyObject *list_objectives(PyObject *module, PyObject *unused);
PyObject *run_primitive(PyObject *module, PyObject *args);
PyObject *find_quantiles(PyObject *module, PyObject *args);
PyObject *set_nvrtc_folder(PyObject *module, PyObject *args);
/* A vector of the class `cls` whose handle stays the lender's. One column is one dimension. */
PyObject *lend_vector(PyTypeObject *cls, py_context *context, rk_vector *handle, PyObject *lender);
bool set_allocator(py_context *context, PyObject *allocator);
rk_collective collective_of(py_context *context, int rank, int ranks);
PyObject *agree(py_context *self, PyObject *args);

/* For method tables, which keep every signature under one type. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

static inline PyObject *none_if(bool ok)
{
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* Appends `item`, whose reference it takes, and drops the list if either has failed. */
static inline PyObject *append(PyObject *list, PyObject *item)
{
    if (!item || PyList_Append(list, item) < 0)
        Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

/* From texts that end with NULL. */
static inline PyObject *list_words(const char *const *words)
{
    PyObject *list = PyList_New(0);
    for (; list && words && *words; words++)
        list = append(list, PyUnicode_FromString(*words));
    return list;
}

/* ---- The gate (gate.c) ----
 *
 * An allocator written in Python takes the GIL while its context's mutex is held. So nobody may
 * wait for that mutex with the GIL, and nothing that the allocator sets off may enter the library.
 */

/* Evaluates an rk_status without the GIL, and raises the exception that goes with a failure. */
#define WITHOUT_GIL(status) (gate_enter() && gate_leave(status))
bool gate_enter(void);
bool gate_leave(rk_status status);

static inline rk_status status_of(const void *handle)
{
    return handle ? RK_OK : rk_last_status();
}

/* Brackets a call from the library into Python. False, with no exception, once Python is gone. */
typedef struct callback {
    PyGILState_STATE gil;
    PyObject *type, *value, *traceback;
} callback;

bool callback_begin(callback *state);
void callback_end(callback *state);

/* For a callback that has spoken to the other ranks. Its exception, if it has one, is kept for
 * gate_leave to raise. Whatever that raises gets the attribute `_rowkern_shared`. */
void gate_exchanged(void);

/* For rk_run_options: runs Python's signal handlers, and keeps their exception for gate_leave. */
int gate_interrupted(void *unused);

/* What a destructor has to give back. */
typedef struct remains {
    void (*release)(void *handle);
    void *handle;
    PyObject *owner; /* a reference that has to outlive the handle, or NULL */
    pid_t process;   /* which made the handle */
    bool calls_back; /* releasing may reach an allocator in Python */
} remains;

/* Frees `self`, and releases its remains as soon as that is safe. */
void dispose(PyObject *self, remains left);

#endif
