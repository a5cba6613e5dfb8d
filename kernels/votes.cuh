// Sums a row's weights by label, in a hash table that its crew keeps in shared memory. The sums are whole numbers of
// units, each about 2^-30 of the total, so they do not depend on the order of the atomics.
#include "crews.cuh"
#include "hash.cuh"

constexpr int LANE_SLOTS = 8;                           // more than LANE_ENTRIES
constexpr int MOST_LABELS = LANE_SLOTS * THREADS / 2;  // in a row; this is MANY in backends/interface/merging.py
constexpr int NO_LABEL = -1;

struct Ballot {
  int label;
  float weight;  // it does not count unless this is positive
};

struct Winner {
  int label;  // NO_LABEL if no ballot counted
  float cost;
};

struct Table {
  int labels[LANE_SLOTS * THREADS];
  unsigned sums[LANE_SLOTS * THREADS];
};

__device__ inline Table& block_table() {
  __shared__ Table table;
  return table;
}

// The label of least cost(label, summed weight), and the lowest of equals. ballot(at) gives an entry of the row, and
// `total` is at least the sum of those that count. The whole warp must call it.
template <class Entry, class Cost> __device__ __forceinline__ Winner cheapest_label(const Crew& crew, float total, Entry ballot, Cost cost) {
  int* const labels = block_table().labels;
  unsigned* const sums = block_table().sums;
  const unsigned exponent = lesser(2 * 127 + 30 - (__float_as_uint(total) >> 23 & 0xff), 2u * 126);
  const float scale = __uint_as_float(exponent << 23), unit = __uint_as_float((2 * 127 - exponent) << 23);
  crew.sync();
#pragma unroll
  for (int slot = 0; slot < LANE_SLOTS; ++slot) labels[slot * THREADS + threadIdx.x] = NO_LABEL, sums[slot * THREADS + threadIdx.x] = 0;
  crew.sync();
#pragma unroll 2
  for (int at = crew.lane; at < crew.length; at += crew.lanes) {
    const Ballot cast = ballot(at);
    if (!(cast.weight > 0)) continue;
#pragma unroll 1
    for (unsigned probe = mix32(cast.label);; ++probe) {
      const int slot = probe % LANE_SLOTS * THREADS + threadIdx.x - crew.lane + (probe / LANE_SLOTS & (crew.lanes - 1));
      const int holder = atomicCAS(labels + slot, NO_LABEL, cast.label);
      if (holder != NO_LABEL && holder != cast.label) continue;
      atomicAdd(sums + slot, greater(unsigned(rintf(cast.weight * scale)), 1u));
      break;
    }
  }
  crew.sync();
  const auto ordered = [](unsigned bits) { return bits >> 31 ? bits ^ 0x7fffffff : bits; };  // as ints, and back
  i64 best = 0x7fffffffffffffff;
#pragma unroll 2
  for (int slot = threadIdx.x; slot < LANE_SLOTS * THREADS; slot += THREADS)
    if (labels[slot] != NO_LABEL)
      best = lesser(best, i64(u64(ordered(__float_as_uint(cost(labels[slot], float(sums[slot]) * unit)))) << 32 | labels[slot]));
  best = crew.combined(best, [](i64 a, i64 b) { return lesser(a, b); });
  return {int(best), __uint_as_float(ordered(unsigned(best >> 32)))};
}
