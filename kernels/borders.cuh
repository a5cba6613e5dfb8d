// Finds the neighbouring cluster that suits a node best. A crew owns a row.
#include "votes.cuh"

struct Labelled {
  const i64* indptr;
  const int* indices;
  const float* weights;
  const int* labels;

  __device__ Ballot ballot(i64 entry) const { return {labels[indices[entry]], weights[entry]}; }

  // This lane's share of the row's weight to the labels that `counts` accepts, summed over the crew.
  template <class Test> __device__ __forceinline__ float weight_to(const Crew& crew, Test counts) const {
    const i64 start = indptr[crew.row];
    float sum = 0;
#pragma unroll 4
    for (int at = crew.lane; at < crew.length; at += crew.lanes)
      if (counts(labels[indices[start + at]])) sum += weights[start + at];
    return crew.sum(sum);
  }
};

// The row's length if this sweep offers the node a move, and else UNWANTED. Rows inside a cluster are not read at all.
__device__ inline i64 offered_length(const i64* indptr, i64 node, float leaving, unsigned sweep, int count) {
  if (!(leaving > 0) || (mix32(unsigned(node) ^ mix32(sweep / 2 + 1)) & 1) != sweep % 2) return UNWANTED;
  const i64 length = indptr[node + 1] - indptr[node];
  return lesser(length, i64(count)) <= MOST_LABELS ? length : UNWANTED;
}

// Marks a cluster in which some node stays.
__device__ inline void keep_alive(volatile u8* lives_on, int label) {
  if (!lives_on[label]) lives_on[label] = 1;
}

// `clusters` holds each one's mass and the weight leaving it, side by side. The whole warp must call it.
__device__ __forceinline__ int best_label(const Crew& crew, const Labelled& graph, const float* clusters, float mass, float leaving,
                                          float pull) {
  const int own = graph.labels[crew.row];
  const i64 start = graph.indptr[crew.row];
  const float staying = graph.weight_to(crew, [&](int label) { return label == own; }), share = pull * mass;
  const auto abroad = [&](int at) {
    const Ballot cast = graph.ballot(start + at);
    return Ballot{cast.label, cast.label == own ? 0 : cast.weight};
  };
  // With no pull, cut / volume changes by (what the cut gains - ratio * what the volume gains) / the new volume.
  const auto volume = [&](i64 label) { return clusters[2 * label]; };
  const auto ratio = [&](i64 label) { return clusters[2 * label + 1] / volume(label); };
  const Winner best = cheapest_label(crew, leaving, abroad, [&](int label, float weight) {
    return pull ? share * volume(label) - weight : (staying + leaving - 2 * weight - ratio(label) * mass) / (volume(label) + mass);
  });
  const float rest = volume(own) - mass;
  const float departure = pull ? staying - share * rest : (staying - leaving + ratio(own) * mass) / rest;
  return best.label != NO_LABEL && rest > 0 && best.cost + departure < 0 ? best.label : own;
}
