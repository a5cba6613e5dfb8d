// Scratch memory, running sums and a sort, for a launch that runs in phases and learns its sizes as it goes.
#include "phases.cuh"
#include "pooling.cuh"

// A buffer that is allocated from both ends. Every block does the same sums, so allocating needs no phase of its own.
struct Arena {
  u8* base;
  i64 &low, &high;  // the free bytes lie between

  // `size` is a multiple of 16, and `ends` is two values of shared memory.
  __device__ Arena(u8* base, i64 size, i64* ends) : base(base), low(ends[0]), high(ends[1]) { note(low, 0ll), note(high, size); }

  template <class T> __device__ static i64 bytes(i64 count) { return (count * i64(sizeof(T)) + 15) & ~15ll; }
  template <class T> __device__ T* keep(i64 count) {
    note(low, low + bytes<T>(count));
    return reinterpret_cast<T*>(base + low - bytes<T>(count));
  }
  // Temporary memory, which the caller frees by restoring `high`.
  template <class T> __device__ T* borrow(i64 count) {
    note(high, high - bytes<T>(count));
    return reinterpret_cast<T*>(base + high);
  }
  __device__ i64 lacks() const { return greater(low - high, 0ll); }
  __device__ bool overflows() const { return low > high; }
};

struct Running {
  i64 before, total;
};

// The sum of the values of lower threads, and of all. It needs the whole block. It is not inlined, as its dozen copies
// would take a sixth of a kernel's compile time.
__device__ __noinline__ Running block_running(i64 value) {
  __shared__ i64 totals[THREADS / WARP];
  i64 within = value;
#pragma unroll
  for (int step = 1; step < WARP; step *= 2) {
    const i64 lower = __shfl_up_sync(ALL_LANES, within, step);
    if (block_thread() % WARP >= step) within += lower;
  }
  __syncthreads();
  if (block_thread() % WARP == WARP - 1) totals[block_thread() / WARP] = within;
  __syncthreads();
  Running sums = {within - value, 0};
#pragma unroll
  for (int warp = 0; warp < THREADS / WARP; ++warp) {
    if (warp < block_thread() / WARP) sums.before += totals[warp];
    sums.total += totals[warp];
  }
  return sums;
}

constexpr int SCAN_SPANS = 1024;
constexpr int SCAN_RUN = 2;  // adjacent items for a thread, so that their loads are in flight together
constexpr int SCAN_TILE = THREADS * SCAN_RUN;

// The spans cover n + 1 items, the last of which stands for the total.
__device__ inline i64 scan_span(i64 n) { return (n / SCAN_TILE / SCAN_SPANS + 1) * SCAN_TILE; }
__device__ inline unsigned span_count(i64 n) { return unsigned(n / SCAN_TILE) / unsigned(scan_span(n) / SCAN_TILE) + 1; }

// The first half of a running sum of size(0) ... size(n - 1). Leaves their sum and the largest in the phase's tally.
template <class Size> __device__ __forceinline__ void add_spans(Phases& phases, i64* spans, i64 n, Size size) {
  const i64 span = scan_span(n);
  phases.tasks(span_count(n), [&](unsigned task) {
    i64 sum = 0, most = 0;
#pragma unroll 2
    for (i64 at = task * span + block_thread(); at < lesser((task + 1) * span, n); at += THREADS) {
      const i64 own = size(at);
      sum += own, most = greater(most, own);
    }
    sum = block_running(sum).total, most = warp_max(most);
    if (block_thread() % WARP == 0) raise_to(&phases.tally->most, u64(most));
    if (block_thread() == 0) spans[task] = sum, atomicAdd(&phases.tally->sum, u64(sum));
  });
}

// The second half: starts[i] becomes the sum of the sizes before i, up to starts[n].
template <class Size, class Start>
__device__ __forceinline__ void write_starts(Phases& phases, const i64* spans, i64 n, Size size, Start* starts) {
  const i64 span = scan_span(n);
  phases.tasks(span_count(n), [&](unsigned task) {
    i64 before = 0;
#pragma unroll 1
    for (int other = block_thread(); other < task; other += THREADS) before += spans[other];
    before = block_running(before).total;
#pragma unroll 1
    for (i64 tile = task * span; tile < lesser((task + 1) * span, n + 1); tile += SCAN_TILE) {
      const i64 first = tile + block_thread() * SCAN_RUN;
      unsigned sizes[SCAN_RUN];
      i64 sum = 0;
#pragma unroll
      for (int at = 0; at < SCAN_RUN; ++at) sum += sizes[at] = first + at < n ? size(first + at) : 0;
      const Running sums = block_running(sum);
      sum = before + sums.before, before += sums.total;
#pragma unroll
      for (int at = 0; at < SCAN_RUN; sum += sizes[at++])
        if (first + at <= n) starts[first + at] = Start(sum);
    }
  });
}

// Keys listed by row, ascending within one.
struct Sorted {
  i64 count, longest;  // `longest` is the most keys in a row
  u64 *keys, *spare;   // `spare` has room for count + 1, and is free for the caller's use
  int* rows;           // of each key
  unsigned* sizes;     // the rows' counters
  int copies;          // of those
  i64 stride;          // from one copy to the next
};

