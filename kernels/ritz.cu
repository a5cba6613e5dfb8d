// LOBPCG's Rayleigh-Ritz step in float64, as backends/cpu/ritz.py takes it, by one block. A warp owns a row of a small
// matrix and its lanes the columns. Shared memory holds two matrices of MOST columns, which bounds the blocks' width.
// `Real` is the blocks' type: their kernels read the values and the shift in it.
// stages: eigenvectors
// instances: Real=float,double

constexpr int BLOCK = 512, WARPS = BLOCK / WARP;
constexpr int MOST = 60;         // three blocks of 20
constexpr int MOST_SWEEPS = 30;  // Jacobi's method takes about seven; after this many only rounding is left
// An entry this small beside its two diagonal ones moves them by less than the blocks' own rounding.
constexpr float NEGLIGIBLE = sizeof(Real) == 4 ? 1e-8f : 4e-15f;

// These loops turn a few times each, so unrolling them would only lengthen the first call's compilation.
template <class Work> __device__ __forceinline__ void each_entry(int rows, int columns, Work work) {
#pragma unroll 1
  for (int i = threadIdx.x / WARP; i < rows; i += WARPS)
#pragma unroll 1
    for (int j = lane_index(); j < columns; j += WARP) work(i, j);
  __syncthreads();
}

template <class Term> __device__ __forceinline__ double sum_of(int count, Term term) {
  double sum = 0;
#pragma unroll 2
  for (int at = 0; at < count; ++at) sum += term(at);
  return sum;
}

struct Workspace {
  double triangle[MOST * (MOST + 1) / 2];
  double basis[MOST][MOST + 1];  // a column holds the coefficients of one vector
  double values[MOST], cosines[MOST / 2], sines[MOST / 2];
  int pivots[MOST], sorted[MOST], pairs[2][MOST / 2];
  bool taken[MOST];

  __device__ double& symmetric(int i, int j) { return triangle[greater(i, j) * (greater(i, j) + 1) / 2 + lesser(i, j)]; }
};

// Pivoted Gram-Schmidt on the overlap in `triangle`; the columns of `basis` start with length 1 or 0. The `locked`
// columns go first, and then the one with the largest remainder, until that falls to `dependent`. Returns how many were
// taken; `pivots` lists them.
__device__ inline int orthonormalise(Workspace& w, int size, int locked, float dependent) {
  int rank = 0;
  for (; rank < size; ++rank) {
    int best = -1;  // the remainder's bits, with the column in the last six
#pragma unroll 1
    for (int j = lane_index(); j < size; j += WARP)
      if (!w.taken[j] && w.symmetric(j, j) > dependent) best = greater(best, __float_as_int(float(w.symmetric(j, j))) & ~63 | 63 - j);
    best = warp_max(best);
    if (rank >= locked && best < 0) break;
    const int p = rank < locked ? rank : 63 - (best & 63);
    const double inverse = 1 / w.symmetric(p, p);
    __syncthreads();
    if (threadIdx.x == 0) w.pivots[rank] = p, w.taken[p] = true;
    each_entry(size, size, [&](int i, int j) {
      if (j == p || w.taken[j]) return;
      const double factor = w.symmetric(p, j) * inverse;
      w.basis[i][j] -= factor * w.basis[i][p];
      if (i <= j && i != p && !w.taken[i]) w.symmetric(i, j) -= factor * w.symmetric(p, i);
    });
  }
  each_entry(size, rank, [&](int i, int j) { w.basis[i][w.pivots[j]] *= rsqrt(w.symmetric(w.pivots[j], w.pivots[j])); });
  return rank;
}

