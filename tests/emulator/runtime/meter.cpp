// Measures the work that more multiprocessors would not shorten: for each phase of a launch, the accesses to global
// memory of the busiest thread, and the most atomics on one cache line. A launch that has no phases is one phase.
//
// A thread's count starts again with each block and each task, since a GPU runs those side by side. The counters that
// hand out the tasks are left out: the size of the grid bounds their traffic.
#include <dlfcn.h>

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "internal.h"

namespace emu {

namespace {

constexpr size_t CACHE_LINE = 128;

// This mirrors the ctypes structure in kernels.py. A site is an offset in the kernel's library.
struct Peak {
  uint64_t count, site;
};

struct Phase {
  Peak accesses, atomics;
};

const Launch* launch;
std::vector<Phase> measured;
Peak threads[MAX_THREADS];
std::unordered_map<size_t, uint64_t> lines;  // the atomics on each, in the phase `lines_phase`
size_t lines_phase;

bool is_global(const char* address) {
  const Buffer* after = std::upper_bound(launch->buffers, launch->buffers + launch->buffer_count, address,
                                         [](const char* at, const Buffer& buffer) { return at < buffer.start; });
  return after != launch->buffers && size_t(address - after[-1].start) < after[-1].bytes;
}

}  // namespace

void meter::begin_launch(const Launch& wanted) {
  launch = &wanted;
  measured.clear();
  lines.clear();
}

void meter::begin_task() { std::fill_n(threads, launch->block_size.x * launch->block_size.y * launch->block_size.z, Peak{}); }

void meter::count(const char* address, bool atomic, void* caller) {
  if (phases::keeping_books() || !is_global(address)) return;
  const size_t phase = phases::current();
  if (measured.size() <= phase) measured.resize(phase + 1);
  Peak& thread = threads[scheduler::current];
  // The site is noted each time the count doubles, so that it is most likely in the thread's longest loop.
  if (!(thread.count & (thread.count + 1))) thread.site = reinterpret_cast<uint64_t>(caller);
  if (++thread.count > measured[phase].accesses.count) measured[phase].accesses = thread;
  if (!atomic) return;
  if (phase != lines_phase) lines.clear(), lines_phase = phase;
  const uint64_t on_line = ++lines[reinterpret_cast<size_t>(address) / CACHE_LINE];
  if (on_line > measured[phase].atomics.count) measured[phase].atomics = {on_line, reinterpret_cast<uint64_t>(caller)};
}

// Gives the last launch's phases, and returns their number. It is called once after each launch.
extern "C" size_t emu_measured(const Phase** found) {
  for (Phase& phase : measured)
    for (Peak* peak : {&phase.accesses, &phase.atomics})
      if (peak->site) peak->site = offset_in_library(reinterpret_cast<void*>(peak->site));
  *found = measured.data();
  return measured.size();
}

size_t offset_in_library(void* caller) {
  Dl_info library;
  dladdr(caller, &library);
  return static_cast<char*>(caller) - static_cast<char*>(library.dli_fbase) - 1;
}

}  // namespace emu
