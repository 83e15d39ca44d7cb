#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "io/file.h"
#include "store/index_record.h"

namespace feedline {

/// The name of the index file in a dataset's folder. Patterns and folder scans skip hidden files.
inline constexpr std::string_view kIndexFileName = ".feedline-index";

enum class Retries : uint8_t { kNone, kAsUsual };

/// Opens a file that may be missing, with one lookup. Throws Error if its storage fails.
std::optional<InputFile> open_if_present(const std::string& path,
                                         Retries retries = Retries::kAsUsual);

/// Thrown for a file whose content is at fault, as opposed to its storage.
class UnusableIndexFile : public Error {
 public:
  using Error::Error;
};

/// A file of index entries, which is written once and read on any machine. It has a header, then
/// the records, and then a hash table of their offsets.
///
/// The table finds an entry in two reads, so nothing is kept in memory. The records lie in blocks
/// of one size, and none crosses into the next block, so the file can also be read block by block
/// without the table. Each record is checked when it is read. Any thread may use this class.
class IndexFile {
 public:
  struct Header {
    static constexpr std::array<char, 8> kMagic{'F', 'L', 'I', 'N', 'D', 'E', 'X', '\n'};

    // These two have the same place in every version.
    std::array<char, 8> magic = kMagic;
    uint32_t version = kIndexVersion;
    uint32_t block_bytes = 0;
    uint64_t record_bytes = 0;
    uint64_t entries = 0;
    /// How many slots a search may start at. The table has `kProbedSlots` more.
    uint64_t home_slots = 0;
    /// A hash of the records, in their order.
    uint64_t content_hash = 0;
    uint64_t checksum = 0;

    uint64_t expected_checksum() const;
  };

  static constexpr uint32_t kLargestBlock = 8 << 20;
  /// An entry's slot is one of this many, from its home slot on.
  static constexpr size_t kProbedSlots = 32;
  /// A slot holds a record's offset in these bits, and a tag above them. A free slot is 0.
  static constexpr uint64_t kOffsetMask = (uint64_t{1} << 44) - 1;
  static uint64_t hash_of(const IndexKey& key);
  /// Rises with the hash, so that sorted hashes fill the table from its start to its end.
  static uint64_t home_slot(uint64_t hash, uint64_t home_slots);
  static uint64_t tag_of(uint64_t hash) { return hash * (kOffsetMask + 1); }

  /// Reads the header. Throws UnusableIndexFile, or Error if it cannot be read.
  explicit IndexFile(InputFile file);

  int64_t entries() const { return static_cast<int64_t>(header_.entries); }
  int64_t blocks() const;
  int64_t bytes() const { return file_.size; }
  /// Returns a hash that changes when the file is written again.
  uint64_t stamp() const;

  /// Looks up `key` and fills `entry`, whose size the caller knows. Returns whether it was found.
  /// It finds nothing in a remote file.
  bool find(const IndexKey& key, std::span<uint8_t> entry) const;

  using Visitor = std::function<void(const IndexKey& key, std::span<const uint8_t> entry)>;
  /// Reads a block in one request, and visits its undamaged entries. Throws Error if it cannot.
  void read_block(int64_t number, const Visitor& visit) const;

 private:
  InputFile file_;
  Header header_;
};

}  // namespace feedline
