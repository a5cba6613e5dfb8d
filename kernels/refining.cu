// Every sweep of moving border nodes, in one launch; backends/interface/merging.py has the rules. A crew owns a row.
// Only the first two sweeps read the whole graph. After them a row is read only if it is on a border or beside a node
// that moved, and the clusters' volumes are kept up to date by exact sums.
// stages: tree
#include "borders.cuh"
#include "exact_sums.cuh"
#include "phases.cuh"
#include "pooling.cuh"

constexpr int RESIDENT = 3;  // blocks on a multiprocessor, as backends/cuda/phases.py launches them
constexpr int SPAN = 4096;   // entries of a hub's row that one block reads, as in backends/cuda/merging.py

// A hub's row is cut into spans, and the one that starts at entry e has number e / SPAN. For each but the first, a block
// writes its weight to each of `count` labels in `tables`. The hub's crew then reads those in place of the entries.
template <class Offered>
__device__ __forceinline__ void sum_spans(Phases& phases, const Labelled& graph, int n, int count, Offered offered, float* tables) {
  phases.tasks(unsigned(graph.indptr[n] / SPAN + 1), [&](unsigned span) {
    const i64 row = first_not(0, n, [&](i64 at) { return graph.indptr[at + 1] <= i64(span) * SPAN; });
    if (row == n || graph.indptr[row] / SPAN == span || offered(row) == UNWANTED) return;
    const i64 start = i64(span) * SPAN + graph.indptr[row] % SPAN;
    const Crew crew = {row, int(lesser(graph.indptr[row + 1] - start, i64(SPAN))), int(block_thread()), THREADS, false};
    if (crew.length <= 0) return;
    float total = 0, *const table = tables + i64(span) * count;
#pragma unroll 1
    for (int label = crew.lane; label < count; label += THREADS) table[label] = 0;
#pragma unroll 4
    for (int at = crew.lane; at < crew.length; at += THREADS) total += graph.weights[start + at];
    cheapest_label(crew, crew.sum(total), [&](int at) { return graph.ballot(start + at); },
                   [&](int label, float weight) { return table[label] = weight; });
  });
}

// Where the clusters are few, each one's volume is kept in several `parts`, so that their atomics do not all queue in one
// place. `part_words` is an ExactSum for each, all 0, and `parts` is a power of two, up to WARP. `volumes`, `lives_on`,
// `tables`, `wishes` and `on_border` are scratch.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
refine(u64* tallies, const i64* indptr, const int* indices, const float* weights, int n, const float* mass, const int* given,
       int count, int sweeps, float pull, int parts, u64* part_words, float* volumes, u8* lives_on, float* tables, int* wishes,
       u8* on_border, int* labels) {
  Phases phases(tallies);
  const Labelled graph = {indptr, indices, weights, labels};
  const auto part_of = [&](i64 label, i64 node) -> ExactSum& {
    return reinterpret_cast<ExactSum*>(part_words)[label * parts + (node / WARP & (parts - 1))];
  };
  phases.tiles(n, [&](i64 first) {
    const i64 node = lesser(first + block_thread(), n - 1ll);
    const bool exists = first + block_thread() < n;
    if (exists) labels[node] = given[node], on_border[node] = 1;
    if (Lengths{indptr}(node) > SPAN) raise_to(&phases.tally->most, 1ull);
    ExactSum::Term term(mass[node]);
    const i64 key = exists ? i64(given[node]) * ExactSum::WORDS + term.word : -1;
    const Pooled<u64> low = pooled(key, term.low);
    term.low = low.total, term.high = pooled(key, term.high).total;
    if (lane_index() == low.leader) part_of(given[node], node).add(term);
  });
  const bool hubs_move = phases.last().most && count <= MOST_LABELS;

  // After two sweeps with no wish, from an even one, every node has declined and nothing can change.
  bool wished = false;
#pragma unroll 1
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    phases.tiles(i64(count) * parts, [&](i64 first) {
      const i64 at = first + block_thread(), label = lesser(at >> (__ffs(parts) - 1), count - 1ll);
      const float volume = part_of(label, at * WARP).value(parts);
      if (at == label * parts) volumes[label] = volume, lives_on[label] = 0;
    });

    const auto offered = [&](i64 node) { return offered_length(indptr, node, on_border[node], sweep, count); };
    if (hubs_move) sum_spans(phases, graph, n, count, offered, tables);
    const auto ballots = [&](i64 node) {
      const i64 entries = offered(node);
      if (entries == UNWANTED) keep_alive(lives_on, wishes[node] = labels[node]);
      return entries > SPAN ? SPAN + (entries - 1) / SPAN * count : entries;
    };
    each_crew_of_phase(phases, n, indptr[n], ballots, [&](const Crew& crew) {
      const i64 start = indptr[crew.row];
      const auto ballot = [&](int at) {
        return at < SPAN ? graph.ballot(start + at) : Ballot{(at - SPAN) % count, tables[(start / SPAN + 1) * count + at - SPAN]};
      };
      const Wish wish = best_label(crew, labels[crew.row], mass[crew.row], pull, ballot, [&](int label) { return volumes[label]; });
      if (!crew.leads) return;
      wishes[crew.row] = wish.label, on_border[crew.row] = wish.on_border;
      if (wish.label == labels[crew.row]) keep_alive(lives_on, wish.label);
      else raise_to(&phases.tally->most, 1ull);
    });
    wished = phases.last().most || (sweep % 2 && wished);
    if (sweep % 2 && !wished) break;
    if (!phases.last().most) continue;

    const auto moving = [&](i64 node) { return wishes[node] != labels[node] && lives_on[labels[node]] ? Lengths{indptr}(node) : UNWANTED; };
    each_crew_of_phase(phases, n, indptr[n], moving, [&](const Crew& crew) {
      volatile u8* const marks = on_border;
      const i64 node = crew.row, start = indptr[node];
#pragma unroll 4
      for (int at = crew.lane; at < crew.length; at += crew.lanes) marks[indices[start + at]] = 1;
      if (!crew.leads) return;
      part_of(labels[node], node).remove(mass[node]), part_of(wishes[node], node).add(mass[node]);
      labels[node] = wishes[node];
    });
  }
}
