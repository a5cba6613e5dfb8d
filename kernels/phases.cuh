// One launch that runs in phases, each of which sees all that the earlier ones wrote.
// Every block walks through the same program. In a phase it claims tasks until none is left, and then waits for those
// that others claimed. So it waits only for blocks that are running, and the grid need not fit the device at once.
//
// A block may start late, after later phases are over. So whatever steers the program outside a task must be written
// once and never again: an argument, or a phase's Tally. Memory that the launch writes is never __restrict__.

// What a phase's tasks add up, and the counters that hand them out. The launch is given an array of these, all 0.
// Waiting blocks poll the count of finished tasks, which would slow the claims and sums if it shared their cache line.
// So a phase keeps that count in the tally APART places further on, and the array has that many to spare.
constexpr int APART = 8;

struct Tally {
  unsigned claimed, finished_earlier;
  u64 sum, most, unused;
};

constexpr int TASKS_PER_BLOCK = 4;  // several even out the tasks' lengths; each costs a round trip to an atomic counter

// threadIdx.x, hidden from the compiler, which would otherwise work out all phases' addresses ahead, and spill them.
__device__ inline unsigned block_thread() {
  unsigned thread = threadIdx.x;
#ifdef __CUDA_ARCH__
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
#endif
  return thread;
}

// Orders this block's accesses around a count of finished tasks. __threadfence would also put all blocks' fences in one
// order, which costs more and is not needed.
__device__ inline void fence() {
#if __CUDA_ARCH__ >= 700
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
  __threadfence();
#endif
}

// A short sleep between polls. Hundreds of blocks that polled at full speed would saturate one slice of the L2 cache.
__device__ inline void back_off() {
#if __CUDA_ARCH__ >= 700
  constexpr unsigned NANOSECONDS = 200;
  __nanosleep(NANOSECONDS);
#endif
}

// tests/emulator/build.py hooks these two by name, to make blocks take over from each other and to find races between tasks.
__device__ inline unsigned take_ticket(Tally* tally) { return atomicAdd(&tally->claimed, 1u); }

__device__ inline void await_tasks(Tally* tally, unsigned own, unsigned all) {
  unsigned* const finished = &tally[APART].finished_earlier;
  if (own) fence(), atomicAdd(finished, own);
  while (*static_cast<volatile unsigned*>(finished) < all) back_off();
  fence();
}

__device__ inline unsigned claim_task(Tally* tally) {
  __shared__ unsigned claimed;
  __syncthreads();
  if (block_thread() == 0) claimed = take_ticket(tally);
  __syncthreads();
  return claimed;
}

// Runs the phases in turn. Blocks have THREADS threads, and every thread must make every call.
struct Phases {
  Tally* tally;  // of the phase that is running or comes next

  __device__ explicit Phases(u64* zeros) : tally(reinterpret_cast<Tally*>(zeros)) {}
  __device__ const Tally& last() const { return tally[-1]; }

  // One phase of `count` tasks. A whole block calls work(task).
  template <class Work> __device__ __forceinline__ void tasks(unsigned count, Work work) {
    unsigned own = 0;
#pragma unroll 1
    for (unsigned task; (task = claim_task(tally)) < count; ++own) work(task);
    if (block_thread() == 0) await_tasks(tally, own, count);
    __syncthreads();
    ++tally;
  }

  // A whole block calls work(first) for each multiple of THREADS below `count`.
  template <class Work> __device__ __forceinline__ void tiles(i64 count, Work work) {
    const unsigned all = unsigned((count + THREADS - 1) / THREADS), share = all / (TASKS_PER_BLOCK * gridDim.x) + 1;
    tasks((all + share - 1) / share, [&](unsigned task) {
      const unsigned end = lesser((task + 1) * share, all);
#pragma unroll 1
      for (unsigned tile = task * share; tile < end; ++tile) work(i64(tile) * THREADS);
    });
  }

  // One phase, in which one thread calls work(item) for each item.
  template <class Work> __device__ __forceinline__ void each(i64 count, Work work) {
    tiles(count, [&](i64 first) {
      if (const i64 item = first + block_thread(); item < count) work(item);
    });
  }
};

// Sets a __shared__ variable to a value on which all threads agree. Kept there, it takes no registers during a phase.
template <class T> __device__ inline void note(T& shared, T value) {
  __syncthreads();
  if (block_thread() == 0) shared = value;
  __syncthreads();
}

// True for the one thread that writes the results which the host reads afterwards.
__device__ inline bool reports() { return blockIdx.x == 0 && threadIdx.x == 0; }
