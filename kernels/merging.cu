// Grows the cluster tree, all of its rounds in one launch; backends/interface/merging.py has the rules.
// From 4 to 32 adjacent lanes own a group's row, the more the longer the longest row is.
//
// A level is a round's groups and the graph between them. The first reads the caller's graph. After it, odd levels lie
// at the start of the arena and even ones right behind them; each is no larger than the last, so two never overlap.
// The rest of the arena is scratch, and a contraction takes as many rows at a time as it has room to sort.
// stages: tree
#include "coarsening.cuh"

constexpr i64 DONE = 0, LACKS_BYTES = 1, LACKS_PHASES = 2;  // what the launch reports
constexpr int MOST_SLICES = 32;  // of a contraction; each looks at every row's label, so more room would be quicker
constexpr int SLICE_BYTES = 26;  // for an entry: 20 to sort it, and 8 for the three in four that remain
constexpr int STEP_PHASES = 48;  // at most, for one slice and the matching that follows it

struct alignas(16) Group {
  int leader;
  float mass, size, weakest;  // `weakest` is the tie of the merge that formed it
};

// CSR, with `stride` values from one entry to the next.
struct Edges {
  const i64* indptr;
  const int* indices;
  const float* weights;
  int stride;
};

struct Level {
  Edges edges[2];  // the second are the links, which only the first level keeps apart
  Group* groups;
  i64 entries, end;  // `end` is the offset in the arena behind it
  int n, sources, lane_bits, round;
  float slack;
};

// A value for each group of the level.
struct Matching {
  int *labels, *choice, *heads, *ranks;
  float *pull, *weight, *cut;
};

struct Rules {
  bool paris;
  float much_smaller, before_its_parts;
};

struct Merges {
  int* parent;
  float *tie, *weight, *cut, *size, *mass, *other_mass;
};

__device__ inline int group_lane(const Level& level) { return block_thread() & ((1 << level.lane_bits) - 1); }

// Calls work(group, exists). Lanes past the last group are given that one, and stay for the warp's collectives.
template <class Work> __device__ __forceinline__ void each_group(Phases& phases, const Level& level, Work work) {
  phases.tiles(i64(level.n) << level.lane_bits, [&](i64 first) {
    const i64 place = (first + block_thread()) >> level.lane_bits;
    work(int(lesser(place, level.n - 1ll)), place < level.n);
  });
}

// This lane's share of a row.
template <class Visit> __device__ __forceinline__ void each_edge(const Level& level, int row, Visit visit) {
#pragma unroll 1
  for (int source = 0; source < level.sources; ++source) {
    const Edges edges = level.edges[source];
    const i64 step = edges.stride << level.lane_bits, end = edges.indptr[row + 1] * edges.stride;
#pragma unroll 2
    for (i64 at = (edges.indptr[row] + group_lane(level)) * edges.stride; at < end; at += step)
      visit(edges.indices[at], edges.weights[at]);
  }
}

// A pull is one over the mass, which a hash has raised by up to the slack. The roundings are NumPy's, so both choose alike.
__device__ __forceinline__ void measure(Phases& phases, Level& level, const Matching& matching, const Merges& merges) {
  constexpr int SHORT_ROW = 32;
  phases.each(level.n, [&](i64 own) {
    if (level.round == 0) level.groups[own] = {int(own), merges.mass[own], merges.size[own], infinity<float>()};
    const float share = float(mix32(unsigned(own) ^ mix32(level.round + 1)) >> 8) * 0x1p-24f;
    matching.pull[own] = 1 / (level.groups[own].mass * (1 + __fmul_rn(level.slack, share)));
    const u64 length = level.edges[0].indptr[own + 1] - level.edges[0].indptr[own];
    if (length > SHORT_ROW && length > *static_cast<volatile u64*>(&phases.tally->most)) atomicMax(&phases.tally->most, length);
  });
  // Lanes double while the longest row would outlast the others, of which a device does about 2^15 in each of its steps.
  int bits = 2;
  while (1 << bits < WARP && i64(phases.last().most >> bits) > SHORT_ROW / 4 + (i64(level.n) << bits >> 15)) ++bits;
  note(level.lane_bits, bits);
}

__device__ __forceinline__ void choose(Phases& phases, const Level& level, const Matching& matching, bool paris) {
  each_group(phases, level, [&](int own, bool exists) {
    const float pull = paris ? 0 : matching.pull[own];
    u64 best = 0;  // the score's bits, which sort as it does, above the complement of the column
    float cut = 0, chosen = 0;
    if (exists)
      each_edge(level, own, [&](int other, float weight) {
        const u64 bid = pair_key(__float_as_uint(fabsf((matching.pull[other] + pull) * weight)), ~unsigned(other));
        if (bid > best) best = bid, chosen = weight;
        cut += weight;
      });
#pragma unroll 1
    for (int step = 1 << level.lane_bits >> 1; step; step /= 2) {
      const u64 bid = __shfl_xor_sync(ALL_LANES, best, step);
      const float weight = __shfl_xor_sync(ALL_LANES, chosen, step);
      if (bid > best) best = bid, chosen = weight;
      cut += __shfl_xor_sync(ALL_LANES, cut, step);
    }
    if (!exists || group_lane(level)) return;
    matching.choice[own] = best ? int(~unsigned(best)) : own, matching.weight[own] = chosen, matching.cut[own] = cut;
  });
}

