// Choosing groups of nodes and contracting them, as phases of one launch; backends/interface/graphs.py gives the rules.
// TEAM adjacent lanes own a row of a float32 CSR graph, or a piece of a long row, so that a hub holds nothing up.
// Nothing that a function returns is valid if the arena overflows.
#include "hash.cuh"
#include "sorting.cuh"

// These kernels fill half of a multiprocessor's threads, so a lane must keep several loads in flight.
constexpr int TEAM = 4;
constexpr int RESIDENT = 3;  // blocks on a multiprocessor, as many as spill no register

constexpr int PIECE = 128;    // entries of a row, at most, that one team reads

// What a team found in one of a row's later pieces. The piece that starts at entry e has number e / PIECE.
struct Partial {
  u64 words[4];
};

__device__ inline i64 piece_count(i64 entries) { return entries / PIECE + 1; }

struct Csr {
  const i64* indptr;
  const int* indices;
  const float* weights;
  int n, spacing;     // `spacing` is 1 if indices and weights are interleaved, and else 0
  i64 pieces;         // piece_count(entries) if any row has more than one, and else 0
  Partial* partials;  // for each piece; only `Team::combined` uses them
};

// One phase that sets `pieces` in a shared graph, and calls also(row) for each row.
template <class Also> __device__ __forceinline__ void find_long_rows(Phases& phases, Csr& graph, i64 entries, Also also) {
  phases.each(graph.n, [&](i64 row) {
    if (graph.indptr[row + 1] - graph.indptr[row] > PIECE) raise_to(&phases.tally->most, 1ull);
    also(row);
  });
  note(graph.pieces, phases.last().most ? piece_count(entries) : 0);
}

// The TEAM lanes that own a piece. Lanes with none get an empty one, and stay for the warp's collectives.
struct Team {
  const Csr& graph;
  i64 start;
  int row, lane, length;
  int later;         // the row's later pieces if this is its first, -1 if it is one of those, and 0 if it is not read
  bool reads_first;  // whether this is the first piece of a row that is read
  bool leads;        // one lane leads each row that exists

  __device__ int index(int at) const { return graph.indices[(start + at) << graph.spacing]; }
  __device__ float weight(int at) const { return graph.weights[(start + at) << graph.spacing]; }

  template <class Visit> __device__ __forceinline__ void each_entry(Visit visit) const {
#pragma unroll 4
    for (int at = lane; at < length; at += TEAM) visit(index(at), weight(at));
  }

  // Combines the values of all the row's lanes in a fixed order, for the lane that leads. The whole warp must call it, and
  // only once in a phase.
  template <class T, class Combine> __device__ __forceinline__ T combined(T value, Combine combine) const {
    static_assert(sizeof(T) <= sizeof(Partial) && sizeof(T) % sizeof(int) == 0);
    const auto partial = [&](int piece) { return reinterpret_cast<T*>(graph.partials + start / PIECE + piece); };
#pragma unroll(sizeof(T) < sizeof(Partial) ? 4 : 1)
    for (int piece = 1 + lane; piece <= later; piece += TEAM) value = combine(value, *partial(piece));
#pragma unroll
    for (int step = TEAM / 2; step; step /= 2) {
      int words[sizeof(T) / sizeof(int)];
      memcpy(words, &value, sizeof(T));
#pragma unroll
      for (int& word : words) word = __shfl_xor_sync(ALL_LANES, word, step);
      T theirs;
      memcpy(&theirs, words, sizeof(T));
      value = combine(value, theirs);
    }
    if (later < 0 && lane == 0) *partial(0) = value;
    return value;
  }

  template <class T> __device__ T sum(T value) const {
    return combined(value, [](T a, T b) { return a + b; });
  }
  template <class T> __device__ T most(T value) const {
    return combined(value, [](T a, T b) { return greater(a, b); });
  }
};

// Calls work(team) for each piece. If it COMBINES, the later pieces of long rows take a phase before the rows' first ones.
// Rows that are not `wanted` are not read, and seem empty.
template <bool COMBINES = true, class Wanted, class Work>
__device__ __forceinline__ void each_row(Phases& phases, const Csr& graph, Wanted wanted, Work work) {
#pragma unroll 1
  for (bool last = !COMBINES || !graph.pieces;; last = true) {
    phases.tiles(((last ? graph.n : 0) + (last && COMBINES ? 0 : graph.pieces)) * TEAM, [&](i64 tile) {
      const i64 number = (tile + block_thread()) / TEAM;
      const bool first = COMBINES ? last : number >= graph.pieces;
      const i64 item = !COMBINES && first ? number - graph.pieces : number;
      const i64 place = first ? item : first_not(0, graph.n, [&](i64 row) { return graph.indptr[row + 1] <= item * PIECE; });
      const int row = int(lesser(place, graph.n - 1ll)), lane = block_thread() % TEAM;
      const bool reads = place < graph.n && wanted(row);
      const i64 begin = reads ? graph.indptr[row] : 0, start = first ? begin : item * PIECE + begin % PIECE;
      const int rest = reads && (first || begin / PIECE < item) ? int(greater(graph.indptr[row + 1] - start, 0ll)) : 0;
      const int later = first ? (rest - 1) / PIECE : -(rest > 0);
      work(Team{graph, start, row, lane, lesser(rest, PIECE), later, first && reads, first && place < graph.n && lane == 0});
    });
    if (last) break;
  }
}

