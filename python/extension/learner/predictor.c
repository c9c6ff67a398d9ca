/* _core.Predictor: a model, laid out for a context. */
#include "learner.h"

typedef struct py_predictor {
    py_handle base;
    int64_t width, outputs, predictions; /* the columns of features, margins and values */
} py_predictor;

static rk_status lay_out(py_predictor *self, const rk_model *model)
{
    rk_model_info info = {.size = sizeof info};
    const rk_status status = rk_model_get_info(model, &info);
    if (status != RK_OK)
        return status;
    const bool classes = rk_objective_describe(info.objective)->traits & RK_TRAIT_PREDICTS_CLASS;
    self->width = info.width;
    self->outputs = info.outputs;
    self->predictions = classes ? 1 : info.outputs;
    return status_of(self->base.handle = rk_predictor_new(self->base.context->handle, model));
}

static PyObject *predictor_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    py_context *context;
    py_handle *model;
    if (!PyArg_ParseTuple(args, "O!O!", context_type, &context, model_type, &model))
        return NULL;
    py_predictor *self = (py_predictor *)handle_allocate(type, context);
    if (self && !WITHOUT_GIL(lay_out(self, model->handle)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

typedef struct request {
    const rk_predictor *predictor;
    rk_predict_options options;
    feature_operands features;
    const operand *offset, *out;
    call call;
} request;

static rk_status run(void *data)
{
    request *r = data;
    const rk_features features = features_of(&r->features);
    r->options.offset = r->offset->vector;
    return rk_predict(r->predictor, &features, r->out->vector, &r->options);
}

/* Takes the features, an rk_prediction, the range of rounds, the offset, and an array to write to
 * that was made for this call, or a vector. */
static PyObject *predict(py_handle *self, PyObject *args)
{
    PyObject *features, *offset, *out;
    int kind;
    long long begin, end;
    if (!PyArg_ParseTuple(args, "OiLLOO", &features, &kind, &begin, &end, &offset, &out))
        return NULL;
    request r;
    r.predictor = self->handle;
    r.options = (rk_predict_options){
        .size = sizeof r.options, .kind = (rk_prediction)kind, .begin = begin, .end = end};
    call_begin(&r.call);
    r.offset = call_add(&r.call, "offset", offset, REALS, OPTIONAL);
    r.out = call_add(&r.call, "out", out, ONLY(kind == RK_PREDICT_LEAVES ? RK_I32 : RK_F32),
                     WRITTEN | FRESH);
    const bool ok = add_features(&r.call, &r.features, features) &&
                    call_hold(&r.call, (PyObject *)self->context) && call_run(&r.call, run, &r);
    call_end(&r.call);
    return none_if(ok);
}

/* ---- A few rows, which would not repay vectors and launches ---- */

enum { FEW_ROWS = 8, FEW_VALUES = 4096 };

static rk_status walk_rows(const py_predictor *self, const float *values, int64_t rows,
                           rk_prediction kind, float *out, int64_t width)
{
    const rk_predict_options options = {.size = sizeof options, .kind = kind};
    rk_status status = RK_OK;
    for (int64_t r = 0; status == RK_OK && r < rows; r++)
        status = rk_predict_row(self->base.handle, values + r * self->width, self->width,
                                out + r * width, &options);
    return status;
}

/* Returns None for anything but a few rows of floats in a NumPy array. */
static PyObject *few(const py_predictor *self, PyObject *const *args, Py_ssize_t count)
{
    if (count != 2)
        return PyErr_Format(PyExc_TypeError, "expected 2 arguments, got %zd", count);
    PyObject *source = args[0];
    const rk_prediction kind = args[1] == Py_True ? RK_PREDICT_MARGINS : RK_PREDICT_VALUES;
    float values[FEW_VALUES];
    const int64_t room = self->width < FEW_VALUES / FEW_ROWS ? FEW_ROWS * self->width : FEW_VALUES;
    const int64_t rows = ndarray_read_rows(source, self->width, values, room);
    if (rows < 1)
        return Py_NewRef(Py_None);
    const int64_t width = kind == RK_PREDICT_VALUES ? self->predictions : self->outputs;
    PyObject *result = ndarray_new(rows, width > 1 ? width : 0, false);
    float *out = result ? ndarray_data(result) : NULL;
    if (result && !WITHOUT_GIL(walk_rows(self, values, rows, kind, out, width)))
        Py_CLEAR(result);
    return result;
}

static void release(void *handle)
{
    rk_predictor_free(handle);
}

static void predictor_dealloc(py_handle *self)
{
    handle_dispose(self, release);
}

static PyMethodDef methods[] = {{"predict", METHOD(predict), METH_VARARGS, NULL},
                                {"few", METHOD(few), METH_FASTCALL, NULL},
                                {0}};

PyType_Spec predictor_spec = {.name = "rowkern._core.Predictor",
                              .basicsize = sizeof(py_predictor),
                              .flags = Py_TPFLAGS_DEFAULT,
                              .slots = (PyType_Slot[]){{Py_tp_new, predictor_new},
                                                       {Py_tp_dealloc, predictor_dealloc},
                                                       {Py_tp_methods, methods},
                                                       {0}}};
