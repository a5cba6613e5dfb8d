// Grows the cluster tree, many rounds in one launch; backends/interface/merging.py has the rules.
// A team owns a piece of a group's row, as in coarsening.cuh, except where followers vote: there a crew owns a row.
//
// A level is a round's groups and the graph between them. The first reads the caller's graph. After it, odd levels lie
// at the start of the arena and even ones right behind them; each is no larger than the last, so two never overlap.
// The rest of the arena is scratch, and a contraction takes as many rows at a time as it has room to sort.
// A launch pauses between two such slices once it has done its share of work, and the next goes on from its Progress.
// stages: tree
#include "coarsening.cuh"
#include "votes.cuh"

constexpr i64 DONE = 0, PAUSED = 1, LACKS_BYTES = 2;  // what the launch reports
constexpr int MOST_SLICES = 32;  // for want of room; each looks at every row's label, so more room would be quicker
constexpr int SLICE_BYTES = 26;  // for an entry: 20 to sort it, and 8 for the three in four that remain
constexpr int STEP_PHASES = 48;  // at most, for a matching and one slice
constexpr int PROGRESS_WORDS = 40;  // of i64, as in backends/cuda/merging.py

struct alignas(16) Group {
  int leader;
  float mass, size, weakest;  // `weakest` is the linkage of the merge that formed it
};

struct Level {
  Csr graph;
  Group* groups;
  i64 entries, end;  // `end` is the offset in the arena behind it
  int round;
  float slack;
};

// A sum over a group's followers. It is kept in whole ticks, so that atomics give the same bits in any order. The size of
// a tick follows from the largest term, or from the head's own value, which spares most terms an atomic maximum.
struct Followers {
  u64 ticks[2], largest[2];  // of mass, and of size
};

// A value for each group of the level. A head is the group that another ends the round in.
struct Matching {
  int *choice, *heads, *ranks;
  float *pull, *weight, *cut;  // `pull` later holds the heads' new masses, and then the labels
  Followers* followers;
};

struct Progress {
  Level level, next;
  int* labels;
  i64 top;          // of the scratch that a contraction may use
  int first, rows;  // the next slice's first row of `next`, and its most rows; 0 rows before the matching
};
static_assert(sizeof(Progress) <= PROGRESS_WORDS * sizeof(i64));

struct Merges {
  int* parent;
  float *linkage, *weight, *cut, *size, *mass, *other_mass;
};

// One round's matching, and what follows from its choices.
struct Round {
  const Level& level;
  const Matching& matching;
  const Csr& links;  // more edges of the first level, if they have an indptr
  bool paris, wide;
  float much, just_below;

  __device__ int of(int group) const { return matching.choice[group]; }
  __device__ float size(int group) const { return level.groups[group].size; }
  __device__ float amount(int group, int which) const { return which ? size(group) : level.groups[group].mass; }
  __device__ bool paired(int group) const { return of(group) != group && of(of(group)) == group; }
  __device__ bool follows(int group) const { return matching.heads[group] != group && !paired(group); }
  __device__ int target(int group) const { return wide && !paired(of(group)) ? of(of(group)) : of(group); }

  __device__ float linkage(int group) const {
    const float weight = matching.weight[group], share = weight / level.groups[group].mass, theirs = level.groups[of(group)].mass;
    return paris ? share / theirs : share + weight / theirs;
  }

  // A linkage is recorded as below those inside the group, or inside its pair.
  __device__ float capped(float value, int group) const {
    const float inside = lesser(level.groups[group].weakest, level.groups[paired(group) ? of(group) : group].weakest);
    return lesser(value, inside * just_below);
  }

  __device__ int head(int own) const {
    const int other = target(own);
    if (!paired(other)) return own;
    if (!paired(own)) {
      const float reach = wide ? greater(level.slack, much) : level.slack;
      const bool as_strong = size(own) <= size(other) + size(of(other)) && linkage(own) * reach >= linkage(other);
      if (!as_strong && size(own) * much > size(other)) return own;
    }
    const int lower = lesser(other, of(other)), upper = greater(other, of(other));
    return size(lower) < size(upper) ? upper : lower;
  }

