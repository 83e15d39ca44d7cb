#include <algorithm>

#include "codecs/image/image.h"
#include "core/fail.h"
#include "core/field_names.h"
#include "core/text.h"
#include "io/file.h"
#include "sources/fields.h"
#include "sources/folders/folder_scan.h"
#include "sources/registry.h"

namespace feedline {
namespace {

struct Folder {
  SampleFiles files;
  const MediaType* media_type = &kImageFiles;
};

// A file, with the stem that it is matched by.
struct Entry {
  std::string_view stem;
  std::string_view path;
  int64_t number = 0;  // The file's index in its folder.

  auto operator<=>(const Entry&) const = default;
};

// Returns nothing if the name lacks the suffix, which may stand before the extension or include it.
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
  for (int64_t i = 0; i < folder.files.size(); ++i) {
    const std::string_view path = folder.files.names()[i];
    if (const auto stem = stem_of(path, suffix)) entries.push_back({*stem, path, i});
  }
  if (entries.empty()) {
    fail<ConfigError>(
        "PairedFolders: found no images in {}{}, and no audio; the extensions are {}, {}",
        folder.files.root(), suffix.empty() ? "" : fmt::format(" with the suffix \"{}\"", suffix),
        fmt::join(kImageFiles.extensions(), ", "), fmt::join(kAudioFiles.extensions(), ", "));
  }
  std::ranges::sort(entries);
  const auto twice = std::ranges::adjacent_find(entries, {}, &Entry::stem);
  if (twice != entries.end()) {
    fail<ConfigError>(
        "PairedFolders: {} and {} in {} have one stem; remove one, or choose with suffixes=",
        twice->path, twice[1].path, folder.files.root());
  }
  return entries;
}

class PairedFolders final : public Source {
 public:
  PairedFolders(const Named<std::string>& roots, PairedFoldersOptions options)
      : options_(std::move(options)) {
    Named<Folder> found;
    for (const auto& [field, root] : roots) found.set(field, scan(field, root));
    Named<std::vector<Entry>> entries;
    for (const auto& [field, folder] : found) {
      const std::string* suffix = options_.suffixes.find(field);
      entries.set(field, sorted_entries(folder, suffix != nullptr ? *suffix : ""));
    }
    for (const auto& [field, folder] : found) keep_matched(field, folder, entries);
    for (const auto& [field, folder] : found) ignored_ += folder.files.size() - size();
    for (const auto& [field, folder] : folders_) {
      if (folder.media_type != &kImageFiles) continue;
      const bool is_mask = NameWords(field).suggests_classes();
      has_masks_ |= is_mask;
      if (!is_mask && (image_field_.empty() || field == "image")) image_field_ = field;
    }
  }

  int64_t size() const override { return folders_.begin()->second.files.size(); }

  Sample read(int64_t index) const override {
    Sample sample;
    Named<ImageHeader> headers;
    for (const auto& [field, folder] : folders_) {
      try {
        const Array bytes = read_file(folder.files.path(index));
        if (folder.media_type == &kImageFiles) headers.set(field, read_image_header(bytes.bytes()));
        sample.set(field, file_field(field, bytes));
      } catch (const DataError& error) {
        fail<DataError>("\"{}\": {}", field, error.reason());
      }
    }
    const ImageHeader* image = headers.find(image_field_);
    if (image == nullptr) return sample;
    // Other fields may differ, as the two images of a super-resolution pair do.
    if (const ImageHeader* mask = headers.find("mask")) {
      const bool as_stored = options_.annotated_as_stored;
      check_annotated_size(as_stored ? as_in_file(*image) : *image, options_.annotated_upright,
                           (as_stored ? as_in_file(*mask) : *mask).size, "the mask is");
    }
    if (has_masks_ && !options_.annotated_upright && !options_.annotated_as_stored) {
      check_orientation_shows(as_in_file(*image));
    }
    return sample;
  }

  // A later step cannot tell which of the files is at fault, so all are named.
  std::string name(int64_t index) const override {
    std::vector<std::string> paths;
    for (const auto& [field, folder] : folders_) paths.push_back(folder.files.path(index));
    return fmt::to_string(fmt::join(paths, " and "));
  }

  Value cell(std::string_view column, int64_t index) const override {
    const Folder& first = folders_.begin()->second;
    if (column == "path") return first.files.path(index);
    if (first.media_type->has_column(column))
      return first.media_type->cell(column, first.files[index]);
    std::string known = fmt::format("path, {}", fmt::join(first.media_type->columns, ", "));
    for (const auto& [field, folder] : folders_) {
      if (column == field + ".path") return folder.files.path(index);
      known += fmt::format(", {}.path", field);
    }
    fail<ConfigError>("PairedFolders: there is no column \"{}\"; choose from {}", column, known);
  }

