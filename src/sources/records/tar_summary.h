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

  /// The samples by their extensions, in the order of appearance. Past a limit, there are no more.
  std::vector<Group> groups;
  /// For each extension of links that are named as a sample's members are, the name of one.
  std::map<std::string, std::string> links;
  /// A hash of all keys without their folders, in any order.
  uint64_t stems = 0;
  /// A hash of each member's header and first bytes, where labels and captions lie.
  uint64_t member_starts = 0;
  /// Two members that have one key but lie apart, if any do.
  std::vector<std::string> parted_key;
  /// Two members such as "images/a.jpg" and "masks/a.png", if nearly all samples pair up so.
  std::vector<std::string> parted_by_folders;

  std::string serialize() const;
  static TarSummary deserialize(std::string_view bytes);
};

bool are_disjoint(const Extensions& some, const Extensions& others);

/// Takes the census while a file is scanned.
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
  void find_parted_key(ByteReader& file);
  void find_parted_folders(ByteReader& file);

  TarSummary summary_;
  std::map<Extensions, uint32_t> group_of_;
  size_t extension_bytes_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace feedline