  // Makes the head's ticks large enough for this follower.
  __device__ void announce(int own, int head) const {
#pragma unroll
    for (int which = 0; which < 2; ++which)
      if (amount(own, which) > amount(head, which)) raise_to(matching.followers[head].largest + which, u64(__float_as_uint(amount(own, which))));
  }

  // A power of two. The sum of one term for each group stays under 2^63 ticks.
  __device__ double tick(int head, int which, int power = 1) const {
    const int exponent = greater(unsigned(matching.followers[head].largest[which]), __float_as_uint(amount(head, which))) >> 23;
    return __longlong_as_double(i64(1023 + power * (exponent - 127 - 30 - __clz(level.graph.n))) << 52);
  }
  __device__ double core(int head, int which) const { return double(amount(head, which)) + (paired(head) ? amount(of(head), which) : 0); }
  __device__ double company(int head, int which) const { return double(matching.followers[head].ticks[which]) * tick(head, which); }
  __device__ float total(int head, int which) const { return float(core(head, which) + company(head, which)); }

  __device__ int link_count(i64 row) const { return level.round || !links.indptr ? 0 : int(links.indptr[row + 1] - links.indptr[row]); }

  // A row's links go with its first piece.
  template <class Visit> __device__ __forceinline__ void each_edge(const Team& team, Visit visit) const {
    team.each_entry(visit);
#pragma unroll 1
    for (int at = team.lane; team.reads_first && at < link_count(team.row); at += TEAM)
      visit(links.indices[links.indptr[team.row] + at], links.weights[links.indptr[team.row] + at]);
  }
};

// A pull is one over the mass, which a hash has raised by up to the slack. The roundings are NumPy's, so both choose alike.
__device__ __forceinline__ void measure(Phases& phases, Level& level, const Matching& matching, const Merges& merges) {
  find_long_rows(phases, level.graph, level.entries, [&](i64 own) {
    if (level.round == 0) level.groups[own] = {int(own), merges.mass[own], merges.size[own], infinity<float>()};
    const float share = float(mix32(unsigned(own) ^ mix32(level.round + 1)) >> 8) * 0x1p-24f;
    matching.pull[own] = 1 / (level.groups[own].mass * (1 + __fmul_rn(level.slack - 1, share)));
    matching.followers[own] = {};
  });
}

__device__ __forceinline__ void choose(Phases& phases, const Round& round) {
  struct Bid {
    u64 key;  // the score's bits, which sort as it does, above the complement of the column
    float weight, cut;
  };
  const auto better = [](Bid a, Bid b) { return Bid{greater(a.key, b.key), a.key > b.key ? a.weight : b.weight, a.cut + b.cut}; };
  const Matching& matching = round.matching;
  each_row(phases, round.level.graph, [&](const Team& team) {
    const int own = team.row;
    const float pull = round.paris ? 0 : matching.pull[own];
    Bid best = {};
    round.each_edge(team, [&](int other, float weight) {
      best = better(best, {pair_key(__float_as_uint(fabsf((matching.pull[other] + pull) * weight)), ~unsigned(other)), weight, weight});
    });
    best = team.combined(best, better);
    if (team.leads) matching.choice[own] = best.key ? int(~unsigned(best.key)) : own, matching.weight[own] = best.weight, matching.cut[own] = best.cut;
  });
}

__device__ __forceinline__ void add_followers(Phases& phases, const Round& round) {
  phases.tiles(round.level.graph.n, [&](i64 first) {
    const int own = int(first + block_thread());
    const int head = first + block_thread() < round.level.graph.n && round.follows(own) ? round.matching.heads[own] : -1;
#pragma unroll 1
    for (int which = 0; which < 2; ++which) {
      const Pooled<u64> ticks = pooled(head, head < 0 ? 0 : u64(round.amount(own, which) * round.tick(head, which, -1)));
      if (lane_index() == ticks.leader) atomicAdd(round.matching.followers[head].ticks + which, ticks.total);
    }
  });
}