  uint64_t fingerprint() const override {
    uint64_t sum = 0;
    for (const auto& [field, folder] : folders_)
      sum += hash(field, folder.files.names().fingerprint());
    return sum;
  }

  std::optional<uint64_t> stamp(int64_t index) const override {
    std::optional<uint64_t> stamp = options_.annotated_upright     ? 1
                                    : options_.annotated_as_stored ? 2
                                                                   : 0;
    for (const auto& [field, folder] : folders_) {
      if (stamp) stamp = folder.files.stamp(index, hash(field, *stamp));
    }
    return stamp;
  }

  bool reads_storage() const override { return true; }

  std::optional<Sample> outline() const override {
    Sample sample;
    for (const auto& [field, folder] : folders_)
      sample.set(field, file_field(field, Array::from_bytes("")));
    return sample;
  }

  Value spec() const override {
    Dict roots;
    for (const auto& [field, folder] : folders_) roots.emplace_back(field, folder.files.root());
    Dict spec{{"type", "PairedFolders"}, {"folders", roots}};
    const Dict suffixes(options_.suffixes.begin(), options_.suffixes.end());
    if (!suffixes.empty()) spec.emplace_back("suffixes", suffixes);
    if (options_.annotated_upright || options_.annotated_as_stored) {
      spec.emplace_back("annotated_upright", options_.annotated_upright);
    }
    return spec;
  }

  std::vector<std::string> warnings() const override { return warnings_; }

  int64_t ignored() const override { return ignored_; }

  std::string index_folder() const override { return folders_.begin()->second.files.root(); }

 private:
  Field file_field(std::string_view name, Array bytes) const {
    return {.kind = Kind::kBytes,
            .array = std::move(bytes),
            .annotated_upright = options_.annotated_upright && name == image_field_,
            .annotated_as_stored = options_.annotated_as_stored && name == image_field_};
  }

  // A folder holds images, unless it has none or is called "audio".
  Folder scan(const std::string& field, const std::string& root) {
    const FolderScan listed("PairedFolders", root, {});
    for (const MediaType* media_type : {&kImageFiles, &kAudioFiles}) {
      if (media_type == &kImageFiles && field == kAudioFiles.field) continue;
      FolderScan search(listed, media_type->extensions());
      Folder folder{SampleFiles(search.root()), media_type};
      search.collect("", folder.files);
      if (folder.files.size() == 0 && media_type == &kImageFiles) continue;
      ignored_ += search.ignored();
      return folder;
    }
    return {SampleFiles()};
  }

  void keep_matched(const std::string& field, const Folder& folder,
                    const Named<std::vector<Entry>>& entries) {
    Folder kept{SampleFiles(folder.files.root()), folder.media_type};
    std::vector<std::string> unmatched;
    for (const Entry& entry : entries[field]) {
      const auto has_it = [&](const auto& other) {
        return std::ranges::binary_search(other.second, entry.stem, {}, &Entry::stem);
      };
      if (std::ranges::all_of(entries, has_it)) {
        kept.files.add("", entry.path, folder.files[entry.number].listed);
      } else {
        unmatched.emplace_back(entry.path);
      }
    }
    if (kept.files.size() == 0) {
      std::vector<std::string> examples;
      for (const auto& [name, files] : entries) examples.emplace_back(files.front().path);
      fail<ConfigError>(
          "PairedFolders: no stem is in every folder; their first files are {}. If the names end "
          "differently, say how, as in suffixes={{\"mask\": \"_mask\"}}",
          first_few(examples));
    }
    if (!unmatched.empty()) {
      warnings_.push_back(
          fmt::format("PairedFolders {}: these files have no partner and are ignored: {}",
                      folder.files.root(), first_few(unmatched)));
    }
    kept.files.shrink();
    folders_.set(field, std::move(kept));
  }

  PairedFoldersOptions options_;
  Named<Folder> folders_;
  std::string image_field_;  // The field that masks belong to.
  bool has_masks_ = false;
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

SourcePtr paired_folders_from_spec(const Args& spec) {
  spec.allow({"type", "folders", "suffixes", "annotated_upright"});
  PairedFoldersOptions options;
  if (spec.has("suffixes")) options.suffixes = texts_by_field(spec, "suffixes");
  if (spec.has("annotated_upright")) {
    options.annotated_upright = spec.boolean("annotated_upright");
    options.annotated_as_stored = !options.annotated_upright;
  }
  return paired_folders(texts_by_field(spec, "folders"), options);
}

const SourceRegistration kRegistration("PairedFolders", paired_folders_from_spec);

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
