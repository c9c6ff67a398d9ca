/* An rk_collective that calls a context's method `_allreduce`. */
#include "binding.h"

static int allreduce(void *context, int64_t *values, size_t count, rk_reduction op)
{
    callback state;
    if (!callback_begin(&state))
        return 1;
    const Py_ssize_t size = (Py_ssize_t)(count * sizeof *values);
    PyObject *result = PyObject_CallMethod(context, "_allreduce", "y#s", (const char *)values, size,
                                           op == RK_REDUCE_SUM ? "sum" : "max");
    const bool done = result && PyBytes_Size(result) == size;
    if (done)
        memcpy(values, PyBytes_AsString(result), (size_t)size);
    Py_XDECREF(result);
    gate_exchanged();
    callback_end(&state);
    return !done;
}

rk_collective collective_of(py_context *context, int rank, int ranks)
{
    return (rk_collective){sizeof(rk_collective), context, rank, ranks, allreduce};
}

/* Takes None, or an exception and its message. */
PyObject *agree(py_context *self, PyObject *args)
{
    PyObject *error;
    const char *message = NULL;
    if (!PyArg_ParseTuple(args, "O|s", &error, &message))
        return NULL;
    const rk_status status = error == Py_None                                       ? RK_OK
                             : PyErr_GivenExceptionMatches(error, PyExc_ValueError) ? RK_EINVAL
                             : PyErr_GivenExceptionMatches(error, PyExc_TypeError)  ? RK_ETYPE
                             : PyErr_GivenExceptionMatches(error, PyExc_MemoryError)
                                 ? RK_ENOMEM
                                 : RK_ECOLLECTIVE;
    return none_if(WITHOUT_GIL(rk_context_agree(self->handle, status, message)));
}
