// Self-tuning weights; backends/interface/weights.py gives the formulas.
// ROW_LANES adjacent lanes own one row of row-major (n, k) neighbour lists, so each load fills a 32-byte
// sector. Rows may have any length.
// stages: graph

#include "rows.cuh"

extern "C" __global__ void local_scales(const float* __restrict__ squared, i64 n, int k, float typical,
                                        float fading, float faintest, float wide, float jump, float least, float most,
                                        float* __restrict__ width, float* __restrict__ reach,
                                        float* __restrict__ strength) {
  const i64 row = thread_index() / ROW_LANES;
  const int lane = threadIdx.x % ROW_LANES;
  float sum = 0;
  if (row < n)
    for (int slot = lane; slot < k; slot += ROW_LANES) sum += sqrtf(squared[row * k + slot]);
  sum = warp_sum<ROW_LANES>(sum);  // rows past the end stay for this: it needs the whole warp
  if (row >= n || lane) return;

  const float mean = lesser(greater(sum / k, least), most);
  const float* const own = squared + row * k;
  int last = own[k - 1] > wide ? lesser(1, k - 1) : k - 1;
  while (last < k - 1 && !(own[last + 1] > jump * own[last])) ++last;
  width[row] = mean;
  reach[row] = own[last];
  strength[row] = greater(powf(lesser(typical / mean, 1.0f), fading), faintest);
}

// `weights` may be `squared`.
extern "C" __global__ void tuned_weights(const int* __restrict__ indices, const float* squared,
                                         i64 n, int k, const float* __restrict__ own_width,
                                         const float* __restrict__ own_reach, const float* __restrict__ own_strength,
                                         const float* __restrict__ width, const float* __restrict__ reach,
                                         const float* __restrict__ strength, float sharpness, bool ends,
                                         float least, float* weights) {
  const i64 row = thread_index() / ROW_LANES;
  if (row >= n) return;
  const float row_width = own_width[row], row_reach = own_reach[row], row_strength = own_strength[row];
  for (i64 entry = row * k + threadIdx.x % ROW_LANES; entry < (row + 1) * k; entry += ROW_LANES) {
    const int other = indices[entry];
    const float distance = squared[entry];
    const bool beyond = ends && distance > row_reach && distance > reach[other];
    const float weight = beyond ? 0 : expf(distance / (width[other] * row_width) * -sharpness);
    weights[entry] = (weight + least) * lesser(strength[other], row_strength);
  }
}
