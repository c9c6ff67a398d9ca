/* A grown tree as its caller gets it: numbered nodes, with thresholds and values in floats. */
#include <float.h>
#include <string.h>

#include "grower.h"

static float narrow(double value)
{
    return (float)rk_clip(value, -FLT_MAX, FLT_MAX);
}

static int32_t left_number(const rk_grower *grower, int32_t node)
{
    const int32_t first = grower->marks[node].children;
    return !first || grower->marks[first].number < 0
               ? 0
               : grower->marks[first].number - rk_record(grower, first)->is_right;
}

static int32_t set_words_of(const rk_grower *grower, int32_t node)
{
    if (!left_number(grower, node))
        return 0;
    const rk_feature feature = rk_feature_of(grower->rules, rk_record(grower, node)->feature);
    return feature.kind == RK_BY_THRESHOLD ? 0 : (feature.bins + 31) / 32;
}

static void write_node(const rk_grower *grower, int32_t number, rk_tree *tree)
{
    const rk_split_rules *rules = grower->rules;
    const int32_t node = grower->numbered[number];
    const rk_node *record = rk_record(grower, node);
    double cover = 0;
    for (int32_t output = 0; output < rules->outputs; output++) {
        const rk_plane *plane = &rk_planes_of(record)[output];
        cover += (double)plane->total.h * plane->unit[1];
        tree->values[(int64_t)number * rules->outputs + output] =
            narrow(grower->growth.eta * rk_weight_of(rules, plane, plane->total));
    }
    rk_tree_node *to = &tree->nodes[number];
    *to = (rk_tree_node){.left = left_number(grower, node),
                         .set_words = set_words_of(grower, node),
                         .cover = narrow(cover)};
    if (!to->left)
        return;
    to->feature = record->feature;
    to->missing_left = record->missing_left;
    to->gain = narrow(record->gain);
    if (to->set_words) {
        to->set = tree->set_words;
        memcpy(tree->sets + to->set, rk_set_of(rules, record),
               (size_t)to->set_words * sizeof *tree->sets);
        tree->set_words += to->set_words;
    } else {
        to->threshold = grower->data->cuts[grower->data->starts[record->feature] + record->cut];
    }
}

rk_status rk_write_tree(const rk_grower *grower, rk_tree *tree)
{
    size_t words = 1;
    for (int32_t number = 0; number < grower->numbers_given; number++)
        words += (size_t)set_words_of(grower, grower->numbered[number]);
    const size_t count = (size_t)grower->numbers_given;
    *tree = (rk_tree){.count = grower->numbers_given,
                      .outputs = grower->growth.outputs,
                      .nodes = calloc(count + 1, sizeof *tree->nodes),
                      .values =
                          calloc(count + 1, (size_t)grower->growth.outputs * sizeof *tree->values),
                      .sets = calloc(words, sizeof *tree->sets)};
    RK_TRY(rk_allocated(tree->nodes && tree->values ? tree->sets : NULL, "a tree"));
    for (int32_t number = 0; number < tree->count; number++)
        write_node(grower, number, tree);
    return RK_OK;
}

float rk_grower_bound(const rk_grower *grower, int32_t node, int32_t output, double value)
{
    const rk_plane *plane = &rk_planes_of(rk_record(grower, grower->numbered[node]))[output];
    const double eta = grower->growth.eta;
    return eta > 0 ? narrow(rk_clip(value, eta * plane->lower, eta * plane->upper)) : 0;
}
