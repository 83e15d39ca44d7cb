#include <bit>

#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "sources/fields.h"
#include "sources/registry.h"
#include "sources/sample_files.h"
#include "sources/tables/column_names.h"
#include "sources/tables/file_table.h"

namespace feedline {
namespace {

bool lists_audio(const SampleFiles& files) {
  return kAudioFiles.has_extension(extension_of(files.names()[0]));
}

class FileList final : public Source {
 public:
  FileList(std::string path, std::string root, FileListOptions options)
      : path_(std::move(path)),
        options_(std::move(options)),
        root_(std::move(root)),
        table_(as_text(read_file(path_)), path_, options_,
               [this](auto cell) { return names_file(cell); }),
        files_(root_, std::move(table_.paths), path_),
        warnings_(std::move(table_.warnings)) {
    for (auto& [field, paths] : table_.other_files) {
      other_files_.set(field, SampleFiles(root_, std::move(paths), path_));
    }
    check_files();
    if (table_.is_audio || lists_audio(files_)) media_type_ = &kAudioFiles;
    check_offsets();
    if (table_.labels) {
      table_.labels->resolve(options_.classes, warnings_);
    } else if (!options_.classes.empty() || options_.label_separator) {
      fail<ConfigError>("{} has no meaning without labels; drop it, or pass label_column=",
                        options_.classes.empty() ? "label_separator" : "classes");
    }
    name_fields();
    for (std::string& warning : warnings_) warning = fmt::format("FileList {}: {}", path_, warning);
    fingerprint_ =
        files_.names().fingerprint() + (table_.labels ? table_.labels->fingerprint() : 0);
    for (const AudioSegment& segment : table_.segments) fingerprint_ = segment.hash(fingerprint_);
  }

  int64_t size() const override { return files_.size(); }

  Sample read(int64_t index) const override { return read_files(index, false); }

  Sample read_lazily(int64_t index) const override { return read_files(index, true); }

  std::string name(int64_t index) const override {
    const AudioSegment part = segment(index);
    std::string paths = files_.path(index);
    for (const auto& [field, files] : other_files_) paths += " and " + files.path(index);
    return part.has_offset() ? fmt::format("{} from {} s", paths, part.offset) : paths;
  }

  std::vector<std::string> classes() const override {
    return table_.labels ? table_.labels->classes() : std::vector<std::string>();
  }

  Value cell(std::string_view column, int64_t index) const override {
    if (column == "label" && table_.labels) return table_.labels->value(index);
    if (column == "path") return files_.path(index);
    // A manifest's own "duration" saves opening the files. Its "size" may mean anything.
    const bool is_in_header = media_type_->has_column(column);
    if (column == "size" && is_in_header) return media_type_->cell(column, files_[index]);
    const AudioSegment part = segment(index);
    if (column == "duration" && !table_.segments.empty()) {
      if (part.has_duration()) return part.duration;
      const double seconds = media_type_->cell(column, files_[index]).as_number();
      return part.has_offset() ? std::max(seconds - part.offset, 0.0) : seconds;
    }
    if (column == "channels" && part.channels != 0) return std::popcount(part.channels);
    const std::optional<Value> listed = table_.cell(column, index);
    const bool is_missing = !listed || (listed->is_number() && std::isnan(listed->as_number()));
    if (is_in_header && is_missing) return media_type_->cell(column, files_[index]);
    if (listed) return *listed;
    std::vector<std::string> known{"path"};
    known.insert(known.end(), media_type_->columns.begin(), media_type_->columns.end());
    if (table_.labels) known.emplace_back("label");
    for (std::string& other : table_.column_names()) {
      if (!is_one_of(other, known)) known.push_back(std::move(other));
    }
    fail<ConfigError>("FileList: there is no column \"{}\"; choose from {}", column,
                      first_few(known, 30));
  }

  uint64_t fingerprint() const override { return fingerprint_; }

  // The stamp covers only the row itself, so that editing the table leaves the other rows' stamps
  // unchanged.
  std::optional<uint64_t> stamp(int64_t index) const override {
    uint64_t row = 0;
    for (const auto& [name, field] : without_files(index)) {
      row = hash(as_text(field.array), hash(name, row) + static_cast<int>(field.array.dtype()));
      if (field.ragged) row = hash(field.array.shape(), row);
      if (field.always_upright || field.kind == Kind::kTextList) row = mix_bits(row);
    }
    if (!segment(index).is_whole_file()) row = segment(index).hash(row);
    std::optional<uint64_t> stamp = files_.stamp(index, row);
    for (const auto& [field, files] : other_files_) {
      if (stamp) stamp = files.stamp(index, *stamp);
    }
    return stamp;
  }

