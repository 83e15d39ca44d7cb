#pragma once

#include "backends/cpu/jpeg/block_pairs.h"
#include "codecs/image/image.h"
#include "codecs/image/jpeg/portable/header.h"

namespace feedline::cpu {

/// Each component's quantization table, laid out as a pair of blocks.
class PairQuantizers {
 public:
  PairQuantizers(Bytes file, const FlJpegHeader& header) {
    for (uint32_t c = 0; c < header.component_count; ++c) {
      for (uint32_t k = 0; k < 64; ++k) {
        int16_t* left = &tables_[c][kPairOffsets[k]];
        left[0] = left[kRightBlock] =
            static_cast<int16_t>(fl_jpeg_quantizer(file.data(), &header.components[c], k));
      }
    }
  }

  const int16_t* of(int component) const { return tables_[component].data(); }

 private:
  alignas(64) std::array<std::array<int16_t, kPairSize>, FL_JPEG_MAX_COMPONENTS> tables_{};
};

}  // namespace feedline::cpu
