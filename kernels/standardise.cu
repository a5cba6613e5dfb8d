// Centres and scales rows in float64, and finds each row's largest magnitude and its hash.
// `lanes` adjacent lanes own a row: one for short rows, and up to a warp for long ones. Rows are row-major with d
// values each, or in CSR form if there is an `indptr`; those have no centre. With `unit`, a row first gets length 1.
// instances: Input=float,double Real=float,double
#include "hash.cuh"

template <class T> __device__ inline T team_max(T value, int lanes) {
  for (int step = lanes / 2; step; step /= 2) value = greater(value, __shfl_xor_sync(ALL_LANES, value, step));
  return value;
}

extern "C" __global__ void standardise(const Input* __restrict__ rows, const i64* __restrict__ indptr,
                                       const int* __restrict__ columns, i64 n, int d, int lanes, bool unit,
                                       const double* __restrict__ centre, double scale, double farthest,
                                       Real* __restrict__ points, float* __restrict__ reach,
                                       u64* __restrict__ hashes) {
  const i64 row = thread_index() >> (__ffs(lanes) - 1);
  const int lane = threadIdx.x & (lanes - 1);
  const i64 first = row >= n ? 0 : indptr ? indptr[row] : row * d;
  const int length = row >= n ? 0 : indptr ? int(indptr[row + 1] - first) : d;  // spare lanes stay for the shuffles
  rows += first, points += first;

  Input divisor = 0;  // the largest magnitude goes first, so that the squares neither overflow nor vanish
  double shrink = 1;
  if (unit) {
#pragma unroll 4
    for (int at = lane; at < length; at += lanes) divisor = fmax(divisor, fabs(rows[at]));
    divisor = team_max(divisor, lanes);
    if (divisor == 0) divisor = 1;
    double squares = 0;
#pragma unroll 4
    for (int at = lane; at < length; at += lanes) {
      const double ratio = rows[at] / divisor;
      squares += ratio * ratio;
    }
    shrink = 1 / sqrt(greater(team_sum(squares, lanes), 1.0));
  }

  float largest = 0, poison = 0;
  u64 hash = 0;
#pragma unroll 4
  for (int at = lane; at < length; at += lanes) {
    const double given = unit ? rows[at] / divisor : rows[at], value = given == 0 ? 0 : given;  // -0 hashes as 0
    const double away = __dmul_rn(value, shrink) - (indptr ? 0 : centre[at]);
    const double moved = lesser(greater(away * scale, -farthest), farthest);
    points[at] = Real(moved);
    hash += mix64(u64(__double_as_longlong(value)) + GOLDEN * (u64(indptr ? columns[first + at] : at) + 1));
    largest = greater(largest, float(fabs(moved)));
    poison += float(value * 0);  // NaN unless the value is finite
  }
  largest = team_max(largest, lanes);
  hash = team_sum(hash, lanes);
  poison = team_sum(poison, lanes);
  if (row < n && lane == 0) reach[row] = largest + poison, hashes[row] = hash;
}
