// The multigrid cycle and the starting block; backends/interface/multigrid.py defines them. A thread owns PACK columns
// of a row. The finest level's two steps are launches of their own, and all the levels below are phases of one.
// `coarse` holds a block for each of those, one after another, and then room for the coarsest level once more.
// stages: eigenvectors
// instances: Real=float,double
constexpr int PACK = 4;
#include "layout.cuh"
#include "phases.cuh"
#include "row_sums.cuh"

constexpr int RESIDENT = sizeof(Real) == 4 ? BUSY_RESIDENT : 2;
constexpr int RESTRICTING = sizeof(Real) == 4 ? 4 : 3;  // blocks on a multiprocessor, as many as spill no register
constexpr i64 BUSY_TASKS = 1 << 15;  // with fewer, a row's latency matters more than its loads
constexpr int SPARE_LANES = 4;

__device__ inline const Layout* layouts(const i64* values) { return reinterpret_cast<const Layout*>(values); }

// coarse = Q^T fine. It needs the whole block.
__device__ __forceinline__ void restrict_tile(const i64* starts, const int* children, const u8* shares, const Tasks& tasks,
                                              const Columns* fine, Columns* coarse) {
  const Task task(tasks, threadIdx.x);
  const Columns sums = row_sum(starts, tasks, task, [&](const Task& task) {
    return [&, column = fine + task.pack](i64 entry, Real* sum) {
      const Real share = shares[entry] * (1.0f / WHOLE);
      const Columns child = column[i64(children[entry]) * tasks.packs];
#pragma unroll
      for (int c = 0; c < PACK; ++c) sum[c] += share * child.at[c];
    };
  });
  if (task.writes()) coarse[task.number] = sums;
}

// fine = Q coarse, plus the Jacobi step for `rhs` if there is one, which may be `fine`.
__device__ __forceinline__ void prolong_task(const Parents* all_parents, const Shares* all_shares, const Task& task, int packs,
                                             const Columns* coarse, const Columns* rhs, Columns* fine, const float* degree,
                                             const float* mass, Real shift, Real damping) {
  if (!task.exists) return;
  const Parents parents = all_parents[task.row];
  const Shares shares = all_shares[task.row];
  Columns sum = rhs ? rhs[task.number] : Columns{};
  const Real step = rhs ? damping / (degree[task.row] + shift * mass[task.row]) : 0;
  const Columns own = coarse[i64(parents.at[0]) * packs + task.pack];
#pragma unroll
  for (int c = 0; c < PACK; ++c) sum.at[c] *= step;
#pragma unroll
  for (int slot = 1; slot < PARENTS; ++slot) {
    const Columns other = coarse[i64(parents.at[slot]) * packs + task.pack];
#pragma unroll
    for (int c = 0; c < PACK; ++c) sum.at[c] += shares.at[slot] * (1.0f / WHOLE) * (other.at[c] - own.at[c]);
  }
#pragma unroll
  for (int c = 0; c < PACK; ++c) sum.at[c] += own.at[c];
  fine[task.number] = sum;
}

// coarse = Q^T block on the finest level. It also clears the `count` values of `tallies`, for the launch that follows.
extern "C" __global__ void __launch_bounds__(THREADS, RESTRICTING)
restrict_finest(const i64* __restrict__ starts, const int* __restrict__ children, const u8* __restrict__ shares, i64 n,
                int packs, int lanes, const Real* __restrict__ block, Real* __restrict__ coarse, u64* __restrict__ tallies,
                int count, const int* __restrict__ skip) {
  if (skip && *skip) return;
  if (blockIdx.x == 0)
    for (int at = threadIdx.x; at < count; at += THREADS) tallies[at] = 0;
  restrict_tile(starts, children, shares, tasks_from(i64(blockIdx.x) * THREADS, n, packs, lanes), packed(block), packed(coarse));
}

extern "C" __global__ void
prolong_finest(const int* __restrict__ parents, const u8* __restrict__ shares, i64 n, int packs, const Real* __restrict__ coarse,
               const Real* rhs, Real* block, const float* __restrict__ degree, const float* __restrict__ mass,
               const Real* __restrict__ shift, Real damping, const int* __restrict__ skip) {
  if (skip && *skip) return;
  const Task task(tasks_from(i64(blockIdx.x) * THREADS, n, packs, 1), threadIdx.x);
  prolong_task(reinterpret_cast<const Parents*>(parents), reinterpret_cast<const Shares*>(shares), task, packs, packed(coarse),
               packed(rhs), packed(block), degree, mass, rhs ? *shift : 0, damping);
}

