#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "sources/parquet/encodings.h"
#include "sources/parquet/page_content.h"

namespace feedline::parquet {

/// Goes through the rows of a data page, or the values of a dictionary page, of BYTE_ARRAYs. Its
/// functions throw DamagedPage or UnsupportedPage.
class PageValues {
 public:
  /// Neighbouring rows of one kind.
  struct Run {
    enum class Kind : uint8_t {
      kNull,
      kDictionary,  ///< Each row holds the dictionary's value number `index`.
      kStored,      ///< Each row's value is in the page. Call `next_size` for each.
    };

    Kind kind;
    int64_t count;
    uint32_t index = 0;
  };

  /// `dictionary_size` is the number of values in the chunk's dictionary. `file` must outlive this
  /// object. A page of dictionary indices is read to its end at once.
  PageValues(ByteReader& file, const PageHeader& header, int max_definition_level,
             int64_t dictionary_size);
  /// Opens a dictionary page, all of whose values are stored.
  PageValues(ByteReader& file, const PageHeader& header) : PageValues(file, header, 0, 0) {}
  PageValues(const PageValues&) = delete;
  PageValues& operator=(const PageValues&) = delete;

  int64_t rows_left() const { return rows_left_; }
  /// Returns from 1 to `at_most` rows. Some must be left.
  Run next_run(int64_t at_most = INT64_MAX);
  /// Returns the size of the next stored value, which the caller must then read or skip in
  /// `content()`. The page has that many bytes left.
  int64_t next_size();
  PageContent& content() { return *content_; }
  /// Verifies that the page ends after its last value, and has the right checksum.
  void finish();

 private:
  void open_content();
  void open_values();

  StoredPage stored_;
  std::unique_ptr<PageContent> content_;
  uint32_t max_level_;
  int64_t dictionary_size_;
  int64_t rows_left_;
  std::optional<RleDecoder> levels_;
  RleDecoder::Run level_{};  ///< What is left of the current run of levels.
  std::optional<RleDecoder> indices_;
  std::optional<std::vector<uint32_t>> lengths_;
  size_t lengths_used_ = 0;
};

/// Returns whether the page's rows refer to the dictionary.
bool uses_dictionary(const PageHeader& page);

}  // namespace feedline::parquet
