// The parts of a scan; backends/interface/parts.py defines the kernels. Points and normals are row-major (n, 3).
using Real = float;
constexpr int D = 3;
#include "chosen_tree.cuh"

constexpr int MEASURES = 16, MEANS = 9, ENDS = 3;  // a row has the size, the centre, the means and the extremes

// A thread to a merge.
extern "C" __global__ void holds(const float* __restrict__ weight, const float* __restrict__ size,
                                 const float* __restrict__ mass, const float* __restrict__ other_mass, i64 n, float least,
                                 float power, float least_mass, float* __restrict__ held) {
  const i64 at = thread_index();
  if (at >= n) return;
  const float tie = weight[at] / greater(mass[at], least_mass) + weight[at] / greater(other_mass[at], least_mass);
  held[at] = size[at] < least || other_mass[at] == 0 ? infinity<float>() : tie * powf(size[at], power);
}

// Every thread gets the block's sum, or its greatest value, combined in a fixed order.
template <bool GREATEST, class T> __device__ inline T over_block(T value) {
  __shared__ T of_warps[THREADS / WARP];
  value = GREATEST ? warp_max(value) : warp_sum(value);
  __syncthreads();
  if (lane_index() == 0) of_warps[threadIdx.x / WARP] = value;
  __syncthreads();
  value = of_warps[0];
#pragma unroll
  for (int warp = 1; warp < THREADS / WARP; ++warp) value = GREATEST ? greater(value, of_warps[warp]) : value + of_warps[warp];
  return value;
}

// A block to a part, which it reads three times: for its core, for its centre, and for the rest.
extern "C" __global__ void measure_parts(const int* __restrict__ members, const i64* __restrict__ starts,
                                         const float* __restrict__ points, const float* __restrict__ normals,
                                         const float* __restrict__ roughness, const float* __restrict__ widths,
                                         const float* __restrict__ heights, float foot, float core, float least_width,
                                         float* __restrict__ table) {
  const i64 first = starts[blockIdx.x], end = starts[blockIdx.x + 1];
  double closeness = 0, x = 0, y = 0, z = 0, count = 0;
#pragma unroll 4
  for (i64 at = first + threadIdx.x; at < end; at += THREADS) closeness += 1 / (widths[members[at]] + least_width);
  const float widest = core * float((end - first) / over_block<false>(closeness));
#pragma unroll 4
  for (i64 at = first + threadIdx.x; at < end; at += THREADS) {
    const Vector place = load(points, members[at]);
    if (widths[members[at]] <= widest) x += place.x, y += place.y, z += place.z, ++count;
  }
  count = over_block<false>(count);
  const auto mean = [&](double sum) { return float(over_block<false>(sum) / count); };
  const Vector centre = {mean(x), mean(y), mean(z)};

  float sums[MEANS] = {}, ends[ENDS] = {-infinity<float>(), -infinity<float>(), -infinity<float>()};
#pragma unroll 4
  for (i64 at = first + threadIdx.x; at < end; at += THREADS) {
    const int node = members[at];
    if (widths[node] > widest) continue;
    const Vector place = load(points, node), normal = load(normals, node);
    const float height = heights[node], low = fabsf(height) < foot, inward = dot(normal, unit(centre - place));
    const float terms[MEANS] = {normal.x, normal.y, normal.z, roughness[node], widths[node], inward, fabsf(height), low, low * normal.z};
#pragma unroll
    for (int column = 0; column < MEANS; ++column) sums[column] += terms[column];
    ends[0] = greater(ends[0], -height), ends[1] = greater(ends[1], height), ends[2] = greater(ends[2], place.z);
  }
  float row[MEASURES] = {float(end - first), centre.x, centre.y, centre.z};
#pragma unroll
  for (int column = 0; column < MEANS; ++column) row[4 + column] = over_block<false>(sums[column]) / float(count);
#pragma unroll
  for (int column = 0; column < ENDS; ++column) row[4 + MEANS + column] = over_block<true>(ends[column]) * (column ? 1 : -1);
#pragma unroll
  for (int column = 0; column < MEASURES; ++column)
    if (threadIdx.x == 0) table[i64(blockIdx.x) * MEASURES + column] = row[column];
}

// A thread owns a node. `best` starts at 0, and keeps the complement of a part's least distance over its node.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
closest_pairs(u64* tallies, u64* best, const float* __restrict__ points, const int* __restrict__ labels, int n,
              const bool* __restrict__ pieces, const float* __restrict__ floors, int count, float* chosen, float* boxes,
              int* targets, double* table) {
  Phases phases(tallies);
  const ChosenTree tree = {chosen, reinterpret_cast<Box*>(boxes), n};
  const auto place = [&](i64 node) { return load(points, node); };
  const auto counts_as = [&](i64 node, bool piece) { return pieces[labels[node]] == piece && place(node).z > floors[labels[node]]; };
  plant(phases, tree, place, [&](i64 node) { return counts_as(node, false); });
  phases.tiles(n, [&](i64 first) {
    const i64 node = lesser(first + block_thread(), n - 1ll);
    const Nearest<1> near = nearest_chosen<1>(tree, place(node), first + block_thread() < n && counts_as(node, true));
    if (near.indices[0] < 0) return;
    targets[node] = near.indices[0];
    atomicMax(best + labels[node], ~(u64(__float_as_uint(near.squared[0])) << 32 | node));
  });
  phases.each(count, [&](i64 part) {
    Pack<double, 4> row = {{-1, -1, -1, -1}};
    if (best[part]) {
      const int node = int(unsigned(~best[part])), target = targets[node];
      row = {{double(node), double(target), double(labels[target]), sqrtf(__uint_as_float(unsigned(~best[part] >> 32)))}};
    }
    reinterpret_cast<Pack<double, 4>*>(table)[part] = row;
  });
}
