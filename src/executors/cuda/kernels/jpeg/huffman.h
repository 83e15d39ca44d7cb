#pragma once

#include <algorithm>
#include <climits>

#include "executors/cuda/kernels/jpeg/bit_ring.h"

namespace feedline::cuda {

/// Entropy-decodes one segment in each thread. Wrong entries or bytes give wrong coefficients and
/// nothing worse: every symbol advances by a coefficient, and only the job determines where those
/// are written.
struct JpegHuffman {
  /// A crop of a photo has one or two hundred segments, so larger blocks would be half empty.
  static constexpr int kThreads = 64;
  static constexpr uint32_t kLookupBits = 10;
  static constexpr int kTables = 2 * FL_JPEG_MAX_COMPONENTS;

  struct Job {
    JpegScan scan;
    const FlJpegEntry* entries;  ///< The entries of the window's segments, row by row.
    const JpegTables* tables;
    JpegBlock* out;
    JpegMcus mcus;
    int segments_across;
    int segment_mcus;
    /// How many MCUs of a row's first segment lie left of the window.
    int passed_mcus;
    // These three locate the restart markers, which count the MCUs of the whole file.
    int restart_interval;
    int first_entry_mcu;
    int file_mcus_across;
  };

  struct Shared {
    std::array<FlJpegHuffman, kTables> codes;
    /// The result of fl_jpeg_match_code for the next bits, or 0 for a longer code.
    std::array<std::array<uint16_t, 1 << kLookupBits>, kTables> lookup;
    BitRing<kThreads>::Storage rings;
  };

  static int64_t blocks(int64_t segments) { return (segments + kThreads - 1) / kThreads; }

  static FL_GPU void run(const Job& given, int tile, const Block<Shared>& block) {
    const Job job = given;
    const int first = tile * kThreads;
    const int end = std::min(first + kThreads, job.mcus.rows * job.segments_across);
    const int tables = 2 * job.mcus.components;
    block.each([&](int thread, Shared& shared) {
      for (int table = 0; table < tables; ++table) {
        copy_share(job.tables[table / 2].codes[table % 2], shared.codes[table], thread);
      }
      // Decoding writes only the coefficients that the file has, which are few.
      for (int64_t i = int64_t{8} * first_block(job, first) + thread,
                   last = int64_t{8} * first_block(job, end);
           i < last; i += kThreads) {
        job.out[i / 8][i % 8] = {};
      }
    });
    block.each([&](int thread, Shared& shared) {
      for (int table = 0; table < tables; ++table) fill_lookup(shared, table, thread);
    });
    block.each([&](int thread, Shared& shared) {
      if (first + thread < end) decode(job, first + thread, shared, thread);
    });
  }

 private:
  /// Returns the index in `out` of a segment's first block, which is where the previous segment
  /// ends.
  static FL_GPU int first_block(const Job& job, int segment) {
    const int column = segment % job.segments_across * job.segment_mcus - job.passed_mcus;
    return (segment / job.segments_across * job.mcus.columns + std::max(column, 0)) *
           job.mcus.blocks;
  }

  static FL_GPU void copy_share(const FlJpegHuffman& from, FlJpegHuffman& to, int thread) {
    if (thread < 16) {
      to.limits[thread] = from.limits[thread];
      to.offsets[thread] = from.offsets[thread];
    }
    for (int i = thread; i < 256; i += kThreads) to.symbols[i] = from.symbols[i];
  }

  static FL_GPU void fill_lookup(Shared& shared, int table, int thread) {
    uint32_t length = 1;  // Codes grow longer as they rise, so each search resumes the last.
    for (uint32_t bits = thread; bits < 1 << kLookupBits; bits += kThreads) {
      const uint32_t match =
          fl_jpeg_match_code(&shared.codes[table], bits << (16 - kLookupBits), length);
      length = std::max(length, match >> 8);
      shared.lookup[table][bits] = length <= kLookupBits ? match : 0;
    }
  }

  /// Computes fl_jpeg_match_code for a code that the lookup lacks. The whole warp waits for this,
  /// so it loads all limits at once. The limits ascend, so counting those that are passed gives the
  /// length.
  static FL_GPU uint32_t match_long_code(const FlJpegHuffman& code, uint32_t ahead) {
    uint32_t n = kLookupBits;
    FL_UNROLL
    for (uint32_t i = kLookupBits; i < 16; ++i) n += code.limits[i] <= ahead ? 1 : 0;
    if (n == 16) return 0;
    return (n + 1) << 8 | code.symbols[static_cast<int32_t>(ahead >> (15 - n)) + code.offsets[n]];
  }

  static FL_GPU int mcus_to_restart(const Job& job, int segment) {
    if (job.restart_interval == 0) return INT_MAX;
    const int mcu = job.first_entry_mcu + segment / job.segments_across * job.file_mcus_across +
                    segment % job.segments_across * job.segment_mcus;
    return job.restart_interval - mcu % job.restart_interval;
  }

  // One loop decodes the symbols of all blocks, so that no thread waits for another's longer block.
  static FL_GPU void decode(const Job& job, int segment, Shared& shared, int thread) {
    const FlJpegEntry entry = job.entries[segment];
    BitRing<kThreads> bits(shared.rings, thread, job.scan, entry.position);
    // The current component's predictor is rotated to the front, since registers cannot be indexed.
    std::array<int, 3> predictors{entry.predictors[0], entry.predictors[1], entry.predictors[2]};
    const int first = first_block(job, segment);
    const int end = first_block(job, segment + 1);
    int block =
        first - (segment % job.segments_across == 0 ? job.passed_mcus * job.mcus.blocks : 0);
    int until_restart = mcus_to_restart(job, segment);
    int block_in_mcu = 0;
    int component = 0;
    uint32_t k = 0;

    while (block < end) {
      bits.fill();
      while (block < end && bits.can_peek()) {
        const bool is_dc = k == 0;
        const int table = 2 * component + (is_dc ? 0 : 1);
        const uint32_t ahead = bits.peek();
        uint32_t match = shared.lookup[table][ahead >> (32 - kLookupBits)];
        if (match == 0) match = match_long_code(shared.codes[table], ahead >> 16);
        const uint32_t length = match >> 8;
        const uint32_t zeros = match >> 4 & 15;
        const uint32_t size = match & 15;
        bits.skip(length + size);

        // The right shift is split since `size` may be 0, and a shift by 32 is undefined.
        int value = fl_jpeg_extend(ahead << length >> 16 >> (16 - size), size);
        if (is_dc) value = predictors[0] += value;
        k = is_dc || size != 0 || zeros == 15 ? k + zeros : 64;
        if (k < 64 && block >= first) {
          reinterpret_cast<int16_t*>(job.out + block)[k] = static_cast<int16_t>(value);
        }
        if (++k < 64) continue;

        k = 0;
        ++block;
        block_in_mcu = block_in_mcu + 1 == job.mcus.blocks ? 0 : block_in_mcu + 1;
        const int next = job.mcus.component_of(block_in_mcu);
        if (next != component) predictors = {predictors[1], predictors[2], predictors[0]};
        component = next;
        if (block_in_mcu == 0 && --until_restart == 0) {
          until_restart = job.restart_interval;
          predictors = {};
          bits.align();
        }
      }
    }
  }
};
FL_KERNEL(JpegHuffman);

}  // namespace feedline::cuda
