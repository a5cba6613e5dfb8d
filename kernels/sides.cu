// Which side of a surface is outside, and where a face goes behind something and comes out again;
// backends/interface/sides.py gives the formulas. Points and vectors are row-major (n, 3).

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
