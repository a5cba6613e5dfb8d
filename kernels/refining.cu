// Every sweep of moving border nodes, in one launch; backends/interface/merging.py has the rules.
// Only the first sweep reads the whole graph. After it a row is read only if it is on a border or beside a node that
// moved, and the clusters' totals are kept up to date by exact sums.
// stages: tree
#include "borders.cuh"
#include "exact_sums.cuh"
#include "phases.cuh"

constexpr int RESIDENT = 3;  // blocks on a multiprocessor, as backends/cuda/phases.py launches them
constexpr int POOLED = 4;    // labels in a warp whose terms are summed before they go to an atomic; space has few

struct Cluster {
  ExactSum volume, cut;
  int members, before, leavers, unused;  // `before` is the members at the start of a sweep
};

// A thread tests a node, and then the warp's teams take the rows that are wanted in turn. All lanes call work(row).
template <class Wanted, class Work>
__device__ __forceinline__ void each_wanted_row(Phases& phases, const i64* indptr, i64 n, Wanted wanted, Work work) {
  phases.tiles(n, [&](i64 first) {
    const i64 node = first + block_thread();
#pragma unroll 1
    for (unsigned left = __ballot_sync(ALL_LANES, node < n && wanted(node)); left;) {
      unsigned from_ours = 0;
#pragma unroll
      for (int team = 0; team < WARP / ROW_LANES; ++team, left &= left - 1)
        if (team == lane_index() / ROW_LANES) from_ours = left;
      __syncwarp();
      work(Row(indptr, node - lane_index() + __ffs(from_ours) - 1, from_ours != 0));
    }
  });
}

// Adds each lane's node to its cluster. The whole warp must call it.
__device__ inline void enrol(Cluster* clusters, bool exists, int label, float mass) {
  const ExactSum::Term term(mass);
  const i64 key = exists ? i64(label) * ExactSum::WORDS + term.word : -1;
  unsigned left = __ballot_sync(ALL_LANES, exists);
#pragma unroll 1
  for (int turn = 0; left && turn < POOLED; ++turn) {
    const int leader = __ffs(left) - 1;
    const bool alike = __shfl_sync(ALL_LANES, key, leader) == key;
    const unsigned pool = __ballot_sync(ALL_LANES, alike);
    ExactSum::Term pooled = term;
    pooled.low = warp_sum(alike ? term.low : 0), pooled.high = warp_sum(alike ? term.high : 0);
    if (lane_index() == leader) clusters[label].volume.add(pooled), atomicAdd(&clusters[label].members, __popc(pool));
    left &= ~pool;
  }
  if (left >> lane_index() & 1) clusters[label].volume.add(term), atomicAdd(&clusters[label].members, 1);
}

// `cluster_words` is a Cluster for each, all 0. `totals`, `leaving`, `wishes` and `stale` are scratch.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
refine(u64* tallies, const i64* indptr, const int* indices, const float* weights, i64 n, const float* mass, const int* given,
       int count, int sweeps, float pull, i64 longest_row, u64* cluster_words, float* totals, float* leaving, int* wishes,
       u8* stale, int* labels) {
  Phases phases(tallies);
  Cluster* const clusters = reinterpret_cast<Cluster*>(cluster_words);
  phases.tiles(n, [&](i64 first) {
    const i64 node = lesser(first + block_thread(), n - 1);
    const bool exists = first + block_thread() < n;
    if (exists) labels[node] = wishes[node] = given[node], leaving[node] = 0, stale[node] = 1;
    enrol(clusters, exists, given[node], mass[node]);
  });

  // After two sweeps with no wish, from an even one, every node has declined and nothing can change.
  bool wished = false;
#pragma unroll 1
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    each_wanted_row(phases, indptr, n, [&](i64 node) { return stale[node]; }, [&](const Row& row) {
      const int own = row.exists ? labels[row.index] : 0;
      float sum = 0;
#pragma unroll 4
      for (i64 entry = row.first; entry < row.end; entry += ROW_LANES)
        if (labels[indices[entry]] != own) sum += weights[entry];
      sum = warp_sum<ROW_LANES>(sum);
      if (!row.leads) return;
      clusters[own].cut.remove(leaving[row.index]), clusters[own].cut.add(sum);
      leaving[row.index] = sum, stale[row.index] = 0;
    });
    phases.each(count, [&](i64 label) {
      Cluster& cluster = clusters[label];
      totals[2 * label] = cluster.volume.value(), totals[2 * label + 1] = cluster.cut.value();
      cluster.before = cluster.members, cluster.leavers = 0;
    });

    const auto offered = [&](i64 node) { return may_move(indptr, node, leaving[node], sweep, longest_row); };
    each_wanted_row(phases, indptr, n, offered, [&](const Row& row) {
      const i64 node = row.exists ? row.index : 0;
      const int own = labels[node];
      const int best = best_label(row, row.exists, indices, weights, labels, totals, own, mass[node], leaving[node], pull);
      if (!row.leads || best == own) return;
      wishes[node] = best, atomicAdd(&clusters[own].leavers, 1);
      *static_cast<volatile u64*>(&phases.tally->most) = 1;
    });
    wished = phases.last().most || (sweep % 2 && wished);
    if (sweep % 2 && !wished) break;
    if (!phases.last().most) continue;

    each_wanted_row(phases, indptr, n, [&](i64 node) { return wishes[node] != labels[node]; }, [&](const Row& row) {
      volatile u8* const marks = stale;
      for (i64 entry = row.first; entry < row.end; entry += ROW_LANES) marks[indices[entry]] = 1;
      if (!row.leads) return;
      const i64 node = row.index;
      Cluster &from = clusters[labels[node]], &to = clusters[wishes[node]];
      if (from.leavers == from.before) return void(wishes[node] = labels[node]);
      from.volume.remove(mass[node]), from.cut.remove(leaving[node]), atomicSub(&from.members, 1);
      to.volume.add(mass[node]), atomicAdd(&to.members, 1);
      labels[node] = wishes[node], leaving[node] = 0, marks[node] = 1;
    });
  }
}
