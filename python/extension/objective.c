/* _core.Objective: a handle, and the calls on it. */
#include "targets.h"

/* The arguments that `gradient`, `value` and `base_margin` begin with. */
enum { CONTEXT, TARGETS, MARGIN = TARGETS + TARGET_ARGUMENTS, GRAD, HESS };

typedef struct request {
    const rk_objective *objective;
    const operand *margin, *out[2];
    target_operands targets;
    bool boosting;
    double *numbers; /* the loss, or the base margins */
    int64_t outputs;
    call call;
} request;

static bool begin(request *r, const py_objective *self, Py_ssize_t count, Py_ssize_t least,
                  Py_ssize_t most)
{
    r->objective = self->handle;
    call_begin(&r->call);
    if (count != least && count != most)
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", least, count);
    return count == least || count == most;
}

static int64_t width_like(const operand *o)
{
    return o->held.ndim == 2 ? o->held.width : 0;
}

static rk_status run_gradient(void *data)
{
    request *r = data;
    const rk_targets targets = targets_of(&r->targets);
    return (r->boosting ? rk_objective_boosting_gradient : rk_objective_gradient)(
        r->objective, r->margin->vector, &targets, r->out[0]->vector, r->out[1]->vector, NULL);
}

static PyObject *differentiate(py_objective *self, PyObject *const *args, Py_ssize_t count,
                               bool boosting)
{
    static const char *const names[] = {"grad", "hess"};
    request r;
    if (!begin(&r, self, count, MARGIN + 1, HESS + 1))
        return NULL;
    r.boosting = boosting;
    r.call.repeats = true;
    const bool given = count > GRAD;
    r.margin = call_add(&r.call, "margin", args[MARGIN], REALS, 0);
    bool ok = add_targets(&r.call, &r.targets, args + TARGETS, 0);
    for (int k = 0; given && k < 2; k++)
        r.out[k] = call_add(&r.call, names[k], args[GRAD + k], REALS, WRITTEN);
    ok = ok && call_hold(&r.call, args[CONTEXT]);
    for (int k = 0; ok && !given && k < 2; k++) {
        r.out[k] = call_add_result(&r.call, names[k], r.margin, width_like(r.margin));
        ok = r.out[k];
    }
    ok = ok && call_run(&r.call, run_gradient, &r);
    PyObject *pair = ok ? PyTuple_Pack(2, r.out[0]->source, r.out[1]->source) : NULL;
    call_end(&r.call);
    return pair;
}

static PyObject *gradient(py_objective *self, PyObject *const *args, Py_ssize_t count)
{
    return differentiate(self, args, count, false);
}

static PyObject *boosting_gradient(py_objective *self, PyObject *const *args, Py_ssize_t count)
{
    return differentiate(self, args, count, true);
}

static rk_status run_value(void *data)
{
    request *r = data;
    const rk_targets targets = targets_of(&r->targets);
    return rk_objective_loss(r->objective, r->margin->vector, &targets, r->numbers, NULL);
}

static PyObject *value(py_objective *self, PyObject *const *args, Py_ssize_t count)
{
    request r;
    if (!begin(&r, self, count, MARGIN + 1, MARGIN + 1))
        return NULL;
    double loss = 0;
    r.numbers = &loss;
    r.margin = call_add(&r.call, "margin", args[MARGIN], REALS, UNROUNDED);
    const bool ok = add_targets(&r.call, &r.targets, args + TARGETS, UNROUNDED) &&
                    call_hold(&r.call, args[CONTEXT]) && call_run(&r.call, run_value, &r);
    call_end(&r.call);
    return ok ? PyFloat_FromDouble(loss) : NULL;
}

static rk_status count_outputs(const rk_objective *objective, int64_t label_width, int64_t *outputs)
{
    *outputs = rk_objective_outputs(objective, label_width);
    return *outputs ? RK_OK : rk_last_status();
}

static rk_status run_base_margin(void *data)
{
    request *r = data;
    const rk_targets targets = targets_of(&r->targets);
    const rk_run_options options = {.size = sizeof options, .interrupted = gate_interrupted};
    return rk_objective_base_margin(r->objective, &targets, r->numbers, r->outputs, &options);
}

/* Returns the doubles in a bytearray. */
static PyObject *base_margin(py_objective *self, PyObject *const *args, Py_ssize_t count)
{
    request r;
    if (!begin(&r, self, count, MARGIN, MARGIN))
        return NULL;
    PyObject *margins = NULL;
    if (add_targets(&r.call, &r.targets, args + TARGETS, UNROUNDED) &&
        call_hold(&r.call, args[CONTEXT]) &&
        WITHOUT_GIL(count_outputs(r.objective, r.targets.label->held.width, &r.outputs)))
        margins = PyByteArray_FromStringAndSize(NULL, r.outputs * (Py_ssize_t)sizeof(double));
    if (margins) {
        r.numbers = (double *)PyByteArray_AsString(margins);
        if (!call_run(&r.call, run_base_margin, &r))
            Py_CLEAR(margins);
    }
    call_end(&r.call);
    return margins;
}

static rk_status run_predict(void *data)
{
    const request *r = data;
    return rk_objective_predict(r->objective, r->margin->vector, r->out[0]->vector, NULL);
}

static rk_status run_inverse(void *data)
{
    const request *r = data;
    return rk_objective_inverse(r->objective, r->margin->vector, r->out[0]->vector, NULL);
}

