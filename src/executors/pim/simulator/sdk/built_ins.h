#pragma once

#include <services.h>

#ifdef FL_NATIVE
#define FL_MULTIPLY8(result, a, b, first, second) \
  (result) = fl_select_byte(a, kFlByte_##first) * fl_select_byte(b, kFlByte_##second)
#define __builtin_clz_rr(result, a) (result) = (a) == 0 ? 32 : __builtin_clz(a)
#else
#define FL_COMPUTE(extension, variant, result, a, b) \
  __asm__(".insn r 0x0b, %1, %2, %0, %3, %z4"        \
          : "=r"(result)                             \
          : "i"(extension), "i"(variant), "r"(a), "rJ"(b))
#define FL_MULTIPLY8(result, a, b, first, second) \
  FL_COMPUTE(kFlMultiply8, kFlByte_##first * 4 + kFlByte_##second, result, a, b)
#define __builtin_clz_rr(result, a) FL_COMPUTE(kFlLeadingZeros, 0, result, a, 0)
// The SDK has no such name: its compiler finds 16-bit operands by itself.
#define FL_MULTIPLY16(result, a, b) FL_COMPUTE(kFlMultiply16, 0, result, a, b)
#endif

#define __builtin_mul_ul_ul_rrr(result, a, b) FL_MULTIPLY8(result, a, b, ul, ul)
#define __builtin_mul_ul_uh_rrr(result, a, b) FL_MULTIPLY8(result, a, b, ul, uh)
#define __builtin_mul_uh_ul_rrr(result, a, b) FL_MULTIPLY8(result, a, b, uh, ul)
#define __builtin_mul_uh_uh_rrr(result, a, b) FL_MULTIPLY8(result, a, b, uh, uh)
#define __builtin_mul_sl_ul_rrr(result, a, b) FL_MULTIPLY8(result, a, b, sl, ul)
#define __builtin_mul_sl_uh_rrr(result, a, b) FL_MULTIPLY8(result, a, b, sl, uh)
#define __builtin_mul_sh_ul_rrr(result, a, b) FL_MULTIPLY8(result, a, b, sh, ul)
#define __builtin_mul_sh_uh_rrr(result, a, b) FL_MULTIPLY8(result, a, b, sh, uh)
#define __builtin_mul_sl_sl_rrr(result, a, b) FL_MULTIPLY8(result, a, b, sl, sl)
#define __builtin_mul_sl_sh_rrr(result, a, b) FL_MULTIPLY8(result, a, b, sl, sh)
#define __builtin_mul_sh_sl_rrr(result, a, b) FL_MULTIPLY8(result, a, b, sh, sl)
#define __builtin_mul_sh_sh_rrr(result, a, b) FL_MULTIPLY8(result, a, b, sh, sh)
