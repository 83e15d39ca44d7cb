#include <array>

#include "core/fail.h"
#include "core/text.h"
#include "io/inflate.h"
#include "sources/fields.h"
#include "sources/records/implied_extensions.h"
#include "sources/records/sharded_source.h"
#include "sources/records/tar_fields.h"
#include "sources/records/tar_samples.h"
#include "sources/registry.h"

namespace feedline {
namespace {

constexpr std::string_view kKey = "__key__";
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

// `content_of_part` reads a member.
template <typename Read>
Field read_field(const TarSample& sample, std::string_view field, const TarField& member,
                 Read content_of_part) {
  const TarSample::Part* part = find_part(sample, field, member);
  if (part == nullptr) return as_list(kind_of(member.extensions[0]), std::nullopt);
  Field value = decode(part->extension, content_of_part(*part));
  return member.is_optional ? as_list(value.kind, value) : std::move(value);
}

ShardFormat tar_format(bool last_dot) {
  return {"WebDataset",
          "sample",
          last_dot ? "tar-last-dot" : "tar",
          {starts_with_tar_header, kNotTar},
          [last_dot](ByteReader& file) { return scan_tar_samples(file, last_dot); }};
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

class WebDataset final : public ShardedSource {
 public:
  WebDataset(const std::vector<std::string>& paths, const WebDatasetOptions& options)
      : ShardedSource(paths, tar_format(options.last_dot), options.classes),
        last_dot_(options.last_dot) {
    const TarSurvey survey(shards());
    for (const auto& [field, extensions] : options.fields) {
      add_field(field_name(field), parse_field(extensions));
    }
    if (options.fields.size() == 0) {
      for (const auto& [field, member] : survey.infer_fields()) add_field(field, member);
    }
    survey.check_fields(fields_);
    outline_.set(kKey, {Kind::kText, Array::from_bytes("")});
    stamp_with(List{spec()["fields"], last_dot_});
  }

  Sample read(int64_t index) const override {
    const Location location = locate(index);
    const Array bytes = location.read();
    MemoryReader reader(as_text(bytes), location.begin);
    const TarSample found = read_tar_sample(reader, location.begin, last_dot_);
    Sample sample;
    sample.reserve(fields_.size() + 1);
    const auto slice = [&](const TarSample::Part& part) {
      return slice_bytes(bytes, as_text(bytes).substr(part.offset - location.begin, part.size));
    };
    for (const auto& [field, member] : fields_) {
      sample.set(field, read_field(found, field, member, slice));
    }
    sample.set(kKey, {Kind::kText, Array::from_bytes(found.key)});
    return sample;
  }

  // Of the sample's members, only the one that the column needs is read.
  Value cell(std::string_view column, int64_t index) const override {
    const Location location = locate(index);
    if (column == "shard") return location.shard.path();
    Sample sample = outline_;
    location.shard.read_with([&](const InputFile& file) {
      FileReader reader(file, location.end);
      const TarSample found = read_tar_sample(reader, location.begin, last_dot_);
      sample.set(kKey, {Kind::kText, Array::from_bytes(found.key)});
      const auto copy = [&](const TarSample::Part& part) {
        const Location member{location.shard, location.number, part.offset,
                              part.offset + part.size};
        const Array content(DType::kUint8, {member.checked_size()});
        reader.copy(part.offset, content.data(), part.size);
        return content;
      };
      const std::string_view field = field_for_column(outline_, column);
      if (const TarField* member = fields_.find(field)) {
        sample.set(field, read_field(found, field, *member, copy));
      }
    });
    return cell_of(sample, column, "WebDataset");
  }

  std::optional<Sample> outline() const override { return outline_; }

  Value spec() const override {
    Dict fields;
    for (const auto& [field, member] : fields_) {
      Extensions extensions = without_implied_extensions(member.extensions);
      if (member.is_optional) extensions.back() += '?';
      fields.emplace_back(field, to_list(extensions));
    }
    Dict spec = common_spec();
    spec.emplace_back("fields", std::move(fields));
    if (last_dot_) spec.emplace_back("last_dot", true);
    return spec;
  }

 private:
  void add_field(const std::string& field, TarField member) {
    const Extensions& extensions = member.extensions;
    const auto differs = [&](const auto& other) {
      return kind_of(other) != kind_of(extensions[0]);
    };
    if (field == kKey || extensions.empty() || std::ranges::any_of(extensions, differs)) {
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

  bool last_dot_;
  Named<TarField> fields_;
  Sample outline_;
};

// The webdataset package writes alternatives as "jpg;png".
Extensions split_alternatives(const Extensions& given) {
  Extensions all;
  for (const std::string& text : given) {
    for (const std::string_view one : split_at(text, ";")) all.emplace_back(one);
  }
  return all;
}

SourcePtr web_dataset_from_spec(const Args& spec) {
  spec.allow({"type", "paths", "fields", "last_dot", "classes"});
  WebDatasetOptions options;
  if (spec.has("fields")) {
    if (!spec["fields"].is_dict() || spec["fields"].as_dict().empty()) {
      spec.reject("fields", R"(a dict such as {"image": "jpg;png", "label": "cls"})");
    }
    const Args fields("WebDataset: fields", spec["fields"]);
    for (const auto& [field, value] : spec["fields"].as_dict()) {
      options.fields.set(field, split_alternatives(fields.texts(field)));
    }
  }
  if (spec.has("last_dot")) options.last_dot = spec.boolean("last_dot");
  if (spec.has("classes")) options.classes = spec.texts("classes");
  return web_dataset(spec.texts("paths"), options);
}

const SourceRegistration kRegistration("WebDataset", web_dataset_from_spec);

}  // namespace

SourcePtr web_dataset(const std::vector<std::string>& paths, const WebDatasetOptions& options) {
  return std::make_shared<WebDataset>(paths, options);
}

}  // namespace feedline
