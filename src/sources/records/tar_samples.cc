#include "sources/records/tar_samples.h"

#include "core/fail.h"
#include "core/text.h"
#include "sources/records/tar_summary.h"

namespace feedline {
namespace {

constexpr size_t kMaxParts = 10'000;

// Returns where the key ends, or nothing if a file of this name belongs to no sample.
std::optional<size_t> find_dot(std::string_view name, bool last_dot) {
  const std::string_view top = name.substr(0, name.find('/'));
  const bool is_metadata = top.size() >= 4 && top.starts_with("__") && top.ends_with("__");
  const size_t base = name.rfind('/') + 1;
  const size_t first = name.find('.', base);
  // Hidden files include the "._a.jpg" that macOS adds for each "a.jpg".
  if (is_metadata || first == base || first == std::string_view::npos) {
    return std::nullopt;
  }
  return last_dot ? name.rfind('.') : first;
}

std::optional<size_t> find_dot(const TarMember& member, bool last_dot) {
  return member.type == TarMember::Type::kFile ? find_dot(member.name, last_dot) : std::nullopt;
}

std::string extension_after(const TarMember& member, size_t dot) {
  return lower_case(std::string_view(member.name).substr(dot + 1));
}

}  // namespace

std::vector<std::string> TarSample::extensions() const {
  std::vector<std::string> all;
  all.reserve(parts.size());
  for (const Part& part : parts) all.push_back(part.extension);
  return all;
}

ShardTable scan_tar_samples(ByteReader& file, bool last_dot) {
  ShardTable table;
  std::string key;
  TarSummarizer summary;
  Extensions extensions;
  int64_t start = 0;
  const auto count_sample = [&] {
    if (!extensions.empty()) summary.add_sample(key, start, std::exchange(extensions, {}));
  };
  int64_t offset = 0;
  int64_t end_of_samples = 0;
  while (const auto member = read_tar_member(file, offset)) {
    if (const auto dot = find_dot(*member, last_dot)) {
      if (member->name.compare(0, *dot, key) != 0) {
        count_sample();
        table.add(start = offset);
        key.assign(member->name, 0, *dot);
      }
      if (extensions.size() < kMaxParts) extensions.push_back(extension_after(*member, *dot));
      constexpr int64_t kBlock = 512;
      summary.add_member_start(
          file.view(member->offset - kBlock, kBlock + std::min(member->size, kBlock)));
      end_of_samples = member->end;
    } else if (member->type != TarMember::Type::kFolder) {
      ++table.ignored;
      const auto link_dot = find_dot(member->name, last_dot);
      if (member->type == TarMember::Type::kLink && link_dot) {
        summary.add_link(extension_after(*member, *link_dot), member->name);
      }
    }
    offset = member->end;
  }
  count_sample();
  check_tar_end(file, offset);
  table.add(end_of_samples);
  table.notes = summary.finish(file).serialize();
  return table;
}

TarSample read_tar_sample(ByteReader& file, int64_t begin, bool last_dot) {
  constexpr const char* kChanged = "the file has changed since it was scanned";
  TarSample sample;
  for (int64_t offset = begin; offset < file.end();) {
    const auto member = read_tar_member(file, offset);
    if (!member) throw DataError(kChanged);
    offset = member->end;
    const auto dot = find_dot(*member, last_dot);
    if (!dot) continue;
    if (sample.parts.empty()) sample.key.assign(member->name, 0, *dot);
    if (member->name.compare(0, *dot, sample.key) != 0) throw DataError(kChanged);
    if (sample.parts.size() == kMaxParts) {
      fail<DataError>("\"{}\" has over {} members; see last_dot=", excerpt(sample.key), kMaxParts);
    }
    sample.parts.push_back({extension_after(*member, *dot), member->offset, member->size});
  }
  if (sample.parts.empty()) throw DataError(kChanged);
  return sample;
}

}  // namespace feedline
