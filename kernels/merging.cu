// A round of the cluster tree's merging, and cutting the finished tree. backends/interface/merging.py has the rules.
// In `choose`, ROW_LANES lanes own a group's row; in the others a thread owns a group or a node.
// `totals` holds each group's mass and size side by side.
#include "hash.cuh"
#include "rows.cuh"

// One over the mass, which a hash has raised by up to `slack`. The roundings are NumPy's, so both choose alike.
__device__ inline float pull_of(int group, const float* totals, float slack, unsigned key) {
  const float share = float(mix32(unsigned(group) ^ key) >> 8) * 0x1p-24f;
  return 1 / (totals[2 * i64(group)] * (1 + __fmul_rn(slack, share)));
}

extern "C" __global__ void choose(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                  const float* __restrict__ weights, i64 n, const float* __restrict__ totals,
                                  bool paris, float slack, unsigned salt, int* __restrict__ choice,
                                  float* __restrict__ weight, float* __restrict__ cut) {
  const Row row(indptr, n);
  const unsigned key = mix32(salt + 1);
  const float own = row.exists && !paris ? pull_of(int(row.index), totals, slack, key) : 0;
  u64 best = 0;  // the score's bits, which sort as it does, above the complement of the column
  float sum = 0, chosen = 0;
  for (i64 entry = row.first; entry < row.end; entry += ROW_LANES) {
    const float w = weights[entry], score = (pull_of(indices[entry], totals, slack, key) + own) * w;
    const u64 bid = u64(__float_as_uint(score)) << 32 | ~unsigned(indices[entry]);
    if (bid > best) best = bid, chosen = w;
    sum += w;
  }
  const u64 winner = warp_max<ROW_LANES>(best);
  chosen = warp_max<ROW_LANES>(best == winner ? chosen : 0.f), sum = warp_sum<ROW_LANES>(sum);
  if (!row.leads) return;
  choice[row.index] = winner ? int(~unsigned(winner)) : int(row.index);
  weight[row.index] = chosen, cut[row.index] = sum;
}

// Records the groups that move. `heads` gets the group that each ends in, and flags[group + 1] marks those.
extern "C" __global__ void merge(i64 n, const int* __restrict__ choice, const float* __restrict__ weight,
                                 const float* __restrict__ cut, const int* __restrict__ leaders,
                                 const float* __restrict__ totals, const float* __restrict__ weakest, bool paris,
                                 float slack, float much_smaller, float before_its_parts, int* __restrict__ parents,
                                 float* __restrict__ ties, float* __restrict__ weights, float* __restrict__ cuts,
                                 float* __restrict__ sizes, float* __restrict__ masses,
                                 float* __restrict__ other_masses, int* __restrict__ heads,
                                 float* __restrict__ passed_on, i64* __restrict__ flags) {
  const i64 own = thread_index();
  if (own == 0) flags[0] = 0;
  if (own >= n) return;
  const auto mass = [&](i64 group) { return totals[2 * group]; };
  const auto size = [&](i64 group) { return totals[2 * group + 1]; };
  const auto paired = [&](i64 group) { return choice[group] != group && choice[choice[group]] == group; };
  const auto linkage = [&](i64 group) {
    const float share = weight[group] / mass(group), theirs = mass(choice[group]);
    return paris ? share / theirs : share + weight[group] / theirs;
  };
  const auto head_of_pair = [&](i64 group) {
    const i64 other = choice[group];
    return size(group) < size(other) || (size(group) == size(other) && group > other) ? other : group;
  };

  const i64 other = choice[own];
  i64 head = own;
  float inside = weakest[own], last = inside;
  if (paired(own)) {
    head = head_of_pair(own), inside = lesser(inside, weakest[other]);
    last = lesser(linkage(other), inside * before_its_parts);
  } else if (paired(other)) {
    const bool as_strong = size(own) <= size(other) && linkage(own) * (1 + slack) >= linkage(other);
    if (as_strong || size(own) * much_smaller <= size(other)) head = head_of_pair(other);
  }
  heads[own] = int(head), passed_on[own] = last, flags[own + 1] = head == own;
  if (head == own) return;
  const int leader = leaders[own];
  parents[leader] = leaders[other], ties[leader] = lesser(linkage(own), inside * before_its_parts);
  weights[leader] = weight[own], cuts[leader] = cut[own], sizes[leader] = size(own);
  masses[leader] = mass(own), other_masses[leader] = mass(other);
}

// Numbers the new groups, given the running sum of the flags, and packs what they inherit.
extern "C" __global__ void pack(i64 n, const i64* __restrict__ ranks, const int* __restrict__ leaders,
                                const float* __restrict__ passed_on, int* __restrict__ heads,
                                int* __restrict__ new_leaders, float* __restrict__ weakest) {
  const i64 own = thread_index();
  if (own >= n) return;
  const i64 head = heads[own], number = ranks[head];
  heads[own] = int(number);
  if (head == own) new_leaders[number] = leaders[own], weakest[number] = passed_on[own];
}

// Each node's top. A path has at most two steps for each round of merging.
extern "C" __global__ void climb(const int* __restrict__ parent, const bool* __restrict__ undone, i64 n,
                                 int* __restrict__ tops, i64* __restrict__ flags) {
  const i64 node = thread_index();
  if (node == 0) flags[0] = 0;
  if (node >= n) return;
  int top = int(node);
  while (!undone[top] && parent[top] != top) top = parent[top];
  tops[node] = top, flags[node + 1] = top == node;
}
