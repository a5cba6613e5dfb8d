// Checks every memory access of a kernel for bounds, races and uninitialised shared memory.
//
// Kernels built with -fsanitize=thread and -fsanitize=undefined call the hooks at the end of this file; the
// sanitizers' own libraries are never linked. Each piece of memory remembers its last write and two reads.
// Two accesses race unless a barrier, a __syncwarp, or a __threadfence and an atomic lie between them, or
// both are atomic or volatile, or the later one stores the value that was already there. The verdict does not
// depend on the two threads having really overlapped.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <unordered_set>
#include <vector>

#include "internal.h"

namespace emu {

alignas(1024) char dynamic_shared[DYNAMIC_SHARED_BYTES];

namespace {

using scheduler::current;

constexpr size_t GAP = 4096;                   // around shared arrays, so that an overrun lands in nothing
constexpr uint64_t MAX_ACCESSES = 1ull << 30;  // by one block: past this it is taken to hang
constexpr int WIDEST_CELL = 3;                 // log2 of the bytes that one cell covers at first

struct Access {
  uint32_t block;  // counted from 1 in the order run; 0 means that there was none
  uint32_t time;
  uint16_t thread;
  bool atomic, in_task;
};

struct Cell {
  Access write, read, farthest_read;
};

struct Region {
  char* start;
  size_t bytes;
  bool read_only, shared;
  int cell_shift = WIDEST_CELL;
  std::vector<Cell> cells = {};  // empty until first touched

