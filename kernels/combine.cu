// A tall stack times a small matrix. A thread owns ROWS rows by up to TILE packs of the result, in registers, and
// reads all of those rows before it writes: where one tile covers the result, that may overwrite the stack.
// stages: eigenvectors
// instances: Real=float,double
#include "stacks.cuh"

constexpr int TILE = 10;                                // covers [X P] wherever the Ritz step is on the device
constexpr int ROWS = sizeof(float) * 2 / sizeof(Real);  // each coefficient that is fetched serves them all
constexpr int DEPTH = 16;                               // packs of the stack whose coefficients are staged
constexpr int BLOCK = 128;

extern "C" __global__ void __launch_bounds__(BLOCK)
combine(unsigned first_block, const Real* stack, int packs, int total, i64 n, const double* __restrict__ coefficients, Real* out,
        int out_packs, int out_total, const int* __restrict__ skip) {
  __shared__ Columns staged[DEPTH * PACK][TILE];
  if (skip && *skip) return;
  const unsigned block = first_block + blockIdx.x;
  const int tiles = (out_total + TILE - 1) / TILE, edge = block % tiles * TILE, across = lesser(out_total - edge, TILE);
  const i64 first = i64(block / tiles) * BLOCK * ROWS + threadIdx.x;
  Columns sums[ROWS][TILE] = {}, ahead[ROWS];
  const auto fetch = [&](int pack) {
    const Columns* const source = reinterpret_cast<const Columns*>(stack) + pack_offset(pack, packs, n);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) ahead[r] = pack < total && first + r * BLOCK < n ? source[(first + r * BLOCK) * packs] : Columns{};
  };

  fetch(0);
  for (int pack = 0; pack < total; ++pack) {
    if (pack % DEPTH == 0) {
      __syncthreads();
      for (int at = threadIdx.x; at < lesser(total - pack, DEPTH) * PACK * TILE; at += BLOCK)
        for (int c = 0; c < PACK && at % TILE < across; ++c)
          staged[at / TILE][at % TILE].at[c] = Real(coefficients[((pack * PACK + at / TILE) * out_total + edge + at % TILE) * PACK + c]);
      __syncthreads();
    }
    Columns values[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) values[r] = ahead[r];
    fetch(pack + 1);
#pragma unroll
    for (int t = 0; t < TILE; ++t) {
      if (t >= across) break;
#pragma unroll
      for (int inner = 0; inner < PACK; ++inner) {
        const Columns factor = staged[pack % DEPTH * PACK + inner][t];
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
#pragma unroll
          for (int c = 0; c < PACK; ++c) sums[r][t].at[c] += values[r].at[inner] * factor.at[c];
      }
    }
  }
#pragma unroll
  for (int t = 0; t < TILE; ++t) {
    if (t >= across) break;
    Columns* const target = reinterpret_cast<Columns*>(out) + pack_offset(edge + t, out_packs, n);
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
      if (first + r * BLOCK < n) target[(first + r * BLOCK) * out_packs] = sums[r][t];
  }
}