constexpr int SORT_RUN = 64;  // keys that are ranked by comparing all their pairs; longer rows merge such runs
constexpr int SORT_WAYS = 4;  // runs that are merged in one pass

// Each pass moves a row to the other buffer, until its runs of `run` keys (0 at first) are one. So that every row ends in
// `keys`, and a short one can sit out the later passes, this gives the buffer that holds it before a pass.
__device__ inline bool is_in_spare(unsigned length, i64 run) {
  bool odd = false;
#pragma unroll 1
  for (; run < length; run = run ? SORT_WAYS * run : SORT_RUN) odd = !odd;
  return odd;
}

// Room for some keys of a row, or for none while the keys are only being counted.
struct Place {
  u64* key;
  int *row, owner;

  __device__ explicit operator bool() const { return key; }
  __device__ void put(u64 value) { *key++ = value, *row++ = owner; }
};

// Few rows would each get many atomics. So the counters have several copies, each with its own cache lines and keys.
constexpr int MOST_COPIES = 256;
constexpr int COPY_KEYS = 1024;  // expected, for each row of a copy

struct Places {
  const Sorted& sorted;
  const i64* starts;
  bool placing;

  // The whole warp must call it. A lane that wants no keys may give any row. `source` picks the copy of the counters.
  __device__ Place reserve(int row, unsigned keys, unsigned source = 0) const {
    const Pooled<unsigned> pool = pooled(keys ? row : -1, keys);
    unsigned left = 0;
    if (lane_index() == pool.leader) left = atomicAdd(sorted.sizes + source % sorted.copies * sorted.stride + row, placing ? 0 - pool.total : pool.total);
    if (!placing) return {};
    left = __shfl_sync(ALL_LANES, left, greater(pool.leader, 0));
    if (!keys) return {};
    const i64 at = starts[row] + (left - pool.total + pool.before);
    return {(is_in_spare(unsigned(starts[row + 1] - starts[row]), 0) ? sorted.spare : sorted.keys) + at, sorted.rows + at, row};
  }
};

// produce(places) must run whole phases, which reserve a place for each key and put it there if they get one; it is run
// twice. The keys fall into their rows in any order, and sorting then fixes it. Nothing is valid if the arena overflows.
// `expected` is about the most keys in all, or 0 if the rows are many.
template <class Produce>
__device__ __forceinline__ const Sorted& sort_by_row(Phases& phases, Arena& arena, i64* spans, i64 n, i64* starts, i64 expected,
                                                     Produce produce) {
  __shared__ Sorted sorted;
  const int& copies = sorted.copies;
  unsigned* const& sizes = sorted.sizes;
  note(sorted, {0, 0, nullptr, nullptr, nullptr, nullptr, int(lesser(float(expected) / COPY_KEYS / n + 1, float(MOST_COPIES))),
                (n + WARP - 1) & -i64(WARP)});
  note(sorted.sizes, arena.borrow<unsigned>(copies * sorted.stride));
  if (arena.overflows()) return sorted;
  const auto size = [&](i64 row) { return sizes[(copies - 1) * sorted.stride + row]; };
  phases.each(copies * sorted.stride, [&](i64 at) { sizes[at] = 0; });
#pragma unroll 1
  for (bool placing = false;; placing = true) {
    produce(Places{sorted, starts, placing});
    if (placing) break;
    add_spans(phases, spans, n, [&](i64 row) {  // each copy's count becomes the end of its keys in the row
#pragma unroll 1
      for (i64 at = row + sorted.stride; at < copies * sorted.stride; at += sorted.stride) sizes[at] += sizes[at - sorted.stride];
      return size(row);
    });
    const i64 count = phases.last().sum;
    note(sorted, {count, i64(phases.last().most), arena.borrow<u64>(count + 1), arena.borrow<u64>(count + 1), arena.borrow<int>(count),
                  sizes, copies, sorted.stride});
    if (arena.overflows()) return sorted;
    write_starts(phases, spans, n, size, starts);
  }

  // A thread owns a key, and moves it to its rank: first within its run, and then among SORT_WAYS sorted runs.
#pragma unroll 1
  for (i64 run = 0; run < sorted.longest; run = run ? SORT_WAYS * run : SORT_RUN) {
    phases.each(sorted.count, [&](i64 at) {
      const int row = sorted.rows[at];
      const unsigned own = unsigned(at - starts[row]), length = unsigned(starts[row + 1] - starts[row]);
      if (length <= run) return;
      const bool in_spare = is_in_spare(length, run);
      const u64 *const keys = (in_spare ? sorted.spare : sorted.keys) + (at - own), key = keys[own];
      const auto precedes = [&](i64 other) { return keys[other] < key || (keys[other] == key && other < own); };
      const i64 width = run ? SORT_WAYS * run : SORT_RUN;
      const unsigned begin = unsigned(own & -width), end = unsigned(lesser(begin + width, i64(length)));
      unsigned place = begin;
      if (run) {
#pragma unroll 1
        for (i64 first = begin; first < end; first += run)
          place += unsigned((first == (own & -run) ? own : first_not(first, lesser(first + run, i64(end)), precedes)) - first);
      } else {
#pragma unroll 4
        for (unsigned other = begin; other < end; ++other) place += precedes(other);
      }
      (in_spare ? sorted.keys : sorted.spare)[at - own + place] = key;
    });
  }
  return sorted;
}
