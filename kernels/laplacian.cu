// A graph's Laplacian times a row-major block; row_sums.cuh says who owns what.
// stages: eigenvectors
// instances: Real=float,double PACK=4,1
#include "row_sums.cuh"

constexpr int RESIDENT = sizeof(Real) == 4 ? 4 : 2;  // blocks on a multiprocessor, as many as spill no register

// L X - M X diag(values), or given the degrees, a damped Jacobi step towards (L + shift M) X = rhs.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
laplacian(const i64* __restrict__ indptr, const int* __restrict__ indices, const Real* __restrict__ weights, i64 n,
          int packs, int lanes, const Real* __restrict__ block, Real* __restrict__ out, const Real* __restrict__ mass,
          const Real* __restrict__ values, const Real* __restrict__ degree, const Real* __restrict__ rhs, Real shift,
          Real damping, const int* __restrict__ skip) {
  if (skip && *skip) return;
  const Tasks tasks = tasks_from(i64(blockIdx.x) * THREADS, n, packs, lanes);
  const Task task(tasks, threadIdx.x);
  Columns sum = laplacian_sum(indptr, indices, weights, packed(block), tasks, task);
  if (!task.writes()) return;
  if (degree) {
    const Columns rhs_pack = rhs ? packed(rhs)[task.number] : Columns{};
    sum = jacobi_step(packed(block)[task.number], sum, rhs_pack, degree[task.row], shift * mass[task.row], damping);
  } else if (values) {
    const Columns own = packed(block)[task.number], value = packed(values)[task.pack];
#pragma unroll
    for (int c = 0; c < PACK; ++c) sum.at[c] -= mass[task.row] * value.at[c] * own.at[c];
  }
  packed(out)[task.number] = sum;
}
