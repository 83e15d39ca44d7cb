#include "sources/records/tar_fields.h"

#include <array>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "sources/fields.h"
#include "sources/records/implied_extensions.h"

namespace feedline {
namespace {

constexpr size_t kMaxOptionalFields = 100;

// Returns the media type of `extension` if no other extension among `all` is of that type, and the
// type's field name is free. Otherwise it returns null.
const MediaType* sole_media_type(const std::string& extension, const Extensions& all) {
  for (const MediaType* media_type : {&kImageFiles, &kAudioFiles}) {
    const auto is_its = [&](const std::string& other) { return media_type->has_extension(other); };
    if (is_its(extension) && std::ranges::count_if(all, is_its) == 1 &&
        !is_one_of(media_type->field, all)) {
      return media_type;
    }
  }
  return nullptr;
}

// Returns the name and the field for one of a sample's members.
std::pair<std::string, TarField> field_for(const std::string& extension, const Extensions& all) {
  if (const MediaType* media_type = sole_media_type(extension, all)) {
    Extensions any{extension};
    add_all_extensions(*media_type, any);
    return {std::string(media_type->field), {std::move(any)}};
  }
  const bool is_label = extension == "cls" && !is_one_of("label", all);
  return {is_label ? "label" : field_name(extension), {{extension}}};
}

// Samples that differ only in the format of their one image or clip are of one kind.
std::vector<TarSummary::Group> by_kind(const std::vector<TarSummary::Group>& groups) {
  std::vector<TarSummary::Group> kinds;
  std::map<std::set<std::string>, size_t> places;
  for (const auto& [extensions, samples] : groups) {
    std::set<std::string> names;
    for (const std::string& one : extensions) names.insert(field_for(one, extensions).first);
    const auto [place, is_new] = places.emplace(std::move(names), kinds.size());
    if (is_new) kinds.push_back({extensions});
    kinds[place->second].samples += samples;
  }
  return kinds;
}

// Tells a sample's usual members from a link such as "latest.log", which belongs to no sample.
bool is_usual_member(std::string_view extension) {
  constexpr std::array<std::string_view, 4> kOthers{"cls", "json", "txt", "npy"};
  const std::string_view last = extension.substr(extension.rfind('.') + 1);
  return kImageFiles.has_extension(last) || kAudioFiles.has_extension(last) ||
         is_one_of(last, kOthers);
}

bool has_member_for(const TarSummary::Group& group, const TarField& field) {
  return !are_disjoint(field.extensions, group.extensions);
}

}  // namespace

void TarSurvey::add(const std::string& path, const ShardTable& table) {
  shards_.emplace_back(path, TarSummary::deserialize(table.notes));
  for (const auto& [extensions, samples] : shards_.back().second.groups) {
    const auto [place, is_new] = group_of_.emplace(extensions, groups_.size());
    if (is_new) groups_.push_back({extensions});
    groups_[place->second].samples += samples;
  }
}

Named<TarField> TarSurvey::infer_fields() const {
  refuse_split_keys();
  refuse_split_samples();
  for (const auto& [path, summary] : shards_) {
    for (const auto& [extension, link] : summary.links) {
      if (is_usual_member(extension)) refuse_link(path, link);
    }
  }
  const TarSummary::Group usual =
      std::ranges::max(by_kind(groups_), {}, &TarSummary::Group::samples);
  Named<TarField> fields;
  std::set<std::string> taken;
  for (const std::string& extension : usual.extensions) {
    auto [name, field] = field_for(extension, usual.extensions);
    taken.insert(field.extensions.begin(), field.extensions.end());
    fields.set(name, std::move(field));
  }

  std::map<std::string, TarField> optional;
  int64_t strays = 0;
  const Extensions* stray = nullptr;
  for (const TarSummary::Group& group : groups_) {
    const auto is_there = [&](const auto& entry) { return has_member_for(group, entry.second); };
    if (std::ranges::none_of(fields, is_there)) {
      strays += group.samples;
      stray = &group.extensions;
    }
    if (!std::ranges::all_of(fields, is_there)) continue;  // Reading such a sample is an error.
    for (const std::string& extension : group.extensions) {
      if (!taken.contains(extension)) optional.insert(field_for(extension, group.extensions));
    }
  }
  if (stray != nullptr && strays > 1 && 2 * strays >= usual.samples) {
    fail<ConfigError>(
        "WebDataset: {} samples have the members {}, but {} have none of them, only such as {}. A "
        "sample's members must be neighbours in one shard, with one key; pack them so, or see "
        "last_dot= and fields=",
        usual.samples, first_few(usual.extensions), strays, first_few(*stray));
  }
  if (optional.size() > kMaxOptionalFields) {
    fail<ConfigError>(
        "WebDataset: the samples have over {} different members, such as \"{}\"; name those that "
        "you want in fields=, or see last_dot=",
        kMaxOptionalFields, excerpt(optional.begin()->first));
  }
  for (auto& [name, field] : optional) {
    field.is_optional = true;
    if (fields.find(name) == nullptr) fields.set(name, std::move(field));
  }
  return fields;
}

void TarSurvey::refuse_split_keys() const {
  for (const auto& [path, summary] : shards_) {
    if (summary.split_key.empty()) continue;
    fail<DataError>(
        R"({}: "{}" and "{}" have one key, but other samples lie between them. A sample's members )"
        "must be neighbours; pack the files again in order, as tar --sort=name does, or pass "
        "fields= if each is a sample of its own",
        path, summary.split_key.front(), summary.split_key.back());
  }
}

void TarSurvey::refuse_split_samples() const {
  constexpr std::string_view kRemedy =
      "A sample's members must be neighbours in one shard, with one key, as in a.jpg and "
      "a.mask.png; pack them so, or pass fields= if each is a sample of its own";
  std::map<uint64_t, const std::pair<std::string, TarSummary>*> by_stems;
  for (const auto& shard : shards_) {
    const auto& [path, summary] = shard;
    if (const auto& pair = summary.split_by_folders; !pair.empty()) {
      fail<ConfigError>(R"(WebDataset: in {}, "{}" and "{}" seem to be of one sample. {})", path,
                        pair.front(), pair.back(), kRemedy);
    }
    if (summary.groups.size() != 1 || summary.groups[0].samples < 2) continue;
    const auto& [other_path, other] = *by_stems.emplace(summary.stems, &shard).first->second;
    if (are_disjoint(summary.groups[0].extensions, other.groups[0].extensions)) {
      fail<ConfigError>("WebDataset: {} has the {} and {} has the {} of the same keys. {}",
                        other_path, first_few(other.groups[0].extensions), path,
                        first_few(summary.groups[0].extensions), kRemedy);
    }
  }
}

void TarSurvey::check_fields(const Named<TarField>& fields) const {
  std::vector<std::string> needed;
  bool each_is_somewhere = true;
  for (const auto& entry : fields) {
    const TarField& field = entry.second;
    for (const auto& [path, summary] : shards_) {
      for (const auto& [extension, link] : summary.links) {
        if (is_one_of(extension, field.extensions)) refuse_link(path, link);
      }
    }
    if (field.is_optional) continue;
    needed.push_back(entry.first);
    const auto has_it = [&](const auto& group) { return has_member_for(group, field); };
    each_is_somewhere = each_is_somewhere && std::ranges::any_of(groups_, has_it);
  }
  const auto has_all = [&](const TarSummary::Group& group) {
    return std::ranges::all_of(
        needed, [&](const std::string& name) { return has_member_for(group, fields[name]); });
  };
  if (!std::ranges::all_of(groups_, has_all)) refuse_split_keys();
  if (each_is_somewhere && std::ranges::none_of(groups_, has_all)) {
    fail<ConfigError>(
        "WebDataset: no one sample has members for all of {}. A sample's members must be "
        "neighbours in one shard, with one key; pack them so, or see last_dot=",
        first_few(needed));
  }
}

void TarSurvey::refuse_link(const std::string& shard, const std::string& link) {
  fail<ConfigError>(
      "WebDataset: in {}, \"{}\" is a link, which has no content; pack it with tar --dereference "
      "--hard-dereference, or pass fields= without its extension",
      shard, link);
}

}  // namespace feedline
