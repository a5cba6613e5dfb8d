// From standardised rows to nodes: finds the copies of each row, and puts the distinct rows in Morton order.
// backends/interface/points.py defines the keys. A thread owns a row, except where a kernel says otherwise.
// `status` starts as zeros, and gathers all that the host needs to know, so that it waits only once.
// stages: graph
// instances: Real=float,double
#include "pooling.cuh"
#include "rows.cuh"

enum Status { COPIES, OUT_OF_RANGE, CROWDED };
constexpr u64 LAST_KEY = ~0ull;  // of a copy; no point's key has the highest shell

__device__ inline bool same_point(const Real* points, int d, i64 a, i64 b) {
  for (int axis = 0; axis < d; ++axis)
    if (points[a * d + axis] != points[b * d + axis]) return false;
  return true;
}

// Open addressing in a `table` of 2n zeros, or no search without one. Equal rows meet in one slot, which ends as
// the complement of the first of them, however the threads interleave. Each of the others gets that slot's number
// plus 1 in `slot_of_copy`, which is zeros before.
extern "C" __global__ void find_copies(const Real* __restrict__ points, const float* __restrict__ reach,
                                       const u64* __restrict__ hashes, i64 n, int d, float limit, unsigned* table,
                                       unsigned* slot_of_copy, unsigned* status) {
  const i64 row = thread_index();
  if (row >= n) return;
  if (!(reach[row] <= limit)) {
    atomicOr(status + OUT_OF_RANGE, 1u);
    return;
  }
  if (!table) return;
  const u64 hash = hashes[row];
  const unsigned mine = ~unsigned(row), slots = unsigned(2 * n);
  for (unsigned slot = __umulhi(unsigned(hash >> 32), slots);; slot = slot + 1 < slots ? slot + 1 : 0) {
    unsigned held = *static_cast<volatile unsigned*>(table + slot);  // so that copies do not queue for one atomic
    if (!held && !(held = atomicCAS(table + slot, 0u, mine))) return;
    if (hashes[~held] != hash || !same_point(points, d, ~held, row)) continue;
    slot_of_copy[~(held > mine ? mine : lesser(atomicMax(table + slot, mine), mine))] = slot + 1;
    atomicAdd(status + COPIES, 1u);
    return;
  }
}

// Each row's Morton key, or LAST_KEY for a copy. With 0 `bits`, the keys only set the copies apart.
extern "C" __global__ void morton_keys(const Real* __restrict__ points, i64 n, int d, const i64* __restrict__ prefix,
                                       int skip, int bits, int inner_shell, const unsigned* __restrict__ slot_of_copy,
                                       u64* __restrict__ keys) {
  const i64 row = thread_index();
  if (row >= n) return;
  const bool copy = slot_of_copy && slot_of_copy[row];
  if (copy || !bits) {
    keys[row] = copy ? LAST_KEY : 0;
    return;
  }
  Real largest = 0;
  for (int axis = 0; axis < d; ++axis) largest = fmax(largest, fabs(points[row * d + axis]));
  int shell;
  frexp(largest, &shell);
  shell = greater(shell, inner_shell);

  const double cells = double(1ll << (skip + bits)), shrink = ldexp(1.0, -shell);
  u64 key = u64(prefix ? prefix[row] : shell - inner_shell) << (bits * d);
  for (int axis = 0; axis < d; ++axis) {
    const i64 cell = i64(fmin(fmax((points[row * d + axis] * shrink + 1) * (cells / 2), 0.0), cells - 1));  // NaN too
    for (int bit = 0; bit < bits; ++bit) key |= u64(cell >> bit & 1) << (bit * d + axis);
  }
  keys[row] = key;
}

// A stable argsort by all pairs, for few keys. ROW_LANES lanes own a key.
extern "C" __global__ void order_keys(const u64* __restrict__ keys, int n, i64* __restrict__ order) {
  const int row = int(thread_index() / ROW_LANES), lane = threadIdx.x % ROW_LANES;
  const u64 key = keys[lesser(row, n - 1)];
  int place = 0;
#pragma unroll 8
  for (int other = lane; other < n; other += ROW_LANES) place += keys[other] < key || (keys[other] == key && other < row);
  place = warp_sum<ROW_LANES>(place);
  if (row < n && !lane) order[place] = row;
}

// A thread owns a place in the order. Copies come last, and get places too, which the host cuts off.
// Without `sorted_points` the caller gathers those. Only every `crowd`-th place looks for a crowded cell.
extern "C" __global__ void place_nodes(const Real* __restrict__ points, const float* __restrict__ reach,
                                       const u64* __restrict__ keys, const i64* __restrict__ order, i64 n, int d,
                                       int crowd, Real* __restrict__ sorted_points, float* __restrict__ sorted_reach,
                                       int* __restrict__ node_of_row, int* __restrict__ row_of_node, unsigned* status) {
  const i64 node = thread_index();
  if (node >= n) return;
  const i64 row = order[node];
  node_of_row[row] = int(node), row_of_node[node] = int(row), sorted_reach[node] = reach[row];
  if (!sorted_points) return;
  for (int axis = 0; axis < d; ++axis) sorted_points[node * d + axis] = points[row * d + axis];
  if (unsigned(node) % crowd == 0 && node + crowd < n && keys[row] != LAST_KEY && keys[row] == keys[order[node + crowd]])
    atomicOr(status + CROWDED, 1u);
}

// A thread owns one of the `copies`, and gives it the node of its first row. `counts` is zeros before.
extern "C" __global__ void join_copies(const int* __restrict__ copies, i64 count, const unsigned* __restrict__ table,
                                       const unsigned* __restrict__ slot_of_copy, int* node_of_row, int* counts) {
  int node = -1;
  if (thread_index() < count) {
    const int row = copies[thread_index()];
    node_of_row[row] = node = node_of_row[~table[slot_of_copy[row] - 1]];
  }
  if (const auto joined = pooled(node, 1); joined.leader == lane_index()) atomicAdd(counts + node, joined.total);
}

extern "C" __global__ void total_counts(const int* __restrict__ copies, i64 n, float* __restrict__ counts) {
  if (thread_index() < n) counts[thread_index()] = float(copies[thread_index()] + 1);
}

// Counts the nodes whose k-th neighbour is nearer than reach * margin + least. `total` is 0 before.
extern "C" __global__ void count_unresolved(const Real* __restrict__ squared, const float* __restrict__ reach, i64 n,
                                            int k, float margin, float least, unsigned* total) {
  const i64 node = thread_index();
  if (node >= n) return;
  const float needed = reach[node] * margin + least;
  if (squared[node * k + k - 1] < needed * needed) atomicAdd(total, 1u);
}
