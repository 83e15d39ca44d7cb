#include <algorithm>

#include "codecs/image.h"
#include "core/fail.h"
#include "core/file.h"
#include "sources/fields.h"
#include "sources/folder_scan.h"
#include "sources/registry.h"
#include "sources/text.h"

namespace feedline {
namespace {

struct Folder {
  std::string root;
  PathTable paths;
};

// A file, by the stem that it is matched on.
struct Entry {
  std::string_view stem;
  std::string_view path;

  auto operator<=>(const Entry&) const = default;
};

// Nothing if the name lacks the suffix, which may stand before the extension or include it.
std::optional<std::string_view> stem_of(std::string_view path, std::string_view suffix) {
  const size_t dot = path.rfind('.');
  const bool is_whole = path.ends_with(suffix) && suffix.size() >= path.size() - dot;
  if (!is_whole) path = path.substr(0, dot);
  if (!path.ends_with(suffix)) return std::nullopt;
  return path.substr(0, path.size() - suffix.size());
}

// The entries are views of `folder`.
std::vector<Entry> sorted_entries(const Folder& folder, std::string_view suffix) {
  std::vector<Entry> entries;
  for (int64_t i = 0; i < folder.paths.size(); ++i) {
    if (const auto stem = stem_of(folder.paths[i], suffix))
      entries.push_back({*stem, folder.paths[i]});
  }
  if (entries.empty()) {
    fail<ConfigError>("PairedFolders: found no images in {}{}; the extensions are {}", folder.root,
                      suffix.empty() ? "" : fmt::format(" with the suffix \"{}\"", suffix),
                      fmt::join(kImageExtensions, ", "));
  }
  std::ranges::sort(entries);
  const auto twice = std::ranges::adjacent_find(entries, {}, &Entry::stem);
  if (twice != entries.end()) {
    fail<ConfigError>(
        "PairedFolders: {} and {} in {} have one stem; remove one, or choose with suffixes=",
        twice->path, twice[1].path, folder.root);
  }
  return entries;
}

class PairedFolders final : public Source {
 public:
  PairedFolders(const Named<std::string>& roots, PairedFoldersOptions options)
      : options_(std::move(options)) {
    Named<Folder> found;
    for (const auto& [field, root] : roots) {
      FolderScan scan("PairedFolders", root, kImageExtensions);
      found.set(field, {scan.root(), {}});
      scan.collect("", found[field].paths);
      ignored_ += scan.ignored();
    }
    Named<std::vector<Entry>> entries;
    for (const auto& [field, folder] : found) {
      const std::string* suffix = options_.suffixes.find(field);
      entries.set(field, sorted_entries(folder, suffix != nullptr ? *suffix : ""));
    }
    for (const auto& [field, folder] : found) keep_matched(field, folder.root, entries);
    for (const auto& [field, folder] : found) ignored_ += folder.paths.size() - size();
  }

  int64_t size() const override { return folders_.begin()->second.paths.size(); }

  Sample read(int64_t index) const override {
    Sample sample;
    Named<ImageHeader> headers;
    for (const auto& [field, folder] : folders_) {
      try {
        const Array bytes = read_file(path(folder, index));
        headers.set(field, read_image_header(bytes.bytes()));
        sample.set(field, file_field(field, bytes));
      } catch (const DataError& error) {
        fail<DataError>("\"{}\": {}", field, error.reason());
      }
    }
    // Other fields may differ, as the two images of a super-resolution pair do.
    const ImageHeader* image = headers.find("image");
    const ImageHeader* mask = headers.find("mask");
    if (image != nullptr && mask != nullptr) {
      check_annotated_size(*image, options_.annotated_upright, mask->size, "the mask is");
    }
    return sample;
  }

  // A later step cannot tell which of the files is at fault, so all are named.
  std::string name(int64_t index) const override {
    std::vector<std::string> paths;
    for (const auto& [field, folder] : folders_) paths.push_back(path(folder, index));
    return fmt::to_string(fmt::join(paths, " and "));
  }

  Value cell(std::string_view column, int64_t index) const override {
    const Folder& first = folders_.begin()->second;
    if (column == "path") return path(first, index);
    if (column == "size") return stored_size(path(first, index));
    std::string known = "path, size";
    for (const auto& [field, folder] : folders_) {
      if (column == field + ".path") return path(folder, index);
      known += fmt::format(", {}.path", field);
    }
    fail<ConfigError>("PairedFolders: there is no column \"{}\"; choose from {}", column, known);
  }

