#pragma once

#include <attributes.h>
#include <services.h>

// No memory is at this address, so a program that dereferences an MRAM pointer faults.
#define DPU_MRAM_HEAP_POINTER ((__mram_ptr void*)(uintptr_t)kFlMramBase)

static inline void mram_read(const __mram_ptr void* from, void* to, unsigned int bytes) {
  FL_TELL(kFlMramRead, to, from, bytes);
}

static inline void mram_write(const void* from, __mram_ptr void* to, unsigned int bytes) {
  FL_TELL(kFlMramWrite, from, to, bytes);
}
