// The searches of tree.cu that few fits need, and the rest need not wait to compile.
// instances: Real=float,double D=3,8
#include "tree_queries.cuh"

// As `nearest`, for a k so large that each heap lies in its output row.
extern "C" __global__ void __launch_bounds__(MOST_WARPS * WARP, 1)
nearest_in_place(i64 first_block, const Real* __restrict__ points, const Real* __restrict__ boxes, int n, int d,
                 const Real* __restrict__ queries, i64 count, int group_size, int k, int* indices, Real* squared,
                 u64* tally) {
  __shared__ Scratch scratch[MOST_WARPS];
  const Group group(first_block, count, group_size);
  if (!group.count) return;
  const Heap<1> heap = {squared + group.row * k, indices + group.row * k};
  search({points, reinterpret_cast<const Box*>(boxes), n, d, scratch[threadIdx.x / WARP],
          load_point(queries ? queries : points, group.row, d), group.active ? infinity<Real>() : 0},
         group, !queries, k, heap, tally);
  for (int slot = k - 1; slot > 0 && group.active; --slot) {
    const Real farthest = heap.squared[0];
    const int name = heap.indices[0];
    heap.replace_top(slot, heap.squared[slot], heap.indices[slot]);
    heap.squared[slot] = farthest, heap.indices[slot] = name;
  }
}

// The pairs closer than `bound`. Without `columns`, each row's count goes to indptr[row + 1].
extern "C" __global__ void __launch_bounds__(MOST_WARPS * WARP, 1)
within(i64 first_block, const Real* __restrict__ points, const Real* __restrict__ boxes, int n, int d,
       const Real* __restrict__ queries, i64 count, int group_size, Real bound, i64* indptr,
       int* __restrict__ columns, Real* __restrict__ squared) {
  __shared__ Scratch scratch[MOST_WARPS];
  const Group group(first_block, count, group_size);
  if (!group.count) return;
  Walker walker = {points, reinterpret_cast<const Box*>(boxes), n, d, scratch[threadIdx.x / WARP],
                   load_point(queries ? queries : points, group.row, d), group.active ? bound : 0};
  i64 entry = columns ? indptr[group.row] : 0;
  walker.walk<false>([&](int leaf) {
    unsigned wanted = walker.wanted_in(leaf);
    if (!queries && leaf == group.first / WARP) wanted &= ~(1u << lane_index());
    if (!columns) entry += __popc(wanted);
    else
      for (; wanted; wanted &= wanted - 1, ++entry) {
        const int member = __ffs(wanted) - 1;
        columns[entry] = leaf * WARP + member, squared[entry] = walker.distance(member);
      }
  });
  if (!columns && group.active) indptr[group.row + 1] = entry;
}
