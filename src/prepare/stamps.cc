#include "prepare/stamps.h"

#include <algorithm>
#include <filesystem>

#include "core/hash.h"
#include "io/file.h"
#include "io/remote_storage.h"
#include "pipeline/source_identity.h"
#include "sources/arrays.h"

namespace feedline {
namespace {

namespace fs = std::filesystem;

// Leaves `stamp` alone unless `path` is a file.
bool add_file(const std::string& path, uint64_t& stamp) {
  if (!path.starts_with('/') || !is_file(path)) return false;
  stamp = mix_bits(mix_bits(stamp) + file_stamp({path}).value_or(0));
  return true;
}

}  // namespace

Stamps::Stamps(const Source& source) : source_(source) {
  try {
    const Value spec = source.spec();
    shared_ = hash(spec.to_json());
    add_files(spec);
  } catch (const ConfigError&) {
    for (const Source* leaf : leaves_of(source)) {
      if (const UserDataset* dataset = as_user_dataset(*leaf)) {
        versions_.push_back(dataset->facts().version);
      }
    }
  }
}

void Stamps::add_files(const Value& spec) {
  if (spec.is_string()) {
    add_file(spec.as_string(), shared_);
    has_url_ |= is_url(spec.as_string());
  }
  if (spec.is_list()) {
    for (const Value& item : spec.as_list()) add_files(item);
  }
  if (!spec.is_dict()) return;
  has_table_ |= spec.find("table") != nullptr || spec.find("annotations") != nullptr;
  for (const auto& [key, value] : spec.as_dict()) {
    add_files(value);
    // Elsewhere in a spec, the same keys may be the names of fields.
    if (key != "type" || !value.is_string() || !value.as_string().ends_with("Folder")) continue;
    if (!spec.find("root")) continue;
    has_captions_ |= spec.find("captions") != nullptr;
    if (!spec.find("labeled") || spec["labeled"].as_bool()) {
      class_roots_.push_back(spec["root"].as_string());
    }
  }
}

uint64_t Stamps::of(int64_t index) const {
  const auto [leaf, within] = locate_leaf(source_, index);
  // Writing to a memory map need not change its file's times.
  if (is_arrays(*leaf) && !leaf->stamp(within)) return 0;
  if (shared_ == 0) {
    const bool is_stamped = as_user_dataset(*leaf) != nullptr && has_stamps(*leaf);
    return is_stamped ? leaf->stamp(within).value_or(0) : 0;
  }
  uint64_t stamp = shared_;
  std::string name = source_.name(index);
  const auto with_own_stamp = [&] {
    const std::optional<uint64_t> own = source_.stamp(index);
    return own ? mix_bits(stamp + *own) : 0;
  };
  if (has_url_ || is_url(name) || has_captions_) return with_own_stamp();
  // A sample of several files is called "/a and /b". A record's file is in the spec.
  constexpr std::string_view kAnd = " and /";
  while (!add_file(name, stamp)) {
    // A table's row may stand for a part of a file, and is then called "/a from 2 s".
    if (name.find(kAnd) == std::string::npos) return has_table_ ? with_own_stamp() : stamp;
    add_file(name.substr(0, name.find(kAnd)), stamp);
    name.erase(0, name.find(kAnd) + kAnd.size() - 1);
  }
  return stamp;
}

bool Stamps::lists(const std::string& path) const {
  return std::ranges::any_of(class_roots_, [&](const std::string& root) {
    std::error_code error;
    const fs::path outer = fs::canonical(root, error);
    const fs::path inner = fs::weakly_canonical(path, error);
    return !outer.empty() && std::ranges::mismatch(outer, inner).in1 == outer.end();
  });
}

}  // namespace feedline
