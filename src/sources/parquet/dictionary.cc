#include "sources/parquet/dictionary.h"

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

/// Writers number values as they first meet them, so rows go through a dictionary in order. Only a
/// value that comes again is read a second time.
class DictionaryInFile final : public Dictionary {
 public:
  DictionaryInFile(ByteReader& file, const PageHeader& page) : file_(file), values_(file, page) {}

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
    const std::optional<CellLocation>& location = passed_[index];
    if (!location) values_.content().page().fail_unsupported("it has no entry points");
    return location->decode(Array::from_bytes(file_.view(location->offset, location->stored_size)));
  }

  ByteReader& file_;
  PageValues values_;
  std::vector<std::optional<CellLocation>> passed_;
  int64_t last_index_ = -1;
  Array last_;
};

}  // namespace

std::unique_ptr<Dictionary> Dictionary::open(ByteReader& file, const PageHeader& page) {
  if (page.values > kMaxDictionaryValues) page.fail_unsupported("it has too many values");
  if (page.uncompressed_size > kMaxDictionaryInMemory) {
    return std::make_unique<DictionaryInFile>(file, page);
  }
  return std::make_unique<DictionaryInMemory>(file, page);
}

}  // namespace feedline::parquet
