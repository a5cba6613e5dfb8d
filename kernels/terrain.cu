// The ground under a scan; backends/interface/terrain.py has the rules. Points are row-major (n, 3).
// One launch settles every level. A thread owns a cell of the finest, and the cells are in Morton order. No level is
// listed: a cell's rank is the coarsest level that has its lowest point, and the surface is a ChosenTree in plan.
using Real = float;
constexpr int D = 2;
#include "chosen_tree.cuh"
#include "counting.cuh"
#include "sorting.cuh"

constexpr int SUPPORT = 8, BINS = THREADS;  // as in backends/interface/terrain.py

// A place's height over the plane of its neighbours, and the plane's slopes. Unfilled slots weigh nothing.
template <class Place>
__device__ __forceinline__ Vector plane_under(Vector from, const Nearest<SUPPORT>& near, Place place, float levelling,
                                              float least_spread) {
  const auto weight = [&](int slot) { return 1 / (near.squared[slot] + near.squared[0] + 1); };
  const auto step = [&](int slot) { return place(greater(near.indices[slot], 0)) - from; };
  Vector mean = {0, 0, 0}, by_x = mean, by_y = mean;
  float total = 0;
#pragma unroll
  for (int slot = 0; slot < SUPPORT; ++slot) mean = mean + step(slot) * weight(slot), total += weight(slot);
  mean = mean * (1 / total);
#pragma unroll
  for (int slot = 0; slot < SUPPORT; ++slot) {
    const Vector p = step(slot) - mean;
    by_x = by_x + p * (p.x * weight(slot) / total), by_y = by_y + p * (p.y * weight(slot) / total);
  }
  const float ridge = levelling * (by_x.x + by_y.y) + least_spread, xx = by_x.x + ridge, yy = by_y.y + ridge;
  const float xy = by_x.y, determinant = xx * yy - xy * xy;
  const float along_x = (yy * by_x.z - xy * by_y.z) / determinant, along_y = (xx * by_y.z - xy * by_x.z) / determinant;
  return {along_x * mean.x + along_y * mean.y - mean.z, along_x, along_y};
}

// A thread to a place, with k <= SUPPORT neighbours.
extern "C" __global__ void terrain_planes(const float* __restrict__ ground, const float* __restrict__ places,
                                          const int* __restrict__ indices, const float* __restrict__ squared, i64 n,
                                          int k, float levelling, float least_spread, float* __restrict__ planes) {
  const i64 row = thread_index();
  if (row >= n) return;
  Nearest<SUPPORT> near;
#pragma unroll
  for (int slot = 0; slot < SUPPORT; ++slot) {
    near.squared[slot] = slot < k ? squared[row * k + slot] : infinity<float>();
    near.indices[slot] = slot < k ? indices[row * k + slot] : -1;
  }
  store(planes, row, plane_under(load(places, row), near, [&](int at) { return load(ground, at); }, levelling, least_spread));
}

// Lanes with one bin send one atomic; a negative bin is none. It needs the whole warp.
__device__ inline void count_in(unsigned* counts, int bin) {
  const unsigned alike = warp_match(bin);
  if (bin >= 0 && lane_index() == __ffs(alike) - 1) atomicAdd(counts + bin, unsigned(__popc(alike)));
}

// A block counts a span in shared memory, since most heights fall in a few bins. `counts` starts at 0.
extern "C" __global__ void count_heights(const float* __restrict__ heights, i64 n, float step, int bins, unsigned* counts) {
  extern __shared__ unsigned own[];
  for (int bin = threadIdx.x; bin < bins + 2; bin += THREADS) own[bin] = 0;
  __syncthreads();
  for (i64 at = thread_index(); at < n; at += i64(gridDim.x) * THREADS)
    atomicAdd(own + int(lesser(greater(floorf(heights[at] / step) + bins / 2 + 1, 0.0f), bins + 1.0f)), 1u);
  __syncthreads();
  for (int bin = threadIdx.x; bin < bins + 2; bin += THREADS)
    if (own[bin]) atomicAdd(counts + bin, own[bin]);
}

