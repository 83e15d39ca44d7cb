#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "io/byte_reader.h"

namespace feedline::parquet {

/// Reads a page header in Thrift's compact protocol, and throws DamagedPage if it is malformed. It
/// steps over strings without reading them, since a page's statistics may hold two whole values.
class ThriftReader {
 public:
  struct Field {
    int id;
    int type;
  };

  /// Reads from `offset`, and not past `end`, which must lie within the file.
  ThriftReader(ByteReader& file, int64_t offset, int64_t end)
      : file_(file), start_(offset), offset_(offset), end_(end) {}

  int64_t offset() const { return offset_; }

  /// Reads a struct, and calls `visit` for each field, which must read or skip it.
  void read_fields(const std::function<void(Field)>& visit);
  void read_struct(Field field, const std::function<void(Field)>& visit);
  int32_t read_int32(Field field);
  bool read_bool(Field field);
  void skip(Field field);

 private:
  void require(bool holds, std::string_view cause) const;
  void advance(uint64_t count);
  uint8_t read_byte();
  uint64_t read_varint();
  void skip_element(int type);

  ByteReader& file_;
  int64_t start_;
  int64_t offset_;
  int64_t end_;
  int depth_ = 0;
};

}  // namespace feedline::parquet
