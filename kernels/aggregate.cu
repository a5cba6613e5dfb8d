// The steps of coarsening.cuh as launches of their own: choosing groups, and contracting them.
// `report` holds the sizes that the host waits for.
#include "coarsening.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
choose_groups(u64* tallies, i64* report, u8* scratch, i64 bytes, const i64* indptr, const int* indices, const float* weights,
              int n, const bool* movable, float strong, int steps, int chain_steps, int* labels) {
  Phases phases(tallies);
  __shared__ i64 ends[2];
  Arena arena(scratch, bytes, ends);
  i64* const spans = arena.borrow<i64>(SCAN_SPANS);
  __shared__ Csr graph;
  note(graph, Csr{indptr, indices, weights, n, 0, 0, arena.borrow<Partial>(piece_count(indptr[n]))});
  find_long_rows(phases, graph, indptr[n], [](i64) {});
  const auto is_free = [&](int node) { return !movable || movable[node]; };
  const i64 count = aggregate(phases, arena, spans, graph, {strong, steps, chain_steps}, is_free, labels);
  if (reports()) report[0] = count;
}

// Reports the bytes that `scratch` lacked, the entries, and where their indices begin in it. Their weights come next.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
contract_groups(u64* tallies, i64* report, u8* scratch, i64 bytes, const i64* indptr, const int* indices,
                const float* weights, int n, const int* labels, int count, i64* coarse_indptr) {
  Phases phases(tallies);
  __shared__ i64 ends[2];
  Arena arena(scratch, bytes, ends);
  i64* const spans = arena.borrow<i64>(SCAN_SPANS);
  __shared__ Csr graph;
  note(graph, Csr{indptr, indices, weights, n});
  find_long_rows(phases, graph, indptr[n], [](i64) {});
  const Contracted result = contract(phases, arena, spans, graph, labels, count, coarse_indptr);
  if (!reports()) return;
  report[0] = arena.lacks(), report[1] = result.entries;
  report[2] = result.entries ? reinterpret_cast<u8*>(result.indices) - scratch : 0;
}
