#include "sources/parquet/thrift.h"

#include <protozero/varint.hpp>
#include <utility>

#include "core/fail.h"
#include "sources/parquet/column_chunk.h"
#include "sources/parquet/encodings.h"

namespace feedline::parquet {
namespace {

enum ThriftType : uint8_t {
  kStop,
  kTrue,
  kFalse,
  kByte,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct,
  kUuid,
};

constexpr int kMaxThriftDepth = 32;

}  // namespace

void ThriftReader::require(bool holds, std::string_view cause) const {
  if (!holds) fail<DamagedPage>("the page header at offset {} is damaged: {}", start_, cause);
}

void ThriftReader::advance(uint64_t count) {
  require(std::cmp_less_equal(count, end_ - offset_), "it runs past the end of its column chunk");
  offset_ += static_cast<int64_t>(count);
}

uint8_t ThriftReader::read_byte() {
  advance(1);
  return file_.view(offset_ - 1, 1)[0];
}

uint64_t ThriftReader::read_varint() {
  const std::optional<uint64_t> number = decode_varint([&] { return read_byte(); });
  require(number.has_value(), "a number is too long");
  return number.value_or(0);
}

void ThriftReader::read_fields(const std::function<void(Field)>& visit) {
  for (int16_t id = 0;;) {
    const uint8_t head = read_byte();
    if ((head & 15) == kStop) return;
    const int step = head >> 4;
    id = static_cast<int16_t>(step != 0 ? id + step : protozero::decode_zigzag64(read_varint()));
    visit({id, head & 15});
  }
}

void ThriftReader::read_struct(Field field, const std::function<void(Field)>& visit) {
  require(field.type == kStruct, "a field has the wrong type");
  read_fields(visit);
}

int32_t ThriftReader::read_int32(Field field) {
  require(field.type == kInt32, "a field has the wrong type");
  return protozero::decode_zigzag32(static_cast<uint32_t>(read_varint()));
}

bool ThriftReader::read_bool(Field field) {
  require(field.type == kTrue || field.type == kFalse, "a field has the wrong type");
  return field.type == kTrue;
}

void ThriftReader::skip(Field field) {
  // A field holds a bool in its type, whereas a list takes a byte for it.
  if (field.type != kTrue && field.type != kFalse) skip_element(field.type);
}

// Each element takes at least a byte, so no count can make this work longer than the input.
void ThriftReader::skip_element(int type) {
  require(++depth_ <= kMaxThriftDepth, "it is nested too deeply");
  switch (type) {
    case kTrue:
    case kFalse:
    case kByte:
      advance(1);
      break;
    case kInt16:
    case kInt32:
    case kInt64:
      read_varint();
      break;
    case kDouble:
      advance(8);
      break;
    case kUuid:
      advance(16);
      break;
    case kBinary:
      advance(read_varint());
      break;
    case kList:
    case kSet: {
      const uint8_t head = read_byte();
      for (uint64_t left = head >> 4 == 15 ? read_varint() : head >> 4; left > 0; --left) {
        skip_element(head & 15);
      }
      break;
    }
    case kMap: {
      uint64_t left = read_varint();
      for (const int types = left > 0 ? read_byte() : 0; left > 0; --left) {
        skip_element(types >> 4);
        skip_element(types & 15);
      }
      break;
    }
    case kStruct:
      read_fields([&](Field field) { skip(field); });
      break;
    default:
      require(false, "a field has an unknown type");
  }
  --depth_;
}

}  // namespace feedline::parquet
