// The k least values in each row of a row-major matrix, ascending, with ties going to the lower column.
// A warp owns a row, and keeps a sorted list in its registers, an entry to a lane. Few values beat the last of the
// list, so the row streams by at the speed of its loads. Each further 32 of k take another pass over the row.
// instances: Real=float,double

constexpr int IN_FLIGHT = 8;  // loads of one lane
constexpr int NO_COLUMN = 0x7fffffff;

struct Entry {
  Real value;
  int column;

  __device__ bool operator<(const Entry& other) const {
    return value < other.value || (value == other.value && column < other.column);
  }
};

// Values are not NaN. If `own` is 0 or more, row r leaves out the column own + r.
extern "C" __global__ void least_in_rows(const Real* __restrict__ values, i64 rows, int n, int k, i64 own,
                                         int* __restrict__ columns, Real* __restrict__ least) {
  const i64 row = thread_index() / WARP, left_out = own < 0 ? -1 : own + row;
  if (row >= rows) return;
  const int lane = lane_index();
  values += row * n;
  Entry done = {-infinity<Real>(), -1};  // the last of the passes before
  for (int first_place = 0; first_place < k; first_place += WARP) {
    const int last = lesser(WARP, k - first_place) - 1;
    Entry mine = {infinity<Real>(), NO_COLUMN}, limit = mine;
    for (i64 first = 0; first < n; first += IN_FLIGHT * WARP) {
      Real loaded[IN_FLIGHT];
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; ++i) loaded[i] = values[lesser(first + i * WARP + lane, i64(n - 1))];
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; ++i) {
        const i64 start = first + i * WARP, column = start + lane;
        const Entry offered = {loaded[i], int(column)};
        unsigned wanted = __ballot_sync(ALL_LANES, column < n && column != left_out && done < offered && offered < limit);
        if (!wanted) continue;
        for (; wanted; wanted &= wanted - 1) {
          const int source = __ffs(wanted) - 1;
          const Entry next = {__shfl_sync(ALL_LANES, loaded[i], source), int(start + source)};
          const Entry before = {__shfl_up_sync(ALL_LANES, mine.value, 1), __shfl_up_sync(ALL_LANES, mine.column, 1)};
          if (next < mine) mine = lane && next < before ? before : next;
        }
        limit = {__shfl_sync(ALL_LANES, mine.value, last), __shfl_sync(ALL_LANES, mine.column, last)};
      }
    }
    if (lane <= last) columns[row * k + first_place + lane] = mine.column, least[row * k + first_place + lane] = mine.value;
    done = limit;
  }
}
