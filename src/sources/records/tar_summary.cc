#include "sources/records/tar_summary.h"

#include <array>
#include <tuple>

#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "feedline/sample.h"

namespace feedline {
namespace {

// With dots in the keys, each sample may have extensions of its own.
constexpr size_t kMaxGroups = 1000;
constexpr size_t kMaxExtensionBytes = 1 << 20;

bool is_annotation_folder(std::string_view folder) {
  constexpr std::array<std::string_view, 7> kNames{
      "masks", "labels", "annotations", "segmentations", "segmentationclass", "gt", "gtfine"};
  return std::ranges::any_of(split_at(folder, "/"), [&](std::string_view name) {
    return is_one_of(lower_case(name), kNames);
  });
}

std::string name_at(ByteReader& file, int64_t offset) {
  return excerpt(read_tar_member(file, offset).value_or(TarMember()).name);
}

}  // namespace

bool are_disjoint(const Extensions& some, const Extensions& others) {
  return std::ranges::none_of(
      some, [&](const std::string& one) { return std::ranges::binary_search(others, one); });
}

// The form is a packed list of strings, in which each inner list follows its length.
std::string TarSummary::serialize() const {
  std::vector<std::string> items{std::to_string(stems), std::to_string(member_starts),
                                 std::to_string(split_key.size())};
  items.insert(items.end(), split_key.begin(), split_key.end());
  items.push_back(std::to_string(groups.size()));
  for (const Group& group : groups) {
    items.push_back(std::to_string(group.samples));
    items.push_back(fmt::format("{}", fmt::join(group.extensions, "/")));  // None holds a slash.
  }
  items.push_back(std::to_string(links.size()));
  for (const auto& [extension, name] : links) items.insert(items.end(), {extension, name});
  items.insert(items.end(), split_by_folders.begin(), split_by_folders.end());
  return std::string(as_text(pack_strings({items.begin(), items.end()})));
}

TarSummary TarSummary::deserialize(std::string_view bytes) {
  const Array packed = Array::from_bytes(bytes);
  const std::vector<std::string_view> items = unpack_strings(packed);
  auto item = items.begin();
  const auto text = [&] { return item == items.end() ? "" : *item++; };
  const auto number = [&] { return parse_number<uint64_t>(text()).value_or(0); };

  TarSummary summary;
  summary.stems = number();
  summary.member_starts = number();
  summary.split_key.resize(number());
  for (std::string& name : summary.split_key) name = text();
  summary.groups.resize(number());
  for (Group& group : summary.groups) {
    group.samples = static_cast<int64_t>(number());
    for (const std::string_view one : split_at(text(), "/")) group.extensions.emplace_back(one);
  }
  for (uint64_t count = number(); count > 0; --count) {
    const std::string extension(text());
    summary.links[extension] = text();
  }
  summary.split_by_folders.assign(item, items.end());
  return summary;
}

void TarSummarizer::add_sample(std::string_view key, int64_t offset, Extensions extensions) {
  std::ranges::sort(extensions);
  // Clang 14, which builds the fuzzers, cannot compile libstdc++'s ranges::unique.
  extensions.erase(std::unique(extensions.begin(), extensions.end()), extensions.end());
  auto known = group_of_.find(extensions);
  if (known == group_of_.end()) {
    if (group_of_.size() == kMaxGroups || extension_bytes_ > kMaxExtensionBytes) return;
    for (const std::string& extension : extensions) extension_bytes_ += extension.size();
    known = group_of_.emplace(extensions, group_of_.size()).first;
    summary_.groups.push_back({std::move(extensions)});
  }
  ++summary_.groups[known->second].samples;
  const size_t base = key.rfind('/') + 1;
  const uint64_t stem = hash(key.substr(base));
  summary_.stems += stem;
  const bool is_annotation = base > 0 && is_annotation_folder(key.substr(0, base));
  // Members that were added later are often named without the "./".
  if (key.starts_with("./")) key.remove_prefix(2);
  entries_.push_back({hash(key), stem, offset, known->second, is_annotation});
}

void TarSummarizer::add_link(const std::string& extension, const std::string& name) {
  if (summary_.links.size() < kMaxGroups) summary_.links.emplace(excerpt(extension), excerpt(name));
}

void TarSummarizer::add_member_start(std::string_view bytes) {
  summary_.member_starts = hash(bytes, summary_.member_starts);
}

TarSummary TarSummarizer::finish(ByteReader& file) {
  const auto is_annotation = [](const Entry& entry) { return entry.is_in_annotation_folder; };
  if (summary_.groups.size() > 1 || std::ranges::any_of(entries_, is_annotation)) {
    std::ranges::sort(entries_, {}, [](const Entry& entry) {
      return std::tuple(entry.stem, entry.key, entry.offset);
    });
    find_split_key(file);
    find_split_folders(file);
  }
  return std::move(summary_);
}

// A key may come twice with the same members, as when shards are concatenated.
bool TarSummarizer::complete_each_other(const Entry& a, const Entry& b) const {
  const Extensions& some = summary_.groups[a.group].extensions;
  const Extensions& others = summary_.groups[b.group].extensions;
  // With several members each, they are whole samples, and "masks" is the name of a class.
  const bool are_lone_files = some.size() == 1 || others.size() == 1;
  return (are_lone_files && a.is_in_annotation_folder != b.is_in_annotation_folder) ||
         are_disjoint(some, others);
}

void TarSummarizer::find_split_key(ByteReader& file) {
  const Entry* first = nullptr;
  for (size_t i = 0; i + 1 < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.key != entries_[i + 1].key || !complete_each_other(entry, entries_[i + 1])) continue;
    if (first == nullptr || entry.offset < first->offset) first = &entry;
  }
  if (first == nullptr) return;
  summary_.split_key = {name_at(file, first[0].offset), name_at(file, first[1].offset)};
}

void TarSummarizer::find_split_folders(ByteReader& file) {
  size_t paired = 0;
  int64_t paired_annotations = 0;
  const Entry* example = nullptr;
  for (size_t begin = 0, end = 0; begin < entries_.size(); begin = end) {
    bool all_complete = true;
    for (end = begin + 1; end < entries_.size() && entries_[end].stem == entries_[begin].stem;
         ++end) {
      all_complete = all_complete && complete_each_other(entries_[end - 1], entries_[end]);
    }
    if (end - begin == 1 || !all_complete) continue;
    paired += end - begin;
    paired_annotations += std::ranges::count_if(std::span(entries_).subspan(begin, end - begin),
                                                &Entry::is_in_annotation_folder);
    example = &entries_[begin];
  }
  // Class folders have stems in common too, and by chance some of those differ in their format.
  const auto annotations = std::ranges::count_if(entries_, &Entry::is_in_annotation_folder);
  const bool annotations_pair_up = annotations > 1 && 10 * paired_annotations >= 9 * annotations;
  if (example == nullptr || (10 * paired < 9 * entries_.size() && !annotations_pair_up)) return;
  summary_.split_by_folders = {name_at(file, example[0].offset), name_at(file, example[1].offset)};
}

}  // namespace feedline
