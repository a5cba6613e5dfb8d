// Builds CSR graphs from entries in any order, and from parts of other graphs.
// Entries are sorted by key, and a thread sums each run of equal keys in order, so the result repeats exactly.
// instances: Real=float,double
#include "rows.cuh"

extern "C" __global__ void entry_keys(const int* __restrict__ rows, const int* __restrict__ columns, i64 count,
                                      u64* __restrict__ keys) {
  const i64 entry = thread_index();
  if (entry < count) keys[entry] = entry_key(rows[entry], columns[entry]);
}

// heads[at + 1] says whether a run starts at this place in the order; summed, they number the runs.
extern "C" __global__ void mark_runs(const u64* __restrict__ keys, const i64* __restrict__ order, i64 count,
                                     i64* __restrict__ heads) {
  const i64 at = thread_index();
  if (at == 0) heads[0] = 0;
  if (at >= count) return;
  heads[at + 1] = at == 0 || keys[order[at]] != keys[order[at - 1]];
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

// Sets numbers[node] to each listed node's place plus 1. The others must start at 0.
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
