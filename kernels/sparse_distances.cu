// Squared distances between sparse rows, as |x|^2 + |y|^2 - 2 x.y in float64, through an inverted index:
// `starts`, `holders` and `held` list, for each column, the points that have it, ascending, and their values.
//
// A block owns one query and SPAN consecutive points, whose inner products it sums in shared memory. It takes the
// query's columns in turn, and no point is twice in one column, so the sums need no atomics and their order is fixed.
// instances: Real=float,double

constexpr int SPAN = 4096;  // 32 kB of sums

// `terms` is each of the queries' entries' row in the index, or negative if no point has that column.
// A distance under `noise` times the sum of the squared norms is rounding, and becomes 0.
extern "C" __global__ void __launch_bounds__(THREADS) sparse_distances(
    const i64* __restrict__ indptr, const int* __restrict__ terms, const Real* __restrict__ values,
    const double* __restrict__ query_norms, int queries, const i64* __restrict__ starts,
    const int* __restrict__ holders, const Real* __restrict__ held, const double* __restrict__ norms, int n,
    double noise, Real* __restrict__ squared) {
  __shared__ double sums[SPAN];
  __shared__ i64 begins[THREADS];
  __shared__ int lengths[THREADS];
  __shared__ Real factors[THREADS];
  const int query = blockIdx.x % queries, left = blockIdx.x / queries * SPAN;  // neighbouring blocks share lists
  const int breadth = lesser(SPAN, n - left), me = threadIdx.x;
  for (int at = me; at < breadth; at += THREADS) sums[at] = 0;

  const i64 end = indptr[query + 1];
  for (i64 first = indptr[query]; first < end; first += THREADS) {
    const int count = int(lesser<i64>(THREADS, end - first));
    __syncthreads();
    if (me < count) {  // each thread finds this span in one column's list
      const int term = terms[first + me];
      const i64 low = term < 0 ? 0 : starts[term], high = term < 0 ? 0 : starts[term + 1];
      const i64 begin = first_not(low, high, [&](i64 at) { return holders[at] < left; });
      const i64 stop = first_not(begin, lesser(high, begin + breadth), [&](i64 at) { return holders[at] < left + breadth; });
      begins[me] = begin, lengths[me] = int(stop - begin), factors[me] = values[first + me];
    }
    __syncthreads();
    for (int column = 0; column < count; ++column) {
      const int length = lengths[column];
      if (!length) continue;
      const i64 begin = begins[column];
      const double factor = factors[column];
      for (int at = me; at < length; at += THREADS) sums[holders[begin + at] - left] += factor * held[begin + at];
      __syncthreads();
    }
  }

  for (int at = me; at < breadth; at += THREADS) {
    const double both = query_norms[query] + norms[left + at], distance = both - 2 * sums[at];
    squared[i64(query) * n + left + at] = distance > noise * both ? Real(distance) : 0;
  }
}
