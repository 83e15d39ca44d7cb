// Misbehaves, or does one thing of known cost, as the host asks.

#include <alloc.h>
#include <barrier.h>
#include <defs.h>
#include <mram.h>
#include <mutex.h>
#include <perfcounter.h>

#include "executors/pim/dpu/multiply.h"
#include "probes.h"

// FL_STACK_BYTES 512

// NOLINTBEGIN(performance-no-int-to-ptr, clang-analyzer-*)

__host Request request;
BARRIER_INIT(everyone, NR_TASKLETS);
MUTEX_INIT(guard);
static __dma_aligned uint8_t buffer[2048];

static __noinline uint32_t recurse(uint32_t depth) {
  // `opaque` keeps the compiler from making a loop of it.
  return depth == 0 ? 0 : opaque(recurse(depth - 1)) + 1;
}

/// Loops `count` times, with two instructions in each iteration.
static __noinline void count_to(uint32_t count) {
  for (; count != 0; --count) __asm__ volatile("");
}

static __noinline uint32_t first_word(volatile uint32_t* words) { return words[0]; }

static __noinline uint32_t alone(uint32_t probe, uint32_t a, uint32_t b) {
  __mram_ptr uint8_t* heap = DPU_MRAM_HEAP_POINTER;
  uint32_t unwritten[16];
  switch (probe) {
    case kProbeDmaLength:
      mram_read(heap, buffer, a);
      return 0;
    case kProbeDmaPlaces:
      mram_write(buffer + (int32_t)a, heap + (int32_t)b, 16);
      return 0;
    case kProbeLoad:
      return *(volatile uint32_t*)(uintptr_t)a;
    case kProbeStore:
      return *(volatile uint16_t*)(uintptr_t)a = 1;
    case kProbeMramPointer:
      return *heap;
    case kProbeJump:
      return ((uint32_t (*)(void))(uintptr_t)a)();
    case kProbeRecurse:
      return recurse(a);
    case kProbeDivide:
      return a / b;
    case kProbeMultiply:
      return a * b;
    case kProbeMultiplyBy4433:
      return a * 4433;
    case kProbeMultiply16:
      return (uint32_t)mul16((int32_t)a, (int32_t)b);
    case kProbeHalt:
      halt();
    case kProbeFreshStack:
      __asm__ volatile("" : : "r"(unwritten) : "memory");
      return first_word(unwritten);
    case kProbeFreshHeap:
      mem_reset();
      *(volatile uint32_t*)mem_alloc(8) = 0;
      mem_reset();
      return first_word(mem_alloc(8));
    case kProbeTime:
      perfcounter_config(COUNT_CYCLES, true);
      count_to(a);
      return (uint32_t)perfcounter_get();
    default:
      return 0;
  }
}

int main(void) {
  const uint32_t a = request.a;
  switch (request.probe) {
    case kProbeAllocate:
      mem_alloc(a);
      break;
    case kProbeSkipBarrier:
      if (me() != a) barrier_wait(&everyone);
      break;
    case kProbeKeepMutex:
      mutex_lock(guard);
      break;
    case kProbeLoop:
      if (me() < a) count_to(request.b);
      break;
    case kProbeDmaQueue:
      for (int i = 0; me() < a && i < 100; ++i) mram_read(DPU_MRAM_HEAP_POINTER, buffer, 1024);
      break;
    case kProbeShareCounter:
      for (uint32_t i = 0; i < a; ++i) {
        if (!mutex_trylock(guard)) mutex_lock(guard);
        const uint32_t before = request.result;
        mram_read(DPU_MRAM_HEAP_POINTER, buffer, 8);  // Lets the others run.
        request.result = before + 1;
        mutex_unlock(guard);
      }
      break;
    default:
      if (me() == 0) request.result = alone(request.probe, a, request.b);
  }
  return 0;
}

// NOLINTEND(performance-no-int-to-ptr, clang-analyzer-*)
