// Builds CSR graphs from entries in any order, and from parts of other graphs.
// Entries are sorted by key, and a thread sums each run of equal keys in order, so the result repeats exactly.
// instances: Real=float,double
#include "rows.cuh"

constexpr u64 DROPPED = ~0ull;  // sorts last

extern "C" __global__ void entry_keys(const int* __restrict__ rows, const int* __restrict__ columns, i64 count,
                                      u64* __restrict__ keys) {
  const i64 entry = thread_index();
  if (entry < count) keys[entry] = entry_key(rows[entry], columns[entry]);
}

// The entries between groups. A warp merges those of its own that are equal, which leaves few to sort.
// Without `keys`, it counts them into offsets[warp + 1]. Without `offsets`, each stays in its place.
extern "C" __global__ void between_groups(const int* __restrict__ rows, const int* __restrict__ indices,
                                          const Real* __restrict__ weights, i64 count, const int* __restrict__ labels,
                                          i64* offsets, u64* __restrict__ keys, Real* __restrict__ sums) {
  const i64 entry = thread_index();
  const int lane = lane_index();
  if (entry - lane >= count) return;
  u64 key = DROPPED;
  if (entry < count) {
    const int ours = labels[rows[entry]], theirs = labels[indices[entry]];
    if (ours != theirs) key = entry_key(ours, theirs);
  }
  const unsigned equals = warp_match(key);
  const bool leads = key != DROPPED && lane == __ffs(equals) - 1;
  const unsigned leaders = __ballot_sync(ALL_LANES, leads);
  if (!keys) {
    if (lane == 0) offsets[entry / WARP + 1] = __popc(leaders);
    return;
  }
  if (offsets ? !leads : entry >= count) return;
  Real sum = 0;
  for (unsigned rest = leads ? equals : 0; rest; rest &= rest - 1) sum += weights[entry - lane + __ffs(rest) - 1];
  const i64 place = offsets ? offsets[entry / WARP] + __popc(leaders & ((1u << lane) - 1)) : entry;
  keys[place] = leads ? key : DROPPED, sums[place] = sum;
}

// heads[at + 1] says whether a run starts at this place in the order; summed, they number the runs.
extern "C" __global__ void mark_runs(const u64* __restrict__ keys, const i64* __restrict__ order, i64 count,
                                     i64* __restrict__ heads) {
  const i64 at = thread_index();
  if (at == 0) heads[0] = 0;
  if (at >= count) return;
  const u64 key = keys[order[at]];
  heads[at + 1] = key != DROPPED && (at == 0 || key != keys[order[at - 1]]);
}

extern "C" __global__ void merge_runs(const u64* __restrict__ keys, const Real* __restrict__ weights,
                                      const i64* __restrict__ order, const i64* __restrict__ numbers, i64 count, i64 n,
                                      i64* __restrict__ indptr, int* __restrict__ columns, Real* __restrict__ sums) {
  const i64 at = thread_index();
  if (at <= n) indptr[at] = numbers[first_not(0, count, [&](i64 place) { return keys[order[place]] < u64(at) << 32; })];
  if (at >= count || numbers[at] == numbers[at + 1]) return;
  const u64 key = keys[order[at]];
  double sum = 0;
  for (i64 place = at; place < count && keys[order[place]] == key; ++place) sum += weights[order[place]];
  columns[numbers[at]] = int(unsigned(key)), sums[numbers[at]] = Real(sum);
}

// numbers, all 0 before, gets each listed node's place plus 1.
extern "C" __global__ void number_nodes(const int* __restrict__ nodes, i64 count, int* __restrict__ numbers) {
  const i64 at = thread_index();
  if (at < count) numbers[nodes[at]] = int(at + 1);
}

// The entries among numbered nodes. Without `columns`, each row's count goes to offsets[number].
extern "C" __global__ void keep_numbered(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                         const Real* __restrict__ weights, i64 n, const int* __restrict__ numbers,
                                         i64* offsets, int* __restrict__ columns, Real* __restrict__ values) {
  const Row row(indptr, n);
  const int own = row.exists ? numbers[row.index] : 0, lane = threadIdx.x % ROW_LANES, shift = lane_index() - lane;
  i64 place = own && columns ? offsets[own - 1] : 0;
  for (i64 entry = row.first; __any_sync(ALL_LANES, own && entry < row.end); entry += ROW_LANES) {
    const int number = own && entry < row.end ? numbers[indices[entry]] : 0;
    const unsigned kept = __ballot_sync(ALL_LANES, number) >> shift & ((1u << ROW_LANES) - 1);
    if (number && columns) {
      const i64 at = place + __popc(kept & ((1u << lane) - 1));
      columns[at] = number - 1, values[at] = weights[entry];
    }
    place += __popc(kept);
  }
  if (own && row.leads && !columns) offsets[own] = place;
}