__device__ inline int bin_of(float value, float step) { return int(lesser(value / step, BINS - 1.0f)); }

// The median for 2 parts and the lower quartile for 4. The counts are left at 0.
__device__ __forceinline__ float quantile(Phases& phases, unsigned* counts, float step, int parts) {
  phases.tasks(1, [&](unsigned) {
    const i64 own = counts[block_thread()];
    const Running sums = block_running(own);
    counts[block_thread()] = 0;
    if (block_thread() < BINS - 1 && parts * (sums.before + own) <= sums.total) atomicAdd(&phases.tally->sum, 1ull);
  });
  return step * phases.last().sum;
}

// The value of a given rank among those of the first `count` threads. It needs the whole block.
__device__ inline float ranked(float value, int count, int rank) {
  __shared__ float values[THREADS], found;
  __syncthreads();
  values[block_thread()] = value;
  __syncthreads();
  int before = 0;
  for (int other = 0; other < count; ++other) before += values[other] < value || (values[other] == value && other < block_thread());
  if (block_thread() < count && before == rank) found = value;
  __syncthreads();
  return found;
}

// `normals` is null in a forest. `counts` has BINS zeros. `report` starts at 0, and gets the size of the surface and the
// ruggedness's bits. `fits` is four floats to a cell: its plane, and its distance from the surface.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
settle(u64* tallies, i64* report, unsigned* counts, const float* __restrict__ points, i64 n,
       const int* __restrict__ cell_of, const int* __restrict__ lowest, const u64* __restrict__ keys, int m,
       const int* __restrict__ patches, const float* __restrict__ patch_squared, int k, const float* __restrict__ normals,
       float length_bin, float residual_bin, float cell, float level_z, float spread, float stray, int first_cells,
       float levelling, float least_spread, float first_tolerance, float tolerances, float thinnest, float steepest,
       float drift, int creep, float settled, i8* ranks, int* least, float* fits, float* plan, float* boxes,
       float* heights) {
  Phases phases(tallies);
  const auto place = [&](i64 at) { return load(points, lowest[at]); };
  Pack<float, 4>* const fit = reinterpret_cast<Pack<float, 4>*>(fits);

  // Which lowest points are sound. The measure for that waits in `plan`.
  phases.tiles(m, [&](i64 first) {
    const i64 at = lesser(first + block_thread(), m - 1ll);
    float depth = normals ? 0 : sqrtf(patch_squared[at * k + 2]);
    for (int slot = 0; normals && slot < k; ++slot)
      depth = greater(depth, fabsf(dot(load(points, patches[at * k + slot]) - place(at), load(normals, at))));
    if (first + block_thread() < m) plan[at] = depth;
    count_in(counts, first + block_thread() < m ? bin_of(depth, length_bin) : -1);
  });
  const float usual_depth = quantile(phases, counts, length_bin, normals ? 4 : 2);
  u64 count = total_of(phases, m, [&](i64 at) {
    const bool sound = normals ? normals[at * 3 + 2] > level_z && plan[at] < greater(spread * usual_depth, thinnest)
                               : plan[at] <= stray * (usual_depth + length_bin);
    ranks[at] = sound - 1, least[at] = sound ? int(at) : -1, fit[at] = {{infinity<float>(), 0, 0, 1}};
    return sound;
  });
  if (count < SUPPORT) return;

  // The first of a wider cell's cells finds the lowest point among its four quarters, each kept at that one's first.
  int top = 0;
#pragma unroll 1
  for (; count >= 4 * first_cells; ++top)
    count = total_of(phases, m, [&](i64 at) {
      const int shift = 3 * top;
      if (at && keys[at] >> shift >> 3 == keys[at - 1] >> shift >> 3) return false;
      int best = -1;
      for (i64 quarter = at; quarter < m && keys[quarter] >> shift >> 3 == keys[at] >> shift >> 3;) {
        const int other = least[quarter];
        const u64 key = keys[quarter] >> shift;
        if (other >= 0 && (best < 0 || place(other).z < place(best).z)) best = other;
        quarter = first_not(quarter + 1, lesser(quarter + (1ll << 2 * top), i64(m)), [&](i64 each) { return keys[each] >> shift == key; });
      }
      if ((least[at] = best) >= 0) ranks[best] = i8(top + 1);
      return best >= 0;
    });

  // One block chooses the first surface, from a list that takes the place of `least`.
  phases.each(m, [&](i64 at) {
    if (ranks[at] == top) least[atomicAdd(&phases.tally->sum, 1ull)] = int(at);
  });
  phases.tasks(1, [&](unsigned) {
    const int size = int(count), own = least[lesser(int(block_thread()), size - 1)];
    const float residual = fabsf(place(own).z - ranked(place(own).z, size, (size - 1) / 2));
    const float quartile = ranked(residual, size, (size - 1) / 4);
    const float allowed = greater(first_tolerance * ranked(residual, size, (size - 1) / 2), thinnest);
    int overhung = 0;
    for (int other = 0; !normals && other < size; ++other) {
      const Vector step = place(own) - place(least[other]);
      overhung += step.z > hypotf(step.x, step.y);
    }
    if (block_thread() < size && (normals ? residual <= allowed : overhung <= 1)) fit[own].at[3] = 0;
    if (block_thread() == 0) atomicMax(&phases.tally->most, u64(__float_as_uint(allowed)) << 32 | __float_as_uint(quartile));
  });
  float tolerance = __uint_as_float(unsigned(phases.last().most >> 32));
  float ruggedness = __uint_as_float(unsigned(phases.last().most)) / ldexpf(cell, top);

  // A round for each finer level, and then, at levels below 0, those in which the surface creeps.
  const ChosenTree tree = {plan, reinterpret_cast<Box*>(boxes), m};
#pragma unroll 1
  for (int level = top - 1;; --level) {
    const u64 known = count;
    count = plant(phases, tree, place, [&](i64 at) {
      return fabsf(fit[at].at[0]) < tolerance + drift * fit[at].at[3] || fit[at].at[3] == 0;
    });
    if (level < -1 && (level < -creep || count < (1.0 + settled) * known)) break;
    const float width = ldexpf(cell, greater(level, 0));
    phases.tiles(m, [&](i64 first) {
      const i64 at = lesser(first + block_thread(), m - 1ll);
      const bool active = first + block_thread() < m && ranks[at] >= level;
      const Nearest<SUPPORT> near = nearest_chosen<SUPPORT>(tree, place(at), active);
      int bin = -1;
      if (active) {
        const Vector plane = plane_under(place(at), near, place, levelling, least_spread);
        fit[at] = {{plane.x, plane.y, plane.z, sqrtf(near.squared[0])}};
        if (level >= 0 && near.squared[0] > 0) bin = bin_of(fabsf(plane.x), residual_bin * width);
      }
      count_in(counts, bin);
    });
    if (level >= 0) {
      const float usual = quantile(phases, counts, residual_bin * width, 4);
      tolerance = greater(tolerances * usual, thinnest), ruggedness = lesser(ruggedness, usual / width);
    }
    tolerance = lesser(tolerance, steepest * width);
  }

  phases.each(n, [&](i64 point) {
    const Pack<float, 4> plane = fit[cell_of[point]];
    const Vector step = load(points, point) - place(cell_of[point]);
    heights[point] = plane.at[0] + step.z - plane.at[1] * step.x - plane.at[2] * step.y;
  });
  if (reports()) report[0] = count, report[1] = __float_as_uint(ruggedness);
}
