// ImageFolder and AudioFolder.

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "sources/fields.h"
#include "sources/folders/folder_scan.h"
#include "sources/registry.h"

namespace feedline {
namespace {

class ClassFolders final : public Source {
 public:
  ClassFolders(std::string type, const MediaType& media_type, const std::string& root,
               ImageFolderOptions options)
      : type_(std::move(type)), media_type_(media_type), options_(std::move(options)) {
    FolderScan scan(type_, root, media_type_.extensions());
    files_ = SampleFiles(scan.root());
    if (!options_.captions.empty()) {
      captions_ = std::make_unique<Captions>(type_, options_.captions, scan.root());
    }
    if (options_.labeled) {
      collect_classes(scan);
    } else if (options_.classes) {
      fail<ConfigError>("{}: classes has no meaning with labeled=False; drop one", type_);
    } else {
      scan.collect("", files_, captions_.get());
    }
    if (!options_.skip_unsupported) refuse_unsupported(scan);
    if (files_.size() == 0) refuse_empty(scan);
    if (captions_ && !captions_->uncaptioned().empty()) {
      warn(fmt::format("these {} have no caption and are ignored: {}", media_type_.plural,
                       first_few(captions_->uncaptioned())));
    }
    // Many folders have a metadata.csv that has nothing to do with Hugging Face.
    if (scan.metadata_file().ends_with(".jsonl")) warn(metadata_hint(scan));
    files_.shrink();
    ignored_ += scan.ignored();
    fingerprint_ = hash(class_ends_, files_.names().fingerprint());
  }

  int64_t size() const override { return files_.size(); }

  Sample read(int64_t index) const override {
    return sample({Kind::kBytes, read_file(name(index))}, index, caption(index));
  }

  Sample read_lazily(int64_t index) const override {
    return sample(media_type_.read_lazily(files_[index]), index, caption(index));
  }

  std::string name(int64_t index) const override { return files_.path(index); }

  std::vector<std::string> classes() const override { return classes_; }

  Value cell(std::string_view column, int64_t index) const override {
    if (column == "label" && options_.labeled) return label(index);
    if (column == "path") return name(index);
    if (column == "text" && captions_) return caption(index);
    if (media_type_.has_column(column)) return media_type_.cell(column, files_[index]);
    fail<ConfigError>("{}: there is no column \"{}\"; choose from {}{}path, {}", type_, column,
                      options_.labeled ? "label, " : "", captions_ ? "text, " : "",
                      fmt::join(media_type_.columns, ", "));
  }

  uint64_t fingerprint() const override { return fingerprint_; }

  std::optional<uint64_t> stamp(int64_t index) const override {
    const std::optional<uint64_t> stamp = files_.stamp(index, options_.labeled ? label(index) : -1);
    return captions_ && stamp ? captions_->files().stamp(index, *stamp) : stamp;
  }

  bool reads_storage() const override { return true; }

  std::optional<Sample> outline() const override {
    return sample({Kind::kBytes, Array::from_bytes("")}, 0, "");
  }

  Value spec() const override {
    Dict spec{{"type", type_}, {"root", files_.root()}};
    if (options_.classes) spec.emplace_back("classes", to_list(classes_));
    if (!options_.labeled || captions_) spec.emplace_back("labeled", options_.labeled);
    if (captions_) spec.emplace_back("captions", to_list(options_.captions));
    return spec;
  }

  std::vector<std::string> warnings() const override { return warnings_; }

  int64_t ignored() const override { return ignored_; }

  std::string index_folder() const override { return files_.root(); }

 private:
  void collect_classes(FolderScan& scan) {
    const std::vector<std::string> folders = scan.top_folders();
    classes_ = options_.classes.value_or(folders);
    std::set<std::string> listed;
    std::vector<std::string> empty;
    for (const std::string& name : classes_) {
      if (!listed.insert(name).second) {
        fail<ConfigError>("{}: classes has \"{}\" twice; list each once", type_, name);
      }
      const int64_t before = files_.size();
      if (std::ranges::binary_search(folders, name)) scan.collect(name, files_, captions_.get());
      if (files_.size() == before) empty.push_back(name);
      class_ends_.push_back(files_.size());
    }

    std::vector<std::string> unlisted;
    std::ranges::set_difference(folders, listed, std::back_inserter(unlisted));
    ignored_ += std::ssize(unlisted);
    if (!empty.empty()) {
      warn(fmt::format("these classes have no {}, but keep their labels: {}", media_type_.plural,
                       first_few(empty)));
    }
    if (!unlisted.empty()) {
      warn(
          fmt::format("these folders are not in classes and are ignored: {}", first_few(unlisted)));
    }
    if (scan.loose_files() > 0) {
      warn(fmt::format("{} outside any class folder are ignored: {}", media_type_.plural,
                       scan.loose_files()));
    }
  }

