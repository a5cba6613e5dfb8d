// Sums over the rows of a CSR matrix, against a row-major block whose width is `packs` times PACK. A task is one row by
// PACK columns, and `lanes` adjacent lanes share its entries. A long row would stall them, so the warp takes it over,
// and the whole block takes over a hub. Sums run in a fixed order.

using Columns = Pack<Real, PACK>;

constexpr int LONG_ROW = 64;  // entries for each lane, past which more lanes are called in

// Blocks on a multiprocessor for a float32 kernel that holds more than its row's sum: as many as spill no register.
#if __CUDA_ARCH__ >= 1000
constexpr int BUSY_RESIDENT = 2;
#else
constexpr int BUSY_RESIDENT = 3;
#endif

__device__ inline const Columns* packed(const Real* values) { return reinterpret_cast<const Columns*>(values); }
__device__ inline Columns* packed(Real* values) { return reinterpret_cast<Columns*>(values); }

// A task's number is its row times `packs`, plus its pack. A block has those from `first`, up to `end` at most.
struct Tasks {
  i64 first, end;
  int packs, lanes;
};

// For a launch with a thread for each lane of each task; `thread` is the block's first.
__device__ inline Tasks tasks_from(i64 thread, i64 n, int packs, int lanes) {
  return {thread >> (__ffs(lanes) - 1), n * packs, packs, lanes};
}

// One thread's task. It divides in 32 bits where it can: a 64-bit division would cost as much as a short row.
struct Task {
  i64 number;
  int row, pack, lane;
  bool exists;

  __device__ Task(const Tasks& tasks, int thread) : lane(thread & (tasks.lanes - 1)) {
    number = tasks.first + (thread >> (__ffs(tasks.lanes) - 1));
    exists = number < tasks.end;
    row = !exists ? 0 : number >> 32 ? int(number / tasks.packs) : int(unsigned(number) / unsigned(tasks.packs));
    pack = exists ? int(number - i64(row) * tasks.packs) : 0;
  }
  __device__ bool writes() const { return exists && lane == 0; }
};

// Sums `length` entries from `start` across `lanes` lanes. terms(task) returns the function add(entry, sum).
template <int N, class Terms>
__device__ __forceinline__ Pack<Real, N> partial_sum(Terms terms, const Task& task, i64 start, int length, int lane, int lanes) {
  Pack<Real, N> sum = {};
  if (lane < length) {
    const auto add = terms(task);
#pragma unroll 4
    for (unsigned at = lane; at < unsigned(length); at += lanes) add(start + at, sum.at);
  }
  for (int step = lesser(lanes, WARP) / 2; step; step /= 2)
#pragma unroll
    for (int c = 0; c < N; ++c) sum.at[c] += __shfl_xor_sync(ALL_LANES, sum.at[c], step);
  return sum;
}

// Sums each task's row, and gives the N sums to its first lane. It needs the whole block.
template <int N = PACK, class Terms>
__device__ __forceinline__ Pack<Real, N> row_sum(const i64* indptr, const Tasks& tasks, const Task& task, Terms terms) {
  __shared__ unsigned hubs[THREADS / WARP];
  __shared__ Pack<Real, N> parts[THREADS / WARP];
  const int lane = task.lane, warp = threadIdx.x / WARP;
  const i64 start = indptr[task.row];
  const int length = task.exists ? int(indptr[task.row + 1] - start) : 0;
  const bool is_long = length > LONG_ROW * tasks.lanes, is_hub = length > LONG_ROW * WARP;
  Pack<Real, N> sum = partial_sum<N>(terms, task, start, is_long ? 0 : length, lane, tasks.lanes);
  if (!__syncthreads_or(is_long)) return sum;

  const auto shared_sum = [&](int thread, int helper, int helpers) {
    const Task theirs(tasks, thread);
    const i64 first = indptr[theirs.row];
    return partial_sum<N>(terms, theirs, first, int(indptr[theirs.row + 1] - first), helper, helpers);
  };
  for (unsigned rest = __ballot_sync(ALL_LANES, is_long && !is_hub && !lane); rest; rest &= rest - 1) {
    const int owner = warp * WARP + __ffs(rest) - 1;
    const Pack<Real, N> total = shared_sum(owner, lane_index(), WARP);
    if (threadIdx.x == owner) sum = total;
  }
  const unsigned own_hubs = __ballot_sync(ALL_LANES, is_hub && !lane);
  if (lane_index() == 0) hubs[warp] = own_hubs;
  __syncthreads();
#pragma unroll 1
  for (int asking = 0; asking < THREADS / WARP; ++asking)
    for (unsigned rest = hubs[asking]; rest; rest &= rest - 1) {
      const int owner = asking * WARP + __ffs(rest) - 1;
      const Pack<Real, N> part = shared_sum(owner, threadIdx.x, THREADS);
      if (lane_index() == 0) parts[warp] = part;
      __syncthreads();
      if (threadIdx.x == owner)
#pragma unroll 1
        for (int each = 0; each < THREADS / WARP; ++each)
#pragma unroll
          for (int c = 0; c < N; ++c) sum.at[c] += parts[each].at[c];
      __syncthreads();
    }
  return sum;
}

// L X as sums of w (own - other). Unlike D x - W x, they keep their digits on smooth vectors.
__device__ __forceinline__ Columns laplacian_sum(const i64* indptr, const int* indices, const Real* weights,
                                                 const Columns* block, const Tasks& tasks, const Task& task) {
  return row_sum(indptr, tasks, task, [=, packs = tasks.packs](const Task& task) {
    return [=, own = block[task.number], column = block + task.pack](i64 entry, Real* sum) {
      const Real weight = weights[entry];
      const Columns other = column[i64(indices[entry]) * packs];
#pragma unroll
      for (int c = 0; c < PACK; ++c) sum[c] += weight * (own.at[c] - other.at[c]);
    };
  });
}

// A damped Jacobi step towards (L + shift M) X = rhs, given L X. `lift` is the shift times the row's mass.
__device__ inline Columns jacobi_step(Columns own, Columns product, Columns rhs, Real degree, Real lift, Real damping) {
  const Real step = damping / (degree + lift);
#pragma unroll
  for (int c = 0; c < PACK; ++c) own.at[c] += step * (rhs.at[c] - product.at[c] - lift * own.at[c]);
  return own;
}
