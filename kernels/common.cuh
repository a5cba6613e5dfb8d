// Types and warp helpers for every kernel; the loader puts this ahead of each file.
// NVRTC has no standard headers, so the few constants that are needed are built here.

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i64 = long long;
using u64 = unsigned long long;

constexpr int WARP = 32;
constexpr int THREADS = 256;  // the block size of Kernel.over
constexpr unsigned ALL_LANES = 0xffffffffu;

template <class T> __device__ inline T infinity() { return T(__int_as_float(0x7f800000)); }
template <class T> __device__ inline T lesser(T a, T b) { return b < a ? b : a; }
template <class T> __device__ inline T greater(T a, T b) { return a < b ? b : a; }

__device__ inline i64 thread_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline int lane_index() { return threadIdx.x % WARP; }

// Each of these needs the whole warp. They combine aligned runs of WIDTH lanes in a fixed order, and
// every lane of a run gets the result.
template <int WIDTH = WARP, class T> __device__ inline T warp_sum(T value) {
#pragma unroll
  for (int step = WIDTH / 2; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}

template <int WIDTH = WARP, class T> __device__ inline T warp_min(T value) {
#pragma unroll
  for (int step = WIDTH / 2; step; step /= 2) value = lesser(value, __shfl_xor_sync(ALL_LANES, value, step));
  return value;
}

template <int WIDTH = WARP, class T> __device__ inline T warp_max(T value) {
#pragma unroll
  for (int step = WIDTH / 2; step; step /= 2) value = greater(value, __shfl_xor_sync(ALL_LANES, value, step));
  return value;
}

#if __CUDA_ARCH__ >= 800
__device__ inline unsigned warp_least(unsigned value) { return __reduce_min_sync(ALL_LANES, value); }
#else
__device__ inline unsigned warp_least(unsigned value) { return warp_min(value); }
#endif

// A bit for each lane that holds the same value as this one.
template <class T> __device__ inline unsigned warp_match(T value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
  unsigned equals = 0;
#pragma unroll 4
  for (int lane = 0; lane < WARP; ++lane) equals |= unsigned(__shfl_sync(ALL_LANES, value, lane) == value) << lane;
  return equals;
#else
  return __match_any_sync(ALL_LANES, value);
#endif
}

// warp_sum for a width that is chosen at the launch.
template <class T> __device__ inline T team_sum(T value, int lanes) {
  for (int step = lanes / 2; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}

// The first position in [first, last) that is not `before` the place sought, or `last`.
template <class Test> __device__ inline i64 first_not(i64 first, i64 last, Test before) {
  while (first < last) {
    const i64 middle = (first + last) / 2;
    if (before(middle)) first = middle + 1;
    else last = middle;
  }
  return first;
}

// N adjacent values that move in one wide load or store.
template <class T, int N> struct alignas(sizeof(T) * N > 16 ? 16 : sizeof(T) * N) Pack {
  T at[N];
};
