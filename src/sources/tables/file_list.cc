#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "sources/fields.h"
#include "sources/registry.h"
#include "sources/sample_files.h"
#include "sources/tables/file_table.h"

namespace feedline {
namespace {

Field to_field(const Value& cell) {
  if (cell.is_string()) return {Kind::kText, Array::from_bytes(cell.as_string())};
  if (cell.is_int()) return {Kind::kArray, Array::scalar(cell.as_int())};
  const Array number(DType::kFloat64, {});
  *number.data<double>() = cell.as_number();
  return {Kind::kArray, number};
}

class FileList final : public Source {
 public:
  FileList(std::string path, std::string root, FileListOptions options)
      : path_(std::move(path)),
        options_(std::move(options)),
        root_(std::move(root)),
        table_(as_text(read_file(path_)), options_, [this](auto cell) { return names_file(cell); }),
        files_(root_, std::move(table_.paths), path_) {
    check_files();
    if (kAudioFiles.has_extension(extension_of(files_.names()[0]))) media_type_ = &kAudioFiles;
    if (table_.labels) {
      table_.labels->resolve(options_.classes, warnings_);
    } else if (!options_.classes.empty() || options_.label_separator) {
      fail<ConfigError>("{} has no meaning without labels; drop it, or pass label_column=",
                        options_.classes.empty() ? "label_separator" : "classes");
    }
    for (const std::string_view own :
         {media_type_->field, std::string_view(table_.labels ? "label" : "")}) {
      if (options_.fields.find(own) == nullptr) continue;
      fail<ConfigError>("fields has \"{}\", which is taken; give a dict with another name", own);
    }
    for (std::string& warning : warnings_) warning = fmt::format("FileList {}: {}", path_, warning);
    fingerprint_ =
        files_.names().fingerprint() + (table_.labels ? table_.labels->fingerprint() : 0);
  }

  int64_t size() const override { return files_.size(); }

  Sample read(int64_t index) const override {
    return sample({Kind::kBytes, read_file(name(index))}, index);
  }

  Sample read_lazily(int64_t index) const override {
    return sample(media_type_->read_lazily(files_[index]), index);
  }

  std::string name(int64_t index) const override { return files_.path(index); }

  std::vector<std::string> classes() const override {
    return table_.labels ? table_.labels->classes() : std::vector<std::string>();
  }

  Value cell(std::string_view column, int64_t index) const override {
    if (column == "label" && table_.labels) return table_.labels->value(index);
    if (column == "path") return name(index);
    // A manifest's own "duration" saves opening the files. Its "size" may mean anything.
    if (column == "size" && media_type_->has_column(column))
      return media_type_->cell(column, files_[index]);
    for (const FileTable::Column& field : table_.fields) {
      if (field.name == column) return field[index];
    }
    for (const FileTable::Column& other : table_.columns) {
      if (lower_case(other.name) == lower_case(column)) return other[index];
    }
    if (media_type_->has_column(column)) return media_type_->cell(column, files_[index]);
    std::vector<std::string> known{"path"};
    known.insert(known.end(), media_type_->columns.begin(), media_type_->columns.end());
    if (table_.labels) known.emplace_back("label");
    for (const FileTable::Column& other : table_.columns) known.push_back(other.name);
    fail<ConfigError>("FileList: there is no column \"{}\"; choose from {}", column,
                      first_few(known, 30));
  }

  uint64_t fingerprint() const override { return fingerprint_; }

  // The stamp covers only the row itself, so that editing the table leaves the other rows' stamps
  // unchanged.
  std::optional<uint64_t> stamp(int64_t index) const override {
    uint64_t row = 0;
    for (const auto& [name, field] : sample({Kind::kBytes, Array::from_bytes("")}, index)) {
      row = hash(as_text(field.array), hash(name, row) + static_cast<int>(field.array.dtype()));
    }
    return files_.stamp(index, row);
  }

  bool reads_storage() const override { return true; }

  std::optional<Sample> outline() const override {
    return sample({Kind::kBytes, Array::from_bytes("")}, 0);
  }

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
    if (!fields.empty()) spec.emplace_back("fields", fields);
    if (options_.label_separator) spec.emplace_back("label_separator", *options_.label_separator);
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
          excerpt(name(0), 1000), table_.first.line);
    }
    for (const auto& [row, line] : table_.suspect_rows) {
      if (is_file(name(row))) continue;
      fail<ConfigError>(
          R"(line {} has "{}" for a path, which is no file; remove the line, or start it with #)",
          line, excerpt(files_.names()[row]));
    }
  }

  Sample sample(Field file, int64_t index) const {
    Sample sample;
    sample.set(media_type_->field, std::move(file));
    if (table_.labels) sample.set("label", {Kind::kArray, table_.labels->array(index)});
    for (const FileTable::Column& column : table_.fields) {
      sample.set(column.name, to_field(column[index]));
    }
    return sample;
  }

  std::string path_;
  FileListOptions options_;
  std::string root_;
  FileTable table_;  // Its paths have moved to `files_`.
  SampleFiles files_;
  const MediaType* media_type_ = &kImageFiles;
  std::vector<std::string> warnings_;
  uint64_t fingerprint_ = 0;
};

SourcePtr file_list_from_spec(const Args& spec) {
  spec.allow({"type", "table", "root", "classes", "labeled", "path_column", "label_column",
              "suffix", "delimiter", "encoding", "quoting", "fields", "label_separator"});
  if (!spec["table"].is_string()) spec.reject("table", "the path of a CSV, TSV or text file");
  FileListOptions options{.path_column = spec["path_column"], .label_column = spec["label_column"]};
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
