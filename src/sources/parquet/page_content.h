#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "sources/parquet/cell_location.h"
#include "sources/parquet/stored_page.h"

namespace feedline::parquet {

/// Reads the uncompressed bytes of a page front to back, in bounded memory, and tells where they
/// are stored. Its functions throw DamagedPage or UnsupportedPage.
class PageContent {
 public:
  /// Reads `size` bytes of content from where `stored` stands, which must outlive the result.
  static std::unique_ptr<PageContent> open(StoredPage& stored, Codec codec, int64_t size);
  PageContent(const PageContent&) = delete;
  PageContent& operator=(const PageContent&) = delete;
  virtual ~PageContent() = default;

  const PageHeader& page() const { return stored_.header(); }
  int64_t left() const { return left_; }
  /// Throws unless the page has `count` more bytes.
  void require(int64_t count) const;

  void read(char* out, int64_t count);
  void skip(int64_t count) { read(nullptr, count); }
  Array read_array(int64_t count);
  uint32_t read_uint32();
  uint64_t read_varint();
  /// Reads levels, indices or lengths, which must be few enough to keep in memory.
  std::string read_string(int64_t count);

  /// Notes that a value starts here, whose `SnappyEntry` may have that many bytes of history.
  virtual void start_value(int64_t /*max_history*/) {}
  /// Returns where the `size` bytes since `start_value` lie, or nothing if they cannot be read on
  /// their own. The result is valid until the next `start_value`.
  virtual std::optional<CellLocation> locate_value(int64_t size) = 0;

  /// Verifies the rest of the page.
  void finish();

 protected:
  PageContent(StoredPage& stored, int64_t size) : stored_(stored), left_(size) {}

  StoredPage& stored() const { return stored_; }

 private:
  /// Gives the next `count` bytes, or drops them if `out` is null.
  virtual void produce(char* out, int64_t count) = 0;
  /// Throws unless the compressed stream ends here.
  virtual void check_end() {}

  StoredPage& stored_;
  int64_t left_;
};

}  // namespace feedline::parquet
