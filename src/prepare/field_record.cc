#include "prepare/field_record.h"

#include <algorithm>
#include <array>

#include "codecs/audio/header.h"
#include "core/fail.h"
#include "core/text.h"
#include "plan/stored_field.h"
#include "sources/arrays.h"

namespace feedline {
namespace {

constexpr std::string_view kOurs = "feedline/";
constexpr std::string_view kFields = "feedline/fields";
constexpr std::string_view kForms = "feedline/forms";
constexpr std::string_view kRate = "rate=";

// These names are in the order of the enum Kind.
constexpr std::array<std::string_view, 10> kKinds{"bytes",      "text",     "array",     "image",
                                                  "mask",       "boxes",    "keypoints", "audio",
                                                  "bytes_list", "text_list"};

std::string shape_key(std::string_view field) { return fmt::format("feedline/shape/{}", field); }

std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

bool read_trait(std::string_view word, LazyField& lazy) {
  if (word.starts_with(kRate)) {
    const int rate = parse_number<int>(word.substr(kRate.size())).value_or(0);
    lazy.signal.sample_rate = rate;
    return rate > 0 && rate <= audio::kMaxSampleRate;
  }
  bool is_known = read_mirrored_trait(word, lazy.field);
  for_each_trait(lazy, [&](std::string_view trait, auto& member, auto value) {
    if (trait != word) return;
    member = value;
    is_known = true;
  });
  return is_known;
}

void check_shape(const Shape& shape) {
  constexpr int64_t kMostValues = int64_t{1} << 48;
  int64_t values = 1;
  for (const int64_t side : shape) {
    if (side < 0 || side > kMostValues / values) {
      fail<DataError>("({}) is not a shape", fmt::join(shape, ", "));
    }
    values *= std::max<int64_t>(side, 1);
  }
}

void write_values(std::string_view name, const Field& field, example::Writer& record) {
  const Array& array = field.array;
  const auto count = static_cast<size_t>(array.size());
  if (is_string_list(field.kind)) {
    record.add_strings(name, unpack_strings(array));
  } else if (array.dtype() == DType::kInt64) {
    record.add_integers(name, {array.data<int64_t>(), count});
  } else if (array.dtype() == DType::kFloat32) {
    record.add_floats(name, {array.data<float>(), count});
  } else {
    record.add_string(name, as_text(array));
  }
}

Array read_values(std::string_view name, const Field& field, const Features& record) {
  if (is_string_list(field.kind)) return pack_strings(record.strings(name));
  if (holds_strings(field.kind)) return Array::from_bytes(record.string(name));
  const Array& outline = field.array;
  const DType dtype = outline.dtype();
  if (dtype == DType::kInt64 || dtype == DType::kFloat32) {
    const auto type = dtype == DType::kInt64 ? example::Type::kInt : example::Type::kFloat;
    const example::Entry& entry = record.entry(name, type, outline.size());
    Array values(dtype, outline.shape());
    example::copy_numbers(entry, values.data());
    return values;
  }
  const std::string_view bytes = record.string(name);
  if (bytes.size() != outline.byte_size()) {
    fail<DataError>("the record's \"{}\" has {} bytes, not {}", name, bytes.size(),
                    outline.byte_size());
  }
  Array values(dtype, outline.shape());
  std::ranges::copy(bytes, values.data<char>());
  return values;
}

}  // namespace

std::string form_of(const LazyField& lazy) {
  std::string form =
      fmt::format("{} {}", kKinds[static_cast<size_t>(lazy.field.kind)], dtype_name(lazy.dtype()));
  for_each_trait(lazy, [&](std::string_view word, auto member, auto value) {
    if (member == value) form += fmt::format(" {}", word);
  });
  if (const int rate = lazy.signal.sample_rate; rate != 0)
    form += fmt::format(" {}{}", kRate, rate);
  if (lazy.field.mirrored) form += " " + mirrored_trait(lazy.field);
  return form;
}

LazyField field_of_form(std::string_view form, Shape shape) {
  check_shape(shape);
  std::string_view words = form;
  const auto kind = std::ranges::find(kKinds, take_word(words));
  const std::optional<DType> dtype = dtype_named(take_word(words));
  if (kind == kKinds.end() || !dtype) fail<DataError>("\"{}\" is not a field's form", form);
  LazyField lazy{.field = {static_cast<Kind>(kind - kKinds.begin()),
                           Array(*dtype, std::move(shape), nullptr)}};
  while (!words.empty()) {
    if (!read_trait(take_word(words), lazy)) fail<DataError>("\"{}\" is not a field's form", form);
  }
  return lazy;
}

void write_fields(const LazySample& sample, example::Writer& record) {
  std::vector<std::string_view> names;
  std::vector<std::string> forms;
  for (const auto& [name, lazy] : sample) {
    if (name.starts_with(kOurs)) {
      fail<DataError>("the field \"{}\" has a name that records use; Drop or Rename it", name);
    }
    names.emplace_back(name);
    forms.push_back(form_of(lazy));
  }
  record.add_strings(kFields, names);
  record.add_strings(kForms, std::vector<std::string_view>(forms.begin(), forms.end()));
  for (const auto& [name, lazy] : sample) {
    if (lazy.has_numbers()) record.add_integers(shape_key(name), lazy.field.array.shape());
    if (!lazy.is_unpacked) write_values(name, lazy.field, record);
  }
}

LazySample read_fields(const Features& record) {
  const std::vector<std::string_view> names = record.strings(kFields);
  const std::vector<std::string_view> forms = record.strings(kForms);
  if (names.size() != forms.size()) throw DataError("the record lacks the form of a field");
  LazySample sample;
  sample.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string key = shape_key(names[i]);
    LazyField lazy = field_of_form(forms[i], record.has(key) ? record.integers(key) : Shape());
    if (!lazy.is_unpacked) lazy.field.array = read_values(names[i], lazy.field, record);
    restore_audio_chain(lazy);
    sample.set(names[i], std::move(lazy));
  }
  return sample;
}

}  // namespace feedline
