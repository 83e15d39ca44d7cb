#include "sources/parquet/dictionary.h"

#include <algorithm>
#include <map>
#include <vector>

#include "sources/parquet/page_values.h"

namespace feedline::parquet {
namespace {

constexpr int64_t kMaxDictionaryInMemory = 1 << 24;
// Each takes 100 to 200 bytes besides its own.
constexpr int64_t kMaxDictionaryValues = 1 << 18;

class DictionaryInMemory final : public Dictionary {
 public:
  DictionaryInMemory(ByteReader& file, const PageHeader& page) {
    PageValues values(file, page);
    for (int64_t i = 0; i < page.values; ++i) {
      values_.push_back(values.content().read_array(values.next_size()));
    }
    values.finish();
  }

  Array at(int64_t index) override { return values_[index]; }

 private:
  std::vector<Array> values_;
};

// Returns the numbers of the values that a row uses after the rows before it have gone past them,
// each with an empty array.
std::map<int64_t, Array> revisited_values(ByteReader& file, const ColumnChunk& chunk,
                                          int64_t dictionary_size) {
  std::map<int64_t, Array> revisited;
  int64_t last = -1;
  int64_t highest = -1;
  try {
    for (PageHeaders headers(file, chunk); headers.values_left() > 0;) {
      const PageHeader page = headers.next();
      if (page.type == PageType::kDictionary) continue;
      if (!uses_dictionary(page)) break;  // Writers never return to the dictionary.
      PageValues rows(file, page, chunk.max_definition_level, dictionary_size);
      while (rows.rows_left() > 0) {
        const PageValues::Run run = rows.next_run();
        if (run.kind != PageValues::Run::Kind::kDictionary) continue;
        if (run.index != last && run.index <= highest) revisited.try_emplace(run.index);
        last = run.index;
        highest = std::max(highest, last);
      }
    }
  } catch (const DamagedPage&) {  // NOLINT(bugprone-empty-catch): reading its rows reports it
  }
  return revisited;
}

/// Writers number values as they first meet them, so rows go through a dictionary in order. Only a
/// value that comes again is read a second time. If it cannot be read on its own, as with zstd, one
/// more pass loads all the values that come again.
class DictionaryInFile final : public Dictionary {
 public:
  DictionaryInFile(ByteReader& file, const ColumnChunk& chunk, const PageHeader& page)
      : file_(file), chunk_(chunk), values_(file, page) {}

  Array at(int64_t index) override {
    if (index != last_index_) {
      last_ = index < std::ssize(passed_) ? read_again(index) : read_on_to(index);
      last_index_ = index;
    }
    return last_;
  }

  void finish() override { values_.content().finish(); }

 private:
  Array read_on_to(int64_t index) {
    PageContent& content = values_.content();
    Array value;
    while (std::ssize(passed_) <= index) {
      const int64_t size = values_.next_size();
      content.start_value(0);
      if (std::ssize(passed_) == index) {
        value = content.read_array(size);
      } else {
        content.skip(size);
      }
      passed_.push_back(content.locate_value(size));
    }
    if (std::ssize(passed_) == content.page().values) values_.finish();
    return value;
  }

  Array read_again(int64_t index) {
    if (const std::optional<CellLocation>& at = passed_[index]) {
      return at->decode(Array::from_bytes(file_.view(at->offset, at->stored_size)));
    }
    if (revisited_.empty()) load_revisited();
    const auto found = revisited_.find(index);
    if (found == revisited_.end())
      values_.content().page().fail_unsupported("it has no entry points");
    return found->second;
  }

  void load_revisited() {
    const PageHeader& page = values_.content().page();
    revisited_ = revisited_values(file_, chunk_, page.values);
    PageValues values(file_, page);
    int64_t next = 0;
    for (auto& [index, value] : revisited_) {
      while (next++ < index) values.content().skip(values.next_size());
      value = values.content().read_array(values.next_size());
    }
  }

  ByteReader& file_;
  ColumnChunk chunk_;
  PageValues values_;
  std::map<int64_t, Array> revisited_;
  std::vector<std::optional<CellLocation>> passed_;
  int64_t last_index_ = -1;
  Array last_;
};

}  // namespace

std::unique_ptr<Dictionary> Dictionary::open(ByteReader& file, const ColumnChunk& chunk,
                                             const PageHeader& page) {
  if (page.values > kMaxDictionaryValues) page.fail_unsupported("it has too many values");
  if (page.uncompressed_size > kMaxDictionaryInMemory) {
    StoredPage::verify_ahead(file, page);
    return std::make_unique<DictionaryInFile>(file, chunk, page);
  }
  return std::make_unique<DictionaryInMemory>(file, page);
}

}  // namespace feedline::parquet
