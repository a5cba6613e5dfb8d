// Lanes that would add to the same counter pool their terms, so that one atomic serves them all.

template <class T> struct Pooled {
  T before, total;  // of the lower lanes with this key, and of all
  int leader;       // the lowest such lane, or -1 for a lane that takes no part
};

// A lane with a negative key takes no part. It needs the whole warp.
template <class Key, class T> __device__ inline Pooled<T> pooled(Key key, T value) {
  const unsigned alike = warp_match(key), peers = key < 0 ? 0 : alike;
  Pooled<T> sums = {0, 0, __ffs(peers) - 1};
#pragma unroll 1
  for (unsigned rest = peers; __any_sync(ALL_LANES, rest); rest &= rest - 1) {
    const int lane = __ffs(rest) - 1;
    const T theirs = __shfl_sync(ALL_LANES, value, greater(lane, 0));
    if (lane == lane_index()) sums.before = sums.total;
    if (rest) sums.total += theirs;
  }
  return sums;
}

// An atomic maximum that most callers skip, since the value has usually been reached already.
template <class T> __device__ inline void raise_to(T* most, T value) {
  if (value > *static_cast<volatile T*>(most)) atomicMax(most, value);
}
