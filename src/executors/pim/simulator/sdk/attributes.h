#pragma once

// The headers in this folder offer the names of the UPMEM SDK to the two builds that need no SDK:
// rv32 for the simulator, and native for the sanitizers.

#define __aligned(bytes) __attribute__((aligned(bytes)))
#define __noinline __attribute__((noinline))
#define __dma_aligned __aligned(8)

#ifdef FL_NATIVE
#define __host __aligned(8)
#define __mram_ptr
#define __atomic_bit
#else
#define __host __aligned(8) __attribute__((used, section(".dpu_host")))
#define __mram_ptr __attribute__((address_space(255)))
#define __atomic_bit __attribute__((section(".atomic")))
#endif
