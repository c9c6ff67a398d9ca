/* Finding each node's best split. */
#include "rowkern/kernel.h"
#include "screen.h"

/* ---- Which features a node may use ---- */

/* Where a random permutation takes `index`: a Feistel network, run until it lands below `size`. */
RK_INLINE int32_t shuffled(int32_t index, int32_t size, uint64_t key)
{
    int32_t half = 2;
    while (1 << 2 * half < size)
        half++;
    const int32_t mask = (1 << half) - 1;
    do {
        for (int32_t round = 0; round < 6; round++) {
            const int32_t low = index & mask;
            index = low << half |
                    ((index >> half ^ (int32_t)rk_mix(key, (uint64_t)low * 8 + (uint64_t)round)) &
                     mask);
        }
    } while (index >= size);
    return index;
}

/* Each sample is the first few of the one before, shuffled. */
RK_INLINE bool is_allowed(const rk_split_rules *rules, const rk_node *node, int32_t feature)
{
    for (int32_t stage = 0, place = feature, size = rules->features; size > rules->sampled[2];
         size = rules->sampled[stage++]) {
        if (rules->sampled[stage] == size)
            continue;
        place = shuffled(
            place, size,
            stage == 2 ? node->key : rk_mix(node->tree_key, stage ? 1 + (uint64_t)node->depth : 0));
        if (place >= rules->sampled[stage])
            return false;
    }
    bool allowed = !rules->mask_words || node->depth == 0 || feature == node->parent_feature;
    for (int32_t word = 0; word < rules->mask_words; word++)
        allowed |= (rk_mask_of(rules, node)[word] & rk_sets_of(rules, feature)[word]) != 0;
    return allowed;
}

/* ---- Weighing candidates, a plane at a time ---- */

/* Twice the loss that a leaf of these sums saves. */
RK_INLINE double free_score(double g, double h, double alpha, double lambda)
{
    const double shrunk = rk_shrunk(g, alpha), score = shrunk * shrunk / (h + lambda);
    return h > 0 ? score : 0;
}

/* That of two leaves, with one division. */
RK_INLINE double free_scores(double gl, double hl, double gr, double hr, double alpha,
                             double lambda)
{
    const double left = hl > 0 ? rk_shrunk(gl, alpha) : 0,
                 right = hr > 0 ? rk_shrunk(gr, alpha) : 0;
    const double under_left = hl > 0 ? hl + lambda : 1, under_right = hr > 0 ? hr + lambda : 1;
    return (left * left * under_right + right * right * under_left) / (under_left * under_right);
}

RK_INLINE double score_at(const rk_split_rules *rules, double g, double h, double w)
{
    return h > 0 ? -(w * (2 * g + (h + rules->lambda) * w) + 2 * rules->alpha * rk_abs(w)) : 0;
}

/* A candidate that breaks a constraint gets a score of -infinity. */
typedef struct scales {
    double left[2][RK_CHUNK_BINS]; /* g and h of the plane in hand, in its units */
    double score[RK_CHUNK_BINS], hessian[RK_CHUNK_BINS];
    double own_score, own_hessian;
} scales;

RK_INLINE void clear_scales(scales *s, const int32_t count)
{
    RK_SIMD for (int32_t k = 0; k < count; k++) s->score[k] = s->hessian[k] = 0;
    s->own_score = s->own_hessian = 0;
}

/* The candidates from `ordered` on must keep to `monotone`. */
RK_INLINE void weigh(scales *s, const int32_t count, const rk_split_rules *rules,
                     const rk_node *node, int32_t index, int32_t monotone, int32_t ordered)
{
    const rk_plane plane = rk_planes_of(node)[index];
    const double g = (double)plane.total.g * plane.unit[0],
                 h = (double)plane.total.h * plane.unit[1];
    if (index == rules->outputs) {
        const double least = (double)rules->min_child_rows;
        for (int32_t k = 0; k < count; k++)
            s->score[k] =
                s->left[0][k] < least || g - s->left[0][k] < least ? -RK_INFINITY : s->score[k];
        return;
    }
    s->own_hessian += h;
    RK_SIMD for (int32_t k = 0; k < count; k++)
    {
        s->left[0][k] *= plane.unit[0];
        s->hessian[k] += s->left[1][k] *= plane.unit[1];
    }
    if (!rules->bounded) {
        const double alpha = rules->alpha, lambda = rules->lambda;
        s->own_score += free_score(g, h, alpha, lambda);
        RK_SIMD for (int32_t k = 0; k < count; k++) s->score[k] += free_scores(
            s->left[0][k], s->left[1][k], g - s->left[0][k], h - s->left[1][k], alpha, lambda);
        return;
    }
    s->own_score += score_at(rules, g, h, rk_bounded_weight(rules, &plane, g, h));
    const double out_of_order =
        monotone && rules->outputs > 1
            ? 2 * score_at(rules, g / 2, h / 2, rk_shared_weight(rules, &plane))
            : -RK_INFINITY;
    for (int32_t k = 0; k < count; k++) {
        const double gl = s->left[0][k], hl = s->left[1][k];
        const double left = rk_bounded_weight(rules, &plane, gl, hl),
                     right = rk_bounded_weight(rules, &plane, g - gl, h - hl);
        const double score = score_at(rules, gl, hl, left) + score_at(rules, g - gl, h - hl, right);
        s->score[k] += k >= ordered && monotone * (right - left) < 0 ? out_of_order : score;
    }
}

