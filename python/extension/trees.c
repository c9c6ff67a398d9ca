/* _core.add_trees: adds the trees of an XGBoost model to margins, as XGBoost's prediction would. */
#include "call.h"
#include "ubjson.h"
#include "walk.h"

typedef struct forest {
    const operand *features, *margin;
    int32_t *table; /* walk.h */
    int32_t trees, words, capacity;
    call call;
} forest;

static ubj_items items_of(ubj_value object, const char *key)
{
    return ubj_array(ubj_member(object, key));
}

static bool next_integer(ubj_items *items, int64_t *integer)
{
    return ubj_integer(ubj_next(items), integer);
}

/* Leaves with a value for each output have longer arrays of weights than the tree has nodes. */
static bool is_plain(ubj_value tree, int64_t nodes)
{
    return nodes > 0 && items_of(tree, "base_weights").count == nodes &&
           items_of(tree, "categories_nodes").count == 0;
}

/* Children come after their parent, so every walk ends. */
static bool append_nodes(forest *f, ubj_value tree)
{
    ubj_items lefts = items_of(tree, "left_children"), rights = items_of(tree, "right_children");
    ubj_items features = items_of(tree, "split_indices"), gaps = items_of(tree, "default_left");
    ubj_items values = items_of(tree, "split_conditions");
    const int64_t nodes = lefts.count, root = f->words;
    if (!is_plain(tree, nodes) || nodes > (f->capacity - f->words) / NODE_WORDS)
        return false;
    for (int64_t n = 0; n < nodes; n++, f->words += NODE_WORDS) {
        int64_t left, right, feature, gap_left;
        uint32_t value;
        if (!next_integer(&lefts, &left) || !next_integer(&rights, &right) ||
            !next_integer(&features, &feature) || !next_integer(&gaps, &gap_left) ||
            !ubj_float_bits(ubj_next(&values), &value))
            return false;
        const bool leaf = left == -1;
        if (!leaf && (left <= n || left >= nodes - 1 || right != left + 1 || feature < 0 ||
                      feature >= f->features->held.width))
            return false;
        int32_t *node = f->table + f->words;
        node[NODE_VALUE] = (int32_t)value;
        node[NODE_LEFT] = leaf ? 0 : (int32_t)(root + left * NODE_WORDS);
        node[NODE_SPLIT] = leaf ? 0 : (int32_t)(2 * feature + (gap_left != 0));
    }
    return true;
}

static bool read_trees(forest *f, ubj_value document)
{
    const ubj_value booster = ubj_member(ubj_member(document, "learner"), "gradient_booster");
    const ubj_value model = ubj_member(booster, "model");
    ubj_items trees = items_of(model, "trees"), outputs = items_of(model, "tree_info");
    if (trees.count < 1 || trees.count > f->capacity / TREE_WORDS || trees.count != outputs.count ||
        ubj_member(model, "weight_drop").marker)
        return false;
    f->trees = (int32_t)trees.count;
    f->words = f->trees * TREE_WORDS;
    for (int32_t *header = f->table; trees.count > 0; header += TREE_WORDS) {
        int64_t output;
        if (!next_integer(&outputs, &output) || output < 0 || output >= f->margin->held.width)
            return false;
        header[TREE_ROOT] = f->words;
        header[TREE_OUTPUT] = (int32_t)output;
        if (!append_nodes(f, ubj_next(&trees)))
            return false;
    }
    return true;
}

static rk_status run(void *data)
{
    const forest *f = data;
    rk_context *context = f->call.context->handle;
    const rk_vector_options named = {.size = sizeof named, .label = "trees", .read_only = true};
    rk_vector *table = rk_vector_wrap(context, RK_I32, f->words, 1, f->table, &named);
    const rk_status status = table ? RK_TRANSFORM(context, walk, rk_rows(0, f->margin->held.rows),
                                                  .features = f->features->vector, .table = table,
                                                  .trees = f->trees, .margin = f->margin->vector)
                                   : rk_last_status();
    rk_vector_free(table);
    return status;
}

/* Converting the features in every round would cost more than the walk saves. */
static bool lie_ready(const operand *features)
{
    rk_vector_options layout;
    return !features->foreign ||
           (array_type(&features->held) == RK_F32 && array_layout(&features->held, &layout));
}

/* Takes the model in UBJSON, the features and the margins. Returns False, having changed nothing,
 * for categorical splits, leaves with several values, weighted trees and unfit features. */
PyObject *add_trees(PyObject *module, PyObject *args)
{
    (void)module;
    const uint8_t *model;
    Py_ssize_t size;
    PyObject *features, *margin;
    if (!PyArg_ParseTuple(args, "y#OO!", &model, &size, &features, vector_type, &margin))
        return NULL;
    /* The document takes several times the table's bytes for a node. */
    forest f;
    f.capacity = (int32_t)((size < INT32_MAX ? size : INT32_MAX) / (Py_ssize_t)sizeof *f.table);
    f.table = PyMem_Malloc((size_t)f.capacity * sizeof *f.table);
    if (!f.table)
        return PyErr_NoMemory();
    call_begin(&f.call);
    f.margin = call_add(&f.call, "margin", margin, ONLY(RK_F32), WRITTEN);
    f.features = call_add(&f.call, "X", features, ONLY(RK_F32), 0);
    bool ok = call_hold(&f.call, Py_None);
    const bool covered =
        ok && lie_ready(f.features) && read_trees(&f, ubj_first(model, model + size));
    ok = ok && (!covered || call_run(&f.call, run, &f));
    call_end(&f.call);
    PyMem_Free(f.table);
    return ok ? PyBool_FromLong(covered) : NULL;
}
