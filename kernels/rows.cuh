// Kernels that build graphs give each row to ROW_LANES adjacent lanes, so each load fills a 32-byte sector.

constexpr int ROW_LANES = 8;

// This lane's share of a CSR row: for (i64 entry = row.first; entry < row.end; entry += ROW_LANES).
// Lanes past the last row get an empty one, and can stay for the warp's collectives.
struct Row {
  i64 index, first = 0, end = 0;
  bool exists, leads;  // one lane leads each row that exists

  __device__ Row(const i64* indptr, i64 n) : Row(indptr, thread_index() / ROW_LANES, thread_index() / ROW_LANES < n) {}
  __device__ Row(const i64* indptr, i64 index, bool exists) : index(index), exists(exists) {
    leads = exists && threadIdx.x % ROW_LANES == 0;
    if (exists) first = indptr[index] + threadIdx.x % ROW_LANES, end = indptr[index + 1];
  }
};

// Entries sort by row and then by column.
__device__ inline u64 entry_key(int row, int column) { return u64(row) << 32 | unsigned(column); }
