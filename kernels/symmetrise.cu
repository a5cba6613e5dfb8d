// (A + A^T) / 2 in CSR form, from row-major (n, k) neighbour lists. A thread owns one edge.
// Most edges have a reverse and stay in their row. Only the rest, the extras, are also listed under the row that they
// point at. An entry's place is the number of the row's entries below it, so nothing is sorted unless some row, a
// hub, has more than `hub` extras: counting is quadratic in them.
// stages: graph scans
#include "rows.cuh"

// A byte for each edge says where its reverse is: 1 + the slot modulo SLOT_CYCLE, or ONE_WAY.
constexpr u8 ONE_WAY = 0;
constexpr int SLOT_CYCLE = 255;

// The slot of `wanted` in the list that starts at `list`, or -1. Each lane reads a different list, so no loads
// coalesce, and reading four indices at a time makes fewer. `indices` is aligned to 16 bytes, and has `total` items.
__device__ inline int slot_of(int wanted, const int* indices, i64 total, i64 list, int k) {
  const int lead = int(list % 4), whole = int(lesser<i64>(lead + k + 3, total - (list - lead)) / 4 * 4);
  indices += list - lead;
  int slot = -1;
#pragma unroll 4
  for (int at = 0; at < whole; at += 4) {
    const Pack<int, 4> four = *reinterpret_cast<const Pack<int, 4>*>(indices + at);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (four.at[i] == wanted && unsigned(at + i - lead) < unsigned(k)) slot = at + i - lead;
  }
  for (int at = greater(whole, lead); at < lead + k; ++at)  // the very end of the array
    if (indices[at] == wanted) slot = at - lead;
  return slot;
}

// counts[row + 1] becomes the row's two-way edges if `mutual`, and else its extras; counts[n + 1] becomes the hubs.
extern "C" __global__ void find_reverse(const int* __restrict__ indices, i64 n, int k, bool mutual, int hub,
                                        u8* __restrict__ reverse, i64* counts) {
  const i64 edge = thread_index();
  if (edge >= n * k) return;
  const i64 row = edge / k, other = indices[edge];
  const int slot = slot_of(int(row), indices, n * k, other * k, k);
  reverse[edge] = slot < 0 ? ONE_WAY : u8(1 + slot % SLOT_CYCLE);
  u64* const after = reinterpret_cast<u64*>(counts) + 1;
  if (mutual == (slot >= 0) && atomicAdd(after + (mutual ? row : other), 1ull) == u64(hub)) atomicAdd(after + n, 1ull);
}

extern "C" __global__ void list_extras(const int* __restrict__ indices, const u8* __restrict__ reverse, i64 n, int k,
                                       const i64* __restrict__ offsets, i64* counts, u64* __restrict__ extras) {
  const i64 edge = thread_index();
  if (edge >= n * k || reverse[edge] != ONE_WAY) return;
  const int other = indices[edge];
  const i64 left = atomicAdd(reinterpret_cast<u64*>(counts) + other + 1, ~0ull);
  extras[offsets[other] + left - 1] = entry_key(other, int(edge / k));
}

// Writes the graph. The first n k threads own an edge each, and the next `count` an extra.
extern "C" __global__ void place_entries(const int* __restrict__ indices, const float* __restrict__ weights,
                                         const u8* __restrict__ reverse, i64 n, int k, bool mutual, int hub,
                                         const i64* __restrict__ offsets, const u64* __restrict__ extras, i64 count,
                                         i64* __restrict__ indptr, int* __restrict__ columns,
                                         float* __restrict__ values) {
  const i64 at = thread_index(), edges = n * k;
  if (at <= n) indptr[at] = offsets[at] + (mutual ? 0 : at * k);
  if (at >= edges + count || (mutual && reverse[at] == ONE_WAY)) return;
  const u64 key = at < edges ? entry_key(int(at / k), indices[at]) : extras[at - edges];
  const int row = int(key >> 32), other = int(unsigned(key));
  const i64 ours = i64(row) * k, theirs = i64(other) * k;

  float sum = at < edges ? weights[at] : weights[theirs + slot_of(row, indices, edges, theirs, k)];
  if (at < edges && reverse[at] != ONE_WAY) {
    int slot = reverse[at] - 1;
    while (slot + SLOT_CYCLE < k && indices[theirs + slot] != row) slot += SLOT_CYCLE;
    sum += weights[theirs + slot];
  }

  int below = 0;
#pragma unroll 8
  for (int slot = 0; slot < k; ++slot) below += indices[ours + slot] < other && !(mutual && reverse[ours + slot] == ONE_WAY);
  i64 place = offsets[row];
  if (!mutual) {
    const i64 end = offsets[row + 1];
    if (end - place > hub) place = first_not(place, end, [&](i64 extra) { return extras[extra] < key; });
    else
      for (i64 extra = place; extra < end; ++extra) below += extras[extra] < key;
    place += ours;
  }
  columns[place + below] = other, values[place + below] = sum / 2;
}
