// Putting the tree's levels in order, and measuring them; backends/interface/merging.py defines them.
// A thread owns a merge, unless it says otherwise. Running sums are taken in a fixed order, and never by subtraction,
// which would lose the faint cuts at the top of the tree.
// stages: tree

constexpr int WAITING_SPAN = 1024;  // merges that a warp counts
constexpr double TINY = 0x1p-1022;

template <class T> struct Sums {
  T through, total;  // of the values up to and with this thread's, and of all
};

// It needs the whole block.
template <class T> __device__ inline Sums<T> block_sums(T value) {
  __shared__ T totals[THREADS / WARP];
#pragma unroll
  for (int step = 1; step < WARP; step *= 2) {
    const T lower = __shfl_up_sync(ALL_LANES, value, step);
    if (lane_index() >= step) value += lower;
  }
  __syncthreads();
  if (lane_index() == WARP - 1) totals[threadIdx.x / WARP] = value;
  __syncthreads();
  Sums<T> sums = {value, 0};
#pragma unroll
  for (int warp = 0; warp < THREADS / WARP; ++warp) {
    if (warp == threadIdx.x / WARP) sums.through += sums.total;
    sums.total += totals[warp];
  }
  return sums;
}

__device__ inline bool is_large(float size, float small, int doublings) { return size >= small / float(1u << doublings); }

// A warp owns a span, and its lane d counts those that are large after d doublings. `counts` is (steps, spans).
extern "C" __global__ void count_large(const float* __restrict__ sizes, i64 n, float small, int steps, i64 spans,
                                       int* __restrict__ counts) {
  const i64 span = thread_index() / WARP;
  if (span >= spans) return;
  int count = 0;
  for (i64 first = span * WAITING_SPAN; first < lesser((span + 1) * WAITING_SPAN, n); first += WARP) {
    const float size = first + lane_index() < n ? sizes[first + lane_index()] : -1;
    for (int doublings = 0; doublings < steps; ++doublings) {
      const int large = __popc(__ballot_sync(ALL_LANES, is_large(size, small, doublings)));
      if (doublings == lane_index()) count += large;
    }
  }
  if (lane_index() < steps) counts[lane_index() * spans + span] = count;
}

// The first place at which count(first) + ... reaches `wanted`, or `end`. Takes the counts before it from `wanted`.
template <class Count> __device__ inline i64 reaching(i64 first, i64 end, int& wanted, Count count) {
  for (; first < end; first += THREADS) {
    const int own = first + threadIdx.x < end ? count(first + threadIdx.x) : 0;
    const Sums<int> sums = block_sums(own);
    const bool falls_short = sums.through < wanted, reached = sums.total >= wanted;
    wanted -= reached ? block_sums(falls_short ? own : 0).total : sums.total;
    if (reached) return first + block_sums(int(falls_short)).total;
  }
  return end;
}

// Block d finds the place of the 2^d-th that is large after d doublings, or n.
extern "C" __global__ void last_placed(const float* __restrict__ sizes, i64 n, float small, i64 spans,
                                       const int* __restrict__ counts, i64* __restrict__ lasts) {
  const int doublings = blockIdx.x;
  int wanted = 1 << doublings;
  const i64 span = reaching(0, spans, wanted, [&](i64 at) { return counts[doublings * spans + at]; });
  const i64 last = reaching(span * WAITING_SPAN, n, wanted, [&](i64 at) { return int(is_large(sizes[at], small, doublings)); });
  if (threadIdx.x == 0) lasts[doublings] = last;
}

extern "C" __global__ void waiting_times(const float* __restrict__ sizes, i64 n, float small, int steps,
                                         const i64* __restrict__ lasts, int* __restrict__ waits) {
  const i64 at = thread_index();
  if (at >= n) return;
  int doublings = 0;
  while (doublings < steps && !(at <= lasts[doublings] && is_large(sizes[at], small, doublings))) ++doublings;
  waits[at] = doublings;
}

// A block owns `span` merges, and leaves running sums that start from 0 there. `totals` is (3, blocks).
extern "C" __global__ void sum_merges(const int* __restrict__ order, i64 n, i64 span, const float* __restrict__ weight,
                                      const float* __restrict__ mass, const float* __restrict__ other_mass,
                                      double* __restrict__ bits, double* __restrict__ cut, double* __restrict__ chance,
                                      double* __restrict__ totals) {
  const double volume = mass[order[0]];
  double* const columns[3] = {bits, cut, chance};
  double before[3] = {};
  for (i64 first = blockIdx.x * span; first < lesser((blockIdx.x + 1) * span, n); first += THREADS) {
    const i64 at = first + threadIdx.x;
    double terms[3] = {};
    if (at > 0 && at < n) {
      const int node = order[at];
      const double ours = mass[node] / volume, theirs = greater(other_mass[node] / volume, TINY), both = ours + theirs;
      terms[0] = ours * log2(both / ours) + theirs * log2(both / theirs), terms[1] = weight[node] / volume, terms[2] = ours * theirs;
    }
#pragma unroll
    for (int column = 0; column < 3; ++column) {
      const Sums<double> sums = block_sums(terms[column]);
      if (at < n) columns[column][at] = before[column] + sums.through;
      before[column] += sums.total;
    }
  }
#pragma unroll
  for (int column = 0; column < 3; ++column)
    if (threadIdx.x == 0) totals[column * gridDim.x + blockIdx.x] = before[column];
}

// With the same blocks, adds what came before each.
extern "C" __global__ void finish_curve(i64 n, i64 span, const double* __restrict__ totals, double* __restrict__ bits,
                                        double* __restrict__ cut, double* __restrict__ chance) {
  double before[3] = {};
#pragma unroll
  for (int column = 0; column < 3; ++column) {
    for (unsigned block = threadIdx.x; block < blockIdx.x; block += THREADS) before[column] += totals[column * gridDim.x + block];
    before[column] = block_sums(before[column]).total;
  }
  for (i64 at = blockIdx.x * span + threadIdx.x; at < lesser((blockIdx.x + 1) * span, n); at += THREADS) {
    const double half_chance = before[2] + chance[at];
    bits[at] += before[0], cut[at] = (before[1] + cut[at]) / greater(half_chance, TINY), chance[at] = 2 * half_chance;
  }
}
