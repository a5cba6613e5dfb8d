// left^T right for two tall stacks. A block owns a span of rows and up to SIDE x SIDE packs of the result, and a
// thread owns one pack by one pack. Where that leaves threads over, `teams` of them share the rows.
// Each span's sum is short enough for float32; a second launch adds the spans in float64, in a fixed order.
// instances: Real=float,double
#include "stacks.cuh"

constexpr int SIDE = WARP / 2;  // so that a warp stages one row of both sides, a pack to a lane
constexpr int ROWS = 32;        // staged at a time
constexpr int WARPS = THREADS / WARP;
constexpr int RESIDENT = sizeof(Real) == 4 ? 3 : 1;  // blocks on a multiprocessor, as many as spill no register

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
gram_parts(unsigned first_block, const Real* __restrict__ left, int left_packs, int left_total, const Real* __restrict__ right,
           int right_packs, int right_total, i64 n, const Real* __restrict__ mass, int weighted, int span, int teams,
           Real* __restrict__ parts) {
  __shared__ Columns staged[ROWS][WARP];
  const int tiles_across = (right_total + SIDE - 1) / SIDE, tiles = tiles_across * ((left_total + SIDE - 1) / SIDE);
  const unsigned block = first_block + blockIdx.x;
  const int top = block % tiles / tiles_across * SIDE, edge = block % tiles_across * SIDE;
  const int down = lesser(left_total - top, SIDE), across = lesser(right_total - edge, SIDE);
  const i64 first = i64(block / tiles) * span, last = lesser(first + span, n);

  const int lane = lane_index(), warp = threadIdx.x / WARP;
  const bool on_right = lane >= SIDE, loads = lane % SIDE < (on_right ? across : down);
  const int pack = (on_right ? edge : top) + lane % SIDE, packs = on_right ? right_packs : left_packs;
  const Columns* const source = reinterpret_cast<const Columns*>(on_right ? right : left) + pack_offset(pack, packs, n);
  const bool weighs = on_right && pack < weighted * right_packs;
  Columns ahead[ROWS / WARPS];
  Real factors[ROWS / WARPS];
  const auto fetch = [&](i64 start) {
#pragma unroll
    for (int each = 0; each < ROWS / WARPS; ++each) {
      const i64 row = start + warp * (ROWS / WARPS) + each;
      ahead[each] = loads && row < last ? source[row * packs] : Columns{};
      factors[each] = weighs && row < last ? mass[row] : 1;
    }
  };

  const int team = threadIdx.x / (down * across), i = threadIdx.x / across % down, j = threadIdx.x % across;
  Columns sums[PACK] = {};
  fetch(first);
  for (i64 start = first; start < last; start += ROWS) {
    __syncthreads();
#pragma unroll
    for (int each = 0; each < ROWS / WARPS; ++each) {
#pragma unroll
      for (int c = 0; c < PACK; ++c) ahead[each].at[c] *= factors[each];
      staged[warp * (ROWS / WARPS) + each][lane] = ahead[each];
    }
    __syncthreads();
    fetch(start + ROWS);
    if (team >= teams) continue;
#pragma unroll 4
    for (int row = team; row < ROWS; row += teams) {
      const Columns a = staged[row][i], b = staged[row][SIDE + j];
#pragma unroll
      for (int r = 0; r < PACK; ++r)
#pragma unroll
        for (int c = 0; c < PACK; ++c) sums[r].at[c] += a.at[r] * b.at[c];
    }
  }
  if (team >= teams) return;
  Columns* const part = reinterpret_cast<Columns*>(parts) + (i64(block / tiles) * teams + team) * left_total * PACK * right_total;
#pragma unroll
  for (int r = 0; r < PACK; ++r) part[((top + i) * PACK + r) * right_total + edge + j] = sums[r];
}

// A block owns ADDED adjacent values of the result, one sector of each part.
constexpr int ADDED = 8;

extern "C" __global__ void add_parts(const Real* __restrict__ parts, int count, int size, double* __restrict__ out) {
  __shared__ double sums[THREADS];
  const int at = blockIdx.x * ADDED + threadIdx.x % ADDED;
  double sum = 0;
#pragma unroll 8
  for (int part = threadIdx.x / ADDED; part < count; part += THREADS / ADDED) sum += parts[i64(part) * size + at];
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= ADDED) return;
  for (int other = threadIdx.x + ADDED; other < THREADS; other += ADDED) sum += sums[other];
  out[at] = sum;
}
