#pragma once

#include <attributes.h>
#include <services.h>
#include <stddef.h>

static inline void* mem_alloc(size_t bytes) { return (void*)FL_ASK(kFlAllocate, bytes, 0); }

static inline void* mem_reset(void) { return (void*)FL_ASK(kFlResetHeap, 0, 0); }
