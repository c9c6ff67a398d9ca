/* The passes over sparse data that is sorted into bands. A row of the range is a band. */
#include "../data/band_bins.h"
#include "entries.h"
#include "running_sums.h"

#define BANDS RK_TABLE_IN(int32_t, entries), RK_TABLE_IN(int64_t, bands)

/* What a row adds, and to which slot. */
enum { SLOT, G, H, ADDEND_FIELDS };

RK_INDEXED_KERNEL(rk_tree_addends, RK_ROW_IN(int32_t, where), RK_IN(float, pairs),
                  RK_PLANE_OF_PAIRS, RK_PARAM(int32_t, first), RK_PARAM(int32_t, paired),
                  RK_PARAM(int32_t, count), RK_ROW_OUT(uint8_t, summed), RK_OUT(int32_t, addends))
{
    const int32_t node = RK_AT(where, rk_row);
    RK_AT(summed, rk_row) = rk_group_of(node, first, paired, count) >= 0;
    if (!RK_AT(summed, rk_row))
        return;
    RK_PAIR_OF(rk_row);
    RK_CELL(addends, rk_row, SLOT) = ((const rk_node *)&RK_AT(nodes, node))->slot;
    RK_CELL(addends, rk_row, G) = (int32_t)pair.g;
    RK_CELL(addends, rk_row, H) = (int32_t)pair.h;
}

typedef struct band {
    const rk_split_rules *rules;
    const uint8_t *summed;
    const int32_t *addends;
    rk_sums *bins;    /* of the plane in the first slot */
    int32_t *tallies; /* of the first feature in the first slot */
    int64_t bins_apart, tallies_apart;
    int32_t low, start; /* the first feature and bin */
    /* The feature of each bin, counted from the first. Only a lone feature has more bins. */
    uint16_t owners[RK_BAND_BINS];
} band;

RK_INLINE int64_t lowest_bit(int64_t bits)
{
    return (int64_t)(rk_math_bits((double)(bits & -bits)) >> 52) - 1023;
}

/* Whether an entry counts is a toss-up, so up to this many are asked first, with no branch. */
enum { ASKED_AT_ONCE = 56 };

RK_INLINE void add_entries(const band *b, const int32_t *entries, int64_t count)
{
    int64_t counting = 0;
    for (int64_t k = 0; k < count; k++)
        counting = 2 * counting + b->summed[entries[2 * k]];
    for (; counting; counting &= counting - 1) {
        const int32_t *entry = entries + 2 * (count - 1 - lowest_bit(counting));
        const int32_t *addend = b->addends + (int64_t)ADDEND_FIELDS * entry[0];
        const int32_t owner = b->owners[(uint32_t)(entry[1] - b->start) % RK_BAND_BINS];
        rk_sums *bins = b->bins + addend[SLOT] * b->bins_apart;
        if (!b->tallies[addend[SLOT] * b->tallies_apart + owner]++) {
            const rk_feature feature = rk_feature_of(b->rules, b->low + owner);
            __builtin_memset(bins + feature.start, 0, (size_t)feature.bins * sizeof *bins);
        }
        const rk_sums pair = {addend[G], addend[H]};
        bins[entry[1]] = rk_plus(bins[entry[1]], pair);
    }
}

/* A band has its bins to itself, so it sums straight into the pool, with no atomic additions. It
 * counts each feature's entries in `tallies`. A small node lacks most features, and their bins are
 * neither written nor, later, searched. */