/* The best key among the candidates of the bins from `first` on, or 0. A gain that is no more than
 * the rounding of its scores is none. With several outputs a child's weight is their mean. */
RK_INLINE uint64_t best_of(const scales *s, const int32_t count, const rk_split_rules *rules,
                           rk_feature feature, int32_t pass, int32_t first)
{
    const double least = rules->min_child_weight * rules->outputs,
                 noise = 1e-12 * rk_abs(s->own_score);
    const double gamma = rules->gamma;
    const uint64_t start = rk_key_of_place(feature, pass, first);
    const int64_t offered = feature.bins - first, step = pass ? 1 : -1;
    uint64_t best = 0;
    for (int64_t k = 0; k < count; k++) {
        double gain = s->score[k] - s->own_score;
        const double lighter = rk_min(s->hessian[k], s->own_hessian - s->hessian[k]);
        gain = gain > noise ? gain : 0;
        gain = gain >= gamma ? gain : 0;
        gain = lighter >= least ? gain : 0;
        gain = lighter > 0 ? gain : 0;
        const uint64_t key = (rk_key_of_gain(rk_math_bits(gain)) + start + (uint64_t)(step * k)) &
                             (0 - (uint64_t)(k < offered));
        best = key > best ? key : best;
    }
    return best > RK_LAST_PLACE ? best : 0;
}

/* Whether a chunk's bins, and the one before, are all empty. Its candidates then tie with earlier
 * ones of the first pass, and with later ones of the second. */
RK_INLINE bool is_empty(const rk_split_rules *rules, const int64_t *pool, const rk_node *node,
                        rk_feature feature, int32_t first, const int32_t count)
{
    bool empty = !rk_starts_segment(feature, first);
    for (int32_t plane = 0; plane < rules->planes && empty; plane++) {
        /* Hessians of either sign, or of 0, may hide rows whose gradients cancel. */
        const int64_t *running =
            (const int64_t *)(rk_bins_of(rules, pool, node, plane, feature) + first);
        int64_t changes = (running[-2] ^ running[-4]) | (running[-1] ^ running[-3]);
        for (int32_t k = 0; k < 2 * count; k++)
            changes |= running[k] ^ running[k - 2];
        empty = !changes;
    }
    return empty;
}

RK_INLINE uint64_t best_threshold(const rk_split_rules *rules, const int64_t *pool,
                                  const rk_node *node, rk_feature feature, int32_t first,
                                  const int32_t count)
{
    if (is_empty(rules, pool, node, feature, first, count))
        return 0;
    /* The bin before a segment is no part of its running sums. */
    const int32_t own = rk_starts_segment(feature, first);
    uint64_t best = 0;
    bool gaps = false;
    rk_sums before = {0, 0}, missing = {0, 0};
    for (int32_t pass = 0; pass <= gaps; pass++) {
        scales s;
        clear_scales(&s, count);
        for (int32_t plane = 0; plane < rules->planes; plane++) {
            const rk_sums *bins = rk_bins_of(rules, pool, node, plane, feature);
            if (pass == 0 || rules->planes > 1) {
                before = rk_segments_before(bins, feature, first);
                if (feature.gaps)
                    missing = rk_missing_sums(bins, feature, &rk_planes_of(node)[plane]);
                gaps |= missing.g || missing.h;
            }
            const rk_sums base = pass ? rk_plus(before, missing) : before;
            const int64_t *running = (const int64_t *)(bins + first - 1);
            RK_SIMD for (int64_t k = 0; k < count; k++)
            {
                const int64_t counts = -(int64_t)(k >= own);
                s.left[0][k] = (double)(base.g + (running[2 * k] & counts));
                s.left[1][k] = (double)(base.h + (running[2 * k + 1] & counts));
            }
            /* The cut below the first bin parts missing from present, which have no order. */
            weigh(&s, count, rules, node, plane, feature.monotone, first == 0);
        }
        const uint64_t key = best_of(&s, count, rules, feature, pass, first);
        best = key > best ? key : best;
    }
    return best;
}

