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

__device__ inline unsigned tie_bin(const Pencil& level, i64 node) {
  return __float_as_uint(fabsf(level.degree[node] / level.mass[node])) >> BIN_SHIFT;
}

// Selection by histogram: the bin of degree over mass that holds the node with `rank` others below it.
__device__ __forceinline__ unsigned bin_at(Phases& phases, unsigned* counts, const Pencil& level, i64 rank) {
  phases.each(BINS, [&](i64 bin) { counts[bin] = 0; });
  phases.each(level.graph.n, [&](i64 node) { atomicAdd(counts + tie_bin(level, node), 1u); });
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

// Writes the rows of Q. Each lane keeps its heaviest ties to other groups, and the team then picks the heaviest of all.
__device__ __forceinline__ void choose_parents(Phases& phases, const Pencil& level, const int* labels, float damping,
                                               Parents* parents, Shares* shares) {
  each_row(phases, level.graph, [&](const Team& team) {
    const int own = labels[team.row];
    u64 best[PARENTS - 1] = {};
    float inside = 0;
    each_tie(team, labels, [&](int label, float weight) {
      if (label == own) return void(inside += weight);
      u64 key = pair_key(__float_as_uint(weight), label);
#pragma unroll
      for (int at = 0; at < PARENTS - 1; ++at) {
        const u64 lighter = lesser(key, best[at]);
        best[at] = greater(key, best[at]), key = lighter;
      }
    });
    Parents chosen = {{own}};
    float ties[PARENTS], total = (1 - damping) / damping * level.degree[team.row] + warp_sum<TEAM>(inside);
#pragma unroll
    for (int slot = 1; slot < PARENTS; ++slot) {
      const u64 key = warp_max<TEAM>(best[0]);
      if (key == best[0]) best[0] = best[1], best[1] = best[2], best[2] = 0;
      chosen.at[slot] = int(unsigned(key)), total += ties[slot] = __uint_as_float(unsigned(key >> 32));
    }
    Shares parts = {{WHOLE}};
#pragma unroll
    for (int slot = 1; slot < PARENTS; ++slot) {
      parts.at[0] -= parts.at[slot] = ties[slot] > 0 ? u8(rintf(ties[slot] / total * WHOLE)) : 0;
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
  __shared__ Body* bodies;
  __shared__ int* labels;
  __shared__ i64 ends[4], before_sort;
  Phases phases(tallies);
  Arena kept(kept_bytes, kept_size, ends), graphs(graph_bytes, graphs_size - FIXED_BYTES, ends + 2);
  i64* const spans = reinterpret_cast<i64*>(graph_bytes + graphs_size - FIXED_BYTES);
  unsigned* const bin_counts = reinterpret_cast<unsigned*>(spans + SCAN_SPANS);
  const auto reserve = [&](Arena& arena, i64& field, i64 bytes) { note(field, i64(arena.keep<u8>(bytes) - arena.base)); };
  note(fine, Pencil{{indptr, indices, weights, n}, degree, mass});
  int depth = 0;
#pragma unroll 1
  for (; depth < most_levels && (depth == 0 || fine.graph.n > coarsest); ++depth) {
    n = fine.graph.n, note(graphs.high, graphs_size - FIXED_BYTES);
    note(labels, graphs.borrow<int>(n));
    const unsigned least_bin = fine.mass == fine.degree ? 0 : bin_at(phases, bin_counts, fine, lesser(guarded, n / 4));
    const auto is_free = [&](int node) { return !least_bin || tie_bin(fine, node) >= least_bin; };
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
    const Sorted& sorted = sort_by_row(phases, graphs, spans, count, at_offset<i64>(kept_bytes, level.starts), [&](auto emit) {
      phases.each(i64(n) * PARENTS, [&](i64 at) {
        if (const u8 share = kept_bytes[level.shares + at])
          emit(at_offset<int>(kept_bytes, level.parents)[at], pair_key(unsigned(at / PARENTS), (at % PARENTS == 0) << 8 | share));
      });
    });
    reserve(kept, level.children, sorted.count * sizeof(int)), reserve(kept, level.child_shares, sorted.count);
    if (kept.overflows() || graphs.overflows()) break;
    phases.tiles(i64(count) * TEAM, [&](i64 first) {
      const i64 group = (first + block_thread()) / TEAM, *const starts = at_offset<i64>(kept_bytes, level.starts);
      float volume = 0, weight = 0, members = 0;
      if (group < count)
#pragma unroll 1
        for (i64 at = starts[group] + block_thread() % TEAM; at < starts[group + 1]; at += TEAM) {
          const u64 key = sorted.keys[at];
          at_offset<int>(kept_bytes, level.children)[at] = int(key >> 32), kept_bytes[level.child_shares + at] = u8(key);
          if (key & 1 << 8) volume += fine.degree[key >> 32], weight += fine.mass[key >> 32], ++members;
        }
      volume = warp_sum<TEAM>(volume), weight = warp_sum<TEAM>(weight), members = warp_sum<TEAM>(members);
      if (group < count && block_thread() % TEAM == 0)
        bodies[group] = {0, volume, members}, at_offset<float>(kept_bytes, level.mass)[group] = weight;
    });
    note(graphs.high, before_sort);

    reserve(graphs, level.indptr, (count + 1ll) * sizeof(i64));
    const Contracted between = contract(phases, graphs, spans, fine.graph, labels, count, at_offset<i64>(graph_bytes, level.indptr));
    if (graphs.overflows()) break;
    note(level.indices, i64(reinterpret_cast<u8*>(between.indices) - graph_bytes));
    note(level.weights, i64(reinterpret_cast<u8*>(between.weights) - graph_bytes));
    note(level.n, i64(count)), note(level.entries, between.entries);
    if (blockIdx.x == 0 && block_thread() < FIELDS) report[4 + depth * FIELDS + block_thread()] = reinterpret_cast<i64*>(&level)[block_thread()];
    note(fine, Pencil{{at_offset<i64>(graph_bytes, level.indptr), between.indices, between.weights, count},
                      at_offset<float>(kept_bytes, level.degree), at_offset<float>(kept_bytes, level.mass)});
    each_row(phases, fine.graph, [&](const Team& team) {
      float cut = 0;
      team.each_entry([&](int, float weight) { cut += weight; });
      cut = warp_sum<TEAM>(cut);
      if (team.leads) bodies[team.row].cut = cut;
    });
    each_row(phases, fine.graph, [&](const Team& team) {
      float sum = 0, *const dense_row = count <= coarsest ? dense + team.row * (coarsest + 1ll) : nullptr;
#pragma unroll 1
      for (int at = team.lane; at < team.length; at += TEAM) {
        const float weight = in_series(team.weights[at], bodies[team.row], bodies[team.indices[at]], resistance, most_softening);
        sum += const_cast<float*>(team.weights)[at] = weight;
        if (dense_row) dense_row[team.indices[at]] = weight;
      }
      sum = warp_sum<TEAM>(sum);
      if (team.leads) at_offset<float>(kept_bytes, level.degree)[team.row] = sum;
      if (team.leads && dense_row) dense_row[coarsest] = fine.mass[team.row];
    });
  }
  if (!reports()) return;
  report[0] = depth, report[3] = kept.low;
  report[1] = kept.lacks(), report[2] = graphs.lacks();
}
