// Squared distances by subtraction, in the points' own type: for the queries that half precision leaves in
// doubt, for GPUs without tensor cores, for all pairs of a few points, and for the pairs within a radius.
//
// A block owns a tile of 64 x 64 pairs and a thread 4 x 4 of them. Each sum runs through the dimensions in
// order, so a pair has the same distance from either end.
//
// instances: Real=float,double

#include "tile_shortlists.cuh"

constexpr int SIDE = 64;
constexpr int OWNED = 4;              // rows, and columns, of one thread
constexpr int TEAM = SIDE / OWNED;    // threads that share their rows: half a warp
constexpr int DEPTH = THREADS / TEAM; // dimensions in shared memory at once
static_assert(TEAM * TEAM == THREADS);

using Run = Pack<Real, OWNED>;
using Distances = Real[OWNED][OWNED];

__device__ inline int first_row() { return threadIdx.x / TEAM * OWNED; }
__device__ inline int first_column() { return threadIdx.x % TEAM * OWNED; }

// A thread's part in loading one side of a tile: one dimension of OWNED points at a time.
struct Loader {
  const Real* point[OWNED];
  int dimensions;

  // The last point stands in for those past the end.
  __device__ Loader(const Real* points, int dimensions, const int* order, int first, int count)
      : dimensions(dimensions) {
#pragma unroll
    for (int i = 0; i < OWNED; ++i)
      point[i] = points + i64(index_at(order, first + lesser(first_row() + i, count - 1))) * dimensions;
  }

  __device__ Run read(int first_dimension) const {
    const int at = first_dimension + threadIdx.x % TEAM;
    Run run;
#pragma unroll
    for (int i = 0; i < OWNED; ++i) run.at[i] = at < dimensions ? point[i][at] : 0;
    return run;
  }
};

