#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sources/records/tar.h"

namespace feedline {

using Extensions = std::vector<std::string>;

/// Which members the samples of one tar file have.
struct TarSummary {
  struct Group {
    Extensions extensions;  ///< Sorted, and each once.
    int64_t samples = 0;
  };

  /// The samples, grouped by their extensions, in the order of appearance. Groups past a limit are
  /// left out.
  std::vector<Group> groups;
  /// The links that are named like a sample's members: one example for each extension.
  std::map<std::string, std::string> links;
  /// A hash of all keys without their folders, which does not depend on their order.
  uint64_t stems = 0;
  /// A hash of each member's header and first bytes, where labels and captions lie.
  uint64_t member_starts = 0;
  /// Two members that have one key but lie apart, if any do.
  std::vector<std::string> split_key;
  /// Two members such as "images/a.jpg" and "masks/a.png", if nearly all samples pair up so.
  std::vector<std::string> split_by_folders;

  std::string serialize() const;
  static TarSummary deserialize(std::string_view bytes);
};

/// Returns whether the lists have no extension in common. `others` must be sorted.
bool are_disjoint(const Extensions& some, const Extensions& others);

/// Builds a `TarSummary` while a file is scanned.
class TarSummarizer {
 public:
  /// `offset` is that of the sample's first member.
  void add_sample(std::string_view key, int64_t offset, Extensions extensions);
  void add_link(const std::string& extension, const std::string& name);
  void add_member_start(std::string_view bytes);
  TarSummary finish(ByteReader& file);

 private:
  struct Entry {
    uint64_t key;
    uint64_t stem;
    int64_t offset;
    uint32_t group;
    bool is_in_annotation_folder;
  };

  bool complete_each_other(const Entry& a, const Entry& b) const;
  void find_split_key(ByteReader& file);
  void find_split_folders(ByteReader& file);

  TarSummary summary_;
  std::map<Extensions, uint32_t> group_of_;
  size_t extension_bytes_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace feedline
