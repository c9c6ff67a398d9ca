/* Laying out what a grower's kernels need to know of the features and parameters. */
#include <math.h>
#include <string.h>

#include "grower.h"

static int32_t sample_size(int32_t features, double share)
{
    const int32_t size = (int32_t)((float)share * (float)features);
    return size < 1 ? 1 : size;
}

/* A prefix is one running sum and the ends of earlier segments, so both are about equally many. */
static rk_feature describe(const rk_binned *data, const rk_growth *growth, int32_t stretch_bins,
                           int32_t f)
{
    rk_feature feature = {.start = data->starts[f], .bins = data->value_bins[f]};
    feature.gaps = data->entries || data->starts[f + 1] - feature.start > feature.bins;
    for (int32_t bins = 1;
         bins < RK_CHUNK_BINS || bins < stretch_bins || bins * bins < feature.bins; bins *= 2)
        feature.segment_bits++;
    if (data->categorical[f])
        feature.kind = feature.bins < growth->max_cat_to_onehot ? RK_ONE_HOT : RK_BY_PARTITION;
    else if (growth->monotone)
        feature.monotone = growth->monotone[f];
    return feature;
}

static void append_stretches(rk_stretch *list, int32_t *count, int32_t feature, int32_t bins,
                             int32_t each)
{
    for (int32_t first = 0; first < bins; first += each, ++*count)
        if (list)
            list[*count] = (rk_stretch){feature, first};
}

#define ARRAY(type, name) (filling ? (type *)((char *)rules + rules->name##_at) : NULL)

/* Counts the arrays' entries, and fills them in once they have room. */
static void list_features(const rk_binned *data, const rk_growth *growth, rk_split_rules *rules,
                          bool filling)
{
    rules->stretches = rules->segments = rules->categoricals = rules->categories = 0;
    for (int32_t f = 0; f < data->features; f++) {
        rk_feature feature = describe(data, growth, rules->stretch_bins, f);
        const bool categorical = feature.kind != RK_BY_THRESHOLD;
        append_stretches(ARRAY(rk_stretch, stretches), &rules->stretches, f, feature.bins,
                         categorical ? 1 : rules->stretch_bins);
        append_stretches(ARRAY(rk_stretch, segments), &rules->segments, f, feature.bins,
                         1 << feature.segment_bits);
        append_stretches(ARRAY(rk_stretch, categoricals), &rules->categoricals, f, categorical, 1);
        rules->bounded |= feature.monotone != 0;
        if (categorical) {
            feature.order = rules->categories;
            rules->categories += feature.bins;
            if (rules->set_words < (feature.bins + 31) / 32)
                rules->set_words = (feature.bins + 31) / 32;
        }
        if (!filling)
            continue;
        ARRAY(rk_feature, features)[f] = feature;
        for (int32_t bin = feature.start; bin < data->starts[f + 1]; bin++)
            ARRAY(int32_t, owners)[bin] = f;
        for (int64_t set = 0; set < growth->interaction_sets; set++)
            ARRAY(uint64_t, masks)
        [(int64_t)f * rules->mask_words + set / 64] |=
            (uint64_t)growth->interactions[set * data->features + f] << set % 64;
    }
}

static int64_t take(int64_t *bytes, int64_t count, size_t size)
{
    const int64_t at = *bytes;
    *bytes += (count * (int64_t)size + 15) / 16 * 16;
    return at;
}

rk_status rk_rules_new(const rk_binned *data, const rk_growth *growth, rk_split_rules **rules,
                       int64_t *words)
{
    rk_split_rules own = {
        .lambda = growth->lambda,
        .alpha = growth->alpha,
        .gamma = growth->gamma,
        .min_child_weight = growth->min_child_weight,
        .max_delta_step = growth->max_delta_step > 0 ? growth->max_delta_step : INFINITY,
        .min_child_rows = growth->min_child_rows,
        .features = data->features,
        .bins = data->starts[data->features],
        .outputs = growth->outputs,
        .planes = growth->outputs + (growth->min_child_rows > 1),
        .most_categories = growth->max_cat_threshold > 1 ? growth->max_cat_threshold - 1 : 1,
        .mask_words = (growth->interaction_sets + 63) / 64,
        .bounded = growth->max_delta_step > 0};
    rk_context_info info = {.size = sizeof info};
    RK_TRY(rk_context_get_info(data->context, &info));
    own.stretch_bins = info.devices ? RK_FINE_CHUNK_BINS : RK_LONG_STRETCH_BINS;
    own.sampled[0] = sample_size(own.features, growth->colsample_bytree);
    own.sampled[1] = sample_size(own.sampled[0], growth->colsample_bylevel);
    own.sampled[2] = sample_size(own.sampled[1], growth->colsample_bynode);
    list_features(data, growth, &own, false);
    take(&own.node_bytes, 1, sizeof(rk_node));
    take(&own.node_bytes, own.planes, sizeof(rk_plane));
    take(&own.node_bytes, 2 * (int64_t)own.mask_words + own.set_words, sizeof(uint32_t));

    int64_t bytes = 0;
    take(&bytes, 1, sizeof own);
    own.features_at = take(&bytes, own.features, sizeof(rk_feature));
    own.stretches_at = take(&bytes, own.stretches, sizeof(rk_stretch));
    own.segments_at = take(&bytes, own.segments, sizeof(rk_stretch));
    own.categoricals_at = take(&bytes, own.categoricals, sizeof(rk_stretch));
    own.masks_at = take(&bytes, (int64_t)own.features * own.mask_words, sizeof(uint64_t));
    own.owners_at = take(&bytes, own.bins, sizeof(int32_t));
    *words = bytes / 8;
    *rules = calloc(1, (size_t)bytes);
    RK_TRY(rk_allocated(*rules, "the features' rules"));
    **rules = own;
    list_features(data, growth, *rules, true);
    return RK_OK;
}