  void refuse_unsupported(const FolderScan& scan) const {
    for (const auto& [extension, others] : scan.other_extensions()) {
      if (!is_one_of(extension, media_type_.unsupported)) continue;
      fail<ConfigError>(
          "{}: the format of .{} files is not supported, and {} has {} of them, such as {}; "
          "convert them, or pass skip_unsupported=True to leave them out",
          type_, extension, files_.root(), others.count, others.example);
    }
  }

  [[noreturn]] void refuse_empty(const FolderScan& scan) const {
    const std::string hint = scan.metadata_file().empty() ? "" : ". Its " + metadata_hint(scan);
    if (captions_ && !captions_->uncaptioned().empty()) {
      fail<ConfigError>("{}: none of the {} in {}, such as {}, has a caption that ends in {}{}",
                        type_, media_type_.plural, files_.root(), captions_->uncaptioned()[0],
                        fmt::join(options_.captions, " or "), hint);
    }
    if (scan.loose_files() > 0) {
      fail<ConfigError>(
          "{}: the {} in {} are not in class folders; give the folder above it, or "
          "pass labeled=False{}",
          type_, media_type_.plural, files_.root(), hint);
    }
    fail<ConfigError>("{}: found no {} in {}{}; the extensions are {}", type_, media_type_.plural,
                      files_.root(), options_.classes ? " for the classes given" : "",
                      fmt::join(media_type_.extensions(), ", "));
  }

  std::string metadata_hint(const FolderScan& scan) const {
    return fmt::format(R"({} is not read; for that, use FileList("{}{}"))", scan.metadata_file(),
                       files_.root(), scan.metadata_file());
  }

  std::string caption(int64_t index) const { return captions_ ? captions_->read(index) : ""; }

  void warn(const std::string& message) {
    warnings_.push_back(fmt::format("{} {}: {}", type_, files_.root(), message));
  }

  int64_t label(int64_t index) const {
    return std::ranges::upper_bound(class_ends_, index) - class_ends_.begin();
  }

  Sample sample(Field file, int64_t index, std::string_view text) const {
    Sample sample;
    sample.set(media_type_.field, std::move(file));
    if (options_.labeled) sample.set("label", {Kind::kArray, Array::scalar(label(index))});
    if (captions_) sample.set("text", {Kind::kText, Array::from_bytes(text)});
    return sample;
  }

  std::string type_;
  const MediaType& media_type_;
  ImageFolderOptions options_;
  SampleFiles files_;
  std::unique_ptr<Captions> captions_;
  std::vector<std::string> classes_;
  std::vector<int64_t> class_ends_;
  std::vector<std::string> warnings_;
  int64_t ignored_ = 0;
  uint64_t fingerprint_ = 0;
};

template <auto kOpen>
SourcePtr class_folders_from_spec(const Args& spec) {
  spec.allow({"type", "root", "classes", "labeled", "skip_unsupported", "captions"});
  ImageFolderOptions options;
  // A stored spec describes a source that has been opened, and so does not need the check.
  options.skip_unsupported = !spec.has("skip_unsupported") || spec.boolean("skip_unsupported");
  if (spec.has("classes")) options.classes = spec.texts("classes");
  if (spec["captions"].is_bool()) {
    if (spec.boolean("captions")) options.captions = {".txt", ".caption"};
  } else if (spec.has("captions")) {
    options.captions = spec.texts("captions");
  }
  // Captioned files seldom lie in class folders.
  options.labeled =
      spec.has("labeled") ? spec.boolean("labeled") : options.captions.empty() || options.classes;
  return kOpen(spec.text("root"), options);
}

const SourceRegistration kImageFolder("ImageFolder", class_folders_from_spec<image_folder>);
const SourceRegistration kAudioFolder("AudioFolder", class_folders_from_spec<audio_folder>);

}  // namespace

SourcePtr image_folder(const std::string& root, const ImageFolderOptions& options) {
  return std::make_shared<ClassFolders>("ImageFolder", kImageFiles, root, options);
}

SourcePtr audio_folder(const std::string& root, const AudioFolderOptions& options) {
  return std::make_shared<ClassFolders>("AudioFolder", kAudioFiles, root, options);
}

}  // namespace feedline
