// Every sweep of moving border nodes, in one launch; backends/interface/merging.py has the rules. A crew owns a row.
// Only the first sweep reads the whole graph. After it a row is read only if it is on a border or beside a node that
// moved, and the clusters' totals are kept up to date by exact sums.
// stages: tree
#include "borders.cuh"
#include "exact_sums.cuh"
#include "phases.cuh"
#include "pooling.cuh"

constexpr int RESIDENT = 3;  // blocks on a multiprocessor, as backends/cuda/phases.py launches them

// Where the clusters are few, each is kept in several parts, so that their atomics do not all queue in one place.
struct Part {
  ExactSum volume, cut;
};

// `part_words` is `parts` of a Part for each cluster, all 0; `parts` is a power of two, up to WARP. `totals`, `lives_on`,
// `leaving`, `wishes` and `stale` are scratch.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
refine(u64* tallies, const i64* indptr, const int* indices, const float* weights, int n, const float* mass, const int* given,
       int count, int sweeps, float pull, int parts, u64* part_words, float* totals, u8* lives_on, float* leaving, int* wishes,
       u8* stale, int* labels) {
  Phases phases(tallies);
  const Labelled graph = {indptr, indices, weights, labels};
  const Lengths length = {indptr};
  const auto part_of = [&](i64 label, i64 node) -> Part& {
    return reinterpret_cast<Part*>(part_words)[label * parts + (node / WARP & (parts - 1))];
  };
  phases.tiles(n, [&](i64 first) {
    const i64 node = lesser(first + block_thread(), n - 1ll);
    const bool exists = first + block_thread() < n;
    if (exists) labels[node] = given[node], leaving[node] = 0, stale[node] = 1;
    ExactSum::Term term(mass[node]);
    const i64 key = exists ? i64(given[node]) * ExactSum::WORDS + term.word : -1;
    const Pooled<u64> low = pooled(key, term.low);
    term.low = low.total, term.high = pooled(key, term.high).total;
    if (lane_index() == low.leader) part_of(given[node], node).volume.add(term);
  });

  // After two sweeps with no wish, from an even one, every node has declined and nothing can change.
  bool wished = false;
#pragma unroll 1
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    each_crew_of_phase(phases, n, indptr[n], [&](i64 node) { return stale[node] ? length(node) : UNWANTED; }, [&](const Crew& crew) {
      const int own = labels[crew.row];
      const float sum = graph.weight_to(crew, [&](int label) { return label != own; });
      if (!crew.leads) return;
      ExactSum& cut = part_of(own, crew.row).cut;  // modularity does not read it
      if (!pull && sum != leaving[crew.row]) cut.remove(leaving[crew.row]), cut.add(sum);
      leaving[crew.row] = sum, stale[crew.row] = 0;
    });
    phases.tiles(i64(count) * parts, [&](i64 first) {
      const i64 at = first + block_thread(), label = lesser(at >> (__ffs(parts) - 1), count - 1ll);
      const Part& part = part_of(label, at * WARP);
      const float volume = part.volume.value(parts), cut = part.cut.value(parts);
      if (at == label * parts) totals[2 * label] = volume, totals[2 * label + 1] = cut, lives_on[label] = 0;
    });

    const auto offered = [&](i64 node) {
      const i64 entries = offered_length(indptr, node, leaving[node], sweep, count);
      if (entries == UNWANTED) keep_alive(lives_on, wishes[node] = labels[node]);
      return entries;
    };
    each_crew_of_phase(phases, n, indptr[n], offered, [&](const Crew& crew) {
      const int best = best_label(crew, graph, totals, mass[crew.row], leaving[crew.row], pull);
      if (!crew.leads) return;
      if ((wishes[crew.row] = best) == labels[crew.row]) keep_alive(lives_on, best);
      else raise_to(&phases.tally->most, 1ull);
    });
    wished = phases.last().most || (sweep % 2 && wished);
    if (sweep % 2 && !wished) break;
    if (!phases.last().most) continue;

    const auto moving = [&](i64 node) { return wishes[node] != labels[node] && lives_on[labels[node]] ? length(node) : UNWANTED; };
    each_crew_of_phase(phases, n, indptr[n], moving, [&](const Crew& crew) {
      volatile u8* const marks = stale;
      const i64 node = crew.row;
      for (int at = crew.lane; at < crew.length; at += crew.lanes) marks[indices[indptr[node] + at]] = 1;
      if (!crew.leads) return;
      Part& from = part_of(labels[node], node);
      if (!pull) from.cut.remove(leaving[node]);
      from.volume.remove(mass[node]), part_of(wishes[node], node).volume.add(mass[node]);
      labels[node] = wishes[node], leaving[node] = 0;
      marks[node] = 1;
    });
  }
}
