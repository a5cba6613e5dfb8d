// The vote of each row's labels. A crew owns a row.
#include "borders.cuh"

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
