#pragma once

#include <services.h>
#include <stdbool.h>

typedef uint64_t perfcounter_t;
typedef enum { COUNT_SAME, COUNT_CYCLES, COUNT_INSTRUCTIONS, COUNT_NOTHING } perfcounter_config_t;

// As on a DPU, the counter is read in units of 16.

static inline perfcounter_t perfcounter_get(void) {
  return (perfcounter_t)FL_ASK(kFlReadCounter, 0, 0) << 4;
}

static inline perfcounter_t perfcounter_config(perfcounter_config_t config, bool reset) {
  return (perfcounter_t)FL_ASK(kFlConfigureCounter, config, reset) << 4;
}