// Each follower takes the head that suits it best, now that the new groups' masses are known.
__device__ __forceinline__ void reconsider(Phases& phases, const Round& round, Matching& matching) {
  const Csr &graph = round.level.graph, &links = round.links;
  const Lengths length = {graph.indptr};
  phases.each(graph.n, [&](i64 own) {
    if ((matching.ranks[own] = matching.heads[own]) == own) matching.pull[own] = round.total(int(own), 0);
    matching.followers[own].ticks[0] = matching.followers[own].ticks[1] = 0;
  });
  const auto wanted = [&](i64 own) {
    const i64 edges = length(own) + round.link_count(own);
    return round.follows(int(own)) && edges <= MOST_LABELS ? edges : UNWANTED;
  };
  each_crew_of_phase(phases, graph.n, round.level.entries, wanted, [&](const Crew& crew) {
    const int own = int(crew.row), head = matching.heads[own], unlinked = int(length(own));
    const float mass = round.amount(own, 0);
    const auto ballot = [&](int at) {
      const Csr& source = at < unlinked ? graph : links;
      const i64 entry = (source.indptr[own] + (at < unlinked ? at : at - unlinked)) << source.spacing;
      return Ballot{matching.heads[source.indices[entry]], source.weights[entry]};
    };
    const Winner best = cheapest_label(crew, matching.cut[own], ballot, [&](int other, float weight) {
      return -weight / sqrtf(matching.pull[other] + (other == head ? 0 : mass));
    });
    if (crew.leads && best.label != NO_LABEL) round.announce(own, matching.ranks[own] = best.label);
  });
  int* const stale = matching.heads;
  note(matching.heads, matching.ranks), note(matching.ranks, stale);
}

// Records the groups that move, and makes the new ones.
__device__ __forceinline__ void merge(Phases& phases, const Round& round, const Merges& merges, const Progress& progress) {
  const Level& level = round.level;
  const Matching& matching = round.matching;
  each_row(phases, level.graph, [&](int own) { return round.follows(own); }, [&](const Team& team) {
    const int own = team.row, head = matching.heads[own];
    float inner = 0;
    round.each_edge(team, [&](int other, float weight) {
      if (matching.heads[other] == head) inner += round.follows(other) ? weight / 2 : weight;
    });
    inner = team.sum(inner);
    if (!team.leads) return;

    Group group = level.groups[own];
    const int leader = group.leader, label = progress.labels[own] = matching.ranks[head];
    if (head == own) {
      if (round.paired(own)) group.weakest = round.capped(round.linkage(round.of(own)), own);
      merges.mass[leader] = group.mass = round.total(own, 0), merges.size[leader] = group.size = round.total(own, 1);
      return void(progress.next.groups[label] = group);
    }
    const int target = round.target(own);
    const bool follows = !round.paired(own);
    const float theirs = follows ? float(round.core(head, 0) + greater(round.company(head, 0) - group.mass, 0.0) / 2) : round.amount(head, 0);
    const float linkage = follows && round.wide ? greater(inner, matching.weight[own] / 2) / group.mass / theirs : round.linkage(own);
    merges.parent[leader] = level.groups[matching.heads[target] == head ? target : head].leader;
    merges.linkage[leader] = round.capped(linkage, own), merges.cut[leader] = matching.cut[own];
    merges.weight[leader] = follows ? inner : matching.weight[own], merges.other_mass[leader] = theirs;
  });
}

