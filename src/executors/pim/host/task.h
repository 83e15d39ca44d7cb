#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace feedline::pim {

/// One run of a DPU program over one sample. Its input is the previous pass's output.
struct Pass {
  /// The name of the program's file in dpu/programs, without the suffix.
  std::string_view program;
  /// The bytes that follow the FlJob in MRAM. They hold no MRAM address.
  std::vector<uint8_t> parameters;
  int64_t scratch_bytes = 0;
  int64_t output_bytes = 0;
  /// An estimate for balancing the load. Only the ratios between passes matter.
  int64_t predicted_cycles = 0;
};

/// The work that one DPU does for one sample.
struct Task {
  int64_t input_bytes = 0;
  /// Writes the first pass's input. It is not called if the input is already resident.
  std::function<void(std::span<uint8_t>)> write_input;
  /// A hash of the input's content. Set it to keep the input in MRAM for later epochs.
  std::optional<uint64_t> resident_key = std::nullopt;
  std::vector<Pass> passes;
  /// Receives the last pass's output.
  std::function<void(std::span<const uint8_t>)> read_output;
  /// When a round cannot hold all tasks, the lowest sequences go first. Equal ones go in the order
  /// of submission.
  int64_t sequence = 0;
  /// Returns true once nobody wants the result. It runs under the runtime's lock, so keep it
  /// trivial.
  std::function<bool()> abandoned = nullptr;
};

}  // namespace feedline::pim
