#include "executors/pim/host/lowering/table.h"

#include <bit>
#include <optional>

#include "backends/cpu/image/write_stage.h"
#include "executors/pim/dpu/parameters/table.h"

namespace feedline::pim {
namespace {

/// Returns a pass that looks each byte up in `values`: one table, or one for each channel.
Pass table_pass(Size size, int channels, std::span<const uint8_t> values, int value_bytes) {
  const FlTable table{.height = static_cast<uint32_t>(size.height),
                      .width = static_cast<uint32_t>(size.width),
                      .channels = static_cast<uint32_t>(channels),
                      .value_shift = static_cast<uint16_t>(std::countr_zero(0U + value_bytes)),
                      .tables = static_cast<uint16_t>(values.size() / 256 / value_bytes)};
  const int64_t rows = int64_t{size.height} * channels;
  Pass pass{.program = "table",
            .parameters = to_parameters(table),
            .output_bytes = image_bytes(size, channels, value_bytes),
            .predicted_cycles = rows * (100 + size.width * (value_bytes == 1 ? 9 : 11) / 2)};
  append_bytes(pass.parameters, values.data(), values.size());
  return pass;
}

bool lower_lookup(const Lookup& lookup, const PlannedStep& step, Passes& passes) {
  passes.push_back(table_pass(step.output_window.size(), step.input_channels, lookup.table, 1));
  return true;
}

const Lowering<Lookup, lower_lookup> kRegistration;

}  // namespace

bool lower_pointwise(const Plan& plan, Passes& passes) {
  const auto value_bytes = static_cast<int>(dtype_size(plan.output.dtype));
  if (value_bytes > 4) return false;
  // Each thread caches the last table, which takes longer to compute than the rest of the task.
  thread_local std::optional<cpu::ValueTable> last;
  if (!last || !last->serves(plan)) last.emplace(plan);
  passes.push_back(
      table_pass(plan.output.size, plan.output.channels, last->values().bytes(), value_bytes));
  return true;
}

}  // namespace feedline::pim
