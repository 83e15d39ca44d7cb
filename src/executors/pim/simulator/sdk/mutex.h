#pragma once

#include <attributes.h>
#include <services.h>
#include <stdbool.h>

typedef uint8_t* mutex_id_t;

#define MUTEX_GET(name) name
#define MUTEX_INIT(name)                    \
  __atomic_bit uint8_t fl_mutex_##name = 0; \
  const mutex_id_t name = &fl_mutex_##name

static inline void mutex_lock(mutex_id_t mutex) { FL_TELL(kFlLock, mutex, 0, 0); }

static inline bool mutex_trylock(mutex_id_t mutex) { return FL_ASK(kFlTryLock, mutex, 0) != 0; }

static inline void mutex_unlock(mutex_id_t mutex) { FL_TELL(kFlUnlock, mutex, 0, 0); }
