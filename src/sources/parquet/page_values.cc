#include "sources/parquet/page_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace feedline::parquet {

bool uses_dictionary(const PageHeader& page) {
  // Old writers give the dictionary itself the encoding PLAIN_DICTIONARY, and mean PLAIN.
  return page.type != PageType::kDictionary &&
         (page.encoding == Encoding::kPlainDictionary || page.encoding == Encoding::kRleDictionary);
}

PageValues::PageValues(ByteReader& file, const PageHeader& header, int max_definition_level,
                       int64_t dictionary_size)
    : stored_(file, header),
      max_level_(max_definition_level),
      dictionary_size_(dictionary_size),
      rows_left_(header.values) {
  open_content();
  open_values();
}

// Reads the levels, which lie within the compressed part of a page only in version 1.
void PageValues::open_content() {
  const PageHeader& page = stored_.header();
  stored_.skip(page.repetition_bytes);
  std::string levels = PageContent::open(stored_, Codec::kUncompressed, page.definition_bytes)
                           ->read_string(page.definition_bytes);
  const int64_t size = page.uncompressed_size - page.repetition_bytes - page.definition_bytes;
  content_ = PageContent::open(stored_, page.codec, size);
  if (max_level_ == 0 || (page.values == 0 && size == 0)) return;
  if (page.type == PageType::kData) {
    if (page.level_encoding != Encoding::kRle) page.fail_unsupported("its levels are not RLE");
    levels = content_->read_string(content_->read_uint32());
  }
  levels_.emplace(std::move(levels), std::bit_width(max_level_), page);
}

// A page that has only nulls may lack even the header of its encoding.
void PageValues::open_values() {
  const PageHeader& page = stored_.header();
  if (uses_dictionary(page)) {
    const int width = content_->left() > 0 ? static_cast<uint8_t>(content_->read_string(1)[0]) : 0;
    if (width > 32) page.fail_damaged("its dictionary indices have more than 32 bits");
    indices_.emplace(content_->read_string(content_->left()), width, page);
    content_->finish();
  } else if (page.encoding == Encoding::kDeltaLengthByteArray) {
    lengths_ = content_->left() > 0 ? read_delta_lengths(*content_) : std::vector<uint32_t>();
  } else if (page.encoding != Encoding::kPlain && page.encoding != Encoding::kPlainDictionary) {
    page.fail_unsupported(fmt::format("it has encoding {}", static_cast<int>(page.encoding)));
  }
}

PageValues::Run PageValues::next_run(int64_t at_most) {
  const PageHeader& page = stored_.header();
  if (level_.count == 0) {
    level_ = levels_ ? levels_->next(rows_left_) : RleDecoder::Run{max_level_, rows_left_};
    if (level_.value > max_level_) page.fail_damaged("a definition level is too high");
  }
  Run run{Run::Kind::kStored, std::min(level_.count, at_most)};
  if (level_.value < max_level_) {
    run.kind = Run::Kind::kNull;
  } else if (indices_) {
    const RleDecoder::Run index = indices_->next(run.count);
    if (index.value >= dictionary_size_) {
      page.fail_damaged(fmt::format("it refers to value {} of a dictionary that has {}",
                                    index.value, dictionary_size_));
    }
    run = {Run::Kind::kDictionary, index.count, index.value};
  }
  level_.count -= run.count;
  rows_left_ -= run.count;
  return run;
}

int64_t PageValues::next_size() {
  if (lengths_ && lengths_used_ == lengths_->size()) {
    stored_.header().fail_damaged("it has fewer lengths than values");
  }
  const int64_t size = lengths_ ? (*lengths_)[lengths_used_++] : content_->read_uint32();
  content_->require(size);
  return size;
}

void PageValues::finish() {
  // The format allows no padding, but fastparquet adds this many zeros.
  constexpr int64_t kMaxPadding = 8;
  const int64_t left = content_->left();
  if (left > kMaxPadding || content_->read_string(left) != std::string(left, '\0')) {
    stored_.header().fail_damaged(fmt::format("it has {} bytes after its last value", left));
  }
  content_->finish();
}

}  // namespace feedline::parquet