// What follows from the choices.
struct Choices {
  const Level& level;
  const Matching& matching;
  const Rules& rules;

  __device__ int of(int group) const { return matching.choice[group]; }
  __device__ float size(int group) const { return level.groups[group].size; }
  __device__ bool paired(int group) const { return of(group) != group && of(of(group)) == group; }

  __device__ float linkage(int group) const {
    const float weight = matching.weight[group], share = weight / level.groups[group].mass, theirs = level.groups[of(group)].mass;
    return rules.paris ? share / theirs : share + weight / theirs;
  }

  __device__ float tie(int group) const {
    const float inside = lesser(level.groups[group].weakest, level.groups[paired(group) ? of(group) : group].weakest);
    return lesser(linkage(group), inside * rules.before_its_parts);
  }

  // The group that it ends this round in.
  __device__ int head(int own) const {
    const int other = of(own);
    if (!paired(other)) return own;
    if (of(other) != own) {
      const bool as_strong = size(own) <= size(other) && linkage(own) * (1 + level.slack) >= linkage(other);
      if (!as_strong && size(own) * rules.much_smaller > size(other)) return own;
    }
    const int lower = lesser(other, of(other)), upper = greater(other, of(other));
    return size(lower) < size(upper) ? upper : lower;
  }
};

// Records the groups that move, and makes the new ones. All that join a pair are in its two rows, so those give its totals.
__device__ __forceinline__ void merge(Phases& phases, const Choices& choices, const Merges& merges, Group* const& merged) {
  const Level& level = choices.level;
  const Matching& matching = choices.matching;
  each_group(phases, level, [&](int own, bool exists) {
    const int head = matching.heads[own], other = choices.of(own);
    const bool grows = exists && head == own && choices.paired(own);
    float mass = 0, size = 0;
#pragma unroll 1
    for (int side = 0; grows && side < 2; ++side) {
      const int row = side ? other : own;
      each_edge(level, row, [&](int member, float) {
        if (choices.of(member) == row && matching.heads[member] == own) mass += level.groups[member].mass, size += choices.size(member);
      });
    }
    mass = team_sum(mass, 1 << level.lane_bits), size = team_sum(size, 1 << level.lane_bits);
    if (!exists || group_lane(level)) return;

    Group group = level.groups[own];
    const int leader = group.leader, label = matching.labels[own] = matching.ranks[head];
    if (grows) group = {leader, merges.mass[leader] = mass, merges.size[leader] = size, choices.tie(other)};
    if (head == own) return void(merged[label] = group);
    merges.parent[leader] = level.groups[other].leader, merges.other_mass[leader] = level.groups[other].mass;
    merges.tie[leader] = choices.tie(own), merges.weight[leader] = matching.weight[own], merges.cut[leader] = matching.cut[own];
  });
}

// Fills in the graph of `next`, whose entries begin at its `end`. All the arena from `level.end` to `high` may be used.
__device__ __forceinline__ i64 contract_level(Phases& phases, Arena& arena, i64* spans, const Level& level, int* const& labels,
                                              Level& next, const Tally* last_tally) {
  __shared__ i64 top;
  __shared__ int first, rows;
  note(top, arena.high), note(first, 0), note(rows, next.n);
  const auto starts = [&] { return const_cast<i64*>(next.edges[0].indptr) + first; };
#pragma unroll 1
  while (first < next.n) {
    note(arena.high, top), note(arena.low, greater(level.end, next.end));
    const float row_bytes = SLICE_BYTES * float(level.entries) / next.n + sizeof(unsigned);
    const i64 fitting = lesser(i64(rows), i64((arena.high - arena.low) / row_bytes));
    if (fitting * MOST_SLICES < next.n) return LACKS_BYTES;
    if (phases.tally > last_tally) return LACKS_PHASES;
    note(rows, int(lesser(fitting, i64(next.n - first))));

    const Sorted& sorted = sort_by_row(phases, arena, spans, rows, starts(), [&](auto emit) {
      each_group(phases, level, [&](int group, bool exists) {
        const int own = labels[group];
        if (!exists || own < first || own >= first + rows) return;
        each_edge(level, group, [&](int other, float weight) {
          if (const int label = labels[other]; label != own && weight > 0) emit(own - first, pair_key(label, __float_as_uint(weight)));
        });
      });
    });
    const i64 entries = arena.overflows() ? 0 : count_runs(phases, spans, sorted);
    note(arena.low, greater(arena.low, next.end + entries * i64(sizeof(Tie))));
    if (arena.overflows()) {  // these rows are longer than the mean
      note(rows, rows / 2);
      continue;
    }
    sum_runs(phases, spans, sorted, rows, starts(), next.entries, [&](i64 entry, int column, float weight) {
      reinterpret_cast<Tie*>(const_cast<int*>(next.edges[0].indices))[entry] = {column, weight};
    });
    note(next.entries, next.entries + entries), note(next.end, next.end + entries * i64(sizeof(Tie)));
    note(first, first + rows), note(rows, next.n);
  }
  return DONE;
}

