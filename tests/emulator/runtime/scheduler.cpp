// Runs a grid one block at a time, in a random order, with each thread of the block as a fiber.
// A thread runs until it waits at a barrier or a warp collective. In a checked launch it also gives way at
// every atomic or volatile access, and the next thread is drawn at random, so lock-free code meets contention.
#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "fiber.h"
#include "internal.h"

namespace emu {

Position position;
int scheduler::current;
const char* scheduler::stack;

namespace {

using scheduler::current;
using scheduler::STACK_BYTES;

constexpr int TICKET_BITS = 12;  // a block's tickets are of any order of size up to this, as kernels' tasks are

struct Thread {
  Fiber fiber;
  uint3 index;
  const Request* request;
  int barrier_line;
};

// Each member has a bit for each lane.
struct Warp {
  unsigned alive, runnable, in_collective;
};

alignas(64) char stacks[MAX_THREADS][STACK_BYTES];
Thread threads[MAX_THREADS];
Warp warps[MAX_WARPS];
unsigned runnable_warps;
int thread_count, warp_count;
Votes arriving, last_barrier;
Fiber host;
const Launch* launch;
std::minstd_rand generator;
char error[512];

Warp& my_warp() { return warps[current / LANES]; }
unsigned my_bit() { return 1u << current % LANES; }

int random_bit(unsigned bits) {
  const unsigned from_somewhere = bits & ~0u << generator() % LANES;
  return lowest(from_somewhere ? from_somewhere : bits);
}

void wake(int warp, unsigned lanes) {
  warps[warp].runnable |= lanes;
  runnable_warps |= 1u << warp;
}

void suspend() {
  if (!(my_warp().runnable &= ~my_bit())) runnable_warps &= ~(1u << current / LANES);
}

void resume(Fiber& from, int next) {
  current = next;
  scheduler::stack = stacks[next];
  position.thread = threads[next].index;
  if (&from != &threads[next].fiber) from.switch_to(threads[next].fiber);
}

int choose_thread() {
  const bool stay = !launch->checked && my_warp().runnable;
  const int warp = stay ? current / LANES : random_bit(runnable_warps);
  return warp * LANES + (launch->checked ? random_bit : lowest)(warps[warp].runnable);
}

// Nothing can run, so the block has either finished or deadlocked.
void end_block() {
  for (int warp = 0; warp < warp_count; ++warp)
    if (warps[warp].in_collective) {
      current = warp * LANES + lowest(warps[warp].in_collective);
      const Request& request = *threads[current].request;
      fail("divergent warp collective at line %d: some lanes of mask %08x never arrive", request.line, request.mask);
    }
  for (int warp = 0; warp < warp_count; ++warp)
    if (warps[warp].alive) {
      current = warp * LANES + lowest(warps[warp].alive);
      fail("divergent barrier at line %d: other threads have exited", threads[current].barrier_line);
    }
  threads[current].fiber.switch_to(host);
}

void run_another() {
  if (launch->checked) checker::before_switch();
  if (runnable_warps) resume(threads[current].fiber, choose_thread());
  else end_block();
}

template <class Visit> void for_each_lane(unsigned lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) visit(lowest(lanes));
}

void copy(void* to, const void* from, size_t bytes) {
  if (bytes == 4) memcpy(to, from, 4);  // a constant size is one instruction
  else if (bytes == 8) memcpy(to, from, 8);
  else memcpy(to, from, bytes);
}

template <class Test> unsigned lanes_where(const Thread* warp, unsigned lanes, Test test) {
  unsigned found = 0;
  for_each_lane(lanes, [&](int lane) { found |= unsigned(test(warp[lane].request->value)) << lane; });
  return found;
}

void deliver(const Thread* warp, unsigned lanes, const Request& to, unsigned ballot) {
  switch (to.kind) {
    case Collective::sync:
      return;
    case Collective::shuffle:
      if (!(lanes >> to.source & 1)) fail("the shuffle at line %d reads inactive lane %d", to.line, to.source);
      return copy(to.result, warp[to.source].request->value, to.bytes);
    case Collective::ballot:
      *static_cast<unsigned*>(to.result) = ballot;
      return;
    case Collective::match:
      *static_cast<unsigned*>(to.result) =
          lanes_where(warp, lanes, [&](const void* value) { return !memcmp(value, to.value, to.bytes); });
      return;
    case Collective::gather:
      if (~lanes) fail("the instruction at line %d needs the whole warp", to.line);
      for (int lane = 0; lane < LANES; ++lane)
        copy(static_cast<char*>(to.result) + lane * to.bytes, warp[lane].request->value, to.bytes);
  }
}

// Carries out a collective of the current warp if every lane that it names has arrived or exited.
void complete_if_ready(const Request& request) {
  Warp& state = my_warp();
  const unsigned lanes = request.mask & state.alive;
  if (lanes & ~state.in_collective) return;
  const Thread* warp = threads + current / LANES * LANES;
  for (unsigned rest = lanes; rest; rest &= rest - 1) {
    const Request& other = *warp[lowest(rest)].request;
    if (other.mask != request.mask) return;  // that lane has another collective to finish first
    if (other.kind != request.kind || (other.line != request.line && other.kind != Collective::sync))
      fail("divergent warp collective: lanes wait at lines %d and %d", request.line, other.line);
  }
  const auto is_set = [](const void* vote) { return *static_cast<const int*>(vote) != 0; };
  const unsigned ballot = request.kind == Collective::ballot ? lanes_where(warp, lanes, is_set) : 0;
  for_each_lane(lanes, [&](int lane) { deliver(warp, lanes, *warp[lane].request, ballot); });
  if (launch->checked && request.kind == Collective::sync) checker::warp_synchronised(current / LANES, lanes);
  state.in_collective &= ~lanes;
  wake(current / LANES, lanes);
}

void run_thread() {
  launch->call(launch->arguments);
  Warp& warp = my_warp();
  warp.alive &= ~my_bit();
  suspend();
  for_each_lane(warp.in_collective, [&](int lane) {
    if (warp.in_collective >> lane & 1) complete_if_ready(*threads[current / LANES * LANES + lane].request);
  });
  run_another();
}

uint3 unflatten(size_t index, uint3 size) {
  return {unsigned(index % size.x), unsigned(index / size.x % size.y), unsigned(index / size.x / size.y)};
}

void run_block() {
  for (int thread = 0; thread < thread_count; ++thread)
    threads[thread].fiber.prepare(stacks[thread], STACK_BYTES, run_thread);
  runnable_warps = 0;
  for (int warp = 0; warp < warp_count; ++warp) {
    warps[warp] = {~0u >> std::max(0, (warp + 1) * LANES - thread_count), 0, 0};
    wake(warp, warps[warp].alive);
  }
  arriving = {};
  current = 0;
  if (launch->checked) checker::begin_block();
  meter::begin_task();
  const uint3 block = position.block;
  phases::begin_block(block.x || block.y || block.z ? generator() % (2u << generator() % TICKET_BITS) : UINT64_MAX);
  resume(host, choose_thread());
}

}  // namespace