// Needs the whole block.
__device__ inline void subtract(const Loader& rows, const Loader& columns, Distances& squared) {
  __shared__ Run row_slab[DEPTH][TEAM + 1], column_slab[DEPTH][TEAM + 1];  // padded against bank conflicts
  const int team = threadIdx.x / TEAM, member = threadIdx.x % TEAM;
  Run next_rows = rows.read(0), next_columns = columns.read(0);
  for (int first = 0; first < rows.dimensions; first += DEPTH) {
    __syncthreads();
    row_slab[member][team] = next_rows;
    column_slab[member][team] = next_columns;
    __syncthreads();
    next_rows = rows.read(first + DEPTH);
    next_columns = columns.read(first + DEPTH);
    const int depth = lesser(DEPTH, rows.dimensions - first);
#pragma unroll 1
    for (int pair = 0; pair < depth; pair += 2)
#pragma unroll
      for (int at = 0; at < 2; ++at) {
        const Run row = row_slab[pair + at][team], column = column_slab[pair + at][member];
#pragma unroll
        for (int i = 0; i < OWNED; ++i)
#pragma unroll
          for (int j = 0; j < OWNED; ++j) {
            const Real difference = row.at[i] - column.at[j];
            squared[i][j] = fma(difference, difference, squared[i][j]);
          }
      }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) offer_differences(
    const Real* queries, const int* row_order, const Real* points, const int* column_order, int dimensions,
    u64 index_mask, bool skip_own, const i64* bands, int band_count, i64 first_tile, const u64* limits, u64* keys,
    u64* inboxes, int* counts, int width, int capacity) {
  const Tile tile = find_tile<SIDE>(bands, band_count, first_tile + blockIdx.x, false);
  Distances squared = {};
  subtract(Loader(queries, dimensions, row_order, tile.row, tile.rows),
           Loader(points, dimensions, column_order, tile.column, tile.columns), squared);
  const Shortlists lists{keys, inboxes, counts, width, capacity};
#pragma unroll
  for (int i = 0; i < OWNED; ++i) {
    if (first_row() + i >= tile.rows) return;
    const int row = tile.row + first_row() + i, own = skip_own ? index_at(row_order, row) : -1;
    const u64 limit = limits[row];
#pragma unroll 1
    for (int j = 0; j < OWNED && first_column() + j < tile.columns; ++j) {
      const Real value = j == 0 ? squared[i][0] : j == 1 ? squared[i][1] : j == 2 ? squared[i][2] : squared[i][3];
      const u64 bits = key_bits(value) & ~index_mask;
      if (bits > limit) continue;
      const int index = index_at(column_order, tile.column + first_column() + j);
      if (index != own && (bits | index) < limit) lists.deliver(row, lists.reserve(row), bits | index);
    }
  }
}

// Every distance, row-major. Block (r, s) owns the r-th tile of queries and the s-th of points.
extern "C" __global__ void __launch_bounds__(THREADS) all_pairs(
    const Real* queries, int query_count, const Real* points, int point_count, int dimensions, Real* distances) {
  const int top = blockIdx.x * SIDE, height = lesser(SIDE, query_count - top);
  const int left = blockIdx.y * SIDE, breadth = lesser(SIDE, point_count - left);
  Distances squared = {};
  subtract(Loader(queries, dimensions, nullptr, top, height), Loader(points, dimensions, nullptr, left, breadth), squared);
#pragma unroll
  for (int i = 0; i < OWNED; ++i)
#pragma unroll
    for (int j = 0; j < OWNED; ++j)
      if (first_row() + i < height && first_column() + j < breadth)
        distances[i64(top + first_row() + i) * point_count + left + first_column() + j] = squared[i][j];
}

// A block walks one run of `span` points for one tile of queries. `totals` has a zero and
// then an entry for each query and run. Without `columns` the pairs within the radius are counted into it;
// with them it holds the running sum of those counts, and the pairs are written.
extern "C" __global__ void __launch_bounds__(THREADS) pairs_within(
    i64 first_block, const Real* queries, int query_count, const Real* points, int point_count, int dimensions, int span,
    Real squared_radius, bool skip_own, i64* totals, int* columns, Real* weights) {
  const int down = (query_count - 1) / SIDE + 1, runs = greater(point_count - 1, 0) / span + 1;
  const int run = int((first_block + blockIdx.x) / down), top = int((first_block + blockIdx.x) % down) * SIDE;
  const int height = lesser(SIDE, query_count - top);
  const Loader rows(queries, dimensions, nullptr, top, height);
  const unsigned team = 0xffffu << (lane_index() & TEAM), before = team & ((1u << lane_index()) - 1);
  totals += i64(top + first_row()) * runs + run;
  i64 cursor[OWNED];
#pragma unroll
  for (int i = 0; i < OWNED; ++i) cursor[i] = columns && first_row() + i < height ? totals[i * runs] : 0;

  const i64 stop = lesser<i64>(point_count, i64(run + 1) * span);
  for (i64 left = i64(run) * span; left < stop; left += SIDE) {
    const int breadth = int(lesser<i64>(SIDE, stop - left));
    Distances squared = {};
    subtract(rows, Loader(points, dimensions, nullptr, int(left), breadth), squared);
#pragma unroll
    for (int i = 0; i < OWNED; ++i) {
      bool inside[OWNED];
      i64 entry = cursor[i];
#pragma unroll
      for (int j = 0; j < OWNED; ++j) {
        inside[j] = squared[i][j] <= squared_radius && first_row() + i < height && first_column() + j < breadth &&
                    !(skip_own && top + first_row() + i == left + first_column() + j);
        const unsigned votes = __ballot_sync(ALL_LANES, inside[j]);
        entry += __popc(votes & before);
        cursor[i] += __popc(votes & team);
      }
#pragma unroll
      for (int j = 0; j < OWNED; ++j)
        if (columns && inside[j]) {
          columns[entry] = int(left) + first_column() + j;
          weights[entry++] = squared[i][j];
        }
    }
  }
#pragma unroll
  for (int i = 0; i < OWNED; ++i)
    if (!columns && !first_column() && first_row() + i < height) totals[i * runs + 1] = cursor[i];
}
