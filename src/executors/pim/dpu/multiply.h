#pragma once

#include <built_ins.h>
#include <stdint.h>

// A DPU multiplies two bytes in one instruction. `a * b` is a call that takes 8 to 39 instructions,
// the most if both are large or negative. docs/reference/pim-simulator.md has all the costs.

#define FL_DEFINE_MUL8(name, builtin)                  \
  static inline int32_t name(uint32_t a, uint32_t b) { \
    int32_t product;                                   \
    builtin(product, a, b);                            \
    return product;                                    \
  }

// Each multiplies one byte of each operand. u means bits 0 to 7 as unsigned, and s as signed. hu
// and hs mean bits 8 to 15.
FL_DEFINE_MUL8(mul8_uu, __builtin_mul_ul_ul_rrr)
FL_DEFINE_MUL8(mul8_u_hu, __builtin_mul_ul_uh_rrr)
FL_DEFINE_MUL8(mul8_hu_u, __builtin_mul_uh_ul_rrr)
FL_DEFINE_MUL8(mul8_hu_hu, __builtin_mul_uh_uh_rrr)
FL_DEFINE_MUL8(mul8_su, __builtin_mul_sl_ul_rrr)
FL_DEFINE_MUL8(mul8_s_hu, __builtin_mul_sl_uh_rrr)
FL_DEFINE_MUL8(mul8_hs_u, __builtin_mul_sh_ul_rrr)
FL_DEFINE_MUL8(mul8_hs_hu, __builtin_mul_sh_uh_rrr)
FL_DEFINE_MUL8(mul8_ss, __builtin_mul_sl_sl_rrr)
FL_DEFINE_MUL8(mul8_s_hs, __builtin_mul_sl_sh_rrr)
FL_DEFINE_MUL8(mul8_hs_s, __builtin_mul_sh_sl_rrr)
FL_DEFINE_MUL8(mul8_hs_hs, __builtin_mul_sh_sh_rrr)

/// Returns the signed product of the operands' low 16 bits, in 7 instructions.
static inline int32_t mul16(int32_t a, int32_t b) {
#ifdef FL_MULTIPLY16
  int32_t product;
  FL_MULTIPLY16(product, a, b);
  return product;
#else
  return (int32_t)(int16_t)a * (int32_t)(int16_t)b;
#endif
}

/// Counts the leading zero bits in one instruction. The result for 0 is 32.
static inline uint32_t leading_zeros(uint32_t value) {
  uint32_t zeros;
  __builtin_clz_rr(zeros, value);
  return zeros;
}

/// Hides a constant divisor. A compiler for RISC-V would turn the division into the high half of a
/// product, which a DPU cannot compute.
static inline uint32_t opaque(uint32_t value) {
  __asm__("" : "+r"(value));
  return value;
}
