#pragma once

#include <stdint.h>

/// The actions of test_probes.c. Each has two arguments, `a` and `b`.
enum Probe {  // NOLINT(performance-enum-size): this is C.
  kProbeNothing,
  kProbeDmaLength,  ///< Reads `a` bytes.
  kProbeDmaPlaces,  ///< Writes 16 bytes from `a` past a buffer to `b` past the MRAM heap.
  kProbeLoad,       ///< The word at address `a`.
  kProbeStore,      ///< The half at address `a`.
  kProbeMramPointer,
  kProbeJump,         ///< To address `a`.
  kProbeRecurse,      ///< `a` deep.
  kProbeAllocate,     ///< `a` bytes on each tasklet.
  kProbeSkipBarrier,  ///< Tasklet `a` does.
  kProbeKeepMutex,
  kProbeDivide,
  kProbeMultiply,
  kProbeMultiplyBy4433,
  kProbeMultiply16,
  kProbeHalt,
  kProbeLoop,          ///< `a` tasklets count to `b`.
  kProbeDmaQueue,      ///< `a` tasklets read 1,024 bytes 100 times.
  kProbeShareCounter,  ///< Each tasklet adds `a` to the result, one at a time, under a mutex.
  kProbeFreshStack,
  kProbeFreshHeap,
  kProbeTime,  ///< The performance counter after counting to `a`.
};

typedef struct {
  uint32_t probe;
  uint32_t a;
  uint32_t b;
  uint32_t result;
} Request;
