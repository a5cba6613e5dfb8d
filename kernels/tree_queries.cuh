// A warp walks the tree for up to WARP consecutive queries, a lane to each, and a lane keeps its best k in a heap.
// Without queries, the points are their own and each leaves itself out. Warps never wait for one another.
#include "tree_walk.cuh"

constexpr int MOST_WARPS = 4;  // in a block

// The queries of this warp. Spare lanes repeat the last one, and want nothing.
struct Group {
  i64 first, row;
  int count;
  bool active;

  __device__ Group(i64 first_block, i64 queries, int size) : first((first_block * blockDim.x + thread_index()) / WARP * size) {
    count = int(greater(lesser(queries - first, i64(size)), 0ll));
    active = lane_index() < count;
    row = first + lesser(lane_index(), count - 1);
  }
};

template <int STRIDE> struct Heap {
  Real* squared;
  int* indices;

  // Puts a candidate in place of the farthest of the first `size`.
  __device__ void replace_top(int size, Real distance, int index) const {
    int at = 0;
    for (int child = 1; child < size; child = 2 * at + 1) {
      const Real left = squared[child * STRIDE], right = squared[lesser(child + 1, size - 1) * STRIDE];
      const Real farther = fmax(left, right);
      if (farther <= distance) break;
      child += right > left;
      squared[at * STRIDE] = farther, indices[at * STRIDE] = indices[child * STRIDE];
      at = child;
    }
    squared[at * STRIDE] = distance, indices[at * STRIDE] = index;
  }
};

template <int STRIDE>
__device__ inline void search(Walker walker, const Group& group, bool own, int k, Heap<STRIDE> heap, u64* tally) {
  if (group.active)
    for (int slot = 0; slot < k; ++slot) heap.squared[slot * STRIDE] = infinity<Real>(), heap.indices[slot * STRIDE] = slot;
  const int home = int(group.first / WARP);
  const auto take = [&](int leaf, unsigned allowed) {
    for (unsigned wanted = walker.wanted_in(leaf) & allowed; wanted; wanted &= wanted - 1) {
      const int member = __ffs(wanted) - 1;
      const Real distance = walker.distance(member);
      if (distance < walker.bound) {
        heap.replace_top(k, distance, leaf * WARP + member);
        walker.bound = heap.squared[0];
      }
    }
    if (tally && lane_index() == 0) atomicAdd(tally, u64(WARP * group.count));
  };
  if (own) take(home, ~(1u << lane_index()));
  walker.walk<true>([&](int leaf) {
    if (!own || leaf != home) take(leaf, ALL_LANES);
  });
}
