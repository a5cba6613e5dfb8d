// Planes, creases and weights on a scanned surface; backends/interface/surfaces.py and
// scans/operations/rules.py give the formulas.
// Points and normals are row-major (n, 3), in Morton order, so the neighbours that a warp gathers are in L1.
// ROW_LANES adjacent lanes own one row of the row-major neighbour lists, whose rows are `stride` long.
// Lanes past the last row stay for the sums, which need the whole warp.
// stages: scans

#include "rows.cuh"
#include "vectors.cuh"

constexpr float THIRD_TURN = 2.0943951f;

struct Moments {
  Vector squares;  // xx, yy, zz about the mean
  Vector mixed;    // xy, xz, yz
};

// Of the first k points of a list; k is 0 for a lane that has no row.
__device__ inline Moments moments(const float* __restrict__ points, const int* __restrict__ list, int k) {
  const Vector from = load(points, list[0]);
  Vector sum = {0, 0, 0}, squares = sum, mixed = sum;
  for (int slot = threadIdx.x % ROW_LANES; slot < k; slot += ROW_LANES) sum = sum + (load(points, list[slot]) - from);
  const Vector mean = row_sum(sum) * (1.0f / greater(k, 1));
  for (int slot = threadIdx.x % ROW_LANES; slot < k; slot += ROW_LANES) {
    const Vector p = load(points, list[slot]) - from - mean;
    squares = squares + Vector{p.x * p.x, p.y * p.y, p.z * p.z};
    mixed = mixed + Vector{p.x * p.y, p.x * p.z, p.y * p.z};
  }
  return {row_sum(squares), row_sum(mixed)};
}

// `facing` may be null.
extern "C" __global__ void fit_planes(const float* __restrict__ points, const int* __restrict__ indices,
                                      const float* __restrict__ facing, i64 n, int k, float least_spread,
                                      float* __restrict__ normals, float* __restrict__ roughness) {
  const i64 row = thread_index() / ROW_LANES;
  const Moments found = moments(points, indices + lesser(row, n - 1) * k, row < n ? k : 0);
  if (row >= n || threadIdx.x % ROW_LANES) return;

  // The eigenvalues in closed form (Smith, 1961).
  const float scale = 1 / (found.squares.x + found.squares.y + found.squares.z + TINY);
  const Vector squares = found.squares * scale, mixed = found.mixed * scale;
  const float xy = mixed.x, xz = mixed.y, yz = mixed.z, mean = (squares.x + squares.y + squares.z) / 3;
  Vector d = squares - Vector{mean, mean, mean};
  const float spread = sqrtf((dot(d, d) + 2 * dot(mixed, mixed)) / 6);
  const float determinant = d.x * (d.y * d.z - yz * yz) - xy * (xy * d.z - yz * xz) + xz * (xy * yz - d.y * xz);
  const float angle = acosf(lesser(greater(determinant / (2 * spread * spread * spread + TINY), -1.0f), 1.0f)) / 3;
  const float least = mean + 2 * spread * __cosf(angle + THIRD_TURN);
  const float middle = mean + 2 * spread * __cosf(angle - THIRD_TURN);

  // Every column of the adjugate of C - least I lies along the eigenvector; its diagonal names the longest.
  d = squares - Vector{least, least, least};
  const float ab = xz * yz - xy * d.z, ac = xy * yz - xz * d.y, bc = xy * xz - d.x * yz;
  const float aa = d.y * d.z - yz * yz, bb = d.x * d.z - xz * xz, cc = d.x * d.y - xy * xy;
  Vector normal = cc >= greater(aa, bb) ? Vector{ac, bc, cc} : bb >= aa ? Vector{ab, bb, bc} : Vector{aa, ab, ac};
  if (dot(normal, normal) < TINY) normal.z = 1;
  normal = normal * ((normal.z < 0 ? -1 : 1) / sqrtf(dot(normal, normal)));
  store(normals, row, normal * (facing && dot(normal, load(facing, row)) < 0 ? -1 : 1));
  roughness[row] = sqrtf((greater(least, 0.0f) + least_spread) / (greater(middle, 0.0f) + least_spread));
}

__device__ inline float least_around(const float* __restrict__ values, const int* __restrict__ indices, i64 row,
                                     i64 n, int stride) {
  float least = infinity<float>();
  if (row < n)
    for (int slot = threadIdx.x % ROW_LANES; slot < stride; slot += ROW_LANES)
      least = lesser(least, values[indices[row * stride + slot]]);
  return warp_min<ROW_LANES>(least);
}

extern "C" __global__ void smoothest_around(const float* __restrict__ roughness, const int* __restrict__ indices,
                                            i64 n, int stride, float* __restrict__ smoothest) {
  const i64 row = thread_index() / ROW_LANES;
  const float least = least_around(roughness, indices, row, n, stride);
  if (row < n && threadIdx.x % ROW_LANES == 0) smoothest[row] = least;
}

extern "C" __global__ void creases(const float* __restrict__ points, const float* __restrict__ normals,
                                   const float* __restrict__ roughness, const float* __restrict__ smoothest,
                                   const int* __restrict__ indices, const float* __restrict__ squared, i64 n,
                                   int stride, int k, float opposed, float wedged, float folded, float solid,
                                   float leafy, float* __restrict__ depth, float* __restrict__ width) {
  const i64 row = thread_index() / ROW_LANES;
  float folds = 0, distances = 0;
  if (row < n) {
    const Vector place = load(points, row), normal = load(normals, row);
    for (int slot = threadIdx.x % ROW_LANES; slot < k; slot += ROW_LANES) {
      const int other = indices[row * stride + slot];
      const float distance = sqrtf(squared[row * stride + slot] + TINY);
      const Vector theirs = load(normals, other);
      const float bend = dot(normal - theirs, place - load(points, other)) / distance;
      folds += greater(-bend, 0.0f) + opposed * greater(-dot(normal, theirs), 0.0f);
      distances += distance;
    }
  }
  folds = warp_sum<ROW_LANES>(folds);
  distances = warp_sum<ROW_LANES>(distances);
  const float rough = least_around(smoothest, indices, row, n, stride);
  if (row >= n || threadIdx.x % ROW_LANES) return;
  const float fold = folds / k + wedged * greater(roughness[row] - folded, 0.0f);
  depth[row] = fold * lesser(greater((leafy - rough) / (leafy - solid), 0.0f), 1.0f);
  width[row] = distances / k;
}

// A thread to a weight.
extern "C" __global__ void crease_weights(const int* __restrict__ indices, const float* __restrict__ squared, i64 n,
                                          int stride, int k, const float* __restrict__ depth,
                                          const float* __restrict__ width, const float* __restrict__ features,
                                          int columns, float softness, float least_affinity,
                                          float least_factor, float* __restrict__ weights) {
  const i64 entry = thread_index(), row = entry / k;
  if (row >= n) return;
  const i64 listed = row * stride + entry % k, other = indices[listed];
  float barrier = greater(depth[row], depth[other]) / softness;
  for (int column = 0; column < columns; ++column) {
    const float step = features[row * columns + column] - features[other * columns + column];
    barrier += step * step;
  }
  const float apart = squared[listed] / (width[row] * width[other]);
  weights[entry] = (expf(-apart) + least_affinity) * (expf(-barrier) + least_factor);
}
