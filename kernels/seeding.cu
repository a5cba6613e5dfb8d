// Greedy k-means++ on a sample of float32 points; backends/interface/centres.py defines it.
// A block owns a restart and takes its steps in turn, as many as fit in a launch. The points come transposed, so
// that a thread can own a point and measure it against TOGETHER trials in one pass of coalesced loads.
// `distances` is (restarts, 2 + TOGETHER, n): each point's squared distance to the nearest centre so far, the same with
// the best trial added, and with each of the current trials added.
// stages: centres

constexpr int BLOCK = 1024;
constexpr int TOGETHER = 8;
constexpr int WARPS = BLOCK / WARP;

struct Sums {
  double before, total;
};

// The sum of the values of lower threads, and of all. It needs the whole block.
__device__ inline Sums block_sums(double value) {
  __shared__ double totals[WARPS];
  const auto running = [](double sum) {
    for (int step = 1; step < WARP; step *= 2) {
      const double lower = __shfl_up_sync(ALL_LANES, sum, step);
      if (lane_index() >= step) sum += lower;
    }
    return sum;
  };
  const int warp = threadIdx.x / WARP;
  const double within = running(value), previous = __shfl_up_sync(ALL_LANES, within, 1);
  __syncthreads();
  if (lane_index() == WARP - 1) totals[warp] = within;
  __syncthreads();
  const double across = running(totals[lane_index()]), lower = __shfl_sync(ALL_LANES, across, greater(warp - 1, 0));
  return {(warp ? lower : 0) + (lane_index() ? previous : 0), __shfl_sync(ALL_LANES, across, WARPS - 1)};
}

__device__ inline int block_least(unsigned value) {
  __shared__ unsigned least[WARPS];
  value = warp_least(value);
  __syncthreads();
  if (lane_index() == 0) least[threadIdx.x / WARP] = value;
  __syncthreads();
  return warp_least(least[lane_index()]);
}

extern "C" __global__ void __launch_bounds__(BLOCK)
seed_centres(const float* __restrict__ axes, const float* __restrict__ weights, int n, int d,
             const double* __restrict__ draws, int k, int first_step, int last_step, int trials, float* candidates, float* distances,
             float* __restrict__ centres) {
  __shared__ int picked[TOGETHER];
  distances += (2ll + TOGETHER) * blockIdx.x * n;
  float *closest = distances + first_step % 2 * n, *best = distances + (1 - first_step % 2) * n, *const tried = distances + 2 * n;
  candidates += i64(blockIdx.x) * d * TOGETHER;
  const int share = (n + BLOCK - 1) / BLOCK, first = lesser(int(threadIdx.x) * share, n), last = lesser(first + share, n);
  for (int step = first_step; step < last_step; ++step) {
    const auto odds = [&](int at) { return step ? weights[at] * closest[at] : weights[at]; };
    double own = 0, least = infinity<double>();
    for (int at = first; at < last; ++at) own += odds(at);
    const Sums sums = block_sums(own);
    int chosen = 0;
    for (int done = 0; done < trials; done += TOGETHER) {
      const int count = lesser(trials - done, TOGETHER);
      for (int trial = 0; trial < count; ++trial) {
        const double target = draws[(i64(blockIdx.x) * k + step) * trials + done + trial] * sums.total;
        int at = first;
        for (double sum = sums.before; at < last && (sum += odds(at)) <= target;) ++at;
        const int candidate = block_least(at < last ? at : n - 1);
        if (threadIdx.x == 0) picked[trial] = candidate;
      }
      __syncthreads();
      for (int at = threadIdx.x; at < d * TOGETHER; at += BLOCK)
        candidates[at] = axes[i64(at / TOGETHER) * n + picked[lesser(at % TOGETHER, count - 1)]];
      __syncthreads();

      for (int point = threadIdx.x; point < n; point += BLOCK) {
        float squared[TOGETHER] = {};
#pragma unroll 2
        for (int axis = 0; axis < d; ++axis) {
          const float value = axes[i64(axis) * n + point];
          const Pack<float, TOGETHER> others = reinterpret_cast<const Pack<float, TOGETHER>*>(candidates)[axis];
#pragma unroll
          for (int trial = 0; trial < TOGETHER; ++trial) squared[trial] += (value - others.at[trial]) * (value - others.at[trial]);
        }
        const float before = step ? closest[point] : infinity<float>();
#pragma unroll
        for (int trial = 0; trial < TOGETHER; ++trial) tried[i64(trial) * n + point] = lesser(squared[trial], before);
      }

      int winner = -1;
      for (int trial = 0; trial < count; ++trial) {
        double left = 0;
        for (int point = threadIdx.x; point < n; point += BLOCK) left += weights[point] * tried[i64(trial) * n + point];
        left = block_sums(left).total;
        if (done + trial == 0 || left < least) least = left, winner = trial, chosen = picked[trial];
      }
      if (winner >= 0)
        for (int point = threadIdx.x; point < n; point += BLOCK) best[point] = tried[i64(winner) * n + point];
      __syncthreads();
    }
    float* const stale = closest;
    closest = best, best = stale;
    for (int axis = threadIdx.x; axis < d; axis += BLOCK) centres[(i64(blockIdx.x) * k + step) * d + axis] = axes[i64(axis) * n + chosen];
  }
}
