#include "sources/parquet/cell_reader.h"

#include <algorithm>

#include "core/fail.h"
#include "sources/parquet/dictionary.h"
#include "sources/parquet/page_values.h"

namespace feedline::parquet {

class CellReader::Walk {
 public:
  Walk(ByteReader& file, const ColumnChunk& chunk, int64_t first_row)
      : file_(file), chunk_(chunk), headers_(file, chunk), rows_to_skip_(first_row) {}

  std::optional<Array> next() {
    if (!page_) open_next_page();
    const PageValues::Run run = page_->next_run(1);
    std::optional<Array> cell;
    if (run.kind == PageValues::Run::Kind::kStored) {
      cell = page_->content().read_array(page_->next_size());
    } else if (run.kind == PageValues::Run::Kind::kDictionary) {
      cell = dictionary_->at(run.index);
    }
    if (page_->rows_left() == 0) {
      page_->finish();
      page_.reset();
      if (dictionary_ && headers_.values_left() == 0) dictionary_->finish();
    }
    return cell;
  }

 private:
  PageHeader next_data_page() {
    while (headers_.values_left() > 0) {
      const PageHeader page = headers_.next();
      if (page.type == PageType::kDictionary) {
        dictionary_page_ = page;
        // The first rows use it, so reading it now saves a step back in the file.
        if (rows_to_skip_ == 0) open_dictionary();
      } else if (page.values == 0) {
        // If that number were wrong, the rows that follow would be taken for this page's.
        PageValues(file_, page, chunk_.max_definition_level, 0).finish();
      } else if (page.values <= rows_to_skip_) {
        rows_to_skip_ -= page.values;
      } else {
        return page;
      }
    }
    fail<DataError>("the column chunk at offset {} has only {} rows", chunk_.offset, chunk_.values);
  }

  void open_next_page() {
    const PageHeader page = next_data_page();
    StoredPage::verify_ahead(file_, page);
    page_ = std::make_unique<PageValues>(file_, page, chunk_.max_definition_level,
                                         dictionary_page_ ? dictionary_page_->values : 0);
    if (uses_dictionary(page)) open_dictionary();
    while (rows_to_skip_ > 0) {
      const PageValues::Run run = page_->next_run(rows_to_skip_);
      rows_to_skip_ -= run.count;
      if (run.kind != PageValues::Run::Kind::kStored) continue;
      for (int64_t i = 0; i < run.count; ++i) page_->content().skip(page_->next_size());
    }
  }

  void open_dictionary() {
    if (dictionary_ || !dictionary_page_) return;
    dictionary_ = Dictionary::open(file_, chunk_, *dictionary_page_);
  }

  ByteReader& file_;
  ColumnChunk chunk_;
  PageHeaders headers_;
  int64_t rows_to_skip_;
  std::optional<PageHeader> dictionary_page_;
  std::unique_ptr<Dictionary> dictionary_;
  std::unique_ptr<PageValues> page_;
};

CellReader::CellReader(ByteReader& file, const ColumnChunk& chunk, int64_t first_row)
    : walk_(std::make_unique<Walk>(file, chunk, std::max<int64_t>(first_row, 0))) {}

CellReader::~CellReader() = default;

std::optional<Array> CellReader::next() { return walk_->next(); }

}  // namespace feedline::parquet