/* Returns the better of `best` and the stretch's best key. */
RK_INLINE uint64_t best_in_stretch(const rk_split_rules *rules, const int64_t *pool,
                                   const rk_node *node, rk_feature feature, int32_t first,
                                   uint64_t best)
{
    const bool screened = rules->planes == 1 && !rules->bounded;
    const rk_plane *plane = rk_planes_of(node);
    const rk_sums *bins = rk_bins_of(rules, pool, node, 0, feature), none = {0, 0};
    const rk_sums before = rk_segments_before(bins, feature, first),
                  missing = feature.gaps ? rk_missing_sums(bins, feature, plane) : none;
    const double own_score =
        free_score((double)plane->total.g * plane->unit[0], (double)plane->total.h * plane->unit[1],
                   rules->alpha, rules->lambda);
    rk_screen screen = rk_screen_of(rules, plane, own_score + rk_gain_of_key(best));
    for (int32_t at = first; at < first + RK_LONG_STRETCH_BINS && at < feature.bins;
         at += RK_CHUNK_BINS) {
        const int32_t own = rk_starts_segment(feature, at), offered = feature.bins - at;
        if (screened && !rk_passes_screen(screen, bins + at - 1, before, own, offered) &&
            !((missing.g || missing.h) &&
              rk_passes_screen(screen, bins + at - 1, rk_plus(before, missing), own, offered)))
            continue;
        const uint64_t key = best_threshold(rules, pool, node, feature, at, RK_CHUNK_BINS);
        best = key > best ? key : best;
        screen = rk_screen_of(rules, plane, own_score + rk_gain_of_key(best));
    }
    return best;
}

/* Most categories are soon found to have too many on their side. */
RK_INLINE bool is_small_set(const rk_split_rules *rules, rk_feature feature, const float *keys,
                            int32_t pass, int32_t category)
{
    int32_t members = 0;
    for (int32_t other = 0; feature.bins > rules->most_categories && other < feature.bins &&
                            members <= rules->most_categories;
         other++)
        members += rk_goes_right(feature, keys, pass, category, other);
    return members <= rules->most_categories;
}

RK_INLINE uint64_t best_set(const rk_split_rules *rules, const int64_t *pool, const rk_node *node,
                            rk_feature feature, const float *keys, int32_t category)
{
    uint64_t best = 0;
    /* All but a category that the node lacks: that parts present from missing. */
    const bool absent = rk_isnanf(keys[category]);
    for (int32_t pass = absent; pass < 2; pass++) {
        if (feature.kind == RK_ONE_HOT
                ? pass && !feature.gaps
                : absent || !is_small_set(rules, feature, keys, pass, category))
            continue;
        scales s;
        clear_scales(&s, 1);
        for (int32_t plane = 0; plane < rules->planes; plane++) {
            const rk_sums left = rk_minus(rk_planes_of(node)[plane].total,
                                          rk_set_sums(rk_bins_of(rules, pool, node, plane, feature),
                                                      feature, keys, pass, category));
            s.left[0][0] = (double)left.g, s.left[1][0] = (double)left.h;
            weigh(&s, 1, rules, node, plane, 0, 0);
        }
        const uint64_t key = best_of(&s, 1, rules, feature, pass, category);
        best = key > best ? key : best;
    }
    return best;
}

#define SEARCH                                                                            \
    RK_TABLE_IN(int64_t, table), RK_TABLE_IN(int64_t, nodes), RK_TABLE_IN(int64_t, pool), \
        RK_OPTIONAL(RK_TABLE_IN(float, order), 0), RK_PARAM(int32_t, first),              \
        RK_PARAM(int32_t, runs), RK_BINS_MAX(uint64_t, best)

/* A row is a run of one node's long stretches. The best of the earlier ones screens the later. */
RK_INDEXED_KERNEL(rk_tree_search, SEARCH, RK_OPTIONAL(RK_TABLE_IN(int32_t, tallies), 1))
{
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const int64_t k = rk_row / runs;
    const rk_node *node = rk_node_at(rules, nodes.data, first + k);
    const int64_t run = rk_row % runs, end = rules->stretches * (run + 1) / runs;
    uint64_t key = 0;
    for (int64_t at = rules->stretches * run / runs; node->exists && at < end; at++) {
        const rk_stretch stretch = RK_RULES_ARRAY(rk_stretch, rules, stretches)[at];
        if (!RK_CELL(tallies, node->slot, stretch.feature) ||
            !is_allowed(rules, node, stretch.feature))
            continue;
        const rk_feature feature = rk_feature_of(rules, stretch.feature);
        const uint64_t own =
            feature.kind == RK_BY_THRESHOLD
                ? best_in_stretch(rules, pool.data, node, feature, stretch.first, key)
                : best_set(rules, pool.data, node, feature, &RK_CELL(order, k, feature.order),
                           stretch.first);
        key = own > key ? own : key;
    }
    RK_PUT(best, k, key);
}

