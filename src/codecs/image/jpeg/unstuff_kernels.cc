#include <algorithm>
#include <bit>

#include "codecs/image/jpeg/unstuff.h"
#include "core/with_avx512.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/image/jpeg/unstuff_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::jpeg::HWY_NAMESPACE {
namespace {

Unstuffed unstuff_vectors(Bytes file, size_t at, size_t end, uint8_t* out, size_t size,
                          std::vector<uint32_t>* gaps) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<uint8_t, 32> tag;
  const size_t width = hn::Lanes(tag);
  end = std::min(end, file.size());
#if HWY_TARGET == HWY_AVX3_DL
  // Up to the vector that holds a marker, no branch depends on where the zeros are.
  while (at < end && at + 65 <= file.size()) {
    const __m512i bytes = _mm512_loadu_si512(&file[at]);
    const __m512i next = _mm512_loadu_si512(&file[at + 1]);
    const uint64_t stuffed = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(-1));
    if (_mm512_mask_test_epi8_mask(stuffed, next, next) != 0) break;
    const uint64_t kept = ~(stuffed << 1);
    _mm512_storeu_si512(out + size, _mm512_mask_compress_epi8(bytes, kept, bytes));
    if (gaps != nullptr) {
      size_t after = size + 1;
      for (uint64_t left = stuffed; left != 0; left &= left - 1) {
        gaps->push_back(after-- + std::countr_zero(left));
      }
    }
    size += std::popcount(kept);
    at += 64 + (stuffed >> 63);
  }
#endif
  while (at < end) {
    if (at + width <= file.size()) {
      const auto bytes = hn::LoadU(tag, &file[at]);
      hn::StoreU(bytes, tag, out + size);
      const intptr_t found = hn::FindFirstTrue(tag, hn::Eq(bytes, hn::Set(tag, 0xFF)));
      if (found < 0) {
        at += width;
        size += width;
        continue;
      }
      at += found;
      size += found;
    } else if (file[at] != 0xFF) {
      out[size++] = file[at++];
      continue;
    }
    if (at + 1 == file.size() || file[at + 1] != 0) break;
    at += 2;
    out[size++] = 0xFF;
    if (gaps != nullptr) gaps->push_back(size);
  }
  return {at, size};
}

}  // namespace
}  // namespace feedline::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::jpeg {

HWY_EXPORT(unstuff_vectors);
Unstuffed unstuff(Bytes file, size_t at, size_t end, uint8_t* out, size_t size,
                  std::vector<uint32_t>* gaps) {
  return FEEDLINE_DISPATCH(unstuff_vectors)(file, at, end, out, size, gaps);
}

}  // namespace feedline::jpeg
#endif
