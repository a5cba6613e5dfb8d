// A CSR matrix times a row-major block; row_sums.cuh says who owns what.
// stages: graph
// instances: Real=float,double PACK=1,4
#include "row_sums.cuh"

constexpr int RESIDENT = sizeof(Real) == 4 ? 4 : 2;  // blocks on a multiprocessor, as many as spill no register

// Null `weights` are all 1, and so is a null `block`.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
multiply(const i64* __restrict__ indptr, const int* __restrict__ indices, const Real* __restrict__ weights, i64 n,
         int packs, int lanes, const Real* __restrict__ block, Real* __restrict__ out) {
  const Tasks tasks = tasks_from(i64(blockIdx.x) * THREADS, n, packs, lanes);
  const Task task(tasks, threadIdx.x);
  const Columns sums = row_sum(indptr, tasks, task, [&](const Task& task) {
    return [&, pack = task.pack](i64 entry, Real* sum) {
      const Real weight = weights ? weights[entry] : 1;
      if (!block) return void(sum[0] += weight);
      const Columns other = packed(block)[i64(indices[entry]) * packs + pack];
#pragma unroll
      for (int c = 0; c < PACK; ++c) sum[c] += weight * other.at[c];
    };
  });
  if (task.writes()) packed(out)[task.number] = sums;
}