template <class Work> __device__ __forceinline__ void each_row(Phases& phases, const Csr& graph, Work work) {
  each_row(phases, graph, [](int) { return true; }, work);
}

__device__ inline u64 pair_key(unsigned high, unsigned low) { return u64(high) << 32 | low; }

// The column of the heaviest entry that `allows` accepts, or -1. The bits of a weight sort as its value does.
template <class Test> __device__ __forceinline__ int heaviest(const Team& team, Test allows) {
  i64 best = -1;
  team.each_entry([&](int other, float weight) {
    if (allows(other, weight)) best = greater(best, i64(pair_key(__float_as_uint(weight), other)));
  });
  return int(team.most(best));
}

// A node's state is ROOT, OUT, or while it is undecided the bit length of its count of strong edges.
constexpr u8 OUT = 0, ROOT = 64;

struct Election {
  float strong;
  int steps, chain_steps;
};

// Writes each node's group, and returns their count.
template <class Free>
__device__ __forceinline__ int aggregate(Phases& phases, Arena& arena, i64* spans, const Csr& graph, Election rules,
                                         Free is_free, int* labels) {
  const i64 n = graph.n, top = arena.high;
  __shared__ int* joined;
  __shared__ u8* marks;
  float* const bars = arena.borrow<float>(n);  // an edge is strong if it reaches the bar at both ends
  int* const parent = labels;
  note(joined, arena.borrow<int>(n + 1)), note(marks, arena.borrow<u8>(n));
  u8 *states = arena.borrow<u8>(n), *next = arena.borrow<u8>(n);
  if (arena.overflows()) return 0;
  const auto is_strong = [&](const Team& team, int other, float weight) { return weight >= greater(bars[team.row], bars[other]); };
  const auto mark = [&](int node) { static_cast<volatile u8*>(marks)[node] = 1; };

  each_row(phases, graph, [&](const Team& team) {
    float most = 0;
    team.each_entry([&](int, float weight) { most = greater(most, weight); });
    most = team.most(most);
    if (team.leads) bars[team.row] = is_free(team.row) ? rules.strong * most : infinity<float>(), marks[team.row] = 0;
  });
  each_row(phases, graph, [&](const Team& team) {
    int strong = 0;
    team.each_entry([&](int other, float weight) { strong += is_strong(team, other, weight); });
    strong = team.sum(strong);
    if (team.leads) states[team.row] = 32 - __clz(strong);
  });
  // Luby's independent set. A root next to an undecided node always outranks it, or it could not have become a root.
#pragma unroll 1
  for (int step = 0; step < rules.steps; ++step) {
    const auto undecided = [&](int node) { return states[node] != OUT && states[node] != ROOT; };
    each_row(phases, graph, undecided, [&](const Team& team) {
      const u8 state = states[team.row];
      const u64 priority = pair_key(state, mix32(team.row));
      unsigned rival = 0;  // the highest state among those that outrank the node
      team.each_entry([&](int other, float weight) {
        if ((pair_key(states[other], mix32(other)) > priority) & is_strong(team, other, weight)) rival = greater(rival, unsigned(states[other]));
      });
      rival = team.most(rival);
      if (team.leads) next[team.row] = !undecided(team.row) ? state : rival == ROOT ? OUT : rival ? state : ROOT;
    });
    u8* const stale = states;
    states = next, next = stale;
  }
  each_row(phases, graph, [&](int node) { return states[node] != ROOT; }, [&](const Team& team) {
    const int root = heaviest(team, [&](int other, float weight) { return (states[other] == ROOT) & is_strong(team, other, weight); });
    if (!team.leads) return;
    parent[team.row] = root < 0 ? team.row : root, next[team.row] = 0;
    if (root >= 0) mark(root);
  });
  const auto alone = [&](int node) { return parent[node] == node && !marks[node] && is_free(node); };
  each_row(phases, graph, alone, [&](const Team& team) {
    const int other = heaviest(team, [](int, float) { return true; });
    if (team.leads) joined[team.row] = other < 0 ? parent[team.row] : other;
  });
  // Of two nodes that chose each other, the lower leads.
  phases.each(n, [&](i64 node) {
    int end = int(node);
#pragma unroll 1
    for (int step = 0; step < rules.chain_steps; ++step) {
      const int further = joined[joined[end]] == end ? lesser(joined[end], end) : joined[end];
      if (further == end) break;
      end = further;
    }
    labels[node] = end, static_cast<volatile u8*>(next)[end] = 1;
  });
  const auto leads = [&](i64 node) { return next[node]; };
  add_spans(phases, spans, n, leads);
  const int count = int(phases.last().sum);
  write_starts(phases, spans, n, leads, joined);
  phases.each(n, [&](i64 node) { labels[node] = joined[labels[node]]; });
  note(arena.high, top);
  return count;
}

