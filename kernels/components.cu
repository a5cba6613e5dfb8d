// Connected components by lock-free union-find (Jaiganesh and Burtscher, 2018), over edges above a threshold.
// A parent is always a lower node, so a component's root is its first node, whatever the order of the threads.
// stages: graph
// instances: Real=float,double
#include "crews.cuh"

// Halves the path as it goes. Only nodes that are no longer roots are rewritten, and always to an ancestor.
__device__ inline int root_of(int node, volatile int* parent) {
  for (int above = parent[node]; above != node;) {
    const int next = parent[above];
    if (next == above) return above;
    parent[node] = next;
    node = above, above = next;
  }
  return node;
}

// Each node starts under its lowest neighbour, which does most of the joining with no atomics. A thread owns a
// node, and gives up on a long row of light edges.
extern "C" __global__ void start_trees(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                       const Real* __restrict__ weights, i64 n, Real threshold, int* __restrict__ parent) {
  const i64 node = thread_index();
  if (node >= n) return;
  i64 entry = indptr[node];
  const i64 end = lesser(indptr[node + 1], entry + WARP);
  while (entry < end && !(weights[entry] > threshold)) ++entry;
  parent[node] = entry < end ? lesser(indices[entry], int(node)) : int(node);
}

extern "C" __global__ void flatten_trees(i64 n, int* parent) {
  const i64 node = thread_index();
  if (node < n) static_cast<volatile int*>(parent)[node] = root_of(int(node), parent);
}

// A crew owns a row, and reads its edges to lower nodes.
extern "C" __global__ void join_trees(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                      const Real* __restrict__ weights, i64 n, Real threshold, int* parent) {
  volatile int* const current = parent;
  each_crew_of_launch(n, Lengths{indptr}, [&](const Crew& crew) {
    const i64 start = indptr[crew.row];
    for (i64 entry = start + crew.lane; entry < start + crew.length && indices[entry] < crew.row; entry += crew.lanes) {
      if (!(weights[entry] > threshold)) continue;
      int ours = current[crew.row], theirs = current[indices[entry]];
      while (ours != theirs) {
        ours = root_of(ours, current), theirs = root_of(theirs, current);
        const int low = lesser(ours, theirs), high = greater(ours, theirs);
        if (low == high || atomicCAS(parent + high, high, low) == high) break;
      }
    }
  });
}

extern "C" __global__ void find_roots(i64 n, int* parent, int* __restrict__ roots, i64* __restrict__ flags) {
  const i64 node = thread_index();
  if (node == 0) flags[0] = 0;
  if (node >= n) return;
  roots[node] = root_of(int(node), parent);
  flags[node + 1] = roots[node] == node;
}
