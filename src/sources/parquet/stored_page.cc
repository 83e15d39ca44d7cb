#include "sources/parquet/stored_page.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace feedline::parquet {
namespace {

constexpr int64_t kMaxVerifiedAtOnce = 1 << 24;
// A FileReader fetches again the part of a view that it already holds, so views are kept short.
constexpr int64_t kMaxPeekBytes = 1 << 14;

uint32_t extend_crc(uint32_t crc, std::string_view bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace

StoredPage::StoredPage(ByteReader& file, const PageHeader& header)
    : file_(file), header_(header), offset_(header.body_offset) {
  if (!header.crc) return;
  is_summing_ = header.stored_size > kMaxVerifiedAtOnce;
  if (!is_summing_) verify(extend_crc(0, file.view(offset_, header.stored_size)));
}

void StoredPage::verify_ahead(ByteReader& file, const PageHeader& header) {
  if (header.stored_size > kMaxVerifiedAtOnce) StoredPage(file, header).finish();
}

void StoredPage::verify(uint32_t crc) const {
  if (crc != header_.crc) header_.fail_damaged("it fails its checksum");
}

std::string_view StoredPage::peek(int64_t wanted) {
  return file_.view(offset_, std::min({wanted, left(), kMaxPeekBytes}));
}

void StoredPage::advance(std::string_view used) {
  if (is_summing_) crc_ = extend_crc(crc_, used);
  offset_ += std::ssize(used);
}

void StoredPage::skip(int64_t count) {
  const int64_t end = offset_ + count;
  while (is_summing_ && offset_ < end) advance(peek(end - offset_));
  offset_ = end;
}

void StoredPage::finish() {
  skip(left());
  if (is_summing_) verify(crc_);
}

}  // namespace feedline::parquet
