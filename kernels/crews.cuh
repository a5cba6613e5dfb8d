// Rows of very different lengths. A block takes some adjacent rows, lists those that are wanted, and gives each to a
// crew that suits its length: ROW_LANES lanes, a warp, or the whole block.
#include "rows.cuh"

constexpr int CREW_SIZES = 3;
constexpr int LANE_ENTRIES = 6;  // at most, in a crew that is smaller than the block
constexpr int UNWANTED = -1;     // as a row's length

// The lanes that own a row: for (int at = crew.lane; at < crew.length; at += crew.lanes).
// A crew with no row is given an empty one, and stays for the warp's collectives.
struct Crew {
  i64 row;
  int length, lane, lanes;
  bool leads;  // one lane leads each row that exists

  __device__ void sync() const {
    if (lanes > WARP) __syncthreads();
    else __syncwarp();
  }

  // Combines the lanes' values in a fixed order, and gives every lane the result.
  template <class T, class Combine> __device__ __forceinline__ T combined(T value, Combine combine) const {
    __shared__ T parts[THREADS / WARP];
#pragma unroll 1
    for (int step = lesser(lanes, WARP) / 2; step; step /= 2) value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
    if (lanes <= WARP) return value;
    __syncthreads();
    if (lane % WARP == 0) parts[lane / WARP] = value;
    __syncthreads();
    value = parts[0];
#pragma unroll 1
    for (int warp = 1; warp < THREADS / WARP; ++warp) value = combine(value, parts[warp]);
    return value;
  }

  template <class T> __device__ T sum(T value) const {
    return combined(value, [](T a, T b) { return a + b; });
  }
};

struct Roster {
  int counts[CREW_SIZES], lengths[THREADS];
  u8 rows[CREW_SIZES][THREADS];
};

__device__ inline Roster& block_roster() {
  __shared__ Roster roster;
  return roster;
}

// Calls work(crew) for each row from `first` to `end`, at most THREADS, unless length(row) is UNWANTED. It needs the
// whole block.
template <class Length, class Work> __device__ __forceinline__ void each_crew(i64 first, i64 end, Length length, Work work) {
  Roster& roster = block_roster();
  const int thread = threadIdx.x, own = first + thread < end ? int(length(first + thread)) : UNWANTED;
  __syncthreads();
  if (thread < CREW_SIZES) roster.counts[thread] = 0;
  __syncthreads();
  if (own != UNWANTED) {
    const int size = (own > LANE_ENTRIES * ROW_LANES) + (own > LANE_ENTRIES * WARP);
    roster.rows[size][atomicAdd(roster.counts + size, 1)] = u8(thread), roster.lengths[thread] = own;
  }
  __syncthreads();
#pragma unroll 1
  for (int size = 0; size < CREW_SIZES; ++size) {
    const int lanes = size == 0 ? ROW_LANES : size == 1 ? WARP : THREADS, bits = __ffs(lanes) - 1;
#pragma unroll 1
    for (int at = thread >> bits; __any_sync(ALL_LANES, at < roster.counts[size]); at += THREADS >> bits) {
      const bool exists = at < roster.counts[size];
      const int row = roster.rows[size][exists ? at : 0], lane = thread & (lanes - 1);
      work(Crew{first + row, exists ? roster.lengths[row] : 0, lane, lanes, exists && lane == 0});
    }
  }
}

// For a launch with ROW_LANES threads for each of n rows.
template <class Length, class Work> __device__ __forceinline__ void each_crew_of_launch(i64 n, Length length, Work work) {
  const i64 first = i64(blockIdx.x) * (THREADS / ROW_LANES);
  each_crew(first, lesser(first + THREADS / ROW_LANES, n), length, work);
}

// As one phase of kernels/phases.cuh. A block takes fewer rows at a time where they are longer.
template <class Phases, class Length, class Work>
__device__ __forceinline__ void each_crew_of_phase(Phases& phases, int n, i64 entries, Length length, Work work) {
  const int rows = int(lesser(float(ROW_LANES * THREADS) * n / (entries + 1) + 1, float(THREADS)));
  phases.tiles(i64((n - 1) / rows + 1) * THREADS, [&](i64 tile) {
    const i64 first = tile / THREADS * rows;
    each_crew(first, lesser(first + rows, i64(n)), length, work);
  });
}

struct Lengths {
  const i64* indptr;

  __device__ i64 operator()(i64 row) const { return indptr[row + 1] - indptr[row]; }
};
