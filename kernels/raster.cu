// Filling a raster's gaps and opening it, each in one launch; scans/operations/rules.py defines them.
// Rasters are row-major, and an infinite cell is a gap. A thread owns a cell, and a window ends at the edge.
// With array expressions these two would be 600 launches, and each size of window would compile its own kernel.
// stages: scans
#include "phases.cuh"

// One level of a pyramid. The levels above the raster itself lie end to end in a buffer, from `start`.
struct Layer {
  int rows, columns;
  i64 start;

  __device__ i64 size() const { return i64(rows) * columns; }
};

__device__ inline Layer layer_at(int rows, int columns, int level) {
  Layer layer = {rows, columns, 0};
  for (int at = 0; at < level; ++at)
    layer = {(layer.rows + 1) / 2, (layer.columns + 1) / 2, at ? layer.start + layer.size() : 0};
  return layer;
}

// `means` and `blends` have room for the `levels` above the raster, of which the last is one cell.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
fill_gaps(u64* tallies, const float* raster, int rows, int columns, int levels, float* means, float* blends,
          float* filled) {
  Phases phases(tallies);
  const auto value = [&](int level, const Layer& layer, int row, int column) {
    const i64 cell = i64(row) * layer.columns + column;
    return level ? means[layer.start + cell] : raster[cell];
  };
#pragma unroll 1
  for (int level = 0; level < levels; ++level) {
    const Layer fine = layer_at(rows, columns, level), coarse = layer_at(rows, columns, level + 1);
    phases.each(coarse.size(), [&](i64 cell) {
      float total = 0, count = 0;
      for (int corner = 0; corner < 4; ++corner) {
        const int row = 2 * int(cell / coarse.columns) + corner % 2, column = 2 * int(cell % coarse.columns) + corner / 2;
        if (row >= fine.rows || column >= fine.columns) continue;
        if (const float own = value(level, fine, row, column); own < infinity<float>()) total += own, ++count;
      }
      blends[coarse.start + cell] = total / greater(count, 1.0f);
      means[coarse.start + cell] = count ? total / count : infinity<float>();
    });
  }
#pragma unroll 1
  for (int level = levels - 1; level >= 0; --level) {
    const Layer fine = layer_at(rows, columns, level), coarse = layer_at(rows, columns, level + 1);
    phases.each(fine.size(), [&](i64 cell) {
      const int row = int(cell / fine.columns), column = int(cell % fine.columns);
      float result = value(level, fine, row, column);
      if (!(result < infinity<float>())) {
        double total = 0;
#pragma unroll 1
        for (int around = 0; around < 9; ++around) {
          const int i = lesser(greater(row + around / 3 - 1, 0), fine.rows - 1);
          const int j = lesser(greater(column + around % 3 - 1, 0), fine.columns - 1);
          const float own = value(level, fine, i, j);
          total += own < infinity<float>() ? own : blends[coarse.start + i64(i / 2) * coarse.columns + j / 2];
        }
        result = float(total) / 9;
      }
      (level ? blends + fine.start : filled)[cell] = result;
    });
  }
}

// An opening is four passes: the least down and across, and then the greatest. They alternate between the
// two halves of `scratch`, and the last writes `opened`.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
open_in_turn(u64* tallies, const float* surface, int rows, int columns, int first, int last, float slope,
             float* scratch, float* ceiling, float* opened) {
  Phases phases(tallies);
  const i64 size = i64(rows) * columns;
#pragma unroll 1
  for (int step = 4 * first; step < 4 * (last + 1); ++step)
    phases.each(size, [&](i64 cell) {
      const int radius = step / 4, pass = step % 4, length = pass % 2 ? columns : rows;
      const int place = int(pass % 2 ? cell % columns : cell / columns), stride = pass % 2 ? 1 : columns;
      const float* const source = pass ? scratch + (pass - 1) % 2 * size : opened;
      const float sign = pass < 2 ? -1 : 1;
      float most = -infinity<float>();
      for (int at = greater(place - radius, 0); at <= lesser(place + radius, length - 1); ++at) {
        const i64 other = cell + i64(at - place) * stride;
        most = greater(most, sign * (step == 4 * first ? surface[other] : source[other]));
      }
      if (pass < 3) return void(scratch[pass % 2 * size + cell] = sign * most);
      const float before = radius == first ? surface[cell] : opened[cell], limit = most + slope * radius;
      const float least = radius == first ? infinity<float>() : ceiling[cell];
      ceiling[cell] = before > limit ? lesser(least, limit) : least, opened[cell] = most;
    });
}
