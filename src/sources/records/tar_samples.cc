#include "sources/records/tar_samples.h"

#include <unordered_map>

#include "core/fail.h"
#include "core/hash.h"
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

/// Notices a sample whose members lie apart, as when all masks follow all images.
class SplitSampleCheck {
 public:
  void add(const std::string& key, const Extensions& extensions) {
    constexpr size_t kMostKeys = 1 << 18;
    uint64_t bits = 0;
    for (const std::string& extension : extensions) bits |= uint64_t{1} << (hash(extension) % 64);
    const auto known = extension_bits_.find(hash(key));
    if (known == extension_bits_.end()) {
      if (extension_bits_.size() < kMostKeys) extension_bits_.emplace(hash(key), bits);
    } else if ((known->second & bits) == 0) {
      fail<DataError>(
          R"("{}.{}" has the key of an earlier sample. A sample's members must be neighbours; pack )"
          "the files again in order, as tar --sort=name does, or pass fields= if each is a sample "
          "of its own",
          excerpt(key), excerpt(extensions.front()));
    }
  }

 private:
  std::unordered_map<uint64_t, uint64_t> extension_bits_;
};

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

void split_tar_samples(SequentialReader& file, int64_t offset, const TarSplitRules& rules,
                       const std::function<void(int64_t, std::string_view)>& take) {
  SplitSampleCheck splits;
  // The sample that is being read, which has no extensions until its first member is whole.
  std::string key;
  Extensions extensions;
  int64_t begin = offset;
  int64_t end = offset;
  const auto end_sample = [&] {
    const Extensions members = std::exchange(extensions, {});
    if (members.empty()) return;
    if (rules.refuses_split_samples) splits.add(key, members);
    take(begin, file.view(begin, end - begin));
    file.hold(std::nullopt);
  };
  try {
    while (true) {
      if (extensions.empty()) file.hold(offset);
      const std::optional<TarMember> member = read_tar_member(file, offset);
      if (!member) break;
      const std::optional<size_t> dot = find_dot(*member, rules.last_dot);
      if (dot && (extensions.empty() || member->name.compare(0, *dot, key) != 0)) {
        end_sample();
        file.hold(begin = offset);
        key.assign(member->name, 0, *dot);
      }
      // A large file that belongs to no sample is not kept in memory.
      constexpr int64_t kLargestGap = 1 << 24;
      if (!dot && member->end - end > kLargestGap) end_sample();
      if (!dot && extensions.empty()) {
        file.hold(std::nullopt);
      } else if (member->end - begin > kMaxFileBytes) {
        fail<DataError>("the sample at offset {} has {} bytes, over the limit of {}", begin,
                        member->end - begin, kMaxFileBytes);
      }
      if (file.view(member->end - 1, 1).empty()) refuse_cut_tar(file, offset);
      offset = member->end;
      if (!dot) continue;
      if (extensions.size() < kMaxParts) extensions.push_back(extension_after(*member, *dot));
      end = offset;
    }
  } catch (const DataError&) {
    if (rules.is_complete && rules.is_complete(extensions)) end_sample();
    throw;
  }
  end_sample();
  file.hold(std::nullopt);
  check_tar_end(file, offset);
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
