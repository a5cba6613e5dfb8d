// LOBPCG's Gram matrix [X P Z]^T [MX MP MZ R LZ] in one pass over the graph, with R and L Z never stored.
// A block owns a span of rows and takes a batch at a time. First a task of row_sums.cuh stages its pack of the five
// blocks. Then a thread owns a tile, one pack by one pack of the result, and `teams` of threads share the batch's rows.
// Tiles below the diagonal and those of X^T L Z are left out. Blocks are at most 5 packs wide, or the tiles would
// outnumber the threads. A span's sum is short enough for float32; a second launch adds the spans in float64.
// stages: eigenvectors
// instances: Real=float,double
constexpr int PACK = 4;
#include "row_sums.cuh"

constexpr int RESIDENT = sizeof(Real) == 4 ? BUSY_RESIDENT : 1;
constexpr int TILE = PACK * PACK;

struct Tile {
  int down, across;  // in packs

  __device__ Tile(int number, int packs) : down(0) {
    for (int count; number >= (count = (down < packs ? 4 : 5) * packs - down); ++down) number -= count;
    across = down + number;
  }
};

// Null `values` stand for R = 0. `parts` is (blocks, teams, tiles, TILE).
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
project_spans(const i64* __restrict__ indptr, const int* __restrict__ indices, const Real* __restrict__ weights, i64 n,
              int packs, int lanes, const Real* __restrict__ stack, const Real* __restrict__ mass,
              const Real* __restrict__ values, int span, int tiles, Real* __restrict__ parts, const int* __restrict__ skip) {
  __shared__ Columns staged[5 * THREADS];
  if (skip && *skip) return;
  const Columns *const x = packed(stack), *const p = x + n * packs, *const z = p + n * packs;
  const int batch = THREADS / lanes / packs, teams = THREADS / tiles, team = threadIdx.x / tiles;
  const Tile tile(threadIdx.x % tiles, packs);
  const int last = int(lesser(i64(blockIdx.x + 1) * span, n));
  Columns sums[PACK] = {};
#pragma unroll 1
  for (int first = blockIdx.x * span; first < last; first += batch) {
    const int rows = lesser(batch, last - first);
    const Tasks tasks = {i64(first) * packs, i64(first + rows) * packs, packs, lanes};
    const Task task(tasks, threadIdx.x);
    // row_sum's barrier also keeps this batch from being staged before the last one has been summed.
    const auto products = row_sum<2 * PACK>(indptr, tasks, task, [&](const Task& task) {
      return [&, pack = task.pack, own_x = x[task.number], own_z = z[task.number]](i64 entry, Real* sum) {
        const Real weight = weights[entry];
        const i64 other = i64(indices[entry]) * packs + pack;
        const Columns other_x = x[other], other_z = z[other];
#pragma unroll
        for (int c = 0; c < PACK; ++c) {
          sum[c] += weight * (own_x.at[c] - other_x.at[c]);
          sum[PACK + c] += weight * (own_z.at[c] - other_z.at[c]);
        }
      };
    });
    if (task.writes()) {
      // X, P and Z are multiplied by the root of the mass, and R and L Z divided, so no tile needs a weight.
      const Real root = sqrt(mass[task.row]), inverse = 1 / root;
      const Columns value = values ? packed(values)[task.pack] : Columns{};
      Columns five[5] = {x[task.number], p[task.number], z[task.number]};
#pragma unroll
      for (int c = 0; c < PACK; ++c) {
        five[0].at[c] *= root, five[1].at[c] *= root, five[2].at[c] *= root;
        five[3].at[c] = values ? products.at[c] * inverse - value.at[c] * five[0].at[c] : 0;
        five[4].at[c] = products.at[PACK + c] * inverse;
      }
#pragma unroll
      for (int block = 0; block < 5; ++block) staged[((task.row - first) * 5 + block) * packs + task.pack] = five[block];
    }
    __syncthreads();
    if (team >= teams) continue;
#pragma unroll 2
    for (int row = team; row < rows; row += teams) {
      const Columns a = staged[row * 5 * packs + tile.down], b = staged[row * 5 * packs + tile.across];
#pragma unroll
      for (int r = 0; r < PACK; ++r)
#pragma unroll
        for (int c = 0; c < PACK; ++c) sums[r].at[c] += a.at[r] * b.at[c];
    }
  }
  if (team >= teams) return;
#pragma unroll
  for (int r = 0; r < PACK; ++r) packed(parts)[(i64(blockIdx.x) * teams * tiles + threadIdx.x) * PACK + r] = sums[r];
}

// A block owns a tile, and adds its `count` parts in a fixed order.
constexpr int ADDERS = 1024;

extern "C" __global__ void __launch_bounds__(ADDERS)
add_tiles(const Real* __restrict__ parts, int count, int packs, double* __restrict__ gram, const int* __restrict__ skip) {
  __shared__ double sums[ADDERS / WARP][TILE];
  if (skip && *skip) return;
  const int at = threadIdx.x % TILE, width = 5 * packs * PACK;
  double sum = 0;
#pragma unroll 8
  for (i64 part = threadIdx.x / TILE; part < count; part += ADDERS / TILE) sum += parts[(part * gridDim.x + blockIdx.x) * TILE + at];
  sum += __shfl_xor_sync(ALL_LANES, sum, TILE);
  if (lane_index() < TILE) sums[threadIdx.x / WARP][at] = sum;
  __syncthreads();
  if (threadIdx.x >= TILE) return;
  for (int warp = 1; warp < ADDERS / WARP; ++warp) sum += sums[warp][at];
  const Tile tile(blockIdx.x, packs);
  const int row = tile.down * PACK + at / PACK, column = tile.across * PACK + at % PACK;
  gram[row * width + column] = sum;
  if (tile.down < tile.across && tile.across < 3 * packs) gram[column * width + row] = sum;
  if (tile.down < packs && tile.across / packs == 3) gram[row * width + column + packs * PACK] = 0;
}
