// Everything around the tiles of a search: rounding the points, keeping the shortlists, ranking the
// candidates by their exact distances, and finding the queries whose answer is in doubt.
// A warp owns a point or a query, except where a kernel says otherwise.
//
// instances: Real=float,double

#include "pooling.cuh"
#include "tile_halves.cuh"
#include "tile_instructions.cuh"
#include "tile_shortlists.cuh"

constexpr float LARGEST_HALF = 65504;
constexpr float SMALL_HALF_ERROR = 0x1p-25f;  // half of the spacing of the smallest halves
constexpr float SUM_ERROR = 0x1p-23f;         // per term: tensor cores truncate, so twice float32's usual
constexpr int EXTRA_TERMS = 32;  // added to the dimensions, for rounding in the norms and the final sum
constexpr int TOGETHER = 4;                   // candidates whose loads are in flight at once

__device__ inline i64 warp_index() { return thread_index() / WARP; }

// A permutation by a stride that shares no factor with the count. A thread owns a position.
extern "C" __global__ void scatter_order(int count, i64 stride, int* order) {
  const i64 position = thread_index();
  if (position < count) order[position] = int(position * stride % count);
}

// Rounds the points to half precision. Clamping to its range never lengthens a distance, so lower bounds survive it.
// `rounding` gathers the largest ratio of a point's rounding error to its norm, as a float's bits.
extern "C" __global__ void halve(const Real* __restrict__ points, int dimensions, const int* __restrict__ order,
                                 int count, int slabs, u16* __restrict__ halves, float* __restrict__ norms,
                                 unsigned* rounding) {
  const i64 position = warp_index();
  if (position < SIDE)
    for (int at = lane_index(); at < DEPTH; at += WARP) halves[(i64(slabs) * count + position) * DEPTH + at] = 0;
  if (position >= count) return;
  const Real* point = points + i64(index_at(order, position)) * dimensions;
  float norm = 0, error = 0;
#pragma unroll 4
  for (int at = lane_index(); at < slabs * DEPTH; at += WARP) {
    const Real value = at < dimensions ? lesser<Real>(greater<Real>(point[at], -LARGEST_HALF), LARGEST_HALF) : 0;
    const u16 half = to_half(float(value));
    const float rounded = from_half(half), lost = float(value - rounded);
    halves[(i64(at / DEPTH) * count + position) * DEPTH + at % DEPTH] = half;
    norm += rounded * rounded;
    error += lost * lost;
  }
  norm = warp_sum(norm);
  error = sqrtf(warp_sum(error)) - SMALL_HALF_ERROR * sqrtf(float(dimensions));
  if (lane_index()) return;
  norms[position] = norm;
  if (error > 0 && norm > 0) raise_to(rounding, __float_as_uint(error * rsqrtf(norm)));
}

extern "C" __global__ void clear_shortlists(int queries, int width, u64* keys, u64* limits, int* counts) {
  const i64 query = warp_index();
  if (query >= queries) return;
  for (int place = lane_index(); place < width; place += WARP) keys[query * width + place] = NO_KEY;
  if (lane_index()) return;
  limits[query] = NO_KEY;
  counts[query] = 0;
}

// Merges each inbox with its shortlist into `merged`. A key's place is the number of keys below it. Counting those is
// quadratic, so a binary search first finds the last listed key that can stay, and the inbox drops all keys above it.
// The query's limit falls to its `rank`-th key.
extern "C" __global__ void merge_inboxes(int queries, u64* __restrict__ merged, u64* __restrict__ limits,
                                         const u64* __restrict__ keys, u64* inboxes, int* counts, int width,
                                         int capacity, int rank) {
  const i64 query = warp_index();
  if (query >= queries) return;
  const u64* const list = keys + query * width;
  u64* const inbox = inboxes + query * capacity;
  const int arrived = lesser(counts[query], capacity);
  __syncwarp();
  if (!lane_index()) counts[query] = 0;
  const int listed = 1 + int(first_not(greater(width - 1 - arrived, 0), width - 1, [&](i64 place) {
    int below = 0;
    for (int at = lane_index(); at < arrived; at += WARP) below += inbox[at] < list[place];
    return place + 1 + warp_sum(below) < width;
  }));
  int kept = 0;
  for (int at = lane_index(); at - lane_index() < arrived; at += WARP) {
    const u64 key = at < arrived ? inbox[at] : NO_KEY;
    const unsigned staying = __ballot_sync(ALL_LANES, key < list[listed - 1]);
    __syncwarp();
    if (staying >> lane_index() & 1) inbox[kept + __popc(staying & ((1u << lane_index()) - 1))] = key;
    kept += __popc(staying);
  }
  __syncwarp();
  for (int at = lane_index(); at < listed + kept; at += WARP) {
    const u64 key = at < listed ? list[at] : inbox[at - listed];
    int place = at < listed ? at : int(first_not(0, listed, [&](i64 other) { return list[other] < key; }));
#pragma unroll 8
    for (int other = 0; other < kept; ++other) place += inbox[other] < key;
    if (place < width) merged[query * width + place] = key;
    if (place == rank - 1) limits[query] = lesser(limits[query], key);
  }
}

