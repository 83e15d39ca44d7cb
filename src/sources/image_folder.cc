#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/fail.h"
#include "core/file.h"
#include "sources/fields.h"
#include "sources/folder_scan.h"
#include "sources/registry.h"
#include "sources/text.h"

namespace feedline {
namespace {

// Images that the user may well expect to be read.
constexpr std::array<std::string_view, 5> kUnsupported{"avif", "heic", "heif", "jp2", "jxl"};

class ImageFolder final : public Source {
 public:
  ImageFolder(const std::string& root, ImageFolderOptions options) : options_(std::move(options)) {
    FolderScan scan("ImageFolder", root, kImageExtensions);
    root_ = scan.root();
    if (options_.labeled) {
      collect_classes(scan);
    } else if (options_.classes) {
      throw ConfigError("ImageFolder: classes has no meaning with labeled=False; drop one");
    } else {
      scan.collect("", paths_);
    }
    for (const auto& [extension, count] : scan.other_extensions()) {
      if (std::ranges::find(kUnsupported, extension) != kUnsupported.end()) {
        warn(fmt::format("the format is not supported, so .{1} files are ignored: {0}", count,
                         extension));
      }
    }
    if (paths_.size() == 0) refuse_empty(scan);
    paths_.shrink();
    ignored_ += scan.ignored();
    fingerprint_ = hash(class_ends_, paths_.fingerprint());
  }

  int64_t size() const override { return paths_.size(); }

  Sample read(int64_t index) const override { return sample(read_file(name(index)), index); }

  std::string name(int64_t index) const override { return root_ + std::string(paths_[index]); }

  std::vector<std::string> classes() const override { return classes_; }

  Value cell(std::string_view column, int64_t index) const override {
    if (column == "label" && options_.labeled) return label(index);
    if (column == "path") return name(index);
    if (column == "size") return stored_size(name(index));
    fail<ConfigError>("ImageFolder: there is no column \"{}\"; choose from {}path, size", column,
                      options_.labeled ? "label, " : "");
  }

  uint64_t fingerprint() const override { return fingerprint_; }

  std::optional<Sample> outline() const override { return sample(Array::from_bytes(""), 0); }

  Value spec() const override {
    Dict spec{{"type", "ImageFolder"}, {"root", root_}};
    if (options_.classes) spec.emplace_back("classes", to_list(classes_));
    if (!options_.labeled) spec.emplace_back("labeled", false);
    return spec;
  }

  std::vector<std::string> warnings() const override { return warnings_; }

  int64_t ignored() const override { return ignored_; }

 private:
  void collect_classes(FolderScan& scan) {
    const std::vector<std::string> folders = scan.top_folders();
    classes_ = options_.classes.value_or(folders);
    std::set<std::string> listed;
    std::vector<std::string> empty;
    for (const std::string& name : classes_) {
      if (!listed.insert(name).second) {
        fail<ConfigError>("ImageFolder: classes has \"{}\" twice; list each once", name);
      }
      const int64_t before = paths_.size();
      if (std::ranges::binary_search(folders, name)) scan.collect(name, paths_);
      if (paths_.size() == before) empty.push_back(name);
      class_ends_.push_back(paths_.size());
    }

    std::vector<std::string> unlisted;
    std::ranges::set_difference(folders, listed, std::back_inserter(unlisted));
    ignored_ += std::ssize(unlisted);
    if (!empty.empty()) {
      warn(
          fmt::format("these classes have no images, but keep their labels: {}", first_few(empty)));
    }
    if (!unlisted.empty()) {
      warn(
          fmt::format("these folders are not in classes and are ignored: {}", first_few(unlisted)));
    }
    if (scan.loose_files() > 0) {
      warn(fmt::format("images outside any class folder are ignored: {}", scan.loose_files()));
    }
  }

  [[noreturn]] void refuse_empty(const FolderScan& scan) const {
    if (scan.loose_files() > 0) {
      fail<ConfigError>(
          "ImageFolder: the images in {} are not in class folders; give the folder above it, or "
          "pass labeled=False",
          root_);
    }
    fail<ConfigError>("ImageFolder: found no images in {}{}; the extensions are {}", root_,
                      options_.classes ? " for the classes given" : "",
                      fmt::join(kImageExtensions, ", "));
  }

  void warn(const std::string& message) {
    warnings_.push_back(fmt::format("ImageFolder {}: {}", root_, message));
  }

  int64_t label(int64_t index) const {
    return std::ranges::upper_bound(class_ends_, index) - class_ends_.begin();
  }

  Sample sample(Array bytes, int64_t index) const {
    Sample sample;
    sample.set("image", {Kind::kBytes, std::move(bytes)});
    if (options_.labeled) sample.set("label", {Kind::kArray, Array::scalar(label(index))});
    return sample;
  }

  ImageFolderOptions options_;
  std::string root_;
  PathTable paths_;
  std::vector<std::string> classes_;
  std::vector<int64_t> class_ends_;
  std::vector<std::string> warnings_;
  int64_t ignored_ = 0;
  uint64_t fingerprint_ = 0;
};

SourcePtr open(const Args& spec) {
  spec.allow({"type", "root", "classes", "labeled"});
  ImageFolderOptions options;
  if (spec.has("classes")) options.classes = spec.texts("classes");
  if (spec.has("labeled")) options.labeled = spec.boolean("labeled");
  return image_folder(spec.text("root"), options);
}

const SourceRegistration kRegistration("ImageFolder", open);

}  // namespace

SourcePtr image_folder(const std::string& root, const ImageFolderOptions& options) {
  return std::make_shared<ImageFolder>(root, options);
}

}  // namespace feedline
