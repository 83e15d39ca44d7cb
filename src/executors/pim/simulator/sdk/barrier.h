#pragma once

#include <attributes.h>
#include <services.h>

typedef struct barrier_t {
  uint8_t tasklets;
} barrier_t;

#define BARRIER_INIT(name, tasklets) __atomic_bit barrier_t name = {tasklets}

static inline void barrier_wait(barrier_t* barrier) { FL_TELL(kFlBarrier, barrier, 0, 0); }
