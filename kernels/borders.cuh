// Finds the neighbouring cluster that suits a node best. A crew owns a row.
#include "votes.cuh"

struct Labelled {
  const i64* indptr;
  const int* indices;
  const float* weights;
  const int* labels;

  __device__ Ballot ballot(i64 entry) const { return {labels[indices[entry]], weights[entry]}; }
};

// The row's length if this sweep offers the node a move, and else UNWANTED. A row inside a cluster is not read.
__device__ inline i64 offered_length(const i64* indptr, i64 node, bool on_border, unsigned sweep, int count) {
  if (!on_border || (mix32(unsigned(node) ^ mix32(sweep / 2 + 1)) & 1) != sweep % 2) return UNWANTED;
  const i64 length = indptr[node + 1] - indptr[node];
  return lesser(length, i64(count)) <= MOST_LABELS ? length : UNWANTED;
}

// Marks a cluster in which some node stays.
__device__ inline void keep_alive(volatile u8* lives_on, int label) {
  if (!lives_on[label]) lives_on[label] = 1;
}

struct Wish {
  int label;
  bool on_border;
};

// ballot(at) gives an entry of the row, and volume(label) a cluster's mass. The whole warp must call it.
template <class Entry, class Volume>
__device__ __forceinline__ Wish best_label(const Crew& crew, int own, float mass, float pull, Entry ballot, Volume volume) {
  float staying = 0, leaving = 0;
#pragma unroll 4
  for (int at = crew.lane; at < crew.length; at += crew.lanes) {
    const Ballot cast = ballot(at);
    (cast.label == own ? staying : leaving) += cast.weight;
  }
  staying = crew.sum(staying), leaving = crew.sum(leaving);
  const float share = pull * mass, rest = volume(own) - mass, departure = staying - __fmul_rn(share, rest);
  // No label can be worth more than all the weight that leaves, so most rows need no count.
  if (!__any_sync(ALL_LANES, leaving > 0 && leaving >= departure)) return {own, leaving > 0};

  const auto abroad = [&](int at) {
    const Ballot cast = ballot(at);
    return Ballot{cast.label, cast.label == own ? 0 : cast.weight};
  };
  const Winner best = cheapest_label(crew, leaving, abroad, [&](int label, float weight) { return __fmul_rn(share, volume(label)) - weight; });
  return {best.label != NO_LABEL && rest > 0 && best.cost + departure < 0 ? best.label : own, leaving > 0};
}
