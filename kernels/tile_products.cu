// Offers pairs to shortlists by their squared distance in half precision, |x|^2 + |y|^2 - 2 x.y.
//
// A block owns a tile of 128 x 128 pairs, and each of its four warps a quarter, summed in float32 on the
// tensor cores. Slabs of both sides stream through STAGES buffers in shared memory. When the queries are the
// points, each tile serves its rows and its columns, so half of the tiles are never computed.
// It needs sm_75 or later.

#include "tile_halves.cuh"
#include "tile_instructions.cuh"
#include "tile_shortlists.cuh"

constexpr int BLOCK = SIDE;  // a thread looks up one row and one column
constexpr int STAGES = 3;  // with the two Margins, 53 kB: within sm_75's 64 kB
constexpr int PIECE = 16;    // bytes in one copy, and in one row of a matrix
constexpr int PIECES = DEPTH * sizeof(u16) / PIECE;
constexpr int SLAB_BYTES = SIDE * PIECES * PIECE;
constexpr int STEPS = DEPTH / 16;  // one instruction covers 16 dimensions
constexpr int QUARTER = SIDE / 2;
constexpr int DOWN = QUARTER / 16, ACROSS = QUARTER / 8;  // instructions that cover a quarter
constexpr int STASH = 64;                                 // how many of its sums a thread sifts at once
constexpr float LARGEST = 3e38f;                          // above any distance, below infinity

// What the tile knows of the points along one side.
struct Margin {
  u64 limit[SIDE];
  float norm[SIDE], reach[SIDE];
  int index[SIDE];
};

struct Workspace {
  union {
    u8 slabs[STAGES][2][SLAB_BYTES];
    Pack<float, 4> stash[STASH / 4][BLOCK];
  };
  Margin rows, columns;
};

using Sums = float[DOWN][ACROSS][4];

// Pieces are permuted within their row, so that the eight rows of a matrix lie in different banks.
__device__ inline int piece_offset(int row, int piece) {
  return (row * PIECES + (piece ^ row / (8 / PIECES) % PIECES)) * PIECE;
}

// The slabs of one side of the tile, in turn.
struct Stream {
  const u8* next;
  i64 stride;

  __device__ Stream(const u16* halves, int count, int first)
      : next(reinterpret_cast<const u8*>(halves + i64(first) * DEPTH) + threadIdx.x * PIECE),
        stride(i64(count) * PIECES * PIECE) {}

  __device__ void copy_to(u8* slab) {
    slab += piece_offset(threadIdx.x / PIECES, threadIdx.x % PIECES);
#pragma unroll
    for (int at = 0; at < SLAB_BYTES; at += BLOCK * PIECE) start_copy(slab + at, next + at);
    next += stride;
  }
};

__device__ inline int quarter_row() { return threadIdx.x / WARP / 2 * QUARTER; }
__device__ inline int quarter_column() { return threadIdx.x / WARP % 2 * QUARTER; }

// One step's operands in a warp's registers.
struct Operands {
  unsigned rows[DOWN][4], columns[ACROSS / 2][4];

  __device__ void load(const u8 (&slabs)[2][SLAB_BYTES], int step) {
    const int lane = lane_index();
    const u8* row = slabs[0] + piece_offset(quarter_row() + lane % 16, 2 * step + lane / 16);
    const u8* column = slabs[1] + piece_offset(quarter_column() + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2);
#pragma unroll
    for (int i = 0; i < DOWN; ++i) {
      load_matrices(rows[i], row + i * 16 * PIECES * PIECE);
      load_matrices(columns[i], column + i * 16 * PIECES * PIECE);
    }
  }

  __device__ void multiply(Sums& sums) const {
#pragma unroll
    for (int i = 0; i < DOWN; ++i)
#pragma unroll
      for (int j = 0; j < ACROSS; ++j)
        multiply_add(sums[i][j], rows[i], columns[j / 2][j % 2 * 2], columns[j / 2][j % 2 * 2 + 1]);
  }
};

// A position past the side's end is infinitely far, and a side without limits accepts nothing.
__device__ inline void fill(Margin& margin, int first, int count, const float* norms, const int* order,
                            const u64* limits) {
  const int at = threadIdx.x;
  const bool present = at < count, accepts = present && limits;
  const u64 limit = accepts ? limits[first + at] : 0;
  const float norm = present ? norms[first + at] : infinity<float>();
  const int index = present ? index_at(order, first + at) : 0;
  float reach;
  read_key(limit, 0, reach);
  margin.limit[at] = limit;
  margin.norm[at] = norm;
  margin.reach[at] = accepts ? fminf(reach, LARGEST) : -LARGEST;
  margin.index[at] = index;
}

// Where in the tile a thread's sum belongs, counting through Sums in memory order.
__device__ inline int row_of(int sum) { return quarter_row() + sum / 32 * 16 + sum / 2 % 2 * 8 + lane_index() / 4; }
__device__ inline int column_of(int sum) {
  return quarter_column() + sum / 4 % ACROSS * 8 + lane_index() % 4 * 2 + sum % 2;
}

