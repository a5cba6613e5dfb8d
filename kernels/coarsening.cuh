// Choosing groups of nodes and contracting them, as phases of one launch; backends/interface/graphs.py gives the rules.
// TEAM adjacent lanes own a row of a float32 CSR graph. Nothing that a function returns is valid if the arena overflows.
#include "hash.cuh"
#include "sorting.cuh"

// These kernels fill half of a multiprocessor's threads, so a lane must keep several loads in flight.
constexpr int TEAM = 4;
constexpr int RESIDENT = 3;  // blocks on a multiprocessor, as many as spill no register

struct Csr {
  const i64* indptr;
  const int* indices;
  const float* weights;
  int n;
};

// The TEAM lanes that own a row. Lanes past the last row get an empty one, and stay for the warp's collectives.
struct Team {
  int row, lane, length;
  bool leads;  // one lane leads each row that exists
  const int* indices;
  const float* weights;

  template <class Visit> __device__ __forceinline__ void each_entry(Visit visit) const {
#pragma unroll 4
    for (int at = lane; at < length; at += TEAM) visit(indices[at], weights[at]);
  }
};

// One phase that calls work(team) for each row. Rows that are not `wanted` are not read, and seem empty.
template <class Wanted, class Work>
__device__ __forceinline__ void each_row(Phases& phases, const Csr& graph, Wanted wanted, Work work) {
  phases.tiles(i64(graph.n) * TEAM, [&](i64 first) {
    const i64 place = (first + block_thread()) / TEAM;
    const int row = int(lesser(place, graph.n - 1ll)), lane = block_thread() % TEAM;
    const bool reads = place < graph.n && wanted(row);
    const i64 start = reads ? graph.indptr[row] : 0;
    const int length = reads ? int(graph.indptr[row + 1] - start) : 0;
    work(Team{row, lane, length, place < graph.n && lane == 0, graph.indices + start, graph.weights + start});
  });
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
  return int(warp_max<TEAM>(best));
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
  float* const bars = arena.borrow<float>(n);  // an edge is strong if it reaches the bar at both ends
  int *const parent = labels, *const joined = arena.borrow<int>(n + 1);
  u8 *states = arena.borrow<u8>(n), *next = arena.borrow<u8>(n), *const marks = arena.borrow<u8>(n);
  if (arena.overflows()) return 0;
  const auto is_strong = [&](const Team& team, int other, float weight) { return weight >= greater(bars[team.row], bars[other]); };
  const auto mark = [&](int node) { static_cast<volatile u8*>(marks)[node] = 1; };

  each_row(phases, graph, [&](const Team& team) {
    float most = 0;
    team.each_entry([&](int, float weight) { most = greater(most, weight); });
    most = warp_max<TEAM>(most);
    if (team.leads) bars[team.row] = is_free(team.row) ? rules.strong * most : infinity<float>(), marks[team.row] = 0;
  });
  each_row(phases, graph, [&](const Team& team) {
    int strong = 0;
    team.each_entry([&](int other, float weight) { strong += is_strong(team, other, weight); });
    strong = warp_sum<TEAM>(strong);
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
      rival = warp_max<TEAM>(rival);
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

struct Tie {
  int label;
  float weight;
};

__device__ inline Tie* team_ties() {
  __shared__ Tie ties[THREADS / TEAM][STRETCH + 1];
  return ties[block_thread() / TEAM];
}

// For each STRETCH of the row and each group that it has edges to, one lane calls visit(label, summed weight). It needs
// the whole warp.
template <class Visit> __device__ __forceinline__ void each_tie(const Team& team, const int* labels, Visit visit) {
  Tie* const ties = team_ties();
#pragma unroll 1
  for (int first = 0; __any_sync(ALL_LANES, first < team.length); first += STRETCH) {
    const int count = lesser(team.length - first, STRETCH);
    __syncwarp();
#pragma unroll 4
    for (int at = team.lane; at < count; at += TEAM) ties[at] = {labels[team.indices[first + at]], team.weights[first + at]};
    __syncwarp();
#pragma unroll 1
    for (int at = team.lane; at < count; at += TEAM) {
      const int label = ties[at].label;
      float sum = 0;
      bool repeats = false;
#pragma unroll 4
      for (int other = 0; other < count; ++other)
        if (ties[other].label == label) sum += ties[other].weight, repeats |= other < at;
      if (!repeats) visit(label, sum);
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

// Sums each run; call it after count_runs. Calls store(entry, column, weight), numbering the entries from `first`, and
// turns the rows' `starts` into an indptr.
template <class Store>
__device__ __forceinline__ void sum_runs(Phases& phases, const i64* spans, const Sorted& sorted, i64 rows, i64* starts, i64 first,
                                         Store store) {
  u64* const places = sorted.spare;
  write_starts(phases, spans, sorted.count, [&](i64 at) { return starts_run(sorted, at); }, places);
  phases.each(greater(sorted.count, rows + 1), [&](i64 at) {
    if (at <= rows) starts[at] = first + places[starts[at]];
    if (at >= sorted.count || places[at] == places[at + 1]) return;
    float sum = 0, lost = 0;  // Kahan's sum: a run may be as long as the graph
#pragma unroll 1
    for (i64 other = at; other < sorted.count && places[other + 1] == places[at + 1]; ++other) {
      const float term = __uint_as_float(unsigned(sorted.keys[other])) - lost, next = sum + term;
      lost = (next - sum) - term, sum = next;
    }
    store(first + places[at], int(sorted.keys[at] >> 32), sum);
  });
}

constexpr int ROW_SLICES = 8;  // the most slices of a contraction; each reads every node's label
constexpr int USUAL_BYTES = 12;  // scratch for each entry: 20 to sort a tie, usually one for two entries, and the result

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
    note(arena.high, top), note(arena.low, bottom + Arena::bytes<Tie>(result.entries));
    const Sorted& sorted = sort_by_row(phases, arena, spans, lesser(rows, count - first), indptr + first, [&](auto emit) {
      each_row(phases, graph, [&](int node) { return unsigned(labels[node] - first) < unsigned(rows); }, [&](const Team& team) {
        const int own = labels[team.row];
        each_tie(team, labels, [&](int label, float weight) {
          if (label != own) emit(own - first, pair_key(label, __float_as_uint(weight)));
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