void scheduler::preempt() { run_another(); }

int lane() { return current % LANES; }

void rendezvous(const Request& request) {
  if (!(request.mask & my_bit())) fail("the calling lane is not in the mask at line %d", request.line);
  threads[current].request = &request;
  my_warp().in_collective |= my_bit();
  suspend();
  complete_if_ready(request);
  run_another();
}

Votes barrier(bool vote, int line) {
  threads[current].barrier_line = line;
  arriving.yes += vote;
  suspend();
  if (++arriving.voters == thread_count) {
    for (int thread = 0; thread < thread_count; ++thread)
      if (threads[thread].barrier_line != line)
        fail("divergent barrier: threads wait at lines %d and %d", line, threads[thread].barrier_line);
    if (phases::stalls_at_barrier()) threads[current].fiber.switch_to(host);
    last_barrier = arriving;
    arriving = {};
    if (launch->checked) checker::block_synchronised();
    for (int warp = 0; warp < warp_count; ++warp) wake(warp, warps[warp].alive);
  }
  run_another();
  return last_barrier;
}

void fail(const char* format, ...) {
  const uint3 block = position.block;
  const int used = snprintf(error, sizeof error, "block (%u, %u, %u), thread %d: ", block.x, block.y, block.z, current);
  va_list values;
  va_start(values, format);
  vsnprintf(error + used, sizeof error - used, format, values);
  va_end(values);
  Fiber abandoned;
  abandoned.switch_to(host);
  __builtin_unreachable();
}

// Returns the first error, or null.
extern "C" const char* emu_launch(const Launch* wanted) {
  [[maybe_unused]] const FlushToZero flush;
  launch = wanted;
  error[0] = 0;
  generator.seed(launch->seed);
  const uint3 grid = position.grid_size = launch->grid_size, size = position.block_size = launch->block_size;
  thread_count = size.x * size.y * size.z;
  warp_count = (thread_count + LANES - 1) / LANES;
  for (int thread = 0; thread < thread_count; ++thread) threads[thread].index = unflatten(thread, size);

  std::vector<size_t> blocks(size_t(grid.x) * grid.y * grid.z);
  std::iota(blocks.begin(), blocks.end(), 0);
  // A metered launch has a real GPU's grid. If it runs in phases, block 0 does all the work, and the rest are spared.
  std::shuffle(blocks.begin() + launch->metered, blocks.end(), generator);
  checker::begin_launch(*launch);
  phases::begin_launch();
  meter::begin_launch(*launch);
  for (size_t block : blocks) {
    position.block = unflatten(block, grid);
    run_block();
    if (error[0] || (launch->metered && emu_phases)) break;
  }
  checker::end_launch();
  return error[0] ? error : nullptr;
}

}  // namespace emu
