// Boruvka's merging, as scans/operations/joining.py does it. A group is named by one of its members.
// An offer is a strength, a hash of the pair from which each end can tell the other, and a bit for a negative tie.
#include "phases.cuh"

constexpr unsigned SCRAMBLE = 0x9E3779B1u, UNSCRAMBLE = 0x0E8B2F51u;  // their product is 1

__device__ inline void offer(u64* best, unsigned first, unsigned second, int strength) {
  const u64 pair = first * SCRAMBLE ^ second * SCRAMBLE, made = u64(abs(strength)) << 33 | pair << 1 | (strength < 0);
  atomicMax(best + first, made), atomicMax(best + second, made);
}

__device__ inline int strength_of(u64 offer) { return int(offer >> 33); }

struct End {
  int group;
  bool opposed;
};

// Where a chain of choices ends; best(group) is 0 for a group that stays. Strengths rise along it, so it is short.
template <class Best> __device__ inline End followed(int group, Best best) {
  bool opposed = false;
  for (u64 taken = best(group); taken;) {
    const int chosen = int((unsigned(taken >> 1) ^ unsigned(group) * SCRAMBLE) * UNSCRAMBLE);
    const u64 next = best(chosen);
    if (next == taken && chosen > group) break;
    group = chosen, opposed ^= bool(taken & 1), taken = next;
  }
  return {group, opposed};
}
