#include "backends/reference/reference.h"
#include "core/hash.h"
#include "executors/cuda/host/lowering/image/stage.h"

namespace feedline::cuda::image {
namespace {

constexpr int kEntries = 256;
constexpr int kMaxChannels = 256;
constexpr size_t kKeptTables = 8;

struct Table {
  uint64_t key;
  std::shared_ptr<const Array> values;
};

template <typename T>
uint64_t hash_all(std::span<const T> values, uint64_t seed) {
  return hash({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, seed);
}

uint64_t key_of(const Plan& plan, int channels) {
  uint64_t key = hash("value table", channels);
  for (const Primitive* primitive : plan.pointwise) {
    if (const auto* convert = std::get_if<Convert>(primitive)) {
      key = hash(dtype_name(convert->dtype), mix_bits(key + (convert->keep_white ? 1 : 2)));
    } else {
      const auto& [mean, deviation] = std::get<Normalize>(*primitive);
      key = hash_all<float>(deviation, hash_all<float>(mean, key));
    }
  }
  return key;
}

Array tabulate(const Plan& plan, int channels) {
  const Array ramp = make_image({kEntries, 1}, channels);
  for (int i = 0; i < kEntries * channels; ++i) ramp.data<uint8_t>()[i] = i / channels;
  std::vector<Step> steps;
  steps.reserve(plan.pointwise.size());
  for (const Primitive* primitive : plan.pointwise) steps.push_back({*primitive, {}});
  Array values(plan.output.dtype, {channels, kEntries});
  reference::run_steps(ramp, steps, Layout::kCHW, values);
  return values;
}

const Table& table_for(const Plan& plan, int channels) {
  thread_local std::vector<Table> tables;
  const uint64_t key = key_of(plan, channels);
  const auto known = std::ranges::find(tables, key, &Table::key);
  if (known != tables.end()) return *known;
  if (tables.size() == kKeptTables) tables.erase(tables.begin());
  tables.push_back({key, std::make_shared<const Array>(tabulate(plan, channels))});
  return tables.back();
}

}  // namespace

bool add_table(GpuProgram& program, const Plan& plan, Target& target) {
  const bool by_channel = std::ranges::any_of(plan.pointwise, [](const Primitive* primitive) {
    return std::holds_alternative<Normalize>(*primitive);
  });
  const int channels = by_channel ? plan.output.channels : 1;
  if (channels > kMaxChannels) return false;
  const Table& table = table_for(plan, channels);
  target.table = program.constant(
      table.key, table.values->byte_size(),
      [values = table.values](uint8_t* out) { std::ranges::copy(values->bytes(), out); });
  target.table_step = by_channel ? kEntries : 0;
  return true;
}

}  // namespace feedline::cuda::image
