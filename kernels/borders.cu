// Moves nodes to the neighbouring cluster that suits them best. ROW_LANES lanes own a row, and read it once for each
// label in it, so they need no table. Rows inside a cluster are not read at all.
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

// `nodes` and `clusters` hold the mass and the weight leaving, side by side. `lives_on`, all 0 before, marks the
// clusters in which some node stays.
extern "C" __global__ void move_borders(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                        const float* __restrict__ weights, i64 n, const int* __restrict__ labels,
                                        const float* __restrict__ nodes, const float* __restrict__ clusters,
                                        unsigned sweep, i64 longest_row, int* __restrict__ moved, int* lives_on) {
  const Row row(indptr, n);
  const i64 node = row.exists ? row.index : 0;
  const int own = labels[node];
  const float mass = nodes[2 * node], leaving = nodes[2 * node + 1];
  const bool its_turn = (mix32(unsigned(node) ^ mix32(sweep / 2 + 1)) & 1) == sweep % 2;
  const bool wanted = row.exists && leaving > 0 && its_turn && row.end - indptr[node] <= longest_row;

  float staying = 0;
  for (i64 entry = row.first; wanted && entry < row.end; entry += ROW_LANES)
    if (labels[indices[entry]] == own) staying += weights[entry];
  staying = warp_sum<ROW_LANES>(staying);

  // cut / volume changes by (what the cut gains - ratio * what the volume gains) / the new volume.
  const auto volume = [&](i64 label) { return clusters[2 * label]; };
  const auto ratio = [&](i64 label) { return clusters[2 * label + 1] / volume(label); };
  int best = own;
  float least = infinity<float>();
  each_label(row, wanted, indices, weights, labels, [&](int label, float weight) {
    const float arrival = (staying + leaving - 2 * weight - ratio(label) * mass) / (volume(label) + mass);
    if (label != own && arrival < least) least = arrival, best = label;
  });
  if (!row.leads) return;
  const float rest = volume(own) - mass;
  if (!(rest > 0 && least + (staying - leaving + ratio(own) * mass) / rest < 0)) best = own;
  moved[node] = best;
  volatile int* const mark = lives_on + own;
  if (best == own && !*mark) *mark = 1;
}

// A thread owns a node.
extern "C" __global__ void restore_emptied(const int* __restrict__ labels, i64 n, const int* __restrict__ lives_on,
                                           int* __restrict__ moved) {
  const i64 node = thread_index();
  if (node < n && !lives_on[labels[node]]) moved[node] = labels[node];
}

extern "C" __global__ void vote(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                const float* __restrict__ weights, i64 n, const int* __restrict__ labels,
                                int* __restrict__ winners) {
  const Row row(indptr, n);
  int best = 0;
  float most = -1;
  each_label(row, row.exists, indices, weights, labels, [&](int label, float weight) {
    if (weight > most) most = weight, best = label;
  });
  if (row.leads) winners[row.index] = best;
}
