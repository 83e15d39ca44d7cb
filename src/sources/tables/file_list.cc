#include <unistd.h>

#include <filesystem>

#include "core/fail.h"
#include "core/file.h"
#include "sources/fields.h"
#include "sources/registry.h"
#include "sources/tables/file_table.h"
#include "sources/text.h"

namespace feedline {
namespace {

// If none of these is there, the root or the table is wrong, and not just a sample.
constexpr int64_t kFilesLookedFor = 16;

std::string root_of(const std::string& table, const std::string& root) {
  const std::string folder = root.empty() ? std::filesystem::path(table).parent_path().string()
                                          : absolute_path("root", root);
  return folder.ends_with('/') ? folder : folder + '/';
}

class FileList final : public Source {
 public:
  FileList(std::string path, FileListOptions options)
      : path_(std::move(path)),
        options_(std::move(options)),
        root_(root_of(path_, options_.root)),
        table_(as_text(read_file(path_)), options_, [this](auto cell) { return is_file(cell); }) {
    check_files();
    if (table_.labels) {
      table_.labels->resolve(options_.classes, warnings_);
    } else if (!options_.classes.empty()) {
      throw ConfigError("classes has no meaning without labels; drop it");
    }
    for (std::string& warning : warnings_) warning = fmt::format("FileList {}: {}", path_, warning);
    fingerprint_ = table_.paths.fingerprint() + (table_.labels ? table_.labels->fingerprint() : 0);
  }

  int64_t size() const override { return table_.paths.size(); }

  Sample read(int64_t index) const override { return sample(read_file(name(index)), index); }

  std::string name(int64_t index) const override {
    const std::string path(table_.paths[index]);
    return path.starts_with('/') ? path : root_ + path;
  }

  std::vector<std::string> classes() const override {
    return table_.labels ? table_.labels->classes() : std::vector<std::string>();
  }

  Value cell(std::string_view column, int64_t index) const override {
    if (column == "label" && table_.labels) return table_.labels->value(index);
    if (column == "path") return name(index);
    if (column == "size") return stored_size(name(index));
    for (const FileTable::Column& other : table_.columns) {
      if (lower_case(other.name) == lower_case(column)) return other[index];
    }
    std::vector<std::string> known{"path", "size"};
    if (table_.labels) known.emplace_back("label");
    for (const FileTable::Column& other : table_.columns) known.push_back(other.name);
    fail<ConfigError>("FileList: there is no column \"{}\"; choose from {}", column,
                      first_few(known, 30));
  }

  uint64_t fingerprint() const override { return fingerprint_; }

  std::optional<Sample> outline() const override { return sample(Array::from_bytes(""), 0); }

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
    return spec;
  }

  std::vector<std::string> warnings() const override { return warnings_; }

  int64_t ignored() const override { return table_.ignored; }

 private:
  bool is_file(std::string_view cell) const {
    std::error_code ignored;
    return is_regular_file(std::filesystem::path(root_) / (std::string(cell) + options_.suffix),
                           ignored);
  }

  void check_files() const {
    const auto exists = [&](int64_t index) { return access(name(index).c_str(), F_OK) == 0; };
    bool found = false;
    for (int64_t i = 0; i < kFilesLookedFor && !found; ++i) {
      found = exists(i * size() / kFilesLookedFor);
    }
    if (!found) {
      fail<ConfigError>(
          "its files are not there, such as {} from line {}; see root=, suffix=, path_column= and "
          "delimiter=",
          name(0), table_.first.line);
    }
    for (const auto& [row, line] : table_.doubts) {
      if (exists(row)) continue;
      fail<ConfigError>(
          R"(line {} has "{}" for a path, which is no file; remove the line, or start it with #)",
          line, table_.paths[row]);
    }
  }

  Sample sample(Array bytes, int64_t index) const {
    Sample sample{{"image", {Kind::kBytes, std::move(bytes)}}};
    if (table_.labels) sample.set("label", {Kind::kArray, table_.labels->array(index)});
    return sample;
  }

  std::string path_;
  FileListOptions options_;
  std::string root_;
  FileTable table_;
  std::vector<std::string> warnings_;
  uint64_t fingerprint_ = 0;
};

SourcePtr open(const Args& spec) {
  spec.allow({"type", "table", "root", "classes", "labeled", "path_column", "label_column",
              "suffix", "delimiter", "encoding"});
  if (!spec["table"].is_string()) spec.reject("table", "the path of a CSV, TSV or text file");
  FileListOptions options{.path_column = spec["path_column"], .label_column = spec["label_column"]};
  if (spec.has("root")) options.root = spec.text("root");
  if (spec.has("classes")) options.classes = spec.texts("classes");
  if (spec.has("labeled")) options.labeled = spec.boolean("labeled");
  if (spec.has("suffix")) options.suffix = spec.text("suffix");
  if (spec.has("delimiter")) options.delimiter = spec.text("delimiter");
  if (spec.has("encoding")) options.encoding = spec.text("encoding");
  return file_list(spec.text("table"), options);
}

const SourceRegistration kRegistration("FileList", open);

}  // namespace

SourcePtr file_list(const std::string& table, const FileListOptions& options) {
  const std::string path = absolute_path("FileList", table);
  check_classes("FileList", options.classes);
  if (!options.labeled && !options.label_column.is_null()) {
    throw ConfigError("FileList: label_column has no meaning with labeled=False; drop one");
  }
  try {
    return std::make_shared<FileList>(path, options);
  } catch (const ConfigError& error) {
    fail<ConfigError>("FileList {}: {}", path, error.what());
  } catch (const DataError& error) {  // The table is an argument, not a sample.
    fail<ConfigError>("FileList {}: {}", path, error.what());
  }
}

}  // namespace feedline
