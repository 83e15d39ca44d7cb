#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/packing.h"
#include "feedline/value.h"
#include "io/file.h"
#include "sources/arrow/c_data.h"
#include "sources/arrow/cell.h"

namespace feedline::arrow {

/// One of Arrow's buffers.
struct Buffer {
  enum class Place : uint64_t {  // NOLINT(performance-enum-size): padding would be serialized
    kFile,
    kCopied,  ///< In the bytes that `RecordBatches::keep` has copied.
    kMemory,  ///< At an address.
    kMapped,  ///< At an address that may be in the map of a file, which could shrink.
  };

  int64_t start = 0;
  int64_t size = 0;
  Place place = Place::kFile;
};

/// One array of a record batch, without its children.
struct Node {
  int64_t length = 0;
  int64_t null_count = 0;
  int64_t offset = 0;
};

/// Where the leaf columns of some record batches lie, in a file or in memory, so that one row can
/// be read alone. It trusts none of the data. Any number of threads may use its const functions.
class RecordBatches {
 public:
  /// What `read` gives of a leaf of strings: all, or only which of them are null.
  enum class Strings : uint8_t { kWhole, kOnlyNulls };

  /// `layout` lists, for each leaf, the arrays from its column down to itself. Each is [type, node,
  /// first buffer, width], with nodes and buffers numbered depth first, as in the IPC format. The
  /// list is empty for a leaf that is not in these batches.
  explicit RecordBatches(const Value& layout = List());

  /// Appends a batch. Throws DataError if it lacks an array of the layout.
  void add(int64_t rows, std::span<const Node> nodes, std::span<const Buffer> buffers);
  /// Appends a batch whose memory must outlive this object.
  void add(const CArray& batch, Buffer::Place place);
  /// Appends rows that throw DataError with `cause` when they are read.
  void add_damaged(int64_t rows, std::string cause);
  /// Returns the buffers of the last batch that the leaves need.
  std::span<Buffer> last_buffers();
  /// Makes `buffer` refer to a copy of `bytes` in this object.
  void keep(Buffer& buffer, std::string_view bytes);
  void shrink();

  int64_t rows() const { return starts_.back(); }
  int64_t kept_bytes() const { return std::ssize(kept_); }
  bool has_leaves() const { return !levels_.empty(); }
  std::vector<std::string> damage() const;
  bool may_have_nulls(int64_t leaf) const;
  /// Returns whether `read` needs the file for this leaf.
  bool needs_file(int64_t leaf) const { return leaves_[leaf].needs_file; }
  /// Reads a cell. Throws DataError if it is damaged.
  Cell read(int64_t leaf, int64_t row, const InputFile* file,
            Strings strings = Strings::kWhole) const;

  /// Packs what the batches have added, none of which may lie at an address.
  void pack(Packer& packer) const;
  void unpack(Unpacker& unpacker);

 private:
  class Reader;
  enum class Type : uint8_t { kStruct, kList, kFixedList, kNumber, kString, kFixedString, kNull };

  /// One array on the way from a column to a leaf.
  struct Level {
    Type type;
    DType dtype;
    int64_t node;
    int64_t first_buffer;
    int64_t width;  ///< The size of an offset, or the fixed length.
  };
  struct Leaf {
    size_t first_level;
    size_t end_level;
    bool needs_file = false;
  };
  static constexpr size_t kBuffersOfLevel = 3;

  void add_rows(int64_t rows);
  void mark_leaves_that_need_file();

  std::vector<Level> levels_;
  std::vector<Leaf> leaves_;
  std::vector<int64_t> starts_{0};
  std::vector<Node> nodes_;      ///< One for each level of each batch.
  std::vector<Buffer> buffers_;  ///< `kBuffersOfLevel` for each node.
  std::string kept_;
  std::vector<std::pair<int64_t, std::string>> damage_;  ///< A batch's number, and the cause.
};

}  // namespace feedline::arrow
