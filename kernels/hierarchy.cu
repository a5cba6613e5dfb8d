// Builds every level of a multigrid hierarchy in one launch; backends/interface/multigrid.py defines it.
// What the cycle needs goes into `kept`. The levels' graphs go to the start of `graphs`, whose end is scratch.
// stages: eigenvectors
#include "layout.cuh"
#include "coarsening.cuh"

constexpr int BIN_SHIFT = 19;  // leaves a positive float's exponent and four more bits
constexpr int BINS = 1 << (31 - BIN_SHIFT);
constexpr int FIELDS = sizeof(Layout) / sizeof(i64);
constexpr i64 FIXED_BYTES = SCAN_SPANS * sizeof(i64) + BINS * sizeof(unsigned);

struct Pencil {
  Csr graph;
  const float *degree, *mass;
};

__device__ inline unsigned degree_bin(const Pencil& level, i64 node) {
  return __float_as_uint(fabsf(level.degree[node] / level.mass[node])) >> BIN_SHIFT;
}

// Selection by histogram: the bin of degree over mass that holds the node with `rank` others below it.
__device__ __forceinline__ unsigned bin_at(Phases& phases, unsigned* counts, const Pencil& level, i64 rank) {
  phases.each(BINS, [&](i64 bin) { counts[bin] = 0; });
  const i64 n = level.graph.n, span = BINS * (n / BINS / SCAN_SPANS + 1);
  phases.tasks(unsigned((n - 1) / span + 1), [&](unsigned task) {  // most nodes share a few bins, so a block counts its own first
    unsigned* const own = reinterpret_cast<unsigned*>(block_stretches());
    static_assert(BINS * sizeof(unsigned) <= THREADS / TEAM * STRETCH * sizeof(Edge));
#pragma unroll 1
    for (int bin = block_thread(); bin < BINS; bin += THREADS) own[bin] = 0;
    __syncthreads();
#pragma unroll 4
    for (i64 node = task * span + block_thread(); node < lesser((task + 1) * span, n); node += THREADS) atomicAdd(own + degree_bin(level, node), 1u);
    __syncthreads();
#pragma unroll 1
    for (int bin = block_thread(); bin < BINS; bin += THREADS)
      if (own[bin]) atomicAdd(counts + bin, own[bin]);
  });
  phases.tasks(1, [&](unsigned) {
    const int first = block_thread() * (BINS / THREADS);
    i64 own = 0;
    for (int bin = first; bin < first + BINS / THREADS; ++bin) own += counts[bin];
    i64 below = block_running(own).before;
    if (below > rank || below + own <= rank) return;
    int bin = first;
    while ((below += counts[bin]) <= rank) ++bin;
    phases.tally->most = bin;
  });
  return unsigned(phases.last().most);
}

// A node's heaviest edges to other groups, as a weight's bits above a label, and its weight to its own group.
struct Heaviest {
  u64 keys[PARENTS - 1];
  float inside, unused;

  __device__ void add(u64 key) {
#pragma unroll
    for (u64& kept : keys) {
      const u64 lighter = lesser(key, kept);
      kept = greater(key, kept), key = lighter;
    }
  }
};

// Writes the rows of Q.
__device__ __forceinline__ void choose_parents(Phases& phases, const Pencil& level, const int* labels, float damping,
                                               Parents* parents, Shares* shares) {
  each_row(phases, level.graph, [&](const Team& team) {
    const int own = labels[team.row];
    Heaviest best = {};
    each_group_edge(team, labels, [&](int label, float weight) {
      if (label == own) best.inside += weight;
      else if (label >= 0) best.add(pair_key(__float_as_uint(weight), label));
    });
    best = team.combined(best, [](Heaviest ours, const Heaviest& theirs) {
#pragma unroll
      for (const u64 key : theirs.keys) ours.add(key);
      return ours.inside += theirs.inside, ours;
    });
    Parents chosen = {{own}};
    float weights[PARENTS], total = (1 - damping) / damping * level.degree[team.row] + best.inside;
#pragma unroll
    for (int slot = 1; slot < PARENTS; ++slot)
      chosen.at[slot] = int(unsigned(best.keys[slot - 1])), total += weights[slot] = __uint_as_float(unsigned(best.keys[slot - 1] >> 32));
    Shares parts = {{WHOLE}};
#pragma unroll
    for (int slot = 1; slot < PARENTS; ++slot) {
      parts.at[0] -= parts.at[slot] = weights[slot] > 0 ? u8(rintf(weights[slot] / total * WHOLE)) : 0;
      if (!parts.at[slot]) chosen.at[slot] = own;
    }
    if (team.leads) parents[team.row] = chosen, shares[team.row] = parts;
  });
}