  bool reads_storage() const override { return true; }

  std::optional<Sample> outline() const override { return without_files(0); }

  Value spec() const override {
    Dict spec{{"type", "FileList"}, {"table", path_}};
    if (!options_.root.empty()) spec.emplace_back("root", root_);
    if (!options_.classes.empty()) spec.emplace_back("classes", to_list(options_.classes));
    if (!options_.labeled) spec.emplace_back("labeled", false);
    if (!options_.path_column.is_null()) spec.emplace_back("path_column", options_.path_column);
    if (!options_.label_column.is_null()) spec.emplace_back("label_column", options_.label_column);
    if (!options_.suffix.empty()) spec.emplace_back("suffix", options_.suffix);
    if (!options_.delimiter.empty()) spec.emplace_back("delimiter", options_.delimiter);
    if (options_.encoding != "utf-8") spec.emplace_back("encoding", options_.encoding);
    if (!options_.quoting) spec.emplace_back("quoting", false);
    const Dict fields(options_.fields.begin(), options_.fields.end());
    // Only in JSON Lines does an empty choice differ from the default.
    if (!fields.empty() || (table_.is_json && !options_.keys_as_fields))
      spec.emplace_back("fields", fields);
    if (options_.label_separator) spec.emplace_back("label_separator", *options_.label_separator);
    for (const auto& [key, column] : {std::pair("offset_column", options_.offset_column),
                                      std::pair("duration_column", options_.duration_column),
                                      std::pair("end_column", options_.end_column)}) {
      if (!column.is_null()) spec.emplace_back(key, column);
    }
    return spec;
  }

  std::vector<std::string> warnings() const override { return warnings_; }

  int64_t ignored() const override { return table_.ignored; }

  std::string index_folder() const override { return root_; }

 private:
  bool names_file(std::string_view cell) const {
    if (cell.size() > kMaxPathBytes) return false;
    std::string path = std::string(cell) + options_.suffix;
    std::ranges::replace(path, '\\', '/');
    // A server may refuse a request for a title or a comment, and not just find nothing.
    const bool may_ask = is_url(path) || !is_url(root_) || looks_like_file(path);
    return may_ask && is_listed_file(path, root_, path_);
  }

  void check_files() const {
    if (!files_.seem_present()) {
      fail<ConfigError>(
          "its files are not there, such as {} from line {}; see root=, suffix=, path_column= and "
          "delimiter=",
          excerpt(files_.path(0), 1000), table_.first.line);
    }
    for (const auto& [field, files] : other_files_) {
      if (files.seem_present()) continue;
      fail<ConfigError>(
          R"(the files of "{}_file_name" are not there, such as {} from line {}; pass path_column= )"
          "to read no other key's files",
          field, excerpt(files.path(0), 1000), table_.first.line);
    }
    for (const auto& [row, line] : table_.suspect_rows) {
      if (is_file(files_.path(row))) continue;
      fail<ConfigError>(
          R"(line {} has "{}" for a path, which is no file; remove the line, or start it with #)",
          line, excerpt(files_.names()[row]));
    }
  }

  void check_offsets() {
    if (media_type_ != &kAudioFiles) {
      if (!names_offset_column(options_)) return;
      fail<ConfigError>("offset_column is for audio, but it lists {}", excerpt(files_.names()[0]));
    }
    const std::string& column = table_.unused_time;
    if (column.empty()) return;
    const bool has_offsets = std::ranges::any_of(table_.segments, &AudioSegment::has_offset);
    warnings_.push_back(fmt::format(
        R"("{0}" is not read as a time; to cut the audio there, pass {1}="{0}", and otherwise )"
        R"(offset_column="{2}")",
        column, names_start(column) ? "offset_column" : "offset_column= and end_column",
        has_offsets ? "offset" : ""));
  }

  AudioSegment segment(int64_t index) const {
    return table_.segments.empty() ? AudioSegment() : table_.segments[index];
  }

  std::string_view file_field() const {
    return table_.path_field.empty() ? media_type_->field : table_.path_field;
  }

  void name_fields() {
    // Hugging Face turns each image upright.
    const auto file = [&](bool is_audio) {
      return Field{.kind = Kind::kBytes,
                   .array = Array::from_bytes(""),
                   .always_upright = table_.is_hugging_face && !is_audio};
    };
    blank_.set(file_field(), file(media_type_ == &kAudioFiles));
    for (const auto& [field, files] : other_files_) {
      if (blank_.find(field) != nullptr) {
        fail<ConfigError>(R"(two keys give the field "{}"; pass path_column= with one)", field);
      }
      blank_.set(field, file(lists_audio(files)));
    }
    if (table_.labels) {
      if (blank_.find("label") != nullptr) {
        throw ConfigError(R"(a key gives a file as the field "label"; pass labeled=False)");
      }
      blank_.set("label", {});
    }
    table_.add_fields(blank_);
  }