// `entries` counts the links too. `link_indptr` and `sizes` may be null. A launch that lacks something must start again.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
grow(u64* tallies, i64 most_phases, i64* report, u8* scratch, i64 bytes, const i64* indptr, const int* indices, const float* weights,
     int n, const i64* link_indptr, const int* link_indices, const float* link_weights, i64 entries, const float* mass,
     const float* sizes, bool paris, float much_smaller, float before_its_parts, float least_slack, float most_slack,
     float loosening, double stalled, int* parents, float* ties, float* merge_weights, float* cuts, float* merge_sizes,
     float* masses, float* other_masses) {
  __shared__ Level level, next;
  __shared__ Matching matching;
  __shared__ i64 ends[2];
  Phases phases(tallies);
  const Tally* const last_tally = phases.tally + most_phases - STEP_PHASES;
  const i64 top = bytes - SCAN_SPANS * sizeof(i64);
  Arena arena(scratch, top, ends);
  i64* const spans = reinterpret_cast<i64*>(scratch + top);
  const Rules rules = {paris, much_smaller, before_its_parts};
  const Merges merges = {parents, ties, merge_weights, cuts, merge_sizes, masses, other_masses};
  const Choices choices = {level, matching, rules};

  phases.each(n, [&](i64 node) {
    parents[node] = int(node), masses[node] = mass[node], merge_sizes[node] = sizes ? sizes[node] : 1;
    ties[node] = merge_weights[node] = cuts[node] = other_masses[node] = 0;
  });
  note(level, Level{{{indptr, indices, weights, 1}, {link_indptr, link_indices, link_weights, 1}},
                    nullptr, entries, 0, n, link_indptr ? 2 : 1, 0, 0, least_slack});
  i64 outcome = DONE;
  // A block that the rest has no work for leaves, or it would still take its turn at every tally.
#pragma unroll 1
  while (i64(blockIdx.x) * THREADS < (level.entries ? level.entries + i64(level.n) * TEAM : 0)) {
    outcome = LACKS_BYTES;
    note(arena.high, top), note(arena.low, level.end);
    note(matching.labels, arena.borrow<int>(level.n));
    if (level.round == 0) note(level.groups, arena.borrow<Group>(level.n));
    note(matching.choice, arena.borrow<int>(level.n)), note(matching.ranks, arena.borrow<int>(level.n + 1ll));
    note(matching.weight, arena.borrow<float>(level.n)), note(matching.cut, arena.borrow<float>(level.n));
    note(matching.pull, arena.borrow<float>(level.n)), note(matching.heads, reinterpret_cast<int*>(matching.pull));
    if (arena.overflows()) break;

    measure(phases, level, matching, merges);
    choose(phases, level, matching, paris);
    add_spans(phases, spans, level.n, [&](i64 own) { return (matching.heads[own] = choices.head(int(own))) == own; });
    const int count = int(phases.last().sum);
    const i64 start = level.round % 2 ? level.end : 0, rows = start + Arena::bytes<Group>(count);
    const i64 first_entry = rows + Arena::bytes<i64>(count + 1ll);
    if (first_entry > arena.high) break;
    const Tie* const entry = reinterpret_cast<Tie*>(scratch + first_entry);
    note(next, Level{{{reinterpret_cast<i64*>(scratch + rows), &entry->label, &entry->weight, 2}, {}},
                     reinterpret_cast<Group*>(scratch + start), 0, first_entry, count, 1, 0, level.round + 1, 0});
    write_starts(phases, spans, level.n, [&](i64 own) { return matching.heads[own] == own; }, matching.ranks);
    merge(phases, choices, merges, next.groups);

    note(arena.high, i64(reinterpret_cast<u8*>(matching.labels) - scratch));
    if ((outcome = contract_level(phases, arena, spans, level, matching.labels, next, last_tally)) != DONE) break;
    const bool stalls = next.n > stalled * level.n && next.entries > stalled * level.entries;
    note(next.slack, stalls ? lesser(level.slack * loosening, most_slack) : greater(level.slack / loosening, least_slack));
    note(next.end, Arena::bytes<u8>(next.end));
    note(level, next);
  }
  if (reports()) *report = outcome;
}