/* The arguments are the context, the values, where to put the results, and whether to invert. */
static PyObject *apply_link(py_objective *self, PyObject *const *args, Py_ssize_t count)
{
    request r;
    if (!begin(&r, self, count, 4, 4))
        return NULL;
    const bool inverse = args[3] == Py_True;
    const bool classes =
        !inverse && (rk_objective_describe(r.objective)->traits & RK_TRAIT_PREDICTS_CLASS);
    r.margin = call_add(&r.call, inverse ? "prediction" : "margin", args[1], REALS, 0);
    r.out[0] = call_add(&r.call, "out", args[2], REALS, OPTIONAL | WRITTEN | IN_PLACE);
    bool ok = call_hold(&r.call, args[0]);
    if (ok && args[2] == Py_None) {
        r.out[0] = call_add_result(&r.call, "out", r.margin, classes ? 0 : width_like(r.margin));
        ok = r.out[0];
    }
    ok = ok && call_run(&r.call, inverse ? run_inverse : run_predict, &r);
    PyObject *result = ok ? Py_NewRef(r.out[0]->source) : NULL;
    call_end(&r.call);
    return result;
}

static PyObject *outputs(py_objective *self, PyObject *label_width)
{
    const long long width = PyLong_AsLongLong(label_width);
    int64_t count;
    return !PyErr_Occurred() && WITHOUT_GIL(count_outputs(self->handle, width, &count))
               ? PyLong_FromLongLong(count)
               : NULL;
}

/* ---- Descriptions ---- */

static PyObject *describe_parameter(const rk_parameter_info *info)
{
    return Py_BuildValue("szziN", info->name, info->summary, info->fallback, info->type,
                         list_words(info->choices));
}

static PyObject *describe_kind(const rk_objective_info *info)
{
    PyObject *parameters = PyList_New(0);
    for (const rk_parameter_info *const *p = info->parameters; parameters && *p; p++)
        parameters = append(parameters, describe_parameter(*p));
    return Py_BuildValue("szzzNIN", info->name, info->library, info->summary, info->labels,
                         parameters, info->traits, list_words(info->aliases));
}

PyObject *list_objectives(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    PyObject *list = PyList_New(0);
    for (int i = 0; list && rk_objective_list(i); i++)
        list = append(list, describe_kind(rk_objective_list(i)));
    return list;
}

static PyObject *describe(py_objective *self, PyObject *unused)
{
    (void)unused;
    return describe_kind(rk_objective_describe(self->handle));
}

static PyObject *parameters(py_objective *self, PyObject *unused)
{
    (void)unused;
    return PyUnicode_FromString(rk_objective_parameters(self->handle));
}

static PyObject *formula_text(py_objective *self, PyObject *args)
{
    int part;
    const char *text;
    return PyArg_ParseTuple(args, "i", &part) &&
                   WITHOUT_GIL(status_of(text = rk_formula_text(self->handle, part)))
               ? PyUnicode_FromString(text)
               : NULL;
}

/* ---- Making and freeing ---- */

static py_objective *allocate(PyTypeObject *type)
{
    py_objective *self = (py_objective *)PyType_GenericAlloc(type, 0);
    if (self)
        self->process = getpid();
    return self;
}

static PyObject *objective_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    const char *name, *text;
    py_objective *self = PyArg_ParseTuple(args, "ss", &name, &text) ? allocate(type) : NULL;
    if (self && !WITHOUT_GIL(status_of(self->handle = rk_objective_new(name, text))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *from_formula(PyTypeObject *type, PyObject *args)
{
    rk_formula f = {.size = sizeof f};
    int count, classes;
    if (!PyArg_ParseTuple(args, "szzssiizIz", &f.loss, &f.link, &f.hessian, &f.parameters,
                          &f.columns, &count, &classes, &f.name, &f.flags, &f.labels))
        return NULL;
    f.outputs = count;
    f.classes = classes;
    py_objective *self = allocate(type);
    if (self && !WITHOUT_GIL(status_of(self->handle = rk_formula_new(&f))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *with_parameters(py_objective *self, PyObject *args)
{
    const char *text;
    py_objective *other =
        PyArg_ParseTuple(args, "s", &text) ? allocate(Py_TYPE((PyObject *)self)) : NULL;
    if (other && !WITHOUT_GIL(status_of(other->handle = rk_formula_with(self->handle, text))))
        Py_CLEAR(other);
    return (PyObject *)other;
}

static void release(void *handle)
{
    rk_objective_free(handle);
}

static void objective_dealloc(py_objective *self)
{
    dispose((PyObject *)self, (remains){release, self->handle, NULL, self->process, false});
}

static PyMethodDef methods[] = {
    {"gradient", METHOD(gradient), METH_FASTCALL, NULL},
    {"boosting_gradient", METHOD(boosting_gradient), METH_FASTCALL, NULL},
    {"value", METHOD(value), METH_FASTCALL, NULL},
    {"base_margin", METHOD(base_margin), METH_FASTCALL, NULL},
    {"link", METHOD(apply_link), METH_FASTCALL, NULL},
    {"outputs", METHOD(outputs), METH_O, NULL},
    {"describe", METHOD(describe), METH_NOARGS, NULL},
    {"parameters", METHOD(parameters), METH_NOARGS, NULL},
    {"text", METHOD(formula_text), METH_VARARGS, NULL},
    {"from_formula", METHOD(from_formula), METH_VARARGS | METH_CLASS, NULL},
    {"with_parameters", METHOD(with_parameters), METH_VARARGS, NULL},
    {0}};

PyType_Spec objective_spec = {.name = "rowkern._core.Objective",
                              .basicsize = sizeof(py_objective),
                              .flags = Py_TPFLAGS_DEFAULT,
                              .slots = (PyType_Slot[]){{Py_tp_new, objective_new},
                                                       {Py_tp_dealloc, objective_dealloc},
                                                       {Py_tp_methods, methods},
                                                       {0}}};
