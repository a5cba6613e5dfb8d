// The memory layout of a multigrid hierarchy; backends/cuda/multigrid.py has the same fields.

constexpr int PARENTS = 4;  // as in backends/interface/multigrid.py
constexpr int WHOLE = 128;
using Parents = Pack<int, PARENTS>;  // a node's own group, and then the three that it is tied to most
using Shares = Pack<u8, PARENTS>;  // the interpolation weights, in units of 1 / WHOLE

// A coarse level, and the interpolation Q from it to the next finer one. All but the sizes are offsets in bytes.
struct Layout {
  i64 n, entries;
  i64 parents, shares;                 // Q, in `kept`
  i64 starts, children, child_shares;  // its transpose as CSR
  i64 degree, mass;
  i64 indptr, indices, weights;        // the level's graph, in `graphs`
};

template <class T> __device__ inline const T* at_offset(const u8* buffer, i64 offset) {
  return reinterpret_cast<const T*>(buffer + offset);
}
template <class T> __device__ inline T* at_offset(u8* buffer, i64 offset) { return reinterpret_cast<T*>(buffer + offset); }
