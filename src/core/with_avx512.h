#pragma once

// A kernel file that includes this header is also built for AVX-512. The other files run their AVX2
// code on those processors.
//
// The target is that of Ice Lake, Zen 4 and later. Skylake and Cascade Lake keep to AVX2, since
// they lack the byte permutes, and lower their clock for wide vectors.

#ifdef HIGHWAY_HWY_DETECT_TARGETS_H_
#error "This header must come before Highway's"
#endif

#ifdef __x86_64__
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS ((HWY_AVX2 - 1) & ~HWY_AVX3_DL)
#define HWY_WANT_AVX3_DL
#endif
