// What compiled kernels ask of the emulator's runtime. No standard headers, as under NVRTC.
#pragma once

using size_t = decltype(sizeof 0);
struct uint3 {
  unsigned x, y, z;
};

namespace emu {

constexpr int LANES = 32;
constexpr size_t DYNAMIC_SHARED_BYTES = 227 * 1024;  // the most that any GPU gives one block

struct Position {
  uint3 thread, block, block_size, grid_size;
};
extern Position position;
extern char dynamic_shared[];

enum class Collective { sync, shuffle, ballot, match, gather };

// One lane's part in a warp collective. The last lane to arrive fills in every lane's result.
struct Request {
  Collective kind;
  unsigned mask;
  int line;
  const void* value;
  size_t bytes;
  void* result;
  int source;  // the lane that a shuffle reads
};

struct Votes {
  int yes, voters;
};

int lane();
void rendezvous(const Request& request);
Votes barrier(bool vote, int line);
void fence();
bool take_ticket();  // a task of kernels/phases.cuh begins; true if the block is to find none
bool await_tasks();  // the block has no more tasks in this phase; true if it is not to wait, but to stall
void before_atomic(const volatile void* address, size_t bytes, void* caller);
void* allocate_shared(size_t bytes, size_t alignment);
[[noreturn]] void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

// What a __shared__ declaration is rewritten to call, once.
template <class T> T& shared(size_t alignment) {
  return *static_cast<T*>(allocate_shared(sizeof(T), alignment));
}

// The whole warp meets, and each lane receives the value of every lane. Warp-wide instructions such as
// matrix products are built on this.
template <class T> void all_gather(const T& mine, T (&all)[LANES], int line = __builtin_LINE()) {
  rendezvous({Collective::gather, ~0u, line, &mine, sizeof(T), all, 0});
}

}  // namespace emu