// Matches the groups of a level, and starts the next. It returns false if the arena is too small.
__device__ __forceinline__ bool match(Phases& phases, Arena& arena, i64* spans, const Round& round, Matching& matching,
                                      const Merges& merges, Progress& progress) {
  Level& level = progress.level;
  const int& n = level.graph.n;
  note(arena.low, level.end), note(matching.pull, arena.borrow<float>(n));
  note(progress.labels, reinterpret_cast<int*>(matching.pull)), note(progress.top, arena.high);
  if (level.round == 0) note(level.groups, arena.borrow<Group>(n));
  note(matching.choice, arena.borrow<int>(n)), note(matching.followers, arena.borrow<Followers>(n));
  note(matching.heads, arena.borrow<int>(n + 1ll)), note(matching.ranks, arena.borrow<int>(n + 1ll));
  note(matching.weight, arena.borrow<float>(n)), note(matching.cut, arena.borrow<float>(n));
  note(level.graph.partials, arena.borrow<Partial>(piece_count(level.entries)));
  if (arena.overflows()) return false;

  measure(phases, level, matching, merges);
  choose(phases, round);
  add_spans(phases, spans, n, [&](i64 own) {
    const int head = matching.heads[own] = round.head(int(own));
    if (head != own && !round.paired(int(own))) round.announce(int(own), head);
    return head == own;
  });
  const int count = int(phases.last().sum);
  const i64 start = level.round % 2 ? level.end : 0, rows = start + Arena::bytes<Group>(count);
  const i64 first_entry = rows + Arena::bytes<i64>(count + 1ll);
  if (first_entry > arena.high) return false;
  const Edge* const entry = reinterpret_cast<Edge*>(arena.base + first_entry);
  note(progress.next, Level{{reinterpret_cast<i64*>(arena.base + rows), &entry->label, &entry->weight, count, 1},
                            reinterpret_cast<Group*>(arena.base + start), 0, first_entry, level.round + 1, 0});
  note(progress.first, 0), note(progress.rows, count);
#pragma unroll 1
  for (bool settled = !round.wide;; settled = true) {
    add_followers(phases, round);
    if (settled) break;
    reconsider(phases, round, matching);
  }
  write_starts(phases, spans, n, [&](i64 own) { return matching.heads[own] == own; }, matching.ranks);
  merge(phases, round, merges, progress);
  return true;
}

// Adds a slice of rows to the next level's graph, or halves the slice if its rows prove too long. It returns the entries
// that it sorted, about `most` at the most, or -1 if the arena is too small.
__device__ __forceinline__ i64 contract_slice(Phases& phases, Arena& arena, i64* spans, const Round& round, Progress& progress, i64 most) {
  const Level& level = progress.level;
  Level& next = progress.next;
  int &first = progress.first, &rows = progress.rows;
  const auto starts = [&] { return const_cast<i64*>(next.graph.indptr) + first; };
  note(arena.high, progress.top), note(arena.low, greater(level.end, next.end));
  const float length = float(level.entries) / next.graph.n;
  const i64 fitting = i64((arena.high - arena.low) / (SLICE_BYTES * length + sizeof(unsigned)));
  if (fitting * MOST_SLICES < next.graph.n) return -1;
  note(rows, int(lesser(lesser(fitting, i64(most / length) + 1), i64(lesser(rows, next.graph.n - first)))));

  const Sorted& sorted = sort_by_row(phases, arena, spans, rows, starts(), 0, [&](const Places& places) {
    each_row<false>(phases, level.graph, [&](int group) { return unsigned(progress.labels[group] - first) < unsigned(rows); }, [&](const Team& team) {
      const int own = progress.labels[team.row];
      const auto each_key = [&](auto visit) {
        round.each_edge(team, [&](int other, float weight) {
          if (const int label = progress.labels[other]; label != own && weight > 0) visit(pair_key(label, __float_as_uint(weight)));
        });
      };
      unsigned keys = 0;
      each_key([&](u64) { ++keys; });
      if (Place place = places.reserve(own - first, keys)) each_key([&](u64 key) { place.put(key); });
    });
  });
  const i64 entries = arena.overflows() ? 0 : count_runs(phases, spans, sorted);
  note(arena.low, greater(arena.low, next.end + entries * i64(sizeof(Edge))));
  if (arena.overflows()) {
    note(rows, rows / 2);
    return rows ? 0 : -1;
  }
  sum_runs(phases, spans, sorted, rows, starts(), next.entries, [&](i64 entry, int column, float weight) {
    reinterpret_cast<Edge*>(const_cast<int*>(next.graph.indices))[entry] = {column, weight};
  });
  note(next.entries, next.entries + entries), note(next.end, next.end + entries * i64(sizeof(Edge)));
  note(first, first + rows), note(rows, next.graph.n - first);
  return sorted.count;
}

