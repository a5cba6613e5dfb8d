// Shortest paths from many seeds, by Bellman-Ford; backends/interface/surfaces.py defines the result.
// A node's state is its path's length above its seed's label, in 64 bits, so the least state is the answer,
// ties included. ROW_LANES adjacent lanes own a row of the CSR graph. A sweep reads one array and writes another.

#include "rows.cuh"

constexpr u64 UNREACHED = ~0ull;

extern "C" __global__ void plant_seeds(const int* __restrict__ seeds, i64 n, u64* __restrict__ states) {
  const i64 node = thread_index();
  if (node < n) states[node] = seeds[node] < 0 ? UNREACHED : u64(seeds[node]);
}

// `changes`, if it is not null, gains the number of states that fell.
extern "C" __global__ void relax(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                 const float* __restrict__ lengths, i64 n, const u64* __restrict__ before,
                                 u64* __restrict__ after, u64* __restrict__ changes) {
  const i64 row = thread_index() / ROW_LANES;
  u64 best = UNREACHED;
  if (row < n)
    for (i64 entry = indptr[row] + threadIdx.x % ROW_LANES; entry < indptr[row + 1]; entry += ROW_LANES) {
      const u64 state = before[indices[entry]];
      if (state != UNREACHED) best = lesser(best, state + (u64(ceilf(lengths[entry])) << 32));
    }
  best = warp_min<ROW_LANES>(best);
  if (row >= n || threadIdx.x % ROW_LANES) return;
  after[row] = lesser(best, before[row]);
  if (changes && best < before[row]) atomicAdd(changes, 1ull);
}

extern "C" __global__ void read_labels(const u64* __restrict__ states, i64 n, int* __restrict__ labels) {
  const i64 node = thread_index();
  if (node < n) labels[node] = int(unsigned(states[node]));
}