// A lower bound on a point's true squared distance from a query, given its key from the tensor cores. The key is the
// distance between the rounded points but for the error of the sum, and rounding moved each point by a known share of
// its norm. The other point's norm is at most the query's plus their distance.
struct LowerBound {
  float length, rounding;
  int dimensions;

  __device__ float operator()(u64 key) const {
    float squared;
    read_key(key, 0, squared);
    const float other = length + sqrtf(squared);
    squared -= (dimensions + EXTRA_TERMS) * SUM_ERROR * (length * length + other * other);
    const float moved = rounding * (length + other) + 2 * SMALL_HALF_ERROR * sqrtf(float(dimensions));
    const float distance = fmaxf(sqrtf(fmaxf(squared, 0)) - moved, 0);
    return distance * distance;
  }
};

// Measures up to TOGETHER candidates into `squared`, and returns the largest of their distances.
__device__ inline Real measure(const Real* query, const Real* points, int dimensions, const u64* candidates,
                               int count, u64 index_mask, Real* squared) {
  const Real* point[TOGETHER];
  Real sum[TOGETHER] = {}, farthest = 0;
#pragma unroll
  for (int i = 0; i < TOGETHER; ++i) point[i] = points + (candidates[lesser(i, count - 1)] & index_mask) * dimensions;
#pragma unroll 4
  for (int at = lane_index(); at < dimensions; at += WARP) {
    const Real value = query[at];
#pragma unroll
    for (int i = 0; i < TOGETHER; ++i) {
      const Real difference = value - point[i][at];
      sum[i] = fma(difference, difference, sum[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < TOGETHER; ++i) {
    sum[i] = warp_sum(sum[i]);
    if (lane_index() == i && i < count) squared[i] = sum[i];
    farthest = greater(farthest, sum[i]);
  }
  return farthest;
}

// Writes each query's k nearest candidates, ties going to the lower index; `measured` is scratch.
// With `norms`, the keys are from the tensor cores, and a query is in doubt if a point that missed its
// shortlist, and so is past its limit, could be within `certainty` times the k-th squared distance. If all the spare
// candidates are within `tie` times that distance, `tied_certainty` is enough. `doubts` counts these by cell.
extern "C" __global__ void rank_candidates(
    i64 first_block, const Real* __restrict__ queries, const int* __restrict__ order, int count, const Real* __restrict__ points,
    int dimensions, const u64* __restrict__ keys, int width, u64 index_mask, Real* measured, int k,
    int* __restrict__ indices, Real* __restrict__ squared, const float* __restrict__ norms,
    const unsigned* __restrict__ rounding, const u64* __restrict__ limits, float certainty, Real tie,
    float tied_certainty, const int* __restrict__ cells, bool* in_doubt, int* doubts) {
  const i64 position = first_block * (THREADS / WARP) + warp_index();
  if (position >= count) return;
  const i64 query = index_at(order, position);
  keys += position * width;
  measured += position * width;
  int listed = 0;
  for (int place = lane_index(); place < width; place += WARP) listed += keys[place] != NO_KEY;
  listed = warp_sum(listed);
  const auto settle = [&](bool doubtful) {
    in_doubt[position] = doubtful;
    if (doubtful) atomicAdd(doubts + (cells ? cells[query] : 0), 1);
  };
  if (listed < k) {  // only after a limit that fell too early
    if (!lane_index()) settle(true);
    return;
  }

  const LowerBound bound{norms ? sqrtf(norms[position]) : 0, norms ? __uint_as_float(*rounding) : 0, dimensions};
  int done = 0;
  for (Real enough = 0; done < listed && !(norms && done >= k && bound(keys[done]) > enough);) {
    const int batch = lesser(TOGETHER, (done < k ? k : listed) - done);
    const Real farthest =
        measure(queries + query * dimensions, points, dimensions, keys + done, batch, index_mask, measured + done);
    if (done < k) enough = greater(enough, farthest);
    done += batch;
  }
  __syncwarp();

  for (int at = lane_index(); at < done; at += WARP) {
    const Real mine = measured[at];
    const int index = int(keys[at] & index_mask);
    int place = 0;
    for (int other = 0; other < done; ++other)
      place += measured[other] < mine || (measured[other] == mine && int(keys[other] & index_mask) < index);
    if (place >= k) continue;
    indices[query * k + place] = index;
    squared[query * k + place] = mine;
    if (place < k - 1 || !norms) continue;
    bool tied = done == width;
    for (int other = 0; tied && other < done; ++other) tied = measured[other] <= tie * mine;
    const u64 limit = limits[position];
    settle(limit != NO_KEY && mine > 0 && bound(limit) <= (tied ? tied_certainty : certainty) * mine);
  }
}

// Lists the queries in doubt, cell by cell from `cursors` on. A thread owns a position. The order within
// a cell varies from run to run, and no result depends on it.
extern "C" __global__ void list_doubts(const bool* in_doubt, const int* order, int count, const int* cells,
                                       int* cursors, int* listed) {
  const i64 position = thread_index();
  if (position >= count || !in_doubt[position]) return;
  const int query = index_at(order, position);
  listed[atomicAdd(cursors + (cells ? cells[query] : 0), 1)] = query;
}
