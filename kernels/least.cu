// The least value of each group; backends/interface/surfaces.py defines it. A thread owns one item.
// stages: scans
#include "pooling.cuh"

// `greatest` starts at zero. An offer is the complement of the value's order above the item, so that the
// greatest offer is the least value's, and the first item's among equals.
extern "C" __global__ void offer_values(const int* __restrict__ labels, const float* __restrict__ values, i64 n,
                                        u64* __restrict__ greatest) {
  const i64 item = lesser(thread_index(), n - 1);  // spare lanes repeat the last offer
  const unsigned bits = __float_as_uint(values[item]), order = bits >> 31 ? ~bits : bits | 1u << 31;
  const int label = labels[item];
  const u64 offer = ~(u64(order) << 32 | u64(item)), best = warp_max(offer);
  const bool alike = __all_sync(ALL_LANES, label == __shfl_sync(ALL_LANES, label, 0));
  if (!alike) raise_to(greatest + label, offer);
  else if (lane_index() == 0) raise_to(greatest + label, best);  // a large group would queue at one address
}

extern "C" __global__ void read_offers(const u64* __restrict__ greatest, i64 n, int* __restrict__ items) {
  const i64 group = thread_index();
  if (group < n) items[group] = int(unsigned(~greatest[group]));
}
