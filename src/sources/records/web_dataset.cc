#include "core/text.h"
#include "sources/fields.h"
#include "sources/records/record_stream.h"
#include "sources/records/sharded_source.h"
#include "sources/records/tar_layout.h"
#include "sources/registry.h"

namespace feedline {
namespace {

ShardFormat tar_format(bool last_dot) {
  return {"WebDataset",
          "sample",
          last_dot ? "tar-last-dot" : "tar",
          {starts_with_tar_header, kNotTar},
          [last_dot](ByteReader& file) { return scan_tar_samples(file, last_dot); }};
}

class WebDataset final : public ShardedSource {
 public:
  WebDataset(const std::vector<std::string>& paths, const WebDatasetOptions& options)
      : ShardedSource(paths, tar_format(options.last_dot), options.classes),
        layout_(options, survey()) {
    stamp_with(List{spec()["fields"], layout_.last_dot()});
  }

  Sample read(int64_t index) const override {
    const Location location = locate(index);
    return layout_.read(location.read(), location.begin);
  }

  // Of the sample's members, only the one that the column needs is read.
  Value cell(std::string_view column, int64_t index) const override {
    const Location location = locate(index);
    if (column == "shard") return location.shard.path();
    Sample sample = layout_.outline();
    location.shard.read_with([&](const InputFile& file) {
      FileReader reader(file, location.end);
      const TarSample found = read_tar_sample(reader, location.begin, layout_.last_dot());
      sample.set(kKeyField, {Kind::kText, Array::from_bytes(found.key)});
      const auto copy = [&](const TarSample::Part& part) {
        const Location member{location.shard, location.number, part.offset,
                              part.offset + part.size};
        const Array content(DType::kUint8, {member.checked_size()});
        reader.copy(part.offset, content.data(), part.size);
        return content;
      };
      const std::string_view field = field_for_column(layout_.outline(), column);
      if (auto value = layout_.read_field(found, field, copy)) sample.set(field, std::move(*value));
    });
    return cell_of(sample, column, "WebDataset");
  }

  std::optional<Sample> outline() const override { return layout_.outline(); }
  Value spec() const override { return layout_.add_to(common_spec()); }

 private:
  TarSurvey survey() const {
    TarSurvey survey;
    for (const auto& shard : shards()) survey.add(shard->path(), shard->table());
    return survey;
  }

  TarLayout layout_;
};

class WebDatasetStream final : public RecordStream {
 public:
  WebDatasetStream(const std::vector<std::string>& paths, const WebDatasetOptions& options)
      : RecordStream("WebDataset", paths, starts_with_tar_header, options.classes),
        layout_(options, survey(options.last_dot)),
        rules_{.last_dot = options.last_dot,
               .refuses_split_samples = options.fields.size() == 0,
               .is_complete = std::bind_front(&TarLayout::is_complete, &layout_)} {}

  std::optional<Sample> outline() const override { return layout_.outline(); }
  Value spec() const override { return layout_.add_to(common_spec()); }

 private:
  void split(SequentialReader& file, int64_t offset, const TakeBytes& take) const override {
    split_tar_samples(file, offset, rules_, take);
  }

  Sample parse(const Array& bytes, int64_t offset) const override {
    return layout_.read(bytes, offset);
  }

  // Scans the first samples as if they were a whole file.
  TarSurvey survey(bool last_dot) {
    const Head head = read_head([&](SequentialReader& file, int64_t offset, const TakeBytes& take) {
      split_tar_samples(file, offset, {.last_dot = last_dot}, take);
    });
    constexpr size_t kEndMarkerBytes = 1024;
    std::string file;
    for (const std::string& sample : head.samples) file += sample;
    MemoryReader reader(file.append(kEndMarkerBytes, '\0'));
    TarSurvey survey;
    survey.add(head.path, scan_tar_samples(reader, last_dot));
    return survey;
  }

  TarLayout layout_;
  TarSplitRules rules_;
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
  spec.allow({"type", "paths", "fields", "last_dot", "classes", "streaming"});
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
  if (spec.has("streaming")) options.streaming = spec.boolean("streaming");
  return web_dataset(spec.texts("paths"), options);
}

const SourceRegistration kRegistration("WebDataset", web_dataset_from_spec);

}  // namespace

SourcePtr web_dataset(const std::vector<std::string>& paths, const WebDatasetOptions& options) {
  if (options.streaming) return std::make_shared<WebDatasetStream>(paths, options);
  return std::make_shared<WebDataset>(paths, options);
}

}  // namespace feedline
