// The steps of coarsening.cuh as launches of their own: choosing groups, contracting them, and reweighting the result.
// `report` holds the sizes that the host waits for.
#include "coarsening.cuh"
#include "crews.cuh"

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

// `in_series` on every entry. A crew owns a row.
extern "C" __global__ void soften(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                  const float* __restrict__ weights, i64 n, const float* __restrict__ cut,
                                  const float* __restrict__ volume, const i64* __restrict__ starts, float resistance,
                                  float most_softening, float* __restrict__ result) {
  const auto body = [&](i64 at) { return Body{cut[at], volume[at], float(starts[at + 1] - starts[at])}; };
  each_crew_of_launch(n, Lengths{indptr}, [&](const Crew& crew) {
    for (i64 entry = indptr[crew.row] + crew.lane; entry < indptr[crew.row] + crew.length; entry += crew.lanes)
      result[entry] = in_series(weights[entry], body(crew.row), body(indices[entry]), resistance, most_softening);
  });
}
