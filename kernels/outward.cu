// Turning a scan's normals outward, by votes; scans/operations/rules.py has the rules.
// A thread owns a point and its k votes. The votes between two groups meet in a hash table, whose keys are the pairs.
// All sums are of integers, so the order of the atomics leaves no trace.
#include "counting.cuh"
#include "hash.cuh"
#include "joining.cuh"
#include "vectors.cuh"

constexpr float PLACE_STEPS = 256, SAY_STEPS = 65536;  // to a unit, in the sums

// A thread to a vote, of row-major (n, k) neighbour lists.
extern "C" __global__ void side_votes(const float* __restrict__ points, const float* __restrict__ normals,
                                      const float* __restrict__ roughness, const int* __restrict__ indices, i64 n,
                                      int k, float roughest, float* __restrict__ votes) {
  const i64 entry = thread_index(), row = entry / k;
  if (row >= n) return;
  const int other = indices[entry];
  const Vector own = load(normals, row), theirs = load(normals, other);
  const Vector edge = load(points, other) - load(points, row);
  const float cosine = dot(own, theirs) - dot(own, edge) * dot(theirs, edge) / (dot(edge, edge) + TINY);
  votes[entry] = greater(roughness[row], roughness[other]) <= roughest ? cosine : 0;
}

struct Votes {
  const int* indices;
  const float* cosines;
  int n, k;
  float whole;
};

// Groups are numbered up to n, which is those whose side is known. The table is all 0 between rounds.
struct Sides {
  int* group_of;
  i8* signs;
  u64 *best, *pairs;
  int* totals;
};

__device__ inline void add_vote(const Sides& sides, u64 slots, int first, int second, int vote) {
  const u64 pair = u64(lesser(first, second)) << 32 | unsigned(greater(first, second));
  for (u64 slot = __umul64hi(mix64(pair), slots);; slot = slot + 1 < slots ? slot + 1 : 0) {
    const u64 found = atomicCAS(sides.pairs + slot, 0ull, pair);
    if (found == 0 || found == pair) return void(atomicAdd(sides.totals + slot, vote));
  }
}

// By the votes between points that are `counted`.
template <class Counted>
__device__ __forceinline__ void join(Phases& phases, const Votes& votes, const Sides& sides, int rounds, Counted counted) {
  u64 crossing = u64(votes.n) * votes.k;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    const u64 slots = crossing + crossing / 2 + 1;
    crossing = total_of(phases, votes.n + 1, [&](i64 point) {
      int cast = 0;
      sides.best[point] = 0;
      if (point == votes.n || !counted(point)) return cast;
      for (i64 at = point * votes.k; at < (point + 1) * votes.k; ++at) {
        const int other = votes.indices[at], vote = int(rintf(votes.cosines[at] * votes.whole));
        if (!vote || sides.group_of[point] == sides.group_of[other] || !counted(other)) continue;
        add_vote(sides, slots, sides.group_of[point], sides.group_of[other], vote * sides.signs[point] * sides.signs[other]);
        ++cast;
      }
      return cast;
    });
    const u64 firm = total_of(phases, slots, [&](i64 slot) {
      const u64 pair = sides.pairs[slot];
      if (!pair) return false;
      const int first = int(pair >> 32), second = int(unsigned(pair)), total = sides.totals[slot];
      sides.pairs[slot] = 0, sides.totals[slot] = 0;
      if (total) offer(sides.best, first, second, total);
      return total != 0;
    });
    if (!firm) return;
    phases.each(votes.n, [&](i64 point) {
      const End end = followed(sides.group_of[point], [&](int each) { return sides.best[each]; });
      sides.group_of[point] = end.group;
      if (end.opposed) sides.signs[point] = -sides.signs[point];
    });
  }
}

struct Sums {
  u64 x, y, z, size, say;
};

// The lanes in the first one's group pool their terms, or a large group would queue. It needs the whole warp.
__device__ inline void add_pooled(u64* sum, bool pooled, i64 term) {
  const i64 pool = warp_sum(pooled ? term : 0);
  if (const i64 own = lane_index() == 0 ? pool : pooled ? 0 : term) atomicAdd(sum, u64(own));
}

// Each group's size, and the signed sum of say(point) and of the cosines between normals and the way from its centre.
template <class Say>
__device__ __forceinline__ void add_bulges(Phases& phases, const float* points, const float* normals, int n,
                                           const Sides& sides, Sums* sums, Say say) {
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass)
    phases.tiles(n, [&](i64 first) {
      const i64 point = lesser(first + block_thread(), n - 1ll), exists = first + block_thread() < n;
      const int group = sides.group_of[point];
      const bool pooled = group == __shfl_sync(ALL_LANES, group, 0);
      const Vector place = load(points, point);
      Sums& own = sums[group];
      if (pass == 0) {
        add_pooled(&own.x, pooled, exists * i64(place.x * PLACE_STEPS));
        add_pooled(&own.y, pooled, exists * i64(place.y * PLACE_STEPS));
        add_pooled(&own.z, pooled, exists * i64(place.z * PLACE_STEPS));
        return add_pooled(&own.size, pooled, exists);
      }
      const Vector centre = Vector{float(i64(own.x)), float(i64(own.y)), float(i64(own.z))} * (1 / (PLACE_STEPS * own.size));
      const float cosine = own.size > 1 ? dot(load(normals, point), unit(place - centre)) : 0;
      add_pooled(&own.say, pooled, exists * sides.signs[point] * i64((cosine + say(point)) * SAY_STEPS));
    });
}

// `zeros` has room for 2 (n + 1) Sums. `pairs` and `totals` are 0, with 3 n k / 2 + 1 slots.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
turn_outward(u64* tallies, const float* __restrict__ points, const float* __restrict__ normals,
             const float* __restrict__ roughness, const bool* __restrict__ ground, const int* __restrict__ indices,
             const float* __restrict__ cosines, int n, int k, float whole, int rounds, float sheet,
             float curled, float ground_say, u64* zeros, u64* pairs, int* totals, u64* best,
             int* group_of, i8* signs, i8* known, float* turned) {
  Phases phases(tallies);
  const Votes votes = {indices, cosines, n, k, whole};
  const Sides sides = {group_of, signs, best, pairs, totals};
  Sums *const sheets = reinterpret_cast<Sums*>(zeros), *const groups = sheets + n + 1;
  phases.each(n, [&](i64 point) { group_of[point] = int(point), signs[point] = 1; });
  join(phases, votes, sides, rounds, [&](i64 point) { return roughness[point] < sheet && !ground[point]; });
  add_bulges(phases, points, normals, n, sides, sheets, [](i64) { return 0.0f; });

  phases.each(n, [&](i64 point) {
    const Sums& own = sheets[group_of[point]];
    const float bulge = float(i64(own.say)) / SAY_STEPS;
    const bool round = fabsf(bulge) > curled * own.size;
    if (round && bulge < 0) signs[point] = -signs[point];
    known[point] = round || ground[point] ? signs[point] : 0;
    if (known[point]) group_of[point] = n;
  });
  join(phases, votes, sides, rounds, [](i64) { return true; });
  add_bulges(phases, points, normals, n, sides, groups,
             [&](i64 point) { return known[point] ? ground_say * known[point] : normals[point * 3 + 2]; });
  phases.each(3ll * n, [&](i64 at) {
    turned[at] = normals[at] * (i64(groups[group_of[at / 3]].say) < 0 ? -signs[at / 3] : signs[at / 3]);
  });
}