// `report` gets the count of levels, the bytes that `kept` and `graphs` lacked, those of `kept` that are used, and then
// a Layout for each level. `dense` is (coarsest, coarsest + 1), all 0: the last level's weights, and then its mass.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
build_levels(u64* tallies, i64* report, u8* kept_bytes, i64 kept_size, u8* graph_bytes, i64 graphs_size, const i64* indptr,
             const int* indices, const float* weights, int n, const float* degree, const float* mass, int guarded,
             int coarsest, int most_levels, float strong, int steps, int chain_steps, float damping, float resistance,
             float most_softening, float* dense) {
  __shared__ Layout level;
  __shared__ Pencil fine;
  __shared__ Csr children;
  __shared__ Body* bodies;
  __shared__ int* labels;
  __shared__ i64 ends[4], before_sort;
  Phases phases(tallies);
  Arena kept(kept_bytes, kept_size, ends), graphs(graph_bytes, graphs_size - FIXED_BYTES, ends + 2);
  i64* const spans = reinterpret_cast<i64*>(graph_bytes + graphs_size - FIXED_BYTES);
  unsigned* const bin_counts = reinterpret_cast<unsigned*>(spans + SCAN_SPANS);
  const auto reserve = [&](Arena& arena, i64& field, i64 bytes) { note(field, i64(arena.keep<u8>(bytes) - arena.base)); };
  note(fine, Pencil{{indptr, indices, weights, n}, degree, mass}), note(level.entries, indptr[n]);
  find_long_rows(phases, fine.graph, level.entries, [](i64) {});
  int depth = 0;
#pragma unroll 1
  for (; depth < most_levels && (depth == 0 || fine.graph.n > coarsest); ++depth) {
    n = fine.graph.n, note(graphs.high, graphs_size - FIXED_BYTES);
    // A block that the rest has no work for leaves, or it would still take its turn at every tally.
    if (i64(blockIdx.x) * THREADS > level.entries + i64(n) * TEAM) return;
    note(labels, graphs.borrow<int>(n));
    note(fine.graph.partials, graphs.borrow<Partial>(piece_count(greater(level.entries, i64(n) * PARENTS))));
    const unsigned least_bin = fine.mass == fine.degree ? 0 : bin_at(phases, bin_counts, fine, lesser(guarded, n / 4));
    const auto is_free = [&](int node) { return !least_bin || degree_bin(fine, node) >= least_bin; };
    const int count = aggregate(phases, graphs, spans, fine.graph, {strong, steps, chain_steps}, is_free, labels);
    if (graphs.overflows()) break;

    reserve(kept, level.parents, n * sizeof(Parents)), reserve(kept, level.shares, n * sizeof(Shares));
    reserve(kept, level.starts, (count + 1ll) * sizeof(i64));
    reserve(kept, level.degree, count * sizeof(float)), reserve(kept, level.mass, count * sizeof(float));
    note(bodies, graphs.borrow<Body>(count));
    if (kept.overflows() || graphs.overflows()) break;
    choose_parents(phases, fine, labels, damping, at_offset<Parents>(kept_bytes, level.parents),
                   at_offset<Shares>(kept_bytes, level.shares));

    // Q's transpose. A key holds a node, whether the row is that node's own group, and its share.
    note(before_sort, graphs.high);
    const Sorted& sorted = sort_by_row(phases, graphs, spans, count, at_offset<i64>(kept_bytes, level.starts), 0, [&](const Places& places) {
      phases.tiles(i64(n) * PARENTS, [&](i64 first) {
        const i64 at = lesser(first + block_thread(), i64(n) * PARENTS - 1);
        const u8 share = at == first + block_thread() ? kept_bytes[level.shares + at] : 0;
        if (Place place = places.reserve(at_offset<int>(kept_bytes, level.parents)[at], share > 0))
          place.put(pair_key(unsigned(at / PARENTS), (at % PARENTS == 0) << 8 | share));
      });
    });
    reserve(kept, level.children, sorted.count * sizeof(int)), reserve(kept, level.child_shares, sorted.count);
    if (kept.overflows() || graphs.overflows()) break;
    note(children, Csr{at_offset<i64>(kept_bytes, level.starts), nullptr, nullptr, count, 0,
                       sorted.longest > PIECE ? piece_count(sorted.count) : 0, fine.graph.partials});
    each_row(phases, children, [&](const Team& team) {
      struct Totals {
        float volume, mass, members;
      } sums = {};
#pragma unroll 1
      for (i64 at = team.start + team.lane; at < team.start + team.length; at += TEAM) {
        const u64 key = sorted.keys[at];
        at_offset<int>(kept_bytes, level.children)[at] = int(key >> 32), kept_bytes[level.child_shares + at] = u8(key);
        if (key & 1 << 8) sums.volume += fine.degree[key >> 32], sums.mass += fine.mass[key >> 32], ++sums.members;
      }
      sums = team.combined(sums, [](Totals a, Totals b) { return Totals{a.volume + b.volume, a.mass + b.mass, a.members + b.members}; });
      if (team.leads) bodies[team.row] = {0, sums.volume, sums.members}, at_offset<float>(kept_bytes, level.mass)[team.row] = sums.mass;
    });
    note(graphs.high, before_sort);

    reserve(graphs, level.indptr, (count + 1ll) * sizeof(i64));
    const Contracted between = contract(phases, graphs, spans, fine.graph, labels, count, at_offset<i64>(graph_bytes, level.indptr));
    if (graphs.overflows()) break;
    note(level.indices, i64(reinterpret_cast<u8*>(between.indices) - graph_bytes));
    note(level.weights, i64(reinterpret_cast<u8*>(between.weights) - graph_bytes));
    note(level.n, i64(count)), note(level.entries, between.entries);
    if (blockIdx.x == 0 && block_thread() < FIELDS) report[4 + depth * FIELDS + block_thread()] = reinterpret_cast<i64*>(&level)[block_thread()];
    note(fine, Pencil{{at_offset<i64>(graph_bytes, level.indptr), between.indices, between.weights, count, 0, 0, children.partials},
                      at_offset<float>(kept_bytes, level.degree), at_offset<float>(kept_bytes, level.mass)});
    find_long_rows(phases, fine.graph, level.entries, [](i64) {});
    each_row(phases, fine.graph, [&](const Team& team) {
      float cut = 0;
      team.each_entry([&](int, float weight) { cut += weight; });
      cut = team.sum(cut);
      if (team.leads) bodies[team.row].cut = cut;
    });
    each_row(phases, fine.graph, [&](const Team& team) {
      float sum = 0, *const dense_row = count <= coarsest ? dense + team.row * (coarsest + 1ll) : nullptr;
#pragma unroll 1
      for (int at = team.lane; at < team.length; at += TEAM) {
        const float weight = in_series(team.weight(at), bodies[team.row], bodies[team.index(at)], resistance, most_softening);
        sum += const_cast<float*>(fine.graph.weights)[team.start + at] = weight;
        if (dense_row) dense_row[team.index(at)] = weight;
      }
      sum = team.sum(sum);
      if (team.leads) at_offset<float>(kept_bytes, level.degree)[team.row] = sum;
      if (team.leads && dense_row) dense_row[coarsest] = fine.mass[team.row];
    });
  }
  if (!reports()) return;
  report[0] = depth, report[3] = kept.low;
  report[1] = kept.lacks(), report[2] = graphs.lacks();
}
