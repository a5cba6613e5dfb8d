// Finds the neighbouring cluster that suits a node best. ROW_LANES lanes own a row, and read it once for each label in
// it, so they need no table.
#include "hash.cuh"
#include "rows.cuh"

constexpr int NO_LABEL = 0x7fffffff;

// Calls visit(label, weight) for each label among the row's columns, ascending. The whole warp must call it.
template <class Visit>
__device__ inline void each_label(const Row& row, bool wanted, const int* indices, const float* weights,
                                  const int* labels, Visit visit) {
  for (int label = wanted ? -1 : NO_LABEL; __any_sync(ALL_LANES, label != NO_LABEL);) {
    int next = NO_LABEL;
    float sum = 0;
    for (i64 entry = row.first; label != NO_LABEL && entry < row.end; entry += ROW_LANES) {
      const int theirs = labels[indices[entry]];
      if (theirs == label) sum += weights[entry];
      if (theirs > label) next = lesser(next, theirs);
    }
    sum = warp_sum<ROW_LANES>(sum), next = warp_min<ROW_LANES>(next);
    if (label >= 0 && label != NO_LABEL) visit(label, sum);
    label = next;
  }
}

// Whether this sweep offers the node a move. Rows inside a cluster are not read at all.
__device__ inline bool may_move(const i64* indptr, i64 node, float leaving, unsigned sweep, i64 longest_row) {
  return leaving > 0 && (mix32(unsigned(node) ^ mix32(sweep / 2 + 1)) & 1) == sweep % 2 && indptr[node + 1] - indptr[node] <= longest_row;
}

// `clusters` holds each one's mass and the weight leaving it, side by side. The whole warp must call it.
__device__ inline int best_label(const Row& row, bool wanted, const int* indices, const float* weights, const int* labels,
                                 const float* clusters, int own, float mass, float leaving, float pull) {
  float staying = 0;
  for (i64 entry = row.first; wanted && entry < row.end; entry += ROW_LANES)
    if (labels[indices[entry]] == own) staying += weights[entry];
  staying = warp_sum<ROW_LANES>(staying);

  // With no pull, cut / volume changes by (what the cut gains - ratio * what the volume gains) / the new volume.
  const auto volume = [&](i64 label) { return clusters[2 * label]; };
  const auto ratio = [&](i64 label) { return clusters[2 * label + 1] / volume(label); };
  const float share = pull * mass;
  int best = own;
  float least = infinity<float>();
  each_label(row, wanted, indices, weights, labels, [&](int label, float weight) {
    const float arrival = pull ? share * volume(label) - weight
                               : (staying + leaving - 2 * weight - ratio(label) * mass) / (volume(label) + mass);
    if (label != own && arrival < least) least = arrival, best = label;
  });
  const float rest = volume(own) - mass;
  const float departure = pull ? staying - share * rest : (staying - leaving + ratio(own) * mass) / rest;
  return rest > 0 && least + departure < 0 ? best : own;
}
