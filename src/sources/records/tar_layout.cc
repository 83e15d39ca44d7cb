#include "sources/records/tar_layout.h"

#include <array>

#include "core/args.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/inflate.h"
#include "sources/fields.h"
#include "sources/records/implied_extensions.h"

namespace feedline {
namespace {

constexpr std::string_view kGzip = ".gz";
constexpr std::array<std::string_view, 2> kNumberExtensions{"cls", "cls2"};
constexpr std::array<std::string_view, 5> kTextExtensions{"txt", "text", "transcript", "json",
                                                          "jsn"};

Kind kind_of(std::string_view extension) {
  if (extension.ends_with(kGzip)) extension.remove_suffix(kGzip.size());
  extension.remove_prefix(extension.rfind('.') + 1);
  if (is_one_of(extension, kNumberExtensions)) return Kind::kArray;
  return is_one_of(extension, kTextExtensions) ? Kind::kText : Kind::kBytes;
}

Field decode(std::string_view extension, Array content) {
  if (extension.ends_with(kGzip)) content = inflate_bytes(as_text(content));
  const Kind kind = kind_of(extension);
  if (kind != Kind::kArray) return {kind, std::move(content)};
  const auto number = parse_number<int64_t>(trim(as_text(content)));
  if (!number) {
    fail<DataError>("its \"{}\" must hold an integer, got {}", excerpt(extension),
                    brief(std::string(as_text(content).substr(0, 100))));
  }
  return {kind, Array::scalar(*number)};
}

// An optional field is a list of one value, or of none.
Field as_list(Kind kind, const std::optional<Field>& value) {
  if (kind == Kind::kArray) {
    const Array numbers(DType::kInt64, {value ? 1 : 0});
    if (value) *numbers.data<int64_t>() = *value->array.data<int64_t>();
    return {.kind = kind, .array = numbers, .ragged = true};
  }
  std::vector<std::string_view> strings;
  if (value) strings.push_back(as_text(value->array));
  return {kind == Kind::kText ? Kind::kTextList : Kind::kBytesList, pack_strings(strings)};
}

// Returns the member for `field`. The result is null only if an optional member is missing.
const TarSample::Part* find_part(const TarSample& sample, std::string_view field,
                                 const TarField& member) {
  const Extensions& extensions = member.extensions;
  // A field that takes any image has no preference, and one of several may be a mask.
  for (const MediaType* media_type : {&kImageFiles, &kAudioFiles}) {
    const auto is_its = [&](const auto& part) { return media_type->has_extension(part.extension); };
    if (std::ranges::count_if(sample.parts, is_its) > 1 &&
        std::ranges::is_permutation(extensions, media_type->extensions())) {
      fail<DataError>(R"("{}" has several {} among {}; say with fields= which is "{}")",
                      excerpt(sample.key), media_type->plural, first_few(sample.extensions(), 30),
                      field);
    }
  }
  // Try the extensions in order, so that the first is preferred.
  for (const std::string& extension : extensions) {
    const auto count = std::ranges::count(sample.parts, extension, &TarSample::Part::extension);
    if (count > 1)
      fail<DataError>("\"{}.{}\" is in the file twice", excerpt(sample.key), extension);
    if (count == 1)
      return &*std::ranges::find(sample.parts, extension, &TarSample::Part::extension);
  }
  if (member.is_optional) return nullptr;
  fail<DataError>(
      R"("{}" has no member for the field "{}", only {}; in fields=, "{}?" makes it optional, and )"
      "last_dot= may help",
      excerpt(sample.key), field, first_few(sample.extensions(), 30), extensions[0]);
}

TarField parse_field(Extensions extensions) {
  const bool is_optional = !extensions.empty() && extensions.back().ends_with('?');
  if (is_optional) extensions.back().pop_back();
  for (std::string& extension : extensions) {
    extension = lower_case(extension.substr(extension.starts_with('.') ? 1 : 0));
  }
  add_implied_extensions(extensions);
  return {std::move(extensions), is_optional};
}

}  // namespace

TarLayout::TarLayout(const WebDatasetOptions& options, const TarSurvey& survey)
    : last_dot_(options.last_dot) {
  for (const auto& [field, extensions] : options.fields) {
    add_field(field_name(field), parse_field(extensions));
  }
  if (options.fields.size() == 0) {
    for (const auto& [field, member] : survey.infer_fields()) add_field(field, member);
  }
  survey.check_fields(fields_);
  outline_.set(kKeyField, {Kind::kText, Array::from_bytes("")});
}

void TarLayout::add_field(const std::string& field, TarField member) {
  const Extensions& extensions = member.extensions;
  const auto differs = [&](const auto& other) { return kind_of(other) != kind_of(extensions[0]); };
  if (field == kKeyField || extensions.empty() || std::ranges::any_of(extensions, differs)) {
    fail<ConfigError>(
        "WebDataset: the field \"{}\" needs a name of its own, and extensions that give one kind "
        "of value, got {}",
        field, first_few(extensions));
  }
  const Kind kind = kind_of(extensions[0]);
  const Field single{kind, kind == Kind::kArray ? Array::scalar(0) : Array::from_bytes("")};
  outline_.set(field, member.is_optional ? as_list(kind, std::nullopt) : single);
  fields_.set(field, std::move(member));
}

bool TarLayout::is_complete(const Extensions& members) const {
  return std::ranges::all_of(fields_, [&](const auto& entry) {
    return std::ranges::find_first_of(members, entry.second.extensions) != members.end();
  });
}

Sample TarLayout::read(const Array& bytes, int64_t offset) const {
  MemoryReader reader(as_text(bytes), offset);
  const TarSample found = read_tar_sample(reader, offset, last_dot_);
  Sample sample;
  sample.reserve(fields_.size() + 1);
  const auto slice = [&](const TarSample::Part& part) {
    return slice_bytes(bytes, as_text(bytes).substr(part.offset - offset, part.size));
  };
  for (const auto& [field, member] : fields_) {
    if (auto value = read_field(found, field, std::cref(slice)))
      sample.set(field, std::move(*value));
  }
  sample.set(kKeyField, {Kind::kText, Array::from_bytes(found.key)});
  return sample;
}

std::optional<Field> TarLayout::read_field(
    const TarSample& sample, std::string_view field,
    const std::function<Array(const TarSample::Part&)>& content) const {
  const TarField* member = fields_.find(field);
  if (member == nullptr) return std::nullopt;
  const TarSample::Part* part = find_part(sample, field, *member);
  if (part == nullptr) return as_list(kind_of(member->extensions[0]), std::nullopt);
  Field value = decode(part->extension, content(*part));
  return member->is_optional ? as_list(value.kind, value) : std::move(value);
}

Dict TarLayout::add_to(Dict spec) const {
  Dict fields;
  for (const auto& [field, member] : fields_) {
    Extensions extensions = without_implied_extensions(member.extensions);
    if (member.is_optional) extensions.back() += '?';
    fields.emplace_back(field, to_list(extensions));
  }
  spec.emplace_back("fields", std::move(fields));
  if (last_dot_) spec.emplace_back("last_dot", true);
  return spec;
}

}  // namespace feedline