/* A row is one fine chunk, or one category. */
RK_INDEXED_KERNEL(rk_tree_fine_search, SEARCH)
{
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const int64_t k = (int32_t)rk_row / runs;
    const rk_node *node = rk_node_at(rules, nodes.data, first + k);
    const rk_stretch stretch = RK_RULES_ARRAY(rk_stretch, rules, stretches)[(int32_t)rk_row % runs];
    if (!node->exists || !is_allowed(rules, node, stretch.feature))
        return;
    const rk_feature feature = rk_feature_of(rules, stretch.feature);
    RK_PUT(best, k,
           feature.kind == RK_BY_THRESHOLD
               ? best_threshold(rules, pool.data, node, feature, stretch.first, RK_FINE_CHUNK_BINS)
               : best_set(rules, pool.data, node, feature, &RK_CELL(order, k, feature.order),
                          stretch.first));
}

/* A category's key is its weight, in the output whose categories differ most. It has no penalties,
 * which would move a rare category from its like towards 0. */
RK_INDEXED_KERNEL(rk_tree_order, RK_TABLE_IN(int64_t, table), RK_TABLE_IN(int64_t, nodes),
                  RK_TABLE_IN(int64_t, pool), RK_PARAM(int32_t, first),
                  RK_TABLE_INOUT(float, order))
{
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const int64_t k = rk_row / rules->categoricals;
    const rk_node *node = rk_node_at(rules, nodes.data, first + k);
    if (!node->exists)
        return;
    const rk_feature feature = rk_feature_of(
        rules,
        RK_RULES_ARRAY(rk_stretch, rules, categoricals)[rk_row % rules->categoricals].feature);
    int32_t chosen = 0;
    double most = -RK_INFINITY;
    for (int32_t output = 0; rules->outputs > 1 && output < rules->outputs; output++) {
        const rk_plane *plane = &rk_planes_of(node)[output];
        const rk_sums *bins = rk_bins_of(rules, pool.data, node, output, feature);
        double gain = 0;
        for (int32_t bin = -1; bin < feature.bins; bin++) {
            const rk_sums sums = bin < 0 ? plane->total : bins[bin];
            gain += (bin < 0 ? -1 : 1) * free_score((double)sums.g * plane->unit[0],
                                                    (double)sums.h * plane->unit[1], rules->alpha,
                                                    rules->lambda);
        }
        chosen = gain > most ? output : chosen;
        most = rk_max(most, gain);
    }
    const rk_plane *plane = &rk_planes_of(node)[chosen];
    for (int32_t bin = 0; bin < feature.bins; bin++) {
        bool present = false;
        for (int32_t index = 0; index < rules->planes && !present; index++) {
            const rk_sums sums = rk_bins_of(rules, pool.data, node, index, feature)[bin];
            present = sums.g || sums.h;
        }
        const rk_sums sums = rk_bins_of(rules, pool.data, node, chosen, feature)[bin];
        const double weight =
            sums.h > 0 ? -(double)sums.g * plane->unit[0] / ((double)sums.h * plane->unit[1]) : 0;
        RK_CELL(order, k, feature.order + bin) = present ? (float)weight : RK_NAN;
    }
}

#if RK_HOST_CODE

#include "../calls.h"
#include "grower.h"

enum { RUNS_A_THREAD = 16 };

rk_status rk_search_splits(rk_grower *grower, rk_growth_step step)
{
    const rk_split_rules *rules = grower->rules;
    RK_TRY(rk_reserve_rows(grower->best, step.count));
    if (grower->order) {
        RK_TRY(rk_reserve_rows(grower->order, step.count));
        RK_TRY(RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_order,
                                 rk_rows(0, (int64_t)step.count * rules->categoricals),
                                 .table = grower->rules_table, .nodes = grower->nodes,
                                 .pool = grower->pool, .first = step.first,
                                 .order = grower->order));
    }
#define LAUNCH(kernel, each, ...)                                                                  \
    RK_TRANSFORM_WITH(grower->context, grower->sharded ? &rk_on_first_device : &rk_queued, kernel, \
                      rk_rows(0, (int64_t)step.count *(each)), .table = grower->rules_table,       \
                      .nodes = grower->nodes, .pool = grower->pool, .order = grower->order,        \
                      .first = step.first, .runs = (each), .best = grower->best, __VA_ARGS__)
    if (rules->stretch_bins == RK_FINE_CHUNK_BINS)
        return LAUNCH(rk_tree_fine_search, rules->stretches, );
    const int32_t enough =
                      RUNS_A_THREAD * rk_context_info_of(grower->context).threads / step.count + 1,
                  runs = enough < rules->stretches ? enough : rules->stretches;
    return LAUNCH(rk_tree_search, runs, .tallies = grower->tallies);
#undef LAUNCH
}

#endif
