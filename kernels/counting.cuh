// Totals that a phase leaves in its tally.
#include "phases.cuh"

// A thread calls count(item), and the phase's tally gets the sum, which is returned.
template <class Count> __device__ __forceinline__ u64 total_of(Phases& phases, i64 items, Count count) {
  phases.tiles(items, [&](i64 first) {
    const i64 item = first + block_thread();
    const u64 sum = warp_sum(item < items ? u64(count(item)) : 0ull);
    if (sum && lane_index() == 0) atomicAdd(&phases.tally->sum, sum);
  });
  return phases.last().sum;
}