  // Returns the sample, with no bytes in the fields of its files.
  Sample without_files(int64_t index) const {
    Sample sample = blank_;
    if (table_.labels) sample["label"] = {Kind::kArray, table_.labels->array(index)};
    table_.fill_fields(index, sample);
    return sample;
  }

  Sample read_files(int64_t index, bool is_lazy) const {
    Sample sample = without_files(index);
    const auto read = [&](std::string_view field, const SampleFiles& files, bool is_audio) {
      Field file = is_audio && !segment(index).is_whole_file()
                       ? segment_reader_.read(files[index], segment(index), is_lazy)
                   : is_audio && is_lazy ? kAudioFiles.read_lazily(files[index])
                                         : Field{Kind::kBytes, read_file(files.path(index))};
      file.always_upright = sample[field].always_upright;
      sample[field] = std::move(file);
    };
    read(file_field(), files_, media_type_ == &kAudioFiles);
    for (const auto& [field, files] : other_files_) read(field, files, lists_audio(files));
    return sample;
  }

  std::string path_;
  FileListOptions options_;
  std::string root_;
  FileTable table_;  // Its paths have moved to `files_`.
  SampleFiles files_;
  Named<SampleFiles> other_files_;
  const MediaType* media_type_ = &kImageFiles;
  Sample blank_;  // The fields that each sample has, without values.
  SegmentReader segment_reader_;
  std::vector<std::string> warnings_;
  uint64_t fingerprint_ = 0;
};

SourcePtr file_list_from_spec(const Args& spec) {
  spec.allow({"type", "table", "root", "classes", "labeled", "path_column", "label_column",
              "suffix", "delimiter", "encoding", "quoting", "fields", "label_separator",
              "offset_column", "duration_column", "end_column"});
  if (!spec["table"].is_string())
    spec.reject("table", "the path of a CSV, TSV, JSON Lines or text file");
  FileListOptions options{.path_column = spec["path_column"],
                          .label_column = spec["label_column"],
                          .keys_as_fields = !spec.has("fields"),
                          .offset_column = spec["offset_column"],
                          .duration_column = spec["duration_column"],
                          .end_column = spec["end_column"]};
  if (spec.has("root")) options.root = spec.text("root");
  if (spec.has("classes")) options.classes = spec.texts("classes");
  if (spec.has("labeled")) options.labeled = spec.boolean("labeled");
  if (spec.has("suffix")) options.suffix = spec.text("suffix");
  if (spec.has("delimiter")) options.delimiter = spec.text("delimiter");
  if (spec.has("encoding")) options.encoding = spec.text("encoding");
  if (spec.has("quoting")) options.quoting = spec.boolean("quoting");
  if (spec.has("label_separator")) options.label_separator = spec.text("label_separator");
  if (spec["fields"].is_dict()) {
    for (const auto& [field, column] : spec["fields"].as_dict()) options.fields.set(field, column);
  } else if (spec.has("fields")) {
    for (const std::string& name : spec.texts("fields")) options.fields.set(field_name(name), name);
  }
  return file_list(spec.text("table"), options);
}

const SourceRegistration kRegistration("FileList", file_list_from_spec);

}  // namespace

SourcePtr file_list(const std::string& table, const FileListOptions& options) {
  const std::string path = absolute_path("FileList", table);
  check_classes("FileList", options.classes);
  if (!options.labeled && !options.label_column.is_null()) {
    throw ConfigError("FileList: label_column has no meaning with labeled=False; drop one");
  }
  const bool has_duration = !options.duration_column.is_null();
  const bool has_end = !options.end_column.is_null();
  if (has_duration && has_end) {
    throw ConfigError("FileList: duration_column and end_column say the same; drop one");
  }
  if ((has_duration || has_end) && !names_offset_column(options)) {
    fail<ConfigError>("FileList: {}_column needs offset_column=", has_end ? "end" : "duration");
  }
  try {
    const std::string root = options.root.empty() ? folder_around("table", table)
                                                  : absolute_folder("root", options.root);
    return std::make_shared<FileList>(path, root, options);
  } catch (const ConfigError& error) {
    fail<ConfigError>("FileList {}: {}", path, error.what());
  } catch (const DataError& error) {  // The table is an argument, not a sample.
    fail<ConfigError>("FileList {}: {}", path, error.what());
  }
}

}  // namespace feedline
