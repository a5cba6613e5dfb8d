// The weight that leaves each node's cluster. ROW_LANES lanes own a row.
// instances: Real=float,double
#include "rows.cuh"

extern "C" __global__ void leaving(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                   const Real* __restrict__ weights, i64 n, const int* __restrict__ labels,
                                   Real* __restrict__ sums) {
  const Row row(indptr, n);
  const int own = row.exists ? labels[row.index] : 0;
  Real sum = 0;
  for (i64 entry = row.first; entry < row.end; entry += ROW_LANES)
    if (labels[indices[entry]] != own) sum += weights[entry];
  sum = warp_sum<ROW_LANES>(sum);
  if (row.leads) sums[row.index] = sum;
}
