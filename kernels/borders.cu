// One sweep of moving border nodes, for a graph whose parts are on several devices; and the vote of a row's labels.
// ROW_LANES lanes own a row.
#include "borders.cuh"

// `nodes` and `clusters` hold the mass and the weight leaving, side by side. `lives_on`, all 0 before, marks the
// clusters in which some node stays.
extern "C" __global__ void move_borders(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                        const float* __restrict__ weights, i64 n, const int* __restrict__ labels,
                                        const float* __restrict__ nodes, const float* __restrict__ clusters,
                                        unsigned sweep, float pull, i64 longest_row, int* __restrict__ moved,
                                        int* lives_on) {
  const Row row(indptr, n);
  const i64 node = row.exists ? row.index : 0;
  const int own = labels[node];
  const float mass = nodes[2 * node], leaving = nodes[2 * node + 1];
  const bool wanted = row.exists && may_move(indptr, node, leaving, sweep, longest_row);
  const int best = best_label(row, wanted, indices, weights, labels, clusters, own, mass, leaving, pull);
  if (!row.leads) return;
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
