#pragma once

// A kernel file that includes this header is also built for AVX-512. The other files run their AVX2
// code on those processors.
//
// The target is that of Ice Lake, Zen 4 and later. Skylake and Cascade Lake keep to AVX2, since
// they lack the byte permutes, and lower their clock for wide vectors.
//
// Highway 1.0.3 also lets the compiler use AVX-VNNI for this target, which Ice Lake and Zen 4 lack.
// So these files must not multiply and add words in vectors of less than 512 bits.

#ifdef HIGHWAY_HWY_DETECT_TARGETS_H_
#error "This header must come before Highway's"
#endif

#ifdef __x86_64__
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS ((HWY_AVX2 - 1) & ~HWY_AVX3_DL)
#define HWY_WANT_AVX3_DL
#endif

#include <hwy/targets.h>

#include "core/threads/process.h"

namespace feedline {

/// Returns whether the processor has the AVX-512 target, and the user has turned it off. Highway's
/// DisableTargets would not last, since any library that shares Highway can undo it.
inline bool is_avx512_turned_off() {
  static const bool kIsOff = environment_variable("FEEDLINE_AVX512") == "0" &&
                             (hwy::SupportedTargets() & HWY_AVX3_DL) != 0;
  return kIsOff;
}

}  // namespace feedline

/// Takes the place of HWY_DYNAMIC_DISPATCH in these files.
#if HWY_TARGETS & HWY_AVX2
#define FEEDLINE_DISPATCH(function) \
  (feedline::is_avx512_turned_off() ? N_AVX2::function : HWY_DYNAMIC_DISPATCH(function))
#else
#define FEEDLINE_DISPATCH HWY_DYNAMIC_DISPATCH
#endif
