#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace feedline::pim {

/// One run of a DPU program over one sample. It reads what the pass before it wrote.
struct Pass {
  /// The stem of its file in dpu/programs.
  std::string_view program;
  /// They follow the FlJob, and hold no MRAM address.
  std::vector<uint8_t> parameters;
  int64_t scratch_bytes = 0;
  int64_t output_bytes = 0;
  /// For spreading the work. Only the ratios matter.
  int64_t predicted_cycles = 0;
};

/// All that one DPU does for one sample.
struct Task {
  int64_t input_bytes = 0;
  /// Fills the first pass's input. It is not called if that is resident already.
  std::function<void(std::span<uint8_t>)> write_input;
  /// Set for an input that later epochs will need again: a hash of its content.
  std::optional<uint64_t> resident_key = std::nullopt;
  std::vector<Pass> passes;
  /// Takes the last pass's output.
  std::function<void(std::span<const uint8_t>)> read_output;
  /// When a round cannot hold all tasks, the lowest go first, and equals in the order submitted.
  int64_t sequence = 0;
  /// True once nobody wants the result. It is asked under the runtime's lock, so keep it trivial.
  std::function<bool()> abandoned = nullptr;
};

}  // namespace feedline::pim
