// Lloyd's algorithm for several restarts at once, on row-major float32 points, with three phases to a step.
// A task is a span of points for one restart, taken THREADS at a time. First a thread finds one point's nearest centre.
// Then each of `teams` sums a stretch of those points, a thread to a column, into a float64 table of its own:
// (k, d + 2), the last columns being weight and inertia. No two threads add to one value, so the order is fixed.
// stages: centres
#include "phases.cuh"

constexpr int DEPTH = 16;    // dimensions staged at a time
constexpr int CENTRES = 16;  // whose distances a thread holds in registers

__device__ __forceinline__ void assign_and_sum(const float* __restrict__ points, const float* __restrict__ weights, int n,
                                               int d, const float* centres, int k, int teams, int* labels, float* squared,
                                               double* tables) {
  __shared__ float staged[THREADS][DEPTH + 1], distances[THREADS];
  __shared__ Pack<float, CENTRES> staged_centres[DEPTH];
  __shared__ int nearest[THREADS];
  const int columns = d + 2, stretch = THREADS / teams;
  const i64 table_size = i64(k) * columns;
#pragma unroll 1
  for (i64 at = threadIdx.x; at < teams * table_size; at += THREADS) tables[at] = 0;

  for (i64 first = 0; first < n; first += THREADS) {
    const int count = int(lesser(n - first, i64(THREADS)));
    float least = infinity<float>();
    int label = 0;
    for (int base = 0; base < k; base += CENTRES) {
      float sums[CENTRES] = {};
      for (int start = 0; start < d; start += DEPTH) {
        const int depth = lesser(d - start, DEPTH), axis = block_thread() % DEPTH, row = block_thread() / DEPTH;
        __syncthreads();
        if (axis < depth) {
          staged_centres[axis].at[row] = centres[i64(lesser(base + row, k - 1)) * d + start + axis];
#pragma unroll
          for (int at = row; at < THREADS; at += THREADS / DEPTH)
            staged[at][axis] = at < count ? points[(first + at) * d + start + axis] : 0;
        }
        __syncthreads();
        for (int along = 0; along < depth; ++along) {
          const Pack<float, CENTRES> others = staged_centres[along];
#pragma unroll
          for (int c = 0; c < CENTRES; ++c) {
            const float apart = staged[threadIdx.x][along] - others.at[c];
            sums[c] += apart * apart;
          }
        }
      }
#pragma unroll
      for (int c = 0; c < CENTRES; ++c)
        if (sums[c] < least) least = sums[c], label = base + c;  // spare places repeat the last centre, and never win
    }
    nearest[threadIdx.x] = label, distances[threadIdx.x] = least;
    if (threadIdx.x < count) labels[first + threadIdx.x] = label, squared[first + threadIdx.x] = least;
    __syncthreads();

    // Points in spatial order come in long runs of one label, and a run costs the table one update.
    for (int task = threadIdx.x; task < teams * columns; task += THREADS) {
      const int team = task / columns, column = task % columns, end = lesser((team + 1) * stretch, count);
      double sum = 0;
      for (int at = team * stretch; at < end; ++at) {
        const float value = column > d ? distances[at] : column == d ? 1 : d <= DEPTH ? staged[at][column] : points[(first + at) * d + column];
        sum += weights ? double(weights[first + at]) * value : value;
        if (at + 1 < end && nearest[at + 1] == nearest[at]) continue;
        tables[team * table_size + i64(nearest[at]) * columns + column] += sum;
        sum = 0;
      }
    }
  }
}

// A warp owns one column of one centre of one restart, and adds it up over the restart's `count` tables.
__device__ __forceinline__ void finish_mean(i64 warp, const double* tables, int count, int restarts, int k, int d,
                                            const float* centres, float* means, double* totals) {
  const int columns = d + 2, column = warp % columns;
  const i64 centre = warp / columns;
  if (centre >= i64(restarts) * k) return;
  const double* const row = tables + (centre / k * count * k + centre % k) * columns;
  double sum = 0, weight = 0;
#pragma unroll 4
  for (i64 table = lane_index(); table < count; table += WARP)
    sum += row[table * k * columns + column], weight += row[table * k * columns + d];
  sum = warp_sum(sum), weight = warp_sum(weight);
  if (lane_index()) return;
  if (column >= d) totals[centre * 2 + column - d] = sum;
  else means[centre * d + column] = weight > 0 ? float(sum / weight) : centres[centre * d + column];
}

// The stopping rule of `lloyd` in labels/kmeans.py. `inertias` is (2, restarts): of this step, and of the one before.
__device__ __forceinline__ bool any_unsettled(const double* totals, int restarts, int k, bool first, double settled,
                                              double hope, double* inertias) {
#pragma unroll 1
  for (int restart = block_thread() / WARP; restart < restarts; restart += THREADS / WARP) {
    double sum = 0;
#pragma unroll 1
    for (int centre = lane_index(); centre < k; centre += WARP) sum += totals[(i64(restart) * k + centre) * 2 + 1];
    sum = warp_sum(sum);
    if (lane_index() == 0) inertias[restarts + restart] = first ? sum : inertias[restart], inertias[restart] = sum;
  }
  __syncthreads();
  double least = infinity<double>();
#pragma unroll 1
  for (int restart = lane_index(); restart < restarts; restart += WARP) least = lesser(least, inertias[restart]);
  least = warp_min(least);
  bool unsettled = first;
#pragma unroll 1
  for (int restart = block_thread(); restart < restarts; restart += THREADS) {
    const double before = inertias[restarts + restart], gain = before - inertias[restart];
    unsettled |= gain > settled * before && inertias[restart] - hope * gain <= least;
  }
  return __syncthreads_or(unsettled);
}

// Step s writes means[s % 2], which the next one uses. `totals` is (restarts, k, 2), and then the count of steps taken,
// which is negative if the launch paused at `last_step`. The next launch goes on from there, with the same arrays.
// `tables` has room for `any_unsettled` after the tables.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
lloyd(u64* tallies, const float* __restrict__ points, const float* __restrict__ weights, i64 n, int d, const float* centres,
      int restarts, int k, int span, int spans, int teams, int first_step, int last_step, int most_steps, double settled,
      double hope, int* labels, float* squared, double* tables, float* means, double* totals) {
  Phases phases(tallies);
  const i64 tables_size = i64(teams) * k * (d + 2), means_size = i64(restarts) * k * d;
  int step = first_step;
#pragma unroll 1
  while (true) {
    const auto used = [&] { return step ? means + (step - 1) % 2 * means_size : centres; };
    phases.tasks(restarts * spans, [&](unsigned task) {
      const i64 restart = task / spans, first = i64(task % spans) * span;
      assign_and_sum(points + first * d, weights ? weights + first : nullptr, int(lesser(n - first, i64(span))), d,
                     used() + restart * k * d, k, teams, labels + restart * n + first, squared + restart * n + first,
                     tables + task * tables_size);
    });
    phases.tiles(i64(restarts) * k * (d + 2) * WARP, [&](i64 first) {
      finish_mean((first + block_thread()) / WARP, tables, spans * teams, restarts, k, d, used(), means + step % 2 * means_size, totals);
    });
    if (++step == most_steps) break;
    phases.tasks(1, [&](unsigned) {
      const bool unsettled = any_unsettled(totals, restarts, k, step == 1, settled, hope, tables + restarts * spans * tables_size);
      if (threadIdx.x == 0) phases.tally->sum = unsettled;
    });
    if (!phases.last().sum) break;
    if (step == last_step) {
      step = -step;
      break;
    }
  }
  if (reports()) totals[i64(restarts) * k * 2] = step;
}
