// Makes row-major blocks: of hashed noise, and of the first columns of another block.
// stages: centres
// instances: Real=float,double
#include "hash.cuh"
#include "rows.cuh"

// A thread owns a value.
extern "C" __global__ void noise(i64 count, u64 seed, Real* __restrict__ out) {
  const i64 at = thread_index();
  if (at < count) out[at] = Real(unsigned(mix64((at + (seed << 32)) * GOLDEN) >> 40)) / (1 << 23) - 1;
}

// ROW_LANES lanes own a row.
extern "C" __global__ void leading_columns(const Real* __restrict__ block, i64 n, int width, int count, bool unit_rows,
                                           float* __restrict__ out, float* __restrict__ squared) {
  const i64 row = thread_index() / ROW_LANES;
  const int lane = threadIdx.x % ROW_LANES, columns = row < n ? count : 0;
  float sum = 0;
  for (int c = lane; c < columns; c += ROW_LANES) sum += float(block[row * width + c]) * float(block[row * width + c]);
  sum = warp_sum<ROW_LANES>(sum);
  const float length = unit_rows && sum > 0 ? sqrtf(sum) : 1;
  for (int c = lane; c < columns; c += ROW_LANES) out[row * count + c] = float(block[row * width + c]) / length;
  if (row < n && lane == 0) squared[row] = sum;
}