  bool contains(const char* address) const { return size_t(address - start) < bytes; }
};

struct Site {
  char* address;
  size_t bytes;
  bool write, atomic;
  void* caller;
};

// A store that races unless it changes nothing. Hooks run before the store, so it is judged afterwards.
struct Suspect {
  Site site;
  Access other;
  bool shared;
  std::vector<char> before;
};

const Launch* launch;
std::deque<Region> static_shared;
std::vector<Region> arguments;
std::vector<Region*> touched;
size_t shared_bytes;
uint64_t accesses;
Suspect suspect;

uint32_t block, now, barrier_time;
uint32_t phase_time, task_time;  // accesses between these were by other tasks, which a GPU gives to other blocks
uint32_t open_time;              // when the first phase that is still unfinished began
enum { BETWEEN_TASKS, CLAIMING, IN_TASK } stage;  // a task begins at the barrier after its ticket
uint32_t warp_time[MAX_WARPS], lane_time[MAX_THREADS][LANES];  // of the last full and partial __syncwarp
uint32_t fence_time[MAX_THREADS];
std::vector<uint32_t> published_time;  // for each block: a fence and an atomic followed its accesses until then
bool acquired;                         // this block has used an atomic, and so may see what others published

[[noreturn]] void report(const Site& site, const char* what) {
  fail("%s (%zu-byte %s) @%zx", what, site.bytes, site.write ? "write" : "read", offset_in_library(site.caller));
}

enum Distance { ORDERED, SAME_WARP, SAME_BLOCK, OTHER_BLOCK };

// How far away an earlier access is, if nothing orders it before the current thread's.
Distance distance(const Access& earlier, bool shared) {
  if (!earlier.block) return ORDERED;
  if (earlier.block != block && !shared && earlier.in_task && earlier.time >= open_time) return OTHER_BLOCK;
  if (earlier.block != block)
    return shared || (acquired && earlier.time < published_time[earlier.block]) ? ORDERED : OTHER_BLOCK;
  if (!shared && earlier.time >= phase_time && earlier.time < task_time) return OTHER_BLOCK;
  if (earlier.thread == current || earlier.time < barrier_time) return ORDERED;
  if (earlier.thread / LANES != current / LANES) return SAME_BLOCK;
  const uint32_t synchronised = std::max(warp_time[current / LANES], lane_time[current][earlier.thread % LANES]);
  return earlier.time < synchronised ? ORDERED : SAME_WARP;
}

[[noreturn]] void report_race(const Site& site, const Access& other, bool shared) {
  const char* const SHARED[] = {"shared-memory race within a warp", "shared-memory race between warps"};
  const char* const GLOBAL[] = {"global-memory race within a warp", "global-memory race between warps"};
  if (other.block != block || (!shared && other.time < task_time)) report(site, "global-memory race between blocks");
  report(site, (shared ? SHARED : GLOBAL)[other.thread / LANES != current / LANES]);
}

void judge_suspect() {
  if (suspect.before.empty()) return;
  if (memcmp(suspect.before.data(), suspect.site.address, suspect.before.size()))
    report_race(suspect.site, suspect.other, suspect.shared);
  suspect.before.clear();
}

void check_against(const Access& earlier, const Site& site, bool shared) {
  if ((earlier.atomic && site.atomic) || distance(earlier, shared) == ORDERED) return;
  if (!site.write) report_race(site, earlier, shared);
  suspect = {site, earlier, shared, {site.address, site.address + site.bytes}};
}

void check_cell(Cell& cell, const Site& site, bool reads, bool shared) {
  const Access mine{block, now, uint16_t(current), site.atomic, stage == IN_TASK};
  if (shared && reads && cell.write.block != block) report(site, "uninitialised shared memory");
  if (shared && reads && cell.write.in_task && cell.write.time < task_time)
    report(site, "shared memory left by a task that another block may have run");
  check_against(cell.write, site, shared);
  if (site.write) {
    check_against(cell.read, site, shared);
    check_against(cell.farthest_read, site, shared);
    cell.write = mine;
  } else {
    if (distance(cell.read, shared) > distance(cell.farthest_read, shared)) cell.farthest_read = cell.read;
    cell.read = mine;
  }
}

// Cells start wide and are halved when a narrower access comes, so no element type need be known.
void fit_cells(Region& region, size_t offset, size_t bytes) {
  if (region.cells.empty()) region.cells.resize((region.bytes >> region.cell_shift) + 1);
  while ((offset | bytes) & ((1 << region.cell_shift) - 1)) {
    std::vector<Cell> halves(2 * region.cells.size());
    for (size_t at = 0; at < halves.size(); ++at) halves[at] = region.cells[at / 2];
    region.cells.swap(halves);
    --region.cell_shift;
  }
}

Region* find_region(const Site& site) {
  for (Region* region : touched)
    if (region->contains(site.address)) return region;
  for (Region& region : arguments)
    if (region.contains(site.address)) return touched.emplace_back(&region);
  for (Region& region : static_shared)
    if (region.contains(site.address)) {
      if ((shared_bytes += region.bytes) > launch->shared_limit)
        report(site, "static and dynamic shared memory together pass the launch's limit");
      return touched.emplace_back(&region);
    }
  return nullptr;
}

// Constant tables, and the references that stand for __shared__ variables, lie in the kernel's own library.
bool in_own_library(const Site& site) {
  static std::unordered_set<const char*> known;  // dladdr is slow
  if (known.count(site.address)) return true;
  Dl_info data, code;
  if (!dladdr(site.address, &data) || !dladdr(site.caller, &code) || data.dli_fbase != code.dli_fbase) return false;
  known.insert(site.address);
  return true;
}

void check(const Site& site, bool reads) {
  if (!launch || size_t(site.address - scheduler::stack) < scheduler::STACK_BYTES) return;
  if (size_t(site.address - reinterpret_cast<char*>(&position)) < sizeof position) return;
  if (launch->metered) meter::count(site.address, site.write && reads, site.caller);
  if (!launch->checked) return;
  if (++accesses > MAX_ACCESSES) report(site, "the block does not finish");
  if (site.write) judge_suspect();
  Region* region = find_region(site);
  if (!region && in_own_library(site)) return;
  if (!region || !region->contains(site.address + site.bytes - 1)) report(site, "out of bounds");
  if (region->read_only) {
    if (site.write) report(site, "write through a const pointer");
    return;
  }
  const size_t offset = site.address - region->start;
  fit_cells(*region, offset, site.bytes);
  for (size_t at = offset >> region->cell_shift; at < (offset + site.bytes) >> region->cell_shift; ++at)
    check_cell(region->cells[at], site, reads, region->shared);
}

void check_atomic(const Site& site, bool reads) {
  if (!launch || !launch->checked) return check(site, reads);
  scheduler::preempt();
  acquired |= reads;
  if (site.write) published_time[block] = std::max(published_time[block], fence_time[current]);
  check(site, reads);
}

}  // namespace

void checker::begin_launch(const Launch& wanted) {
  launch = &wanted;
  arguments = {{dynamic_shared, wanted.dynamic_shared_bytes, false, true}};
  for (const Buffer* buffer = wanted.buffers; buffer != wanted.buffers + wanted.buffer_count; ++buffer)
    arguments.push_back({buffer->start, buffer->bytes, buffer->read_only, false});
  shared_bytes = wanted.dynamic_shared_bytes;
  published_time = {0};
  suspect.before.clear();
  block = 0;
  open_time = now;
}

void checker::end_launch() {
  for (Region* region : touched) *region = {region->start, region->bytes, region->read_only, region->shared};
  touched.clear();
  launch = nullptr;
}

void checker::begin_block() {
  ++block;
  published_time.push_back(0);
  acquired = false;
  accesses = 0;
  stage = BETWEEN_TASKS;
  block_synchronised();
  phase_time = task_time = now;
}

void checker::before_switch() { judge_suspect(); }

void checker::block_synchronised() {
  barrier_time = ++now;
  if (stage == CLAIMING) stage = IN_TASK;
}

void checker::warp_synchronised(int warp, unsigned lanes) {
  ++now;
  if (!~lanes) warp_time[warp] = now;
  else
    for (unsigned ones = lanes; ones; ones &= ones - 1)
      for (unsigned others = lanes; others; others &= others - 1)
        lane_time[warp * LANES + lowest(ones)][lowest(others)] = now;
}

void fence() { fence_time[current] = ++now; }

void checker::begin_task() { task_time = ++now, accesses = 0, stage = CLAIMING; }

void checker::end_phase(bool for_all_blocks) {
  phase_time = task_time = ++now, stage = BETWEEN_TASKS;
  if (for_all_blocks) open_time = now;
}

void before_atomic(const volatile void* address, size_t bytes, void* caller) {
  const Site site{static_cast<char*>(const_cast<void*>(address)), bytes, true, true, caller};
  if (reinterpret_cast<size_t>(address) % bytes) report(site, "misaligned address");
  check_atomic(site, true);
}

// The array gets the alignment that it declared and no more, so a wide load that relies on luck fails.
void* allocate_shared(size_t bytes, size_t alignment) {
  char* start = static_cast<char*>(aligned_alloc(GAP, (bytes / GAP + 4) * GAP)) + GAP + alignment;
  memset(start, 0xff, bytes);
  return static_shared.emplace_back(Region{start, bytes, false, true}).start;
}

#define CALLER __builtin_return_address(0)
#define HOOKS(n)                                                                                        \
  void __tsan_read##n(char* at) { check({at, n, false, false, CALLER}, true); }                         \
  void __tsan_write##n(char* at) { check({at, n, true, false, CALLER}, false); }                        \
  void __tsan_volatile_read##n(char* at) { check_atomic({at, n, false, true, CALLER}, true); }          \
  void __tsan_volatile_write##n(char* at) { check_atomic({at, n, true, true, CALLER}, false); }

struct SourceLocation {
  const char* file;
  unsigned line;
};
#define UNDEFINED(name, what) \
  void __ubsan_handle_##name(const SourceLocation* at) { fail(what " at %s:%u", at->file, at->line); }

extern "C" {
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(char* at, size_t bytes) { check({at, bytes, false, false, CALLER}, true); }
void __tsan_write_range(char* at, size_t bytes) { check({at, bytes, true, false, CALLER}, false); }
void __tsan_init() {}

UNDEFINED(type_mismatch_v1, "misaligned address")
UNDEFINED(out_of_bounds, "array index out of bounds")
UNDEFINED(add_overflow, "signed overflow")
UNDEFINED(sub_overflow, "signed overflow")
UNDEFINED(mul_overflow, "signed overflow")
UNDEFINED(negate_overflow, "signed overflow")
UNDEFINED(divrem_overflow, "division by zero")
UNDEFINED(shift_out_of_bounds, "shift by the type's width or more")
UNDEFINED(float_cast_overflow, "conversion to an integer that cannot hold the value")
UNDEFINED(missing_return, "missing return")
}

}  // namespace emu
