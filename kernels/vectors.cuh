// Vectors in three dimensions, as rows of a row-major (n, 3) array.

#include "rows.cuh"

constexpr float TINY = 1e-30f;  // keeps a division by a length finite

struct Vector {
  float x, y, z;
};

__device__ inline Vector load(const float* __restrict__ rows, i64 row) {
  return {rows[row * 3], rows[row * 3 + 1], rows[row * 3 + 2]};
}

__device__ inline void store(float* __restrict__ rows, i64 row, Vector value) {
  rows[row * 3] = value.x;
  rows[row * 3 + 1] = value.y;
  rows[row * 3 + 2] = value.z;
}

__device__ inline Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline Vector operator*(Vector a, float b) { return {a.x * b, a.y * b, a.z * b}; }
__device__ inline float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline Vector unit(Vector a) { return a * (1 / sqrtf(dot(a, a) + TINY)); }

// Over the ROW_LANES lanes of a row; needs the whole warp.
__device__ inline Vector row_sum(Vector a) {
  return {warp_sum<ROW_LANES>(a.x), warp_sum<ROW_LANES>(a.y), warp_sum<ROW_LANES>(a.z)};
}