// The cycle on all the coarse levels. `vectors` is (nodes of the coarsest level, modes), with their `values`.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
cycle_coarse(u64* tallies, const u8* __restrict__ kept, const i64* __restrict__ levels, int depth, int packs, Real* coarse,
             const Real* __restrict__ values, const Real* __restrict__ vectors, int modes, const Real* __restrict__ shift,
             Real damping, const int* __restrict__ skip) {
  if (skip && *skip) return;
  Phases phases(tallies);
  const Layout* level = layouts(levels);
  Columns* block = packed(coarse);
#pragma unroll 1
  for (; level + 1 < layouts(levels) + depth; block += level++->n * packs) {
    const int lanes = level[1].n * packs < BUSY_TASKS ? SPARE_LANES : 1;
    phases.tiles(level[1].n * packs * lanes, [&](i64 first) {
      restrict_tile(at_offset<i64>(kept, level[1].starts), at_offset<int>(kept, level[1].children), kept + level[1].child_shares,
                    tasks_from(first, level[1].n, packs, lanes), block, block + level->n * packs);
    });
  }

  // The coarsest solve: project onto the modes, divide by the shifted values, and expand again.
  const int nodes = int(level->n);
#pragma unroll 1
  for (int back = 0; back < 2; ++back) {
    const int rows = back ? nodes : modes, terms = back ? modes : nodes;
    const Columns* const source = back ? block + nodes * packs : block;
    phases.tiles(i64(rows) * packs * SPARE_LANES, [&](i64 first) {
      const Task task(tasks_from(first, rows, packs, SPARE_LANES), threadIdx.x);
      const auto products = [&](const Task&) {
        return [&](i64 term, Real* sum) {
          const Real factor = vectors[back ? task.row * i64(modes) + term : term * modes + task.row];
          const Columns other = source[term * packs + task.pack];
#pragma unroll
          for (int c = 0; c < PACK; ++c) sum[c] += factor * other.at[c];
        };
      };
      Columns sum = partial_sum<PACK>(products, task, 0, task.exists ? terms : 0, task.lane, SPARE_LANES);
      if (!task.writes()) return;
#pragma unroll
      for (int c = 0; c < PACK; ++c) sum.at[c] /= back ? 1 : values[task.row] + *shift;
      block[(back ? 0 : nodes * packs) + task.number] = sum;
    });
  }

#pragma unroll 1
  for (; level > layouts(levels); block -= (--level)->n * packs)
    phases.tiles(level[-1].n * packs, [&](i64 first) {
      const Task task(tasks_from(first, level[-1].n, packs, 1), threadIdx.x);
      Columns* const finer = block - level[-1].n * packs;
      prolong_task(at_offset<Parents>(kept, level->parents), at_offset<Shares>(kept, level->shares), task, packs, block, finer,
                   finer, at_offset<float>(kept, level[-1].degree), at_offset<float>(kept, level[-1].mass), *shift, damping);
    });
}

// Interpolates `coarsest` up to the first coarse level, into `out`, with a Jacobi step on each level that it reaches.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
carry_up(u64* tallies, const u8* __restrict__ kept, const u8* __restrict__ graphs, const i64* __restrict__ levels, int depth,
         int packs, const Real* coarsest, Real* scratch, Real* out, Real shift, Real damping) {
  if constexpr (sizeof(Real) == sizeof(float)) {  // the graphs are float32, so only this instance has a body
    Phases phases(tallies);
#pragma unroll 1
    for (const Layout* level = layouts(levels) + depth - 2; level >= layouts(levels); --level, coarsest = out) {
      phases.tiles(level->n * packs, [&](i64 first) {
        const Task task(tasks_from(first, level->n, packs, 1), threadIdx.x);
        prolong_task(at_offset<Parents>(kept, level[1].parents), at_offset<Shares>(kept, level[1].shares), task, packs,
                     packed(coarsest), nullptr, packed(scratch), nullptr, nullptr, 0, 0);
      });
      phases.tiles(level->n * packs, [&](i64 first) {
        const Tasks tasks = tasks_from(first, level->n, packs, 1);
        const Task task(tasks, threadIdx.x);
        const Columns product = laplacian_sum(at_offset<i64>(graphs, level->indptr), at_offset<int>(graphs, level->indices),
                                              at_offset<Real>(graphs, level->weights), packed(scratch), tasks, task);
        if (!task.exists) return;
        const Real degree = at_offset<float>(kept, level->degree)[task.row], mass = at_offset<float>(kept, level->mass)[task.row];
        packed(out)[task.number] = jacobi_step(packed(scratch)[task.number], product, {}, degree, shift * mass, damping);
      });
    }
  }
}
