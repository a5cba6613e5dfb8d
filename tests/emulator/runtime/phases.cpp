// Follows a kernel of kernels/phases.cuh, and makes its blocks take over from each other.
//
// Blocks run one at a time, so the first would get every task. Instead each block but block 0, which reports to the host,
// is given a random number of tickets. When those are spent it finds no task, reports the ones that it has done, and
// stalls for good. The next block starts late, walks through the finished phases, and goes on in the middle of that one.
#include "internal.h"

namespace emu {

uint64_t emu_phases;  // of the launch, finished so far

namespace {

uint64_t phase;  // that the running block is in
uint64_t tickets;
bool stalling;
enum { WORKING, CLAIMING, WAITING } doing;

}  // namespace

void phases::begin_launch() { emu_phases = 0; }

void phases::begin_block(uint64_t allowed) { phase = 0, tickets = allowed, stalling = false, doing = WORKING; }

size_t phases::current() { return phase; }

bool phases::keeping_books() { return doing != WORKING && scheduler::current == 0; }

bool phases::stalls_at_barrier() {
  const bool stalls = stalling && doing == WAITING;
  if (doing == WAITING) ++phase;
  if (doing != WORKING) meter::begin_task();
  doing = WORKING;
  return stalls;
}

bool take_ticket() {
  checker::begin_task();
  doing = CLAIMING;
  return stalling = phase == emu_phases && !tickets--;
}

bool await_tasks() {
  const bool finishes = !stalling && phase == emu_phases;
  checker::end_phase(finishes);
  emu_phases += finishes;
  doing = WAITING;
  return stalling;
}

}  // namespace emu
