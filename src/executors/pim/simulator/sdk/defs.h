#pragma once

#include <attributes.h>
#include <services.h>

typedef unsigned int sysname_t;

static inline sysname_t me(void) { return (sysname_t)FL_ASK(kFlMe, 0, 0); }

_Noreturn static inline void halt(void) {
  FL_TELL(kFlHalt, 0, 0, 0);
  __builtin_unreachable();
}