// Jacobi's method on `triangle`, with the rotations applied to the listed `columns` of `basis` too. Each round turns
// disjoint pairs at once, as in a round-robin tournament (Brent and Luk, 1985). An odd count gets an idle partner.
__device__ inline void diagonalise(Workspace& w, int count, const int* columns, int size) {
  const int pairs = (count + 1) / 2, rounds = 2 * pairs - 1, l = lane_index();
  for (int sweep = 0; sweep < MOST_SWEEPS; ++sweep) {
    bool turned = false;
    for (int round = 0; round < rounds; ++round) {
      bool turns = false;
      if (threadIdx.x < pairs) {
        const int p = round + l < rounds ? round + l : round + l - rounds;
        const int q = l == 0 ? (rounds < count ? rounds : -1) : round >= l ? round - l : round - l + rounds;
        // The angle need only be near, so it is found in float32. The rotation is orthogonal in float64.
        float tangent = 0;
        if (q >= 0) {
          const float off = 2 * float(w.symmetric(p, q)), gap = float(w.symmetric(q, q) - w.symmetric(p, p));
          const float scale = sqrtf(fabsf(float(w.symmetric(p, p)))) * sqrtf(fabsf(float(w.symmetric(q, q))));
          turns = fabsf(off) > fmaxf(NEGLIGIBLE * scale, 1e-30f);
          if (turns) tangent = off / (gap + copysignf(hypotf(gap, off), gap));
        }
        const double cosine = rsqrt(1 + double(tangent) * tangent);
        w.cosines[l] = cosine, w.sines[l] = cosine * tangent, w.pairs[0][l] = p, w.pairs[1][l] = q;
      }
      if (!__syncthreads_or(turns)) continue;
      turned = true;
      if (l < pairs) {
        const int p = w.pairs[0][l], q = w.pairs[1][l];
        const double c = w.cosines[l], s = w.sines[l];
        const auto entry = [&](int i, int j) { return i < 0 || j < 0 ? 0 : w.symmetric(i, j); };
        // A thread owns the four entries where two pairs cross. The pairs above its own are the mirror image.
#pragma unroll 1
        for (int k = threadIdx.x / WARP; k <= l; k += WARPS) {
          const int u = w.pairs[0][k], v = w.pairs[1][k];
          const double up = c * entry(u, p) - s * entry(u, q), uq = s * entry(u, p) + c * entry(u, q);
          const double vp = c * entry(v, p) - s * entry(v, q), vq = s * entry(v, p) + c * entry(v, q);
          const double ck = w.cosines[k], sk = w.sines[k];
          w.symmetric(u, p) = ck * up - sk * vp;
          if (q >= 0) w.symmetric(u, q) = ck * uq - sk * vq;
          if (v >= 0 && k < l) w.symmetric(v, p) = sk * up + ck * vp;
          if (v >= 0 && q >= 0) w.symmetric(v, q) = sk * uq + ck * vq;
        }
#pragma unroll 1
        for (int i = WARPS - 1 - threadIdx.x / WARP; i < size && s != 0; i += WARPS) {
          double &first = w.basis[i][columns[p]], &second = w.basis[i][columns[q]];
          const double old = first;
          first = c * old - s * second, second = s * old + c * second;
        }
      }
      __syncthreads();
    }
    if (!turned) return;
  }
}

// Makes `count` vectors of this length orthonormal, by Gram-Schmidt twice. One that adds nothing becomes 0.
__device__ inline void span(double* vectors, int count, int length) {
  const auto dot = [&](int a, int b) {
    double sum = 0;
#pragma unroll 1
    for (int at = lane_index(); at < length; at += WARP) sum += vectors[a * length + at] * vectors[b * length + at];
    return warp_sum(sum);
  };
#pragma unroll 1
  for (int again = 0; again < 2; ++again) {
    const double least = again ? 1e-8 : 1e-280;
    for (int done = 0; done + 1 < count; ++done) {
#pragma unroll 1
      for (int other = done + 1 + threadIdx.x / WARP; other < count; other += WARPS) {
        const double squared = dot(done, done), inner = dot(done, other), factor = squared > least ? inner / squared : 0;
#pragma unroll 1
        for (int at = lane_index(); at < length; at += WARP) vectors[other * length + at] -= factor * vectors[done * length + at];
      }
      __syncthreads();
    }
#pragma unroll 1
    for (int own = threadIdx.x / WARP; own < count; own += WARPS) {
      const double squared = dot(own, own), factor = squared > least ? rsqrt(squared) : 0;
#pragma unroll 1
      for (int at = lane_index(); at < length; at += WARP) vectors[own * length + at] *= factor;
    }
    __syncthreads();
  }
}

