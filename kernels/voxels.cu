// From a scan's rows to voxels; backends/interface/surfaces.py defines the kernels.
// Rows are row-major (n, 3). Each is read once, so these run at the speed of memory even in double.
// instances: Input=double,float

// A block to a group. Each thread keeps the greatest of -x, -y, -z, x, y and z.
extern "C" __global__ void group_boxes(const Input* __restrict__ rows, const int* __restrict__ members,
                                       const i64* __restrict__ starts, double* __restrict__ boxes) {
  __shared__ Input of_warps[6][THREADS / WARP];
  Input most[6];
#pragma unroll
  for (int slot = 0; slot < 6; ++slot) most[slot] = -infinity<Input>();
  for (i64 at = starts[blockIdx.x] + threadIdx.x; at < starts[blockIdx.x + 1]; at += THREADS)
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const Input value = rows[i64(members[at]) * 3 + axis];
      most[axis] = greater(most[axis], -value);
      most[3 + axis] = greater(most[3 + axis], value);
    }
#pragma unroll
  for (int slot = 0; slot < 6; ++slot) {
    const Input value = warp_max(most[slot]);
    if (lane_index() == 0) of_warps[slot][threadIdx.x / WARP] = value;
  }
  __syncthreads();
  if (threadIdx.x >= 6) return;
  Input value = of_warps[threadIdx.x][0];
  for (int warp = 1; warp < THREADS / WARP; ++warp) value = greater(value, of_warps[threadIdx.x][warp]);
  boxes[i64(blockIdx.x) * 6 + threadIdx.x] = threadIdx.x < 3 ? -value : value;
}

// 21 bits, moved to every third place.
__device__ inline u64 spread(u64 bits) {
  bits = (bits | bits << 32) & 0x001f00000000ffffull;
  bits = (bits | bits << 16) & 0x001f0000ff0000ffull;
  bits = (bits | bits << 8) & 0x100f00f00f00f00full;
  bits = (bits | bits << 4) & 0x10c30c30c30c30c3ull;
  return (bits | bits << 2) & 0x1249249249249249ull;
}

// A thread to a row. `frame` holds the origin and then the three axes.
extern "C" __global__ void to_voxels(const Input* __restrict__ rows, i64 n, const double* __restrict__ frame,
                                     double reach, float* __restrict__ points, u64* __restrict__ keys) {
  const i64 row = thread_index();
  if (row >= n) return;
  const double x = rows[row * 3] - frame[0], y = rows[row * 3 + 1] - frame[1], z = rows[row * 3 + 2] - frame[2];
  u64 key = 0;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const double* along = frame + 3 + 3 * axis;
    const double place = lesser(greater(along[0] * x + along[1] * y + along[2] * z, -reach), reach);
    points[row * 3 + axis] = float(place);
    key |= spread(u64(place + (reach + 1.5))) << axis;
  }
  keys[row] = key;
}