RK_INDEXED_KERNEL(rk_tree_band_histogram, BANDS, RK_TABLE_IN(int64_t, table),
                  RK_TABLE_IN(int64_t, nodes), RK_TABLE_IN(uint8_t, summed),
                  RK_TABLE_IN(int32_t, addends), RK_PARAM(int32_t, plane), RK_PARAM(int32_t, first),
                  RK_PARAM(int32_t, paired), RK_PARAM(int32_t, groups),
                  RK_TABLE_INOUT(int32_t, tallies), RK_TABLE_INOUT(int64_t, pool))
{
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const int32_t low = (int32_t)RK_AT(bands, rk_row), high = (int32_t)RK_AT(bands, rk_row + 1);
    band b = {rules,
              summed.data,
              addends.data,
              (rk_sums *)&RK_AT(pool, plane) + RK_POOL_LEAD,
              &RK_CELL(tallies, 0, low),
              rules->planes * pool.width / 2,
              tallies.width,
              low,
              rk_feature_of(rules, low).start,
              {0}};
    for (int32_t f = low + 1; f < high; f++) {
        const rk_feature feature = rk_feature_of(rules, f);
        for (int32_t bin = 0; bin < feature.bins; bin++)
            b.owners[feature.start - b.start + bin] = (uint16_t)(f - low);
    }
    for (int32_t group = 0; group < groups; group++) {
        const int32_t slot = rk_node_of_group(rules, nodes.data, first, paired, group)->slot;
        __builtin_memset(&RK_CELL(tallies, slot, low), 0, (size_t)(high - low) * sizeof(int32_t));
    }

    for (int64_t block = 1; block < bands.width; block++) {
        const int64_t end = RK_CELL(bands, rk_row + 1, block);
        int64_t at = RK_CELL(bands, rk_row, block);
        for (; at + ASKED_AT_ONCE <= end; at += ASKED_AT_ONCE)
            add_entries(&b, entries.data + 2 * at, ASKED_AT_ONCE);
        add_entries(&b, entries.data + 2 * at, end - at);
    }

    for (int32_t group = 0; group < groups; group++) {
        const rk_node *node = rk_node_of_group(rules, nodes.data, first, paired, group);
        const bool subtracts = group < paired / 2;
        for (int32_t f = low; f < high; f++) {
            const rk_feature feature = rk_feature_of(rules, f);
            const int32_t tally = RK_CELL(tallies, node->slot, f);
            if (subtracts && plane == 0)
                RK_CELL(tallies, rk_node_at(rules, node, 1)->slot, f) -= tally;
            for (int32_t bin = 0; tally && bin < feature.bins; bin += 1 << feature.segment_bits)
                rk_accumulate(rules, pool.data, node, subtracts, plane, feature, bin,
                              rk_bins_of(rules, pool.data, node, plane, feature));
        }
    }
}

/* Only the bands of the newest splits are read: those into the nodes from `reached` on. */
RK_INDEXED_KERNEL(rk_tree_find_in_bands, BANDS, RK_PARAM(int32_t, reached),
                  RK_PARAM(int32_t, count), RK_FINDING)
{
    bool wanted = false;
    for (int32_t node = 0; node < count && !wanted; node++) {
        const int32_t next = ((const rk_route *)routes.data)[node].next,
                      feature = rk_feature_of_route(routes.data, node);
        wanted = next > node && next >= reached && feature >= RK_AT(bands, rk_row) &&
                 feature < RK_AT(bands, rk_row + 1);
    }
    for (int64_t block = 1; wanted && block < bands.width; block++) {
        const int64_t end = RK_CELL(bands, rk_row + 1, block);
        for (int64_t entry = RK_CELL(bands, rk_row, block); entry < end; entry++) {
            RK_FIND(entry);
        }
    }
}

#if RK_HOST_CODE

#include "grower.h"

#define OVER_BANDS(grower, kernel, ...)                                                   \
    RK_TRANSFORM_WITH((grower)->context, &rk_queued, kernel,                              \
                      rk_rows(0, rk_info_of((grower)->data->bands).rows - 1),             \
                      .entries = (grower)->data->entries, .bands = (grower)->data->bands, \
                      __VA_ARGS__)

rk_status rk_open_bands(rk_grower *grower)
{
    const rk_binned *data = grower->data;
    RK_TRY(rk_make_vector(grower->context, RK_U8, data->rows, 1, "summed rows", &grower->summed));
    RK_TRY(rk_make_vector(grower->context, RK_I32, data->rows, ADDEND_FIELDS, "rows' addends",
                          &grower->addends));
    return rk_make_vector(grower->context, RK_I32, 0, data->features, "features' tallies",
                          &grower->tallies);
}

rk_status rk_sum_bands(rk_grower *grower, rk_growth_step step, int32_t plane)
{
    RK_TRY(rk_reserve_rows(grower->tallies, rk_info_of(grower->pool).rows / grower->rules->planes));
    RK_TRY(RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_addends, rk_all_rows(grower),
                             .where = grower->where, .pairs = grower->pairs, .nodes = grower->nodes,
                             .plane = plane, .column = rk_column_of(grower, plane),
                             .first = step.first, .paired = step.paired, .count = step.count,
                             .summed = grower->summed, .addends = grower->addends));
    return OVER_BANDS(grower, rk_tree_band_histogram, .table = grower->rules_table,
                      .nodes = grower->nodes, .summed = grower->summed, .addends = grower->addends,
                      .plane = plane, .first = step.first, .paired = step.paired,
                      .groups = step.count - step.paired / 2, .tallies = grower->tallies,
                      .pool = grower->pool);
}

rk_status rk_find_in_bands(rk_grower *grower)
{
    return OVER_BANDS(grower, rk_tree_find_in_bands, .reached = grower->reached,
                      .count = grower->count, .where = grower->where, .routes = grower->routes,
                      .starts = grower->starts, .found = grower->found);
}

#endif