// Turns STASH of a thread's sums, from `first` on, into distances, and returns a bit for each that either side may
// want. The distances go to shared memory, because `offer` must index the few that pass, and registers cannot be
// indexed.
__device__ inline u64 sift(Workspace& space, const Sums& sums, int first) {
  float column_norm[ACROSS][2], column_reach[ACROSS][2];
#pragma unroll
  for (int at = 0; at < 2 * ACROSS; ++at) {
    const int column = column_of(0) + at / 2 * 8 + at % 2;
    column_norm[at / 2][at % 2] = space.columns.norm[column];
    column_reach[at / 2][at % 2] = space.columns.reach[column];
  }
  u64 passed = 0;
#pragma unroll
  for (int i = 0; i < STASH / 32; ++i) {
    const int row = row_of(0) + (first / 32 + i) * 16;
    const float row_norm[] = {space.rows.norm[row], space.rows.norm[row + 8]};
    const float row_reach[] = {space.rows.reach[row], space.rows.reach[row + 8]};
    unsigned too_far = 0;
#pragma unroll
    for (int j = ACROSS - 1; j >= 0; --j) {
      Pack<float, 4> squared;
#pragma unroll
      for (int at = 3; at >= 0; --at) {
        squared.at[at] = fmaf(-2.f, sums[first / 32 + i][j][at], row_norm[at / 2] + column_norm[j][at % 2]);
        const float room = fmaxf(row_reach[at / 2], column_reach[j][at % 2]) - squared.at[at];
        too_far = __funnelshift_l(__float_as_uint(room), too_far, 1);  // appends the sign
      }
      space.stash[i * ACROSS + j][threadIdx.x] = squared;
    }
    passed |= u64(~too_far) << 32 * i;
  }
  return passed;
}

__device__ inline void offer(const Workspace& space, u64 passed, int first, const Tile& tile,
                             const Shortlists& lists, bool skip_own) {
  for (; passed; passed &= passed - 1) {
    const int at = __ffsll(i64(passed)) - 1, row = row_of(first + at), column = column_of(first + at);
    const int row_index = space.rows.index[row], column_index = space.columns.index[column];
    if (skip_own && row_index == column_index) continue;
    const float squared = space.stash[at / 4][threadIdx.x].at[at % 4];
    const u64 bits = squared > 0 ? key_bits(squared) : 0;
    const u64 to_row = bits | unsigned(column_index), to_column = bits | unsigned(row_index);
    const int row_slot = to_row < space.rows.limit[row] ? lists.reserve(tile.row + row) : -1;
    const int column_slot = to_column < space.columns.limit[column] ? lists.reserve(tile.column + column) : -1;
    if (row_slot >= 0) lists.deliver(tile.row + row, row_slot, to_row);
    if (column_slot >= 0) lists.deliver(tile.column + column, column_slot, to_column);
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK, 2) offer_products(
    const u16* __restrict__ row_halves, const float* __restrict__ row_norms, const int* __restrict__ row_order,
    int row_count, const u16* __restrict__ column_halves, const float* __restrict__ column_norms,
    const int* __restrict__ column_order, int column_count, int slabs, bool symmetric, bool skip_own,
    const i64* __restrict__ bands, int band_count, i64 first_tile, const u64* __restrict__ limits, u64* keys,
    u64* inboxes, int* counts, int width, int capacity) {
  extern __shared__ __align__(16) u8 memory[];
  Workspace& space = *reinterpret_cast<Workspace*>(memory);
  const Tile tile = find_tile<SIDE>(bands, band_count, first_tile + blockIdx.x, symmetric);

  Stream rows(row_halves, row_count, tile.row), columns(column_halves, column_count, tile.column);
  const auto fetch = [&](int slab, int stage) {
    if (slab < slabs) {
      rows.copy_to(space.slabs[stage][0]);
      columns.copy_to(space.slabs[stage][1]);
    }
    close_batch();
  };
#pragma unroll
  for (int slab = 0; slab < STAGES; ++slab) fetch(slab, slab);
  fill(space.rows, tile.row, tile.rows, row_norms, row_order, limits);
  fill(space.columns, tile.column, tile.columns, column_norms, column_order, tile.mirrored ? limits : nullptr);

  // Each step's operands are loaded while the step before is multiplied. So a slab's buffer is free, and is
  // refilled, before its last step.
  Sums sums = {};
  Operands operands[2];
  await_batches<STAGES - 1>();
  __syncthreads();
  operands[0].load(space.slabs[0], 0);
#pragma unroll 1
  for (int slab = 0, stage = 0; slab < slabs; ++slab) {
#pragma unroll
    for (int step = 0; step < STEPS - 1; ++step) {
      operands[(step + 1) % 2].load(space.slabs[stage], step + 1);
      operands[step % 2].multiply(sums);
    }
    await_batches<STAGES - 2>();
    __syncthreads();
    const int freed = stage;
    stage = stage + 1 < STAGES ? stage + 1 : 0;
    if (slab + 1 < slabs) operands[0].load(space.slabs[stage], 0);
    fetch(slab + STAGES, freed);
    operands[1].multiply(sums);
  }

  const Shortlists lists{keys, inboxes, counts, width, capacity};
#pragma unroll
  for (int first = 0; first < DOWN * ACROSS * 4; first += STASH)
    offer(space, sift(space, sums, first), first, tile, lists, skip_own);
}
