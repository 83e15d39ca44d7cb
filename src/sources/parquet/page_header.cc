#include "sources/parquet/page_header.h"

#include <algorithm>

#include "core/fail.h"
#include "core/threads/interrupt.h"
#include "sources/parquet/snappy.h"
#include "sources/parquet/thrift.h"

namespace feedline::parquet {
namespace {

// Returns the most that one stored byte can give.
int64_t greatest_ratio(Codec codec) {
  switch (codec) {
    case Codec::kUncompressed:
      return 1;
    case Codec::kSnappy:
      return kMaxSnappyRatio;
    case Codec::kLz4:
      return 255;  // Each further byte of a match's length adds 255.
    case Codec::kGzip:
      return 1032;  // A match of 258 bytes takes two bits.
    case Codec::kZstd:
      return 1 << 15;  // A block of 128 KiB takes four bytes.
    case Codec::kOther:
      break;
  }
  return INT32_MAX;
}

// The numbers of the fields are those in parquet.thrift.
void read_header_of_type(ThriftReader& thrift, ThriftReader::Field header, PageType type,
                         PageHeader& page) {
  const bool is_v2 = type == PageType::kDataV2;
  thrift.read_struct(header, [&](ThriftReader::Field field) {
    if (field.id == 1) {
      page.values = thrift.read_int32(field);
    } else if (field.id == (is_v2 ? 4 : 2)) {
      page.encoding = Encoding{thrift.read_int32(field)};
    } else if (field.id == 3 && type == PageType::kData) {
      page.level_encoding = Encoding{thrift.read_int32(field)};
    } else if (field.id == 5 && is_v2) {
      page.definition_bytes = thrift.read_int32(field);
    } else if (field.id == 6 && is_v2) {
      page.repetition_bytes = thrift.read_int32(field);
    } else if (field.id == 7 && is_v2) {
      if (!thrift.read_bool(field)) page.codec = Codec::kUncompressed;
    } else {
      thrift.skip(field);
    }
  });
}

bool holds_values(PageType type) {
  return type == PageType::kData || type == PageType::kDictionary || type == PageType::kDataV2;
}

PageHeader read_page_header(ByteReader& file, int64_t offset, int64_t end, Codec codec) {
  // A required number that is missing stays negative.
  PageHeader page{.offset = offset,
                  .type = PageType{-1},
                  .stored_size = -1,
                  .uncompressed_size = -1,
                  .values = -1,
                  .encoding = Encoding{-1},
                  .codec = codec};
  ThriftReader thrift(file, offset, end);
  std::optional<PageType> described;
  thrift.read_fields([&](ThriftReader::Field field) {
    if (field.id == 1) {
      page.type = PageType{thrift.read_int32(field)};
    } else if (field.id == 2) {
      page.uncompressed_size = thrift.read_int32(field);
    } else if (field.id == 3) {
      page.stored_size = thrift.read_int32(field);
    } else if (field.id == 4) {
      page.crc = static_cast<uint32_t>(thrift.read_int32(field));
    } else if (!described && (field.id == 5 || field.id == 7 || field.id == 8)) {
      described = PageType{field.id - 5};
      read_header_of_type(thrift, field, *described, page);
    } else {
      thrift.skip(field);
    }
  });
  page.body_offset = thrift.offset();
  const bool is_described = described == page.type && page.values >= 0 &&
                            page.encoding >= Encoding::kPlain && page.definition_bytes >= 0 &&
                            page.repetition_bytes >= 0;
  if (page.type < PageType::kData || page.stored_size < 0 || page.uncompressed_size < 0 ||
      ((described || holds_values(page.type)) && !is_described)) {
    page.fail_damaged("its header lacks a field, or has a negative size");
  }
  // Writers store nothing for the values of a page that has only nulls, whatever the codec.
  const int64_t levels = page.definition_bytes + page.repetition_bytes;
  if (page.stored_size == levels && page.uncompressed_size == levels) {
    page.codec = Codec::kUncompressed;
  }
  // Other readers ignore this size too.
  if (page.codec == Codec::kUncompressed) page.uncompressed_size = page.stored_size;
  return page;
}

}  // namespace

void PageHeader::fail_damaged(std::string_view cause) const {
  fail<DamagedPage>("the page at offset {} is damaged: {}", offset, cause);
}

void PageHeader::fail_unsupported(std::string_view cause) const {
  fail<UnsupportedPage>("the page at offset {} cannot be read in place: {}", offset, cause);
}

PageHeader PageHeaders::next() {
  if (chunk_.offset < 0 || chunk_.stored_size < 0 || chunk_.offset > file_.end()) {
    fail<DamagedPage>("the footer puts a column chunk of {} bytes at offset {}, outside the file",
                      chunk_.stored_size, chunk_.offset);
  }
  const int64_t end = chunk_.offset + std::min(chunk_.stored_size, file_.end() - chunk_.offset);
  while (true) {
    check_interrupt();
    if (is_at_end()) {
      fail<MiscountedValues>(
          "the column chunk at offset {} is damaged: its pages lack {} of its {} values",
          chunk_.offset, values_left_, chunk_.values);
    }
    const PageHeader page = read_page_header(file_, offset_, end, chunk_.codec);
    check(page, end);
    offset_ = page.body_offset + page.stored_size;
    if (!holds_values(page.type)) continue;  // The format lets readers skip other pages.
    is_first_ = false;
    if (page.type != PageType::kDictionary) values_left_ -= page.values;
    return page;
  }
}

void PageHeaders::check_sizes(int64_t end) {
  // No reader needs the footer's total, so a file may be sound though its writer got that wrong.
  // The total therefore counts only against a page that would take much memory.
  constexpr int64_t kHarmlessBytes = 1 << 26;
  while (values_left_ > 0 && (offset_ < end || is_at_end())) {
    const PageHeader page = next();
    if (page.uncompressed_size >
        std::max({chunk_.uncompressed_size, page.stored_size, kHarmlessBytes})) {
      page.fail_damaged(
          fmt::format("it claims to unpack to {} bytes, but the footer gives its column chunk {}",
                      page.uncompressed_size, chunk_.uncompressed_size));
    }
  }
}

void PageHeaders::check(const PageHeader& page, int64_t end) const {
  if (page.stored_size > end - page.body_offset) {
    page.fail_damaged(fmt::format("it claims {} bytes, but only {} are left of its column chunk",
                                  page.stored_size, end - page.body_offset));
  }
  if (!holds_values(page.type)) return;
  const int64_t levels = page.definition_bytes + page.repetition_bytes;
  if (levels > std::min(page.stored_size, page.uncompressed_size)) {
    page.fail_damaged(fmt::format("its levels claim {} bytes, which is more than it has", levels));
  }
  if (page.uncompressed_size - levels > (page.stored_size - levels) * greatest_ratio(page.codec)) {
    page.fail_damaged(fmt::format("it claims to unpack to {} bytes, which its {} bytes cannot",
                                  page.uncompressed_size, page.stored_size));
  }
  const bool is_dictionary = page.type == PageType::kDictionary;
  if (is_dictionary && !is_first_) page.fail_damaged("it is a dictionary, but not the first page");
  // Each value of a dictionary takes at least a byte.
  if (is_dictionary && page.values > page.uncompressed_size) {
    page.fail_damaged(
        fmt::format("it claims {} values in {} bytes", page.values, page.uncompressed_size));
  }
  if (!is_dictionary && page.values > values_left_) {
    fail<MiscountedValues>(
        "the column chunk at offset {} is damaged: its pages claim more than its {} values",
        chunk_.offset, chunk_.values);
  }
}

}  // namespace feedline::parquet