// `report` gets the outcome and then the Progress, and `resumed` is the report of the last launch, or null. A launch
// pauses after sorting `most_work` entries. `entries` counts the links too. `link_indptr` and `sizes` may be null.
// `widens` allows wide rounds.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
grow(u64* tallies, i64 most_phases, i64 most_work, const i64* resumed, i64* report, u8* scratch, i64 bytes, const i64* indptr,
     const int* indices, const float* weights, int n, const i64* link_indptr, const int* link_indices, const float* link_weights,
     i64 entries, const float* mass, const float* sizes, bool paris, bool widens, int much, float just_below, float least_slack,
     float most_slack, double stalled, int* parents, float* linkages, float* merge_weights, float* cuts, float* merge_sizes,
     float* masses, float* other_masses) {
  __shared__ Progress progress;
  __shared__ Matching matching;
  __shared__ Csr links;
  __shared__ i64 ends[2], work;
  Phases phases(tallies);
  const i64 top = bytes - SCAN_SPANS * sizeof(i64);
  Arena arena(scratch, top, ends);
  i64* const spans = reinterpret_cast<i64*>(scratch + top);
  const Merges merges = {parents, linkages, merge_weights, cuts, merge_sizes, masses, other_masses};
  Level &level = progress.level, &next = progress.next;

  note(links, Csr{link_indptr, link_indices, link_weights, n}), note(work, 0ll);
  if (resumed) {
    if (block_thread() < sizeof(Progress) / sizeof(i64)) memcpy(reinterpret_cast<i64*>(&progress) + block_thread(), resumed + 1 + block_thread(), sizeof(i64));
    __syncthreads();
  } else {
    note(progress, Progress{{{indptr, indices, weights, n}, nullptr, entries, 0, 0, least_slack}});
    phases.each(n, [&](i64 node) {
      parents[node] = int(node), masses[node] = mass[node], merge_sizes[node] = sizes ? sizes[node] : 1;
      linkages[node] = merge_weights[node] = cuts[node] = other_masses[node] = 0;
    });
  }
  i64 outcome = DONE;
  // A block that the rest has no work for leaves, or it would still take its turn at every tally.
#pragma unroll 1
  while (i64(blockIdx.x) * THREADS < (level.entries ? level.entries + i64(level.graph.n) * TEAM : 0)) {
    outcome = PAUSED;
    if (work >= most_work || phases.tally - reinterpret_cast<Tally*>(tallies) > most_phases - STEP_PHASES) break;
    const bool wide = widens && level.entries * much > entries && 2 * level.entries < i64(level.graph.n) * level.graph.n;
    const Round round = {level, matching, links, paris, wide, float(much), just_below};
    outcome = LACKS_BYTES;
    note(arena.high, top);
    if (!progress.rows && !match(phases, arena, spans, round, matching, merges, progress)) break;
    const i64 sorted = contract_slice(phases, arena, spans, round, progress, most_work / 2);
    if (sorted < 0) break;
    note(work, work + sorted);
    outcome = DONE;
    if (progress.rows) continue;
    const bool stalls = next.graph.n > stalled * level.graph.n && next.entries > stalled * level.entries;
    note(next.slack, stalls ? lesser(level.slack * level.slack, most_slack) : greater(sqrtf(level.slack), least_slack));
    note(next.end, Arena::bytes<u8>(next.end));
    note(level, next);
  }
  if (reports()) report[0] = outcome;
  if (blockIdx.x == 0 && block_thread() < sizeof(Progress) / sizeof(i64))
    memcpy(report + 1 + block_thread(), reinterpret_cast<i64*>(&progress) + block_thread(), sizeof(i64));
}
