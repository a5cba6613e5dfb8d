// Which side of a surface is outside, and where a face goes behind something and comes out again;
// backends/interface/sides.py gives the formulas. Points and vectors are row-major (n, 3).

#include "hash.cuh"
#include "rows.cuh"
#include "vectors.cuh"

// A thread to a vote, of row-major (n, k) neighbour lists.
extern "C" __global__ void side_votes(const float* __restrict__ points, const float* __restrict__ normals,
                                      const float* __restrict__ roughness, const int* __restrict__ indices, i64 n,
                                      int k, float roughest, float clear, float* __restrict__ votes) {
  const i64 entry = thread_index(), row = entry / k;
  if (row >= n) return;
  const int other = indices[entry];
  const Vector own = load(normals, row), theirs = load(normals, other);
  const Vector edge = load(points, other) - load(points, row);
  const float cosine = dot(own, theirs) - dot(own, edge) * dot(theirs, edge) / (dot(edge, edge) + TINY);
  votes[entry] = fabsf(cosine) >= clear && greater(roughness[row], roughness[other]) <= roughest ? cosine : 0;
}

// ROW_LANES adjacent lanes own a row of the CSR graph. A choice is twice the chosen group, plus 1 if it is opposed.
extern "C" __global__ void choose_sides(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                        const float* __restrict__ votes, i64 n, const float* __restrict__ sizes,
                                        float squared_seam, i64* __restrict__ choices) {
  const i64 row = thread_index() / ROW_LANES;
  u64 best = 0;
  i64 choice = 2 * row;
  if (row < n)
    for (i64 entry = indptr[row] + threadIdx.x % ROW_LANES; entry < indptr[row + 1]; entry += ROW_LANES) {
      const int other = indices[entry];
      const float vote = votes[entry];
      const u64 key = u64(fabsf(vote)) << 32 | (mix32(unsigned(row)) ^ mix32(unsigned(other)));
      if (key > best && vote * vote > squared_seam * lesser(sizes[row], sizes[other])) {
        best = key;
        choice = 2 * i64(other) + (vote < 0);
      }
    }
  const u64 greatest = warp_max<ROW_LANES>(best);  // rows past the end stay for this: it needs the whole warp
  if (row < n && (greatest ? best == greatest : threadIdx.x % ROW_LANES == 0)) choices[row] = choice;
}

// A thread to a group. flags[group + 1] marks those that stay.
extern "C" __global__ void follow_sides(const i64* __restrict__ choices, i64 n, int most_steps, int* __restrict__ roots,
                                        float* __restrict__ flips, i64* __restrict__ flags) {
  const i64 group = thread_index();
  if (group >= n) return;
  i64 at = group, opposed = 0;
  for (int steps = 0;; ++steps) {
    const i64 choice = choices[at], next = choice / 2;
    if (at <= next && choices[next] / 2 == at) break;
    if (steps == most_steps) {
      at = group;
      opposed = 0;
      break;
    }
    at = next;
    opposed ^= choice & 1;
  }
  roots[group] = int(at);
  flips[group] = opposed ? -1.0f : 1.0f;
  flags[group + 1] = at == group;
  if (group == 0) flags[0] = 0;
}

extern "C" __global__ void turn_votes(const i64* __restrict__ indptr, const int* __restrict__ indices,
                                      const float* __restrict__ votes, i64 n, const float* __restrict__ flips,
                                      float* __restrict__ turned) {
  const i64 row = thread_index() / ROW_LANES;
  if (row >= n) return;
  for (i64 entry = indptr[row] + threadIdx.x % ROW_LANES; entry < indptr[row + 1]; entry += ROW_LANES)
    turned[entry] = votes[entry] * flips[row] * flips[indices[entry]];
}

// ROW_LANES adjacent lanes own a row of the CSR graph.
extern "C" __global__ void off_edges(const float* __restrict__ points, const float* __restrict__ normals,
                                     const i64* __restrict__ indptr, const int* __restrict__ indices, i64 n,
                                     float edge, float* __restrict__ onward) {
  const i64 row = thread_index() / ROW_LANES;
  Vector away = {0, 0, 0};
  if (row < n)
    for (i64 entry = indptr[row] + threadIdx.x % ROW_LANES; entry < indptr[row + 1]; entry += ROW_LANES)
      away = away + (load(points, row) - load(points, indices[entry]));
  away = row_sum(away);  // rows past the end stay for this: it needs the whole warp
  if (row >= n || threadIdx.x % ROW_LANES) return;
  const Vector normal = load(normals, row);
  away = away * (1 / greater(float(indptr[row + 1] - indptr[row]), 1.0f));
  away = away - normal * dot(away, normal);
  store(onward, row, unit(away) * (dot(away, away) > edge * edge));
}

// A thread to a line. `onward` may be null.
extern "C" __global__ void sight_lines(const float* __restrict__ starts, const float* __restrict__ onward, i64 n,
                                       int steps, float step, float x, float y, float z,
                                       float* __restrict__ lines) {
  const i64 line = thread_index(), row = line / steps;
  if (row >= n) return;
  const Vector ray = load(starts, row) - Vector{x, y, z};
  store(lines, line, unit(onward ? ray + load(onward, row) * ((line % steps + 1) * step) : ray));
}

// A thread to a start; `hits` and `squared` have `steps` entries for each.
extern "C" __global__ void reappearances(const float* __restrict__ scan, const float* __restrict__ starts,
                                         const float* __restrict__ normals, const float* __restrict__ onward,
                                         const int* __restrict__ hits, const float* __restrict__ squared, i64 n,
                                         int steps, float step, float on_ray, float off_plane, float drift,
                                         float x, float y, float z, int* __restrict__ ends) {
  const i64 row = thread_index();
  if (row >= n) return;
  const Vector start = load(starts, row), normal = load(normals, row), way = load(onward, row);
  int end = -1, screens = 0;
  for (int taken = 0; taken < steps; ++taken) {
    const float travelled = (taken + 1) * step, allowed = off_plane + drift * travelled;
    const Vector ray = start - Vector{x, y, z} + way * travelled;
    if (!(squared[row * steps + taken] * dot(ray, ray) < on_ray * on_ray)) continue;
    const int hit = hits[row * steps + taken];
    const float before = dot(load(scan, hit) - start, normal);
    if (before > allowed) {
      ++screens;
      continue;
    }
    if (before >= -allowed && screens > 0 && 2 * screens >= taken) end = hit;
    break;
  }
  ends[row] = end;
}