  uint64_t fingerprint() const override {
    uint64_t sum = 0;
    for (const auto& [field, folder] : folders_) sum += hash(field, folder.paths.fingerprint());
    return sum;
  }

  std::optional<Sample> outline() const override {
    Sample sample;
    for (const auto& [field, folder] : folders_)
      sample.set(field, file_field(field, Array::from_bytes("")));
    return sample;
  }

  Value spec() const override {
    Dict roots;
    for (const auto& [field, folder] : folders_) roots.emplace_back(field, folder.root);
    Dict spec{{"type", "PairedFolders"}, {"folders", roots}};
    const Dict suffixes(options_.suffixes.begin(), options_.suffixes.end());
    if (!suffixes.empty()) spec.emplace_back("suffixes", suffixes);
    if (options_.annotated_upright) spec.emplace_back("annotated_upright", true);
    return spec;
  }

  std::vector<std::string> warnings() const override { return warnings_; }

  int64_t ignored() const override { return ignored_; }

 private:
  Field file_field(std::string_view name, Array bytes) const {
    return {.kind = Kind::kBytes,
            .array = std::move(bytes),
            .annotated_upright = options_.annotated_upright && name == "image"};
  }

  static std::string path(const Folder& folder, int64_t index) {
    return folder.root + std::string(folder.paths[index]);
  }

  void keep_matched(const std::string& field, const std::string& root,
                    const Named<std::vector<Entry>>& entries) {
    Folder kept{root, {}};
    std::vector<std::string> unmatched;
    for (const Entry& entry : entries[field]) {
      const auto has_it = [&](const auto& other) {
        return std::ranges::binary_search(other.second, entry.stem, {}, &Entry::stem);
      };
      if (std::ranges::all_of(entries, has_it)) {
        kept.paths.add("", entry.path);
      } else {
        unmatched.emplace_back(entry.path);
      }
    }
    if (kept.paths.size() == 0) {
      std::vector<std::string> examples;
      for (const auto& [name, files] : entries) examples.emplace_back(files.front().path);
      fail<ConfigError>(
          "PairedFolders: no stem is in every folder; their first files are {}. If the names end "
          "differently, say how, as in suffixes={{\"mask\": \"_mask\"}}",
          first_few(examples));
    }
    if (!unmatched.empty()) {
      warnings_.push_back(
          fmt::format("PairedFolders {}: these files have no partner and are ignored: {}", root,
                      first_few(unmatched)));
    }
    kept.paths.shrink();
    folders_.set(field, std::move(kept));
  }

  PairedFoldersOptions options_;
  Named<Folder> folders_;
  std::vector<std::string> warnings_;
  int64_t ignored_ = 0;
};

Named<std::string> texts_by_field(const Args& spec, std::string_view key) {
  if (!spec[key].is_dict()) spec.reject(key, "a dict with a string for each field");
  const Args entries(spec.owner(), spec[key]);
  Named<std::string> texts;
  for (const auto& [field, value] : spec[key].as_dict()) texts.set(field, entries.text(field));
  return texts;
}

SourcePtr open(const Args& spec) {
  spec.allow({"type", "folders", "suffixes", "annotated_upright"});
  PairedFoldersOptions options;
  if (spec.has("suffixes")) options.suffixes = texts_by_field(spec, "suffixes");
  if (spec.has("annotated_upright")) options.annotated_upright = spec.boolean("annotated_upright");
  return paired_folders(texts_by_field(spec, "folders"), options);
}

const SourceRegistration kRegistration("PairedFolders", open);

}  // namespace

SourcePtr paired_folders(const Named<std::string>& folders, const PairedFoldersOptions& options) {
  if (folders.size() < 2) {
    fail<ConfigError>(
        R"(PairedFolders: give two folders or more, as in image="photos", mask="labels"; got {})",
        folders.names());
  }
  for (const auto& [field, suffix] : options.suffixes) {
    if (folders.find(field) != nullptr) continue;
    fail<ConfigError>("PairedFolders: suffixes names \"{}\", but the fields are {}", field,
                      folders.names());
  }
  return std::make_shared<PairedFolders>(folders, options);
}

}  // namespace feedline
