#pragma once

#include <stdint.h>

// NOLINTBEGIN(performance-enum-size): this is C.

/// The DPU operations that RISC-V has no instruction for. Each takes up to three values, or returns
/// one.
enum FlService {
  kFlMe,
  kFlMramRead,   ///< Takes a WRAM address, an MRAM address and a length.
  kFlMramWrite,  ///< Takes the same values as kFlMramRead.
  kFlAllocate,
  kFlResetHeap,
  kFlBarrier,
  kFlLock,
  kFlTryLock,
  kFlUnlock,
  kFlConfigureCounter,
  kFlReadCounter,
  kFlHalt,
  kFlServiceCount,
};

/// The funct3 field of RISC-V's custom-0 opcode.
enum FlExtension { kFlMultiply8, kFlMultiply16, kFlLeadingZeros, kFlService };

/// Selects the byte that an 8x8 multiply takes from an operand: unsigned or signed, low or high.
enum FlByte { kFlByte_ul, kFlByte_uh, kFlByte_sl, kFlByte_sh };

// NOLINTEND(performance-enum-size)

enum { kFlMramBase = 0x08000000 };

static inline int32_t fl_select_byte(uint32_t value, uint32_t which) {
  const uint32_t byte = (value >> (8 * (which & 1))) & 255;
  return (which & 2) != 0 ? (int32_t)(byte ^ 128) - 128 : (int32_t)byte;
}

#ifdef FL_NATIVE
uintptr_t fl_native_service(enum FlService service, uintptr_t a, uintptr_t b, uintptr_t c);
#define FL_ASK(service, a, b) fl_native_service(service, (uintptr_t)(a), (uintptr_t)(b), 0)
#define FL_TELL(service, a, b, c) \
  fl_native_service(service, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c))
#else
#define FL_ASK(service, a, b)                                                                    \
  __extension__({                                                                                \
    uintptr_t fl_answer;                                                                         \
    __asm__ volatile(".insn r 0x0b, %1, %2, %0, %z3, %z4"                                        \
                     : "=r"(fl_answer)                                                           \
                     : "i"(kFlService), "i"(service), "rJ"((uintptr_t)(a)), "rJ"((uintptr_t)(b)) \
                     : "memory");                                                                \
    fl_answer;                                                                                   \
  })
// The third value is passed in the instruction's result register.
#define FL_TELL(service, a, b, c)                                                                 \
  __asm__ volatile(".insn r 0x0b, %1, %2, %z0, %z3, %z4" ::"rJ"((uintptr_t)(c)), "i"(kFlService), \
                   "i"(service), "rJ"((uintptr_t)(a)), "rJ"((uintptr_t)(b))                       \
                   : "memory")
#endif