constexpr int STRETCH = 32;  // entries of a row that are merged by comparing all their pairs

// An edge to a group.
struct Edge {
  int label;
  float weight;
};

// Shared memory with a stretch for each team, and one more Edge to keep the teams in different banks.
__device__ inline Edge* block_stretches() {
  __shared__ Edge stretches[THREADS / TEAM * (STRETCH + 1)];
  return stretches;
}

// For each STRETCH of the row and each group that it has edges to, one lane calls visit(label, summed weight). The whole
// warp calls it together, and a lane with nothing to give passes the label -1.
template <class Visit> __device__ __forceinline__ void each_group_edge(const Team& team, const int* labels, Visit visit) {
  Edge* const edges = block_stretches() + block_thread() / TEAM * (STRETCH + 1);
#pragma unroll 1
  for (int first = 0; __any_sync(ALL_LANES, first < team.length); first += STRETCH) {
    const int count = lesser(team.length - first, STRETCH);
    __syncwarp();
#pragma unroll 4
    for (int at = team.lane; at < count; at += TEAM) edges[at] = {labels[team.index(first + at)], team.weight(first + at)};
    __syncwarp();
#pragma unroll 1
    for (int at = team.lane; __any_sync(ALL_LANES, at < count); at += TEAM) {
      const int label = at < count ? edges[at].label : -1;
      float sum = 0;
      bool repeats = false;
#pragma unroll 4
      for (int other = 0; other < count; ++other)
        if (edges[other].label == label) sum += edges[other].weight, repeats |= other < at;
      visit(repeats ? -1 : label, sum);
    }
  }
}

struct Contracted {
  i64 entries;
  int* indices;
  float* weights;
};

// A sorted key is a column and then a weight's bits, so equal keys are alike, and each sum runs in one order.
__device__ inline bool starts_run(const Sorted& sorted, i64 at) {
  return at == 0 || ((sorted.rows[at] != sorted.rows[at - 1]) | (sorted.keys[at] >> 32 != sorted.keys[at - 1] >> 32));
}

// Counts the result's entries: one for each run of keys with the same row and column.
__device__ __forceinline__ i64 count_runs(Phases& phases, i64* spans, const Sorted& sorted) {
  add_spans(phases, spans, sorted.count, [&](i64 at) { return starts_run(sorted, at); });
  return phases.last().sum;
}

constexpr int SUM_BLOCK = 64;  // terms that one thread adds up in a long run

// Kahan's sum, of the weights in keys.
struct CarefulSum {
  float sum = 0, lost = 0;

  __device__ void add(u64 key) {
    const float term = __uint_as_float(unsigned(key)) - lost, next = sum + term;
    lost = (next - sum) - term, sum = next;
  }
};

// Sums each run; call it after count_runs. Calls store(entry, column, weight), numbering the entries from `first`, and
// turns the rows' `starts` into an indptr. A run may be as long as the graph. So each aligned block of keys that lies
// within one is first summed into its first key, then each block of such blocks, and so on.
template <class Store>
__device__ __forceinline__ void sum_runs(Phases& phases, const i64* spans, const Sorted& sorted, i64 rows, i64* starts, i64 first,
                                         Store store) {
  u64* const places = sorted.spare;
  write_starts(phases, spans, sorted.count, [&](i64 at) { return starts_run(sorted, at); }, places);
  const auto is_block = [&](i64 at, i64 keys) { return !(at & (keys - 1)) && at + keys <= sorted.count && places[at + 1] == places[at + keys]; };
#pragma unroll 1
  for (i64 keys = SUM_BLOCK; keys <= sorted.longest; keys *= SUM_BLOCK)
    phases.each(sorted.count / keys, [&](i64 block) {
      u64* const own = sorted.keys + block * keys;
      if (!is_block(block * keys, keys)) return;
      CarefulSum total;
#pragma unroll 4
      for (int term = 0; term < SUM_BLOCK; ++term) total.add(own[term * (keys / SUM_BLOCK)]);
      *own = pair_key(unsigned(*own >> 32), __float_as_uint(total.sum));
    });
  phases.each(greater(sorted.count, rows + 1), [&](i64 at) {
    if (at <= rows) starts[at] = first + places[starts[at]];
    if (at >= sorted.count || places[at] == places[at + 1]) return;
    CarefulSum total;
#pragma unroll 1
    for (i64 other = at, keys; other < sorted.count && places[other + 1] == places[at + 1]; other += keys) {
      total.add(sorted.keys[other]);
      for (keys = 1; is_block(other, keys * SUM_BLOCK);) keys *= SUM_BLOCK;
    }
    store(first + places[at], int(sorted.keys[at] >> 32), total.sum);
  });
}

