// What the two tiled searches share: which tile a block computes, and how it offers pairs to shortlists.
//
// Each query has a shortlist of its `width` smallest keys, ascending. A key is a squared distance in the
// high bits and a point's index in the low bits, so keys are distinct and a shortlist does not depend on
// the order of the offers. The search runs in passes. In a pass, any block may drop a key that is under the
// query's `limit` into its inbox; between passes the inboxes are merged into the shortlists.

constexpr u64 NO_KEY = ~0ull;

// The bits of a number that is not negative sort as the number does.
__device__ inline u64 key_bits(float squared) { return u64(__float_as_uint(squared)) << 32; }
__device__ inline u64 key_bits(double squared) { return u64(__double_as_longlong(squared)) << 1; }

// The largest distance that a key up to this one can stand for. For NO_KEY it is a NaN.
__device__ inline void read_key(u64 key, u64, float& squared) { squared = __uint_as_float(unsigned(key >> 32)); }
__device__ inline void read_key(u64 key, u64 index_mask, double& squared) {
  squared = __longlong_as_double(i64((key | index_mask) >> 1));
}

struct Shortlists {
  u64* keys;     // (queries, width)
  u64* inboxes;  // (queries, capacity)
  int* counts;   // (queries,) how many keys were sent to each inbox in this pass
  int width, capacity;

  // An offer is `reserve` and then `deliver`, so that a thread can have several atomics in flight.
  __device__ int reserve(int query) const { return atomicAdd(counts + query, 1); }

  __device__ void deliver(int query, int slot, u64 key) const {
    if (slot < capacity) inboxes[i64(query) * capacity + slot] = key;
    else insert(keys + i64(query) * width, key);
  }

  // Inserts straight into the shortlist, when the inbox is full. Each place keeps the least key to reach it and passes
  // the other on, which leaves the list sorted however the threads interleave.
  __device__ void insert(u64* list, u64 key) const {
    if (atomicMin(list + width - 1, NO_KEY) < key) return;  // an atomic read
#pragma unroll 1
    for (int place = 0; place < width && key != NO_KEY; ++place) key = greater(key, atomicMin(list + place, key));
  }
};

// A rectangle of pairs is cut into tiles, and a band is some of its wrapped diagonals: row tile r meets the
// column tiles r + shift, for `shifts` values from `first_shift` on. Tiles are numbered through all bands.
struct Band {
  i64 first_tile, row_start, row_stop, column_start, column_stop, first_shift, shifts;
};

struct Tile {
  int row, rows, column, columns;  // the first position and the count on each side
  bool mirrored;                   // whether the columns are queries too, to which the rows are offered
};

// Consecutive blocks stay within this many row tiles, so that most of what they load is in the L2 cache.
constexpr int ROWS_TOGETHER = 16;

template <int SIDE> __device__ inline Tile find_tile(const i64* table, int count, i64 tile, bool symmetric) {
  const Band* bands = reinterpret_cast<const Band*>(table);
  int low = 0;
  for (int high = count; high - low > 1;) {
    const int middle = (low + high) / 2;
    if (bands[middle].first_tile <= tile) low = middle;
    else high = middle;
  }
  const Band band = bands[low];
  const unsigned down = unsigned(band.row_stop - band.row_start + SIDE - 1) / SIDE;
  const unsigned across = unsigned(band.column_stop - band.column_start + SIDE - 1) / SIDE;
  const i64 within = tile - band.first_tile, strip = ROWS_TOGETHER * band.shifts;
  const unsigned top = unsigned(within / strip) * ROWS_TOGETHER, rest = unsigned(within % strip);
  const unsigned height = lesser<unsigned>(ROWS_TOGETHER, down - top);
  const unsigned row_tile = top + rest % height, shift = unsigned(band.first_shift) + rest / height;
  const int row = int(band.row_start) + row_tile * SIDE;
  const int column = int(band.column_start) + (row_tile + shift) % across * SIDE;
  // In a square on the diagonal, these two shifts are their own mirror images.
  const bool own_mirror = band.row_start == band.column_start && (shift == 0 || 2 * shift == across);
  return {row, lesser(SIDE, int(band.row_stop) - row), column, lesser(SIDE, int(band.column_stop) - column),
          symmetric && !own_mirror};
}

// The index of the point at a position in the search's order.
__device__ inline int index_at(const int* order, i64 position) { return order ? order[position] : int(position); }
