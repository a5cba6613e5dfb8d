// Drawing rows by their odds; backends/interface/centres.py defines it. A thread owns a row, and then a draw.
// stages: centres

extern "C" __global__ void count_ticks(const float* __restrict__ weights, const float* __restrict__ all_weights,
                                       const float* __restrict__ importance, const float* __restrict__ all_importance,
                                       i64 n, double whole, i64* __restrict__ ticks) {
  const i64 row = thread_index();
  if (row < n) ticks[row] = 1 + i64(weights[row] * (whole / *all_weights)) + i64(importance[row] * (whole / *all_importance));
}

// `ends` holds the running sums of the ticks.
extern "C" __global__ void draw_rows(const i64* __restrict__ ends, const float* __restrict__ weights, i64 n,
                                     const double* __restrict__ draws, int size, int* __restrict__ rows,
                                     float* __restrict__ shares) {
  const i64 draw = thread_index();
  if (draw >= size) return;
  const double total = ends[n - 1];
  const i64 tick = i64(draws[draw] * total), row = first_not(0, n - 1, [&](i64 at) { return ends[at] <= tick; });
  rows[draw] = int(row);
  shares[draw] = float(weights[row] * (total / (ends[row] - (row ? ends[row - 1] : 0)) / size));
}