constexpr int ROW_SLICES = 8;  // the most slices of a contraction; each reads every node's label
constexpr int USUAL_BYTES = 12;  // scratch for each entry: 20 to sort an edge, usually one for two entries, and the result

// The graph between `count` groups, with its indices and weights kept in the arena. If that has no room to sort all the
// rows, they go a slice at a time. Indices and weights are then interleaved until the end, when their count is known.
__device__ __forceinline__ Contracted contract(Phases& phases, Arena& arena, i64* spans, const Csr& graph, const int* labels,
                                               int count, i64* indptr) {
  __shared__ Contracted result;
  __shared__ i64 bottom, top;
  __shared__ int first, rows;
  note(result, {}), note(bottom, arena.low), note(top, arena.high), note(first, 0);
  const float wanted = USUAL_BYTES * float(graph.indptr[graph.n]) / float(greater(top - bottom, 1ll));
  note(rows, (count - 1) / (int(lesser(wanted, ROW_SLICES - 1.0f)) + 1) + 1);
#pragma unroll 1
  while (first < count) {
    note(arena.high, top), note(arena.low, bottom + Arena::bytes<Edge>(result.entries));
    const i64 expected = i64(float(graph.indptr[graph.n]) * rows / count);
    const Sorted& sorted = sort_by_row(phases, arena, spans, lesser(rows, count - first), indptr + first, expected, [&](const Places& places) {
      each_row<false>(phases, graph, [&](int node) { return unsigned(labels[node] - first) < unsigned(rows); }, [&](const Team& team) {
        const int own = labels[team.row];
        each_group_edge(team, labels, [&](int label, float weight) {
          if (Place place = places.reserve(own - first, label >= 0 && label != own, unsigned(team.start / PIECE)))
            place.put(pair_key(label, __float_as_uint(weight)));
        });
      });
    });
    const i64 entries = arena.overflows() ? 0 : count_runs(phases, spans, sorted);
    const i64 half = Arena::bytes<int>(result.entries + entries);
    note(arena.low, bottom + 2 * half);
    if (arena.overflows()) {
      if (rows == 1 || i64(rows / 2) * ROW_SLICES < count) return {};
      note(rows, (rows + 1) / 2);
      continue;
    }
    note(result.indices, reinterpret_cast<int*>(arena.base + bottom));
    note(result.weights, reinterpret_cast<float*>(arena.base + bottom + (rows < count ? sizeof(int) : half)));
    sum_runs(phases, spans, sorted, lesser(rows, count - first), indptr + first, result.entries, [&](i64 entry, int column, float weight) {
      result.indices[entry << (rows < count)] = column, result.weights[entry << (rows < count)] = weight;
    });
    note(result.entries, result.entries + entries), note(first, first + lesser(rows, count - first));
  }
  if (rows == count) return result;
  note(arena.high, top);
  const Contracted parted = {result.entries, arena.keep<int>(result.entries), arena.keep<float>(result.entries)};
  if (arena.overflows()) return {};
  phases.each(parted.entries, [&](i64 entry) {
    parted.indices[entry] = result.indices[2 * entry], parted.weights[entry] = result.weights[2 * entry];
  });
  return parted;
}

// A group's row sum in the contracted graph, its members' degrees summed, and their count.
struct alignas(16) Body {
  float cut, volume, members;
};

__device__ inline float in_series(float weight, Body a, Body b, float resistance, float most_softening) {
  const auto inside = [](Body body) { return (1 - body.cut / body.volume) * body.members / body.volume; };
  const float limit = most_softening * ((a.volume + b.volume) / (a.cut + b.cut) - 1);
  return weight / (1 + fmaxf(fminf(resistance * weight * (inside(a) + inside(b)), limit), 0));
}
