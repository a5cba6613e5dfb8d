// One sweep of moving border nodes, for a graph whose parts are on several devices; and the vote of a row's labels.
// A crew owns a row.
#include "borders.cuh"

// `nodes` and `clusters` hold the mass and the weight leaving, side by side. `lives_on`, all 0 before, marks the
// clusters in which some node stays.
extern "C" __global__ void move_borders(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                        const float* __restrict__ weights, i64 n, const int* __restrict__ labels,
                                        const float* __restrict__ nodes, const float* __restrict__ clusters, int count,
                                        unsigned sweep, float pull, int* __restrict__ moved, u8* lives_on) {
  const auto settle = [&](i64 node, int label) {
    moved[node] = label;
    if (label == labels[node]) keep_alive(lives_on, label);
  };
  const auto offered = [&](i64 node) {
    const i64 length = offered_length(indptr, node, nodes[2 * node + 1] > 0, sweep, count);
    if (length == UNWANTED) settle(node, labels[node]);
    return length;
  };
  each_crew_of_launch(n, offered, [&](const Crew& crew) {
    const auto volume = [&](i64 label) { return clusters[2 * label]; };
    const auto ballot = [&](int at) { return Labelled{indptr, indices, weights, labels}.ballot(indptr[crew.row] + at); };
    const Wish wish = best_label(crew, labels[crew.row], nodes[2 * crew.row], pull, ballot, volume);
    if (crew.leads) settle(crew.row, wish.label);
  });
}

// A thread owns a node.
extern "C" __global__ void restore_emptied(const int* __restrict__ labels, i64 n, const u8* __restrict__ lives_on,
                                           int* __restrict__ moved) {
  const i64 node = thread_index();
  if (node < n && !lives_on[labels[node]]) moved[node] = labels[node];
}

// A row that may hold more labels than the table does is counted a range of labels at a time.
extern "C" __global__ void vote(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                const float* __restrict__ weights, i64 n, const int* __restrict__ labels,
                                int* __restrict__ winners) {
  const Labelled graph = {indptr, indices, weights, labels};
  each_crew_of_launch(n, Lengths{indptr}, [&](const Crew& crew) {
    int last = 0;
    float total = 0;
    for (int at = crew.lane; at < crew.length; at += crew.lanes) {
      const Ballot cast = graph.ballot(indptr[crew.row] + at);
      last = greater(last, cast.label), total += cast.weight;
    }
    total = crew.sum(total);
    const bool whole = crew.length <= MOST_LABELS;
    last = crew.combined(whole ? 0 : last / MOST_LABELS, [](int a, int b) { return greater(a, b); });
    Winner best = {0, 0};
#pragma unroll 1
    for (int range = 0; range <= last; ++range) {
      const auto in_range = [&](int at) {
        const Ballot cast = graph.ballot(indptr[crew.row] + at);
        return Ballot{cast.label, whole || cast.label / MOST_LABELS == range ? cast.weight : 0};
      };
      const Winner found = cheapest_label(crew, total, in_range, [](int, float weight) { return -weight; });
      if (found.label != NO_LABEL && found.cost < best.cost) best = found;
    }
    if (crew.leads) winners[crew.row] = best.label;
  });
}