// `progress` holds the b values, the rank, the iterations and the error, which is NaN after a failure. `rounded` gets the
// values and then the shift. flags[0] is set when the goal is met, and flags[1] by the first call after that.
// `scratch` is (2, 3 b, 3 b).
extern "C" __global__ void __launch_bounds__(BLOCK, 1)
rayleigh_ritz(const double* __restrict__ gram, int b, int locked, bool restarts, float dependent, int count, int watched,
              double tolerance, double reach, double least_scale, double shift_share, double* progress, Real* rounded,
              double* step_stiffness, double* coefficients, double* scratch, int* flags) {
  __shared__ Workspace w;
  if (!restarts && flags[0]) {
    if (threadIdx.x == 0) flags[1] = 1;
    return;
  }
  const int size = 3 * b;
  double *const stiffness = scratch, *const half = scratch + size * size;
  // The null vectors' residuals hold only rounding.
  const auto rounding = [&](int i) { return i >= 2 * b && i < 2 * b + locked; };
  const auto entry = [&](int i, int j) { return rounding(i) || rounding(j) ? 0 : gram[i * 5 * b + j]; };
  // R was made from the rounded values. Z^T (L X) is far more exact than X^T (L Z).
  const auto by_x = [&](int i, int j) { return entry(i, 3 * b + j) + (restarts ? 0 : entry(i, j) * Real(progress[j])); };
  each_entry(size, size, [&](int i, int j) {
    const int low = lesser(i, j), high = greater(i, j);
    stiffness[i * size + j] = low < locked  ? 0
                              : high < b    ? (by_x(i, j) + by_x(j, i)) / 2
                              : low < b     ? by_x(high, low)
                              : high < 2 * b ? (restarts ? 0 : step_stiffness[(low - b) * b + high - b])
                              : low < 2 * b ? entry(low, 2 * b + high)
                                            : (entry(i, 2 * b + j) + entry(j, 2 * b + i)) / 2;
    if (i == j) w.values[i] = entry(i, i) > 0 ? rsqrt(entry(i, i)) : 0, w.taken[i] = false;
  });
  each_entry(size, size, [&](int i, int j) {
    w.basis[i][j] = i == j ? w.values[i] : 0;
    if (i <= j) w.symmetric(i, j) = entry(i, j) * w.values[i] * w.values[j];
  });
  const int found = orthonormalise(w, size, locked, dependent) - locked;
  const int* const columns = w.pivots + locked;

  each_entry(size, found, [&](int i, int j) {
    half[i * size + j] = sum_of(size, [&](int k) { return stiffness[i * size + k] * w.basis[k][columns[j]]; });
  });
  each_entry(found, found, [&](int i, int j) {
    if (j <= i) w.symmetric(i, j) = sum_of(size, [&](int k) { return w.basis[k][columns[i]] * half[k * size + j]; });
  });
  double largest = 1e-300;  // scaled by this, the entries are within float32's range
#pragma unroll 1
  for (int j = lane_index(); j < found; j += WARP) largest = fmax(largest, fabs(w.symmetric(j, j)));
  largest = warp_max(largest);
  __syncthreads();
  each_entry(found, found, [&](int i, int j) {
    if (j <= i) w.symmetric(i, j) /= largest;
  });
  diagonalise(w, found, columns, size);
  if (__syncthreads_or(found == 0 || (threadIdx.x < found && !isfinite(w.symmetric(threadIdx.x, threadIdx.x))))) {
    if (threadIdx.x == 0) progress[b + 2] = __int_as_float(0x7fc00000), flags[0] = flags[1] = 1;
    return;
  }
  each_entry(1, found, [&](int, int j) {
    int place = 0;
#pragma unroll 1
    for (int k = 0; k < found; ++k) place += w.symmetric(k, k) < w.symmetric(j, j) || (w.symmetric(k, k) == w.symmetric(j, j) && k < j);
    w.values[place] = w.symmetric(j, j) * largest, w.sorted[place] = columns[j];
  });

  // P spans what the old X has outside the new, and is orthonormal (Hetmaniuk and Lehoucq, 2006).
  const int kept = lesser(b - locked, found), rest = found - kept, steps = restarts ? 0 : lesser(rest, b - locked);
  double* const step = w.triangle;
  each_entry(steps, rest, [&](int j, int i) {
    step[j * rest + i] = sum_of(size, [&](int k) { return w.basis[k][w.sorted[kept + i]] * entry(k, locked + j); });
  });
  span(step, steps, rest);
  each_entry(size, 2 * b, [&](int i, int j) {
    const auto term = [&](int k) { return w.basis[i][w.sorted[kept + k]] * step[(j - b) * rest + k]; };
    coefficients[i * 2 * b + j] = j < locked          ? w.basis[i][j]
                                  : j < locked + kept ? w.basis[i][w.sorted[j - locked]]
                                                      : sum_of(j >= b && j < b + steps ? rest : 0, term);
  });
  each_entry(b, b, [&](int i, int j) {
    const auto term = [&](int k) { return step[i * rest + k] * w.values[kept + k] * step[j * rest + k]; };
    step_stiffness[i * b + j] = sum_of(i < steps && j < steps ? rest : 0, term);
  });

  if (threadIdx.x >= WARP) return;
  const auto value = [&](int j) { return j < locked ? 0 : w.values[lesser(j - locked, kept - 1)]; };
  const int j = threadIdx.x;
  const double scale = fmax(value(count - 1), least_scale);
  double worst = 0;
  if (!restarts && j >= locked && j < lesser(watched, b) && value(j) <= reach * scale)
    worst = fmax(fabs(entry(2 * b + j, 3 * b + j)), progress[j] - value(j));
  worst = warp_max(worst);
  const double error = restarts ? infinity<double>() : sqrt(worst / scale);
  if (j < b) progress[j] = value(j), rounded[j] = Real(value(j));
  if (j > 0) return;
  progress[b] = locked + kept, progress[b + 1] = restarts ? 0 : progress[b + 1] + 1, progress[b + 2] = error;
  rounded[b] = Real(shift_share * fmax(value(count), least_scale));
  flags[0] = error < tolerance, flags[1] = 0;
}
