#pragma once

#include "executors/cuda/kernels/jpeg/common.h"

namespace feedline::cuda {

/// Entropy-coded bytes, as they are in the file.
struct JpegScan {
  using Chunk = JpegPack<uint32_t, 4>;

  const Chunk* chunks;
  uint32_t count;
};

/// A ring buffer of one thread's next bits, in shared memory, without stuffed zeros and markers.
///
/// A warp waits whenever one of its threads does. So threads fill their rings together and rarely,
/// and in between they read with no branch and no global memory.
template <int kThreads>
class BitRing {
 public:
  static constexpr uint32_t kWords = 32;
  /// Each thread has its own column, and so its own bank.
  using Storage = std::array<std::array<uint32_t, kThreads>, kWords>;

  /// `start` is a position in bits. Past the end of the scan, the ring gives zeros.
  FL_GPU BitRing(Storage& storage, int thread, JpegScan scan, uint32_t start)
      : storage_(storage),
        thread_(thread),
        scan_(scan),
        next_chunk_(start / 8 / kChunkBytes),
        unwanted_(start / 8 % kChunkBytes),
        position_(start % (8 * kChunkBytes)) {}

  FL_GPU void fill() {
    for (; written_ + kChunkBytes <= 4 * (position_ / 32 + kWords); ++next_chunk_, unwanted_ = 0) {
      JpegScan::Chunk chunk{};
      if (next_chunk_ < scan_.count) chunk = scan_.chunks[next_chunk_];
      FL_UNROLL
      for (uint32_t i = 0; i < kChunkBytes; ++i) {
        append(i < unwanted_ ? 0 : chunk.values[i / 4] >> 8 * (i % 4) & 0xFF);
      }
    }
  }

  FL_GPU bool can_peek() const { return position_ + 32 <= 8 * written_; }

  /// Returns the next 32 bits, which hold any code and its value.
  FL_GPU uint32_t peek() const {
    const uint64_t both = uint64_t{word(position_ / 32)} << 32 | word(position_ / 32 + 1);
    return static_cast<uint32_t>(both << position_ % 32 >> 32);
  }

  FL_GPU void skip(uint32_t bits) { position_ += bits; }
  /// Skips the padding before a restart marker.
  FL_GPU void align() { position_ = (position_ + 7) / 8 * 8; }

 private:
  static constexpr uint32_t kChunkBytes = sizeof(JpegScan::Chunk);

  FL_GPU uint32_t& word(uint32_t number) const { return storage_[number % kWords][thread_]; }

  // A 0xFF is held until the next byte, which tells data from a marker. To avoid a branch, bytes
  // that are not data are stored too, and then overwritten.
  FL_GPU void append(uint32_t byte) {
    // The first byte goes to the top of its word.
    reinterpret_cast<uint8_t*>(&word(written_ / 4))[3 - written_ % 4] = after_ff_ ? 0xFF : byte;
    const bool is_data = byte <= (after_ff_ ? 0U : 0xFEU);
    written_ += is_data ? 1 : 0;
    after_ff_ = byte == 0xFF;
  }

  Storage& storage_;
  int thread_;
  JpegScan scan_;
  uint32_t next_chunk_;
  /// The bytes of that chunk that lie before the start. They become zeros, which are skipped.
  uint32_t unwanted_;
  bool after_ff_ = false;
  uint32_t written_ = 0;  ///< In bytes.
  uint32_t position_;     ///< In bits.
};

}  // namespace feedline::cuda
