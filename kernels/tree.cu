// Exact neighbours in few dimensions; tree_queries.cuh says who owns what. Heaps lie in shared memory, a bank to a lane.
// instances: Real=float,double D=3,8
#include "tree_queries.cuh"

// A warp makes one box: of a leaf if there are points, and else of the boxes below it.
extern "C" __global__ void make_boxes(const Real* __restrict__ points, int d, const Real* __restrict__ below,
                                      int count, Real* __restrict__ boxes) {
  const i64 at = thread_index(), member = lesser(at, i64(count - 1));
  if (at - lane_index() >= count) return;
  Box box;
  if (points) box.low = box.high = load_point(points, member, d);
  else box = reinterpret_cast<const Box*>(below)[member];
  box = warp_hull(box);
  if (lane_index() == 0) reinterpret_cast<Box*>(boxes)[at / WARP] = box;
}

// `tally`, if given, gains the number of distances that were computed.
extern "C" __global__ void __launch_bounds__(MOST_WARPS * WARP, 1)
nearest(i64 first_block, const Real* __restrict__ points, const Real* __restrict__ boxes, int n, int d,
        const Real* __restrict__ queries, i64 count, int group_size, int k, int* __restrict__ indices,
        Real* __restrict__ squared, u64* tally) {
  __shared__ Scratch scratch[MOST_WARPS];
  extern __shared__ __align__(16) u8 memory[];
  const Group group(first_block, count, group_size);
  if (!group.count) return;
  const int warp = threadIdx.x / WARP, lane = lane_index();
  Real* const distances = reinterpret_cast<Real*>(memory + warp * k * WARP * (sizeof(Real) + sizeof(int)));
  int* const names = reinterpret_cast<int*>(distances + k * WARP);
  const Heap<WARP> heap = {distances + lane, names + lane};
  search({points, reinterpret_cast<const Box*>(boxes), n, d, scratch[warp],
          load_point(queries ? queries : points, group.row, d), group.active ? infinity<Real>() : 0},
         group, !queries, k, heap, tally);

  // Heapsort. Each slot that it frees is refilled rotated, so that a query's list then lies across the banks.
  for (int slot = k - 1; slot >= 0; --slot) {
    Real farthest = 0;
    int name = 0;
    if (group.active) {
      farthest = heap.squared[0], name = heap.indices[0];
      heap.replace_top(slot, heap.squared[slot * WARP], heap.indices[slot * WARP]);
    }
    __syncwarp();
    distances[slot * WARP + (lane + slot) % WARP] = farthest, names[slot * WARP + (lane + slot) % WARP] = name;
  }
  __syncwarp();
  for (int at = lane; at < group.count * k; at += WARP) {
    const int slot = at % k, place = slot * WARP + (at / k + slot) % WARP;
    squared[group.first * k + at] = distances[place], indices[group.first * k + at] = names[place];
  }
}
