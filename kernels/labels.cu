// Small steps on node numbers, whatever the weights' type. A thread owns a node, unless it says otherwise.
// stages: graph
#include "crews.cuh"

// A crew owns a row.
extern "C" __global__ void entry_rows(const i64* __restrict__ indptr, i64 n, int* __restrict__ rows) {
  each_crew_of_launch(n, Lengths{indptr}, [&](const Crew& crew) {
    int* const own = rows + indptr[crew.row];
    for (int at = crew.lane; at < crew.length; at += crew.lanes) own[at] = int(crew.row);
  });
}

// Lists each group's members and where it starts, given the `order` that sorts the labels.
extern "C" __global__ void list_members(const int* __restrict__ labels, const i64* __restrict__ order, i64 n,
                                        i64 count, int* __restrict__ members, i64* __restrict__ starts) {
  const i64 at = thread_index();
  if (at < n) members[at] = int(order[at]);
  if (at <= count) starts[at] = first_not(0, n, [&](i64 place) { return labels[order[place]] < at; });
}

// Replaces each node's representative by its rank; ranks[node] is the count of representatives below that node.
extern "C" __global__ void renumber(const i64* __restrict__ ranks, i64 n, int* __restrict__ labels) {
  const i64 node = thread_index();
  if (node < n) labels[node] = int(ranks[labels[node]]);
}

// Counts the true items in a grid-stride loop. `total` must start at 0.
extern "C" __global__ void count_true(const bool* __restrict__ mask, i64 n, u64* total) {
  unsigned count = 0;
#pragma unroll 8
  for (i64 at = thread_index(); at < n; at += i64(gridDim.x) * THREADS) count += mask[at];
  count = warp_sum(count);
  if (count && lane_index() == 0) atomicAdd(total, u64(count));
}

// Cuts the rows that begin at `starts` at each of the `extra` multiples of `span` too. Row i becomes the spans
// from firsts[i] to firsts[i + 1], which begin at `cuts`; `numbers` counts them from 0. A thread owns a span.
extern "C" __global__ void split_rows(const i64* __restrict__ starts, i64 count, i64 extra, i64 span,
                                      i64* __restrict__ cuts, i64* __restrict__ firsts, int* __restrict__ numbers) {
  const i64 at = thread_index();
  if (at <= count) cuts[firsts[at] = at + (starts[at] + span - 1) / span] = starts[at];
  if (at < extra) cuts[at + first_not(0, count + 1, [&](i64 row) { return starts[row] <= at * span; })] = at * span;
  if (at < count + extra) numbers[at] = int(at);
}

// Each node's top in a forest of merges. A path has at most two steps for each round of merging.
extern "C" __global__ void climb(const int* __restrict__ parent, const bool* __restrict__ undone, i64 n,
                                 int* __restrict__ tops, i64* __restrict__ flags) {
  const i64 node = thread_index();
  if (node == 0) flags[0] = 0;
  if (node >= n) return;
  int top = int(node);
  while (!undone[top] && parent[top] != top) top = parent[top];
  tops[node] = top, flags[node + 1] = top == node;
}
