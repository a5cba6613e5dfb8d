// The watershed of a canopy, in one launch; backends/interface/terrain.py has the rules.
// A thread owns a cell and its k neighbours. A basin's facts are kept at the cell that names it.
#include "counting.cuh"
#include "joining.cuh"

constexpr float PI = 3.14159265f;
constexpr int LOW = 1, NARROW = 2;  // a basin's reasons to join another

// `offers` is 2 m zeros, whose halves take turns. A summit is a level over its cell, and a size a count of cells over
// that of the leafy ones.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
watershed(u64* tallies, const float* __restrict__ peaks, const float* __restrict__ heights, const int* __restrict__ indices,
          const float* __restrict__ squared, const int* __restrict__ leafy, int m, int k, float cell, float gap,
          float prominent_steps, float narrowest, float leafy_share, float steps, int zero_level, int rounds, u64* offers, u64* summits,
          u64* sizes, u8* reasons, int* basins) {
  Phases phases(tallies);
  const auto level = [&](i64 at) { return int(floorf(peaks[at * 3 + 2] * steps)) + zero_level; };
  phases.each(m, [&](i64 at) { basins[at] = int(at), summits[at] = u64(level(at)) << 32 | at, sizes[at] = 1ull << 32 | leafy[at]; });
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    u64 *const best = offers + round % 2 * i64(m), *const next = offers + (1 - round % 2) * i64(m);
    phases.each(m, [&](i64 at) {
      next[at] = 0;
      for (i64 entry = at * k; entry < (at + 1) * k; ++entry) {
        const int other = indices[entry];
        const float reach = greater(gap * lesser(heights[at], heights[other]), 2 * cell);
        if (basins[at] != basins[other] && squared[entry] < reach * reach)
          offer(best, basins[at], basins[other], lesser(level(at), level(other)));
      }
    });
    const u64 counts = total_of(phases, m, [&](i64 at) {
      const float tall = heights[unsigned(summits[at])], radius = narrowest * tall;
      const bool low = best[at] && int(summits[at] >> 32) - strength_of(best[at]) < prominent_steps * tall;
      const bool narrow = best[at] && (sizes[at] >> 32) * cell * cell < PI * (radius * radius);
      reasons[at] = low * LOW | narrow * NARROW;
      return u64(low) << 32 | narrow;
    });
    if (!counts) break;
    const int reason = counts >> 32 ? LOW : NARROW;
    phases.each(m, [&](i64 at) {
      const int end = followed(basins[at], [&](int each) { return reasons[each] & reason ? best[each] : 0; }).group;
      if (basins[at] == at && end != at) atomicMax(summits + end, summits[at]), atomicAdd(sizes + end, sizes[at]);
      basins[at] = end;
    });
  }
  phases.each(m, [&](i64 at) {
    const u64 size = sizes[basins[at]];
    basins[at] = unsigned(size) > leafy_share * (size >> 32) ? int(unsigned(summits[basins[at]])) : -1;
  });
}
