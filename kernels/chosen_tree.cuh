// The tree of tree_walk.cuh over some of n points, made and searched in phases. It needs no list of the chosen, and so
// no count on the host: the other points are put at infinity, and a box with none is empty.
#include "phases.cuh"
#include "tree_walk.cuh"
#include "vectors.cuh"

struct ChosenTree {
  float* points;  // (n, D): the first D axes
  Box* boxes;
  int n;
};

__device__ inline Point point_at(Vector place) { return {{place.x, place.y, D > 2 ? place.z : 0}}; }

// Of the points at place(item) that are chosen(item), whose count is returned.
template <class Place, class Chosen>
__device__ __forceinline__ u64 plant(Phases& phases, const ChosenTree& tree, Place place, Chosen chosen) {
  const float far = infinity<float>();
  const Box empty = {point_at({far, far, far}), point_at({-far, -far, -far})};
  phases.tiles(tree.n, [&](i64 first) {
    const i64 item = first + block_thread();
    if (item - lane_index() >= tree.n) return;
    const bool member = item < tree.n && chosen(item);
    Box box = empty;
    if (member) box.low = box.high = point_at(place(item));
#pragma unroll
    for (int axis = 0; axis < D; ++axis)
      if (item < tree.n) tree.points[item * D + axis] = box.low.at[axis];
    const int members = __popc(__ballot_sync(ALL_LANES, member));
    box = warp_hull(box);
    if (lane_index() == 0) tree.boxes[item / WARP] = box, atomicAdd(&phases.tally->sum, u64(members));
  });
  const u64 count = phases.last().sum;
  Box* below = tree.boxes;
#pragma unroll 1
  for (int level = 0, size; (size = boxes_at(level, tree.n)) > WARP; ++level, below += size)
    phases.tiles(size, [&](i64 first) {
      const i64 item = first + block_thread();
      if (item - lane_index() >= size) return;
      const Box box = warp_hull(below[lesser(item, size - 1ll)]);
      if (lane_index() == 0) below[size + item / WARP] = box;
    });
  return count;
}

// In order, and in registers. A slot that is not filled has the index -1.
template <int K> struct Nearest {
  float squared[K];
  int indices[K];
};

// It needs the whole warp; a lane that is not `active` finds nothing.
template <int K> __device__ __forceinline__ Nearest<K> nearest_chosen(const ChosenTree& tree, Vector place, bool active) {
  __shared__ Scratch scratch[THREADS / WARP];
  Nearest<K> found;
#pragma unroll
  for (int slot = 0; slot < K; ++slot) found.squared[slot] = infinity<float>(), found.indices[slot] = -1;
  if (!__any_sync(ALL_LANES, active)) return found;
  Walker walker = {tree.points, tree.boxes, tree.n, D, scratch[block_thread() / WARP], point_at(place),
                   active ? infinity<float>() : 0};
  walker.walk<true>([&](int leaf) {
    for (unsigned wanted = walker.wanted_in(leaf); wanted; wanted &= wanted - 1) {
      const int member = __ffs(wanted) - 1;
      const float distance = walker.distance(member);
#pragma unroll
      for (int slot = K - 1; slot >= 0; --slot) {
        const int before = greater(slot - 1, 0);
        if (slot && distance < found.squared[before]) found.squared[slot] = found.squared[before], found.indices[slot] = found.indices[before];
        else if (distance < found.squared[slot]) found.squared[slot] = distance, found.indices[slot] = leaf * WARP + member;
      }
      walker.bound = found.squared[K - 1];
    }
  });
  return found;
}
