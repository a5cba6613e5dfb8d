// The weight that leaves each node's cluster. A crew owns a row.
// instances: Real=float,double
#include "crews.cuh"

extern "C" __global__ void leaving(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                   const Real* __restrict__ weights, i64 n, const int* __restrict__ labels,
                                   Real* __restrict__ sums) {
  each_crew_of_launch(n, Lengths{indptr}, [&](const Crew& crew) {
    const i64 start = indptr[crew.row];
    const int own = labels[crew.row];
    Real sum = 0;
#pragma unroll 4
    for (int at = crew.lane; at < crew.length; at += crew.lanes)
      if (labels[indices[start + at]] != own) sum += weights[start + at];
    sum = crew.sum(sum);
    if (crew.leads) sums[crew.row] = sum;
  });
}
