// What the parts of the runtime know of each other.
#pragma once
#include <cstdint>

#include "../include/runtime.h"

namespace emu {

extern "C" uint64_t emu_phases;

constexpr int MAX_THREADS = 1024;
constexpr int MAX_WARPS = MAX_THREADS / LANES;

// These two mirror the ctypes structures in kernels.py.
struct Buffer {
  char* start;
  size_t bytes;
  bool read_only;
};

struct Launch {
  void (*call)(const unsigned long long*);
  const unsigned long long* arguments;
  const Buffer* buffers;  // disjoint and in order
  size_t buffer_count;
  uint3 grid_size, block_size;
  size_t dynamic_shared_bytes, shared_limit;
  uint64_t seed;
  bool checked, metered;
};

inline int lowest(unsigned lanes) { return __builtin_ctz(lanes); }

#pragma GCC visibility push(hidden)

namespace scheduler {
extern int current;         // the running thread of the block
extern const char* stack;   // and its stack
constexpr size_t STACK_BYTES = 256 * 1024 + 320;  // not a power of two, so the stacks share no cache sets
void preempt();
}  // namespace scheduler

namespace checker {
void begin_launch(const Launch& launch);
void begin_block();
void end_launch();
void before_switch();
void block_synchronised();
void warp_synchronised(int warp, unsigned lanes);
void begin_task();
void end_phase(bool for_all_blocks);
}  // namespace checker

namespace phases {
void begin_launch();
void begin_block(uint64_t tickets);
size_t current();
bool keeping_books();      // the running thread is claiming a task or waiting for a phase
bool stalls_at_barrier();  // called when the block has met at one
}  // namespace phases

namespace meter {
void begin_launch(const Launch& launch);
void begin_task();
void count(const char* address, bool atomic, void* caller);
}  // namespace meter

size_t offset_in_library(void* caller);

#pragma GCC visibility pop

}  // namespace emu
