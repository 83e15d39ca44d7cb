#include "sources/records/example_reader.h"

#include <array>
#include <set>

#include "core/args.h"
#include "core/fail.h"
#include "core/text.h"

namespace feedline {
namespace {

using example::Type;

// One stored byte can stand for a value that takes 16 in memory.
constexpr int64_t kMaxValues = 1 << 27;
constexpr size_t kMaxAxes = 8;

std::string_view type_name(Type type) {
  constexpr std::array<std::string_view, 4> kNames{"nothing", "bytes", "float32", "int64"};
  return kNames[static_cast<size_t>(type)];
}

void flatten(const Value& value, List& values) {
  if (!value.is_list()) return values.push_back(value);
  for (const Value& item : value.as_list()) flatten(item, values);
}

[[noreturn]] void refuse_missing(std::string_view key, std::string_view record) {
  std::vector<std::string> keys;
  example::for_each_entry(record, [&](const example::Entry& entry) {
    if (entry.key != key && keys.size() < 1000) keys.emplace_back(entry.key);
  });
  std::ranges::sort(keys);
  fail<DataError>("the record lacks the feature \"{}\", and has {}; give it a default in features=",
                  key, first_few(keys, 30));
}

}  // namespace

ExampleReader::FieldReader::FieldReader(const Feature& feature)
    : name(feature.name),
      key(feature.key),
      shape(feature.shape.value_or(Shape())),
      ragged(!shape.empty() && shape[0] == -1) {
  const Args args(
      fmt::format("TFRecord: the feature \"{}\"", name),
      Dict{
          {"dtype", feature.dtype}, {"shape", to_list(shape)}, {"default", feature.default_value}});
  std::tie(type, kind) = args.choice<std::pair<Type, Kind>>(
      "dtype", {{"bytes", {Type::kBytes, shape.empty() ? Kind::kBytes : Kind::kBytesList}},
                {"text", {Type::kBytes, shape.empty() ? Kind::kText : Kind::kTextList}},
                {"int64", {Type::kInt, Kind::kArray}},
                {"float32", {Type::kFloat, Kind::kArray}}});
  for (const int64_t side : std::span(shape).subspan(ragged ? 1 : 0)) {
    if (side < 1 || side > kMaxValues / unit || shape.size() > kMaxAxes) {
      args.reject("shape", "a few positive sizes for up to 2**27 values; only the first may be -1");
    }
    unit *= side;
  }

  List values;
  if (args.has("default")) {
    flatten(feature.default_value, values);
    if (!feature.default_value.is_list()) values.resize(unit, feature.default_value);
    const auto is_right = [&](const Value& value) {
      return type == Type::kBytes ? value.is_string()
             : type == Type::kInt ? value.is_int()
                                  : value.is_number();
    };
    if (!fits(std::ssize(values)) || !std::ranges::all_of(values, is_right)) {
      args.reject("default", fmt::format("{} of shape {}", feature.dtype, literal(args["shape"])));
    }
  }
  if (args.has("default") || ragged) fallback = make(values);
}

Array ExampleReader::FieldReader::numbers(int64_t count) const {
  if (type == Type::kInt && shape.empty()) return Array::scalar(0);  // One allocation, not two.
  Shape actual = shape;
  if (ragged) actual[0] = count / unit;
  return {type == Type::kInt ? DType::kInt64 : DType::kFloat32, std::move(actual)};
}

Field ExampleReader::FieldReader::make(const List& values) const {
  if (type == Type::kBytes) {
    std::vector<std::string_view> strings;
    for (const Value& value : values) strings.emplace_back(value.as_string());
    return {kind, shape.empty() ? Array::from_bytes(strings[0]) : pack_strings(strings)};
  }
  const Array array = numbers(std::ssize(values));
  for (size_t i = 0; i < values.size(); ++i) {
    if (type == Type::kInt) {
      array.data<int64_t>()[i] = values[i].as_int();
    } else {
      array.data<float>()[i] = static_cast<float>(values[i].as_number());
    }
  }
  return {.kind = kind, .array = array, .ragged = ragged};
}

Field ExampleReader::FieldReader::read(const example::Entry& entry,
                                       const example::Contents& contents,
                                       const Array& memory) const {
  if (contents.type != type) {
    fail<DataError>("the feature \"{}\" holds {}, not {}", key, type_name(contents.type),
                    type_name(type));
  }
  if (contents.count > kMaxValues) {
    fail<DataError>("the feature \"{}\" has {} values, over the limit of {}", key, contents.count,
                    kMaxValues);
  }
  const bool steps_are_rows =
      !entry.is_sequence || !ragged || shape.size() == 1 || contents.step_size == unit;
  if (!fits(contents.count) || !steps_are_rows) {
    fail<DataError>(
        "the feature \"{}\" has {} values{}, which do not fit the shape {}; for any number, give "
        "it shape=[-1] in features=",
        key, contents.count, steps_are_rows ? "" : " in steps of another size",
        literal(to_list(shape)));
  }
  if (type == Type::kBytes) {
    return {kind, shape.empty() ? slice_bytes(memory, contents.last_string)
                                : pack_strings(example::strings_of(entry))};
  }
  Field field{.kind = kind, .array = numbers(contents.count), .ragged = ragged};
  example::copy_numbers(entry, field.array.data());
  return field;
}

ExampleReader::ExampleReader(const std::vector<Feature>& features)
    : readers_(features.begin(), features.end()) {
  std::set<std::string_view> names;
  for (const FieldReader& reader : readers_) {
    if (!names.insert(reader.name).second || !by_key_.emplace(reader.key, by_key_.size()).second) {
      fail<ConfigError>(R"(TFRecord: features has the name "{}" or the key "{}" twice)",
                        reader.name, reader.key);
    }
  }
}

Sample ExampleReader::read(const Array& memory, std::string_view record) const {
  std::vector<std::optional<example::Entry>> entries(readers_.size());
  example::for_each_entry(record, [&](const example::Entry& entry) {
    const auto reader = by_key_.find(entry.key);
    if (reader == by_key_.end()) return;
    auto& kept = entries[reader->second];
    if (kept && kept->is_sequence != entry.is_sequence) {
      fail<DataError>("\"{}\" is both in the context and a feature list", entry.key);
    }
    kept = entry;
  });

  Sample sample;
  sample.reserve(readers_.size());
  for (size_t i = 0; i < readers_.size(); ++i) {
    const FieldReader& reader = readers_[i];
    const example::Entry entry = entries[i].value_or(example::Entry{"", ""});
    const example::Contents contents = example::inspect(entry);
    if (contents.count > 0) {
      sample.set(reader.name, reader.read(entry, contents, memory));
    } else if (reader.fallback) {
      Field field = *reader.fallback;
      field.array = field.array.clone();
      sample.set(reader.name, std::move(field));
    } else {
      refuse_missing(reader.key, record);
    }
  }
  return sample;
}

Sample ExampleReader::outline() const {
  Sample sample;
  for (const FieldReader& reader : readers_) {
    Field field{.kind = reader.kind, .array = Array::from_bytes("")};
    if (reader.type != Type::kBytes) {
      field.array = reader.numbers(0);
      field.ragged = reader.ragged;
      std::fill_n(field.array.data<char>(), field.array.byte_size(), 0);
    }
    sample.set(reader.name, std::move(field));
  }
  return sample;
}

}  // namespace feedline
