#pragma once

#include <array>

#include "executors/cuda/kernels/kernel.h"

#ifdef __CUDACC__
#define FL_JPEG_FUNCTION static FL_GPU
#endif

#include "codecs/image/jpeg/portable/entropy.h"
#include "codecs/image/jpeg/portable/pixels.h"

// A window of a JPEG takes three passes: from bits to coefficients (huffman.h), from those to each
// component's samples (idct.h), and from those to pixels (color.h). All three see only the MCUs
// that the window needs, as if those were the image.

namespace feedline::cuda {

/// Neighbouring values that one instruction loads or stores.
template <typename T, int kCount>
struct alignas(kCount * sizeof(T)) JpegPack {
  std::array<T, kCount> values;
};

using EightSamples = JpegPack<uint8_t, 8>;
using EightCoefficients = JpegPack<int16_t, 8>;

/// A block's coefficients, in zigzag order. Blocks are stored in the stream's order too: MCU by
/// MCU, with luma first.
using JpegBlock = std::array<EightCoefficients, 8>;

/// The tables that one component is decoded with.
struct JpegTables {
  JpegBlock quantizers;
  std::array<FlJpegHuffman, 2> codes;  ///< DC, then AC.
};

struct JpegMcus {
  int rows;
  int columns;
  int components;
  // The numbers of blocks in one MCU.
  int luma_blocks;
  int chroma_blocks;  ///< For each of the two chroma components.
  int blocks;

  constexpr int component_of(int block) const {
    return (block >= luma_blocks ? 1 : 0) + (block >= luma_blocks + chroma_blocks ? 1 : 0);
  }
  constexpr int all_blocks() const { return rows * columns * blocks; }
};

}  // namespace feedline::cuda
