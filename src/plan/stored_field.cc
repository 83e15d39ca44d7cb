#include "plan/stored_field.h"

#include <fmt/ranges.h>

#include "codecs/audio/header.h"
#include "core/text.h"

namespace feedline {
namespace {

constexpr std::string_view kMirrored = "mirrored=";

}  // namespace

std::string mirrored_trait(const Field& field) {
  return field.mirrored ? fmt::format("{}{}", kMirrored, fmt::join(*field.mirrored, ",")) : "";
}

bool read_mirrored_trait(std::string_view word, Field& field) {
  if (!word.starts_with(kMirrored)) return false;
  std::vector<int32_t> numbers;
  for (word.remove_prefix(kMirrored.size()); !word.empty();) {
    const std::string_view digits = word.substr(0, word.find(','));
    word.remove_prefix(std::min(digits.size() + 1, word.size()));
    const std::optional<int32_t> number = parse_number<int32_t>(digits);
    if (!number || *number < 0) return false;
    numbers.push_back(*number);
  }
  field.mirrored = std::make_shared<const std::vector<int32_t>>(std::move(numbers));
  return true;
}

// A field without a chain counts as a user's array, which audio operators check for transposed
// axes. A spectrogram that an operator made must not be checked so.
void restore_audio_chain(LazyField& lazy) {
  const Array& array = lazy.field.array;
  const size_t axes = array.shape().size();
  if (lazy.signal.domain == Domain::kSpectrogram && array.dtype() == DType::kFloat32 &&
      (axes == 2 || axes == 3) && array.size() > 0) {
    lazy.pending.emplace<audio::Chain>(array);
  }
}

void pack_fields(const LazySample& sample, Packer& packer) {
  packer.add_number(std::ssize(sample));
  for (const auto& [name, lazy] : sample) {
    int64_t traits = 0;
    int bit = 0;
    for_each_trait(lazy, [&](std::string_view /*word*/, auto member, auto value) {
      traits |= int64_t{member == value} << bit++;
    });
    packer.add_text(name);
    packer.add_number(static_cast<int64_t>(lazy.field.kind));
    packer.add_number(traits);
    packer.add_number(lazy.missed_geometric_step ? 1 : 0);
    packer.add_number(lazy.format_was_used ? 1 : 0);
    packer.add_number(lazy.signal.sample_rate);
    packer.add_text(mirrored_trait(lazy.field));
    packer.add_array(lazy.storage ? lazy.storage->read_whole() : lazy.field.array);
  }
}

LazySample unpack_fields(Unpacker& unpacker) {
  LazySample sample;
  const int64_t fields = unpacker.count();
  sample.reserve(fields);
  for (int64_t field = 0; field < fields; ++field) {
    const std::string_view name = unpacker.text();
    LazyField lazy{.field = {unpacker.choice(Kind::kTextList), {}}};
    int64_t traits = unpacker.number(0);
    for_each_trait(lazy, [&](std::string_view /*word*/, auto& member, auto value) {
      if ((traits & 1) != 0) member = value;
      traits >>= 1;
    });
    lazy.missed_geometric_step = unpacker.number(0, 1) == 1;
    lazy.format_was_used = unpacker.number(0, 1) == 1;
    lazy.signal.sample_rate = static_cast<int>(unpacker.number(0, audio::kMaxSampleRate));
    read_mirrored_trait(unpacker.text(), lazy.field);
    lazy.field.array = unpacker.array();
    restore_audio_chain(lazy);
    sample.set(name, std::move(lazy));
  }
  return sample;
}

}  // namespace feedline
