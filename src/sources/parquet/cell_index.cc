#include "sources/parquet/cell_index.h"

#include <algorithm>

#include "core/fail.h"
#include "core/packing.h"
#include "core/text.h"
#include "sources/parquet/item_bytes.h"
#include "sources/parquet/page_values.h"

namespace feedline::parquet {
namespace {

constexpr int64_t kMaxIndexedRows = int64_t{1} << 62;

}  // namespace

/// Appends one chunk to an index.
class CellIndex::Builder {
 public:
  Builder(CellIndex& index, ByteReader& file, const ColumnChunk& chunk)
      : index_(index), file_(file), chunk_(chunk) {}

  bool add_chunk() {
    const Mark start = mark();
    try {
      index_.stored_bytes_ += std::clamp<int64_t>(chunk_.stored_size, 0, file_.end());
      add_pages();
      return true;
    } catch (const UnsupportedPage&) {
      roll_back(start);
      return false;
    } catch (...) {
      roll_back(start);
      throw;
    }
  }

 private:
  /// An earlier state of the index, which only ever grows.
  struct Mark {
    int64_t rows, stored_bytes;
    size_t runs, ranges, histories, damage;
  };

  Mark mark() const {
    return {index_.rows_,          index_.stored_bytes_,     index_.runs_.size(),
            index_.ranges_.size(), index_.histories_.size(), index_.damage_.size()};
  }

  void roll_back(const Mark& mark) {
    index_.rows_ = mark.rows;
    index_.stored_bytes_ = mark.stored_bytes;
    index_.runs_.resize(mark.runs);
    index_.ranges_.resize(mark.ranges);
    // The blank entries of uncompressed values stay, or each damaged page would add them again.
    index_.entries_.resize(std::min(index_.entries_.size(), mark.ranges));
    index_.histories_.resize(mark.histories);
    index_.damage_.resize(mark.damage);
  }

  void add_pages() {
    const Mark start = mark();
    PageHeaders headers(file_, chunk_);
    try {
      while (headers.values_left() > 0) add_page(headers.next());
      // A damaged page that claims too many values leaves the last pages over.
      if (index_.damage_.size() > start.damage && !headers.is_at_end()) {
        throw MiscountedValues(index_.damage_[start.damage]);
      }
    } catch (const MiscountedValues& damage) {
      roll_back(start);
      add_rows(Run::Kind::kDamaged, add_damage(damage), chunk_.values);
    } catch (const DamagedPage& damage) {
      add_rows(Run::Kind::kDamaged, add_damage(damage), headers.values_left());
    }
  }

  void add_page(const PageHeader& page) {
    const Mark start = mark();
    try {
      page.type == PageType::kDictionary ? add_dictionary(page) : add_data_page(page);
    } catch (const DamagedPage& damage) {
      // The whole page is given up, since a wrong length shows only some values later.
      roll_back(start);
      if (page.type == PageType::kDictionary) {
        dictionary_damage_ = add_damage(damage);
      } else {
        add_rows(Run::Kind::kDamaged, add_damage(damage), page.values);
      }
    }
    check_size(page);
  }

  void add_dictionary(const PageHeader& page) {
    PageValues values(file_, page);
    dictionary_start_ = index_.ranges_.size();
    add_values(values, page.values);
    values.finish();
    dictionary_size_ = page.values;
  }

  void add_data_page(const PageHeader& page) {
    if (dictionary_damage_ && uses_dictionary(page)) {
      return add_rows(Run::Kind::kDamaged, *dictionary_damage_, page.values);
    }
    PageValues values(file_, page, chunk_.max_definition_level, dictionary_size_);
    while (values.rows_left() > 0) {
      const PageValues::Run run = values.next_run();
      if (run.kind == PageValues::Run::Kind::kNull) {
        add_rows(Run::Kind::kNull, 0, run.count);
      } else if (run.kind == PageValues::Run::Kind::kDictionary) {
        const Run::Kind kind = run.count == 1 ? Run::Kind::kConsecutive : Run::Kind::kRepeated;
        add_rows(kind, dictionary_start_ + run.index, run.count);
      } else {
        add_rows(Run::Kind::kConsecutive, index_.ranges_.size(), run.count);
        add_values(values, run.count);
      }
      check_size(page);
    }
    values.finish();
  }

  void add_values(PageValues& values, int64_t count) {
    PageContent& content = values.content();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t size = values.next_size();
      content.start_value(history_left());
      content.skip(size);
      const std::optional<CellLocation> location = content.locate_value(size);
      if (!location) content.page().fail_unsupported("it has no entry points");
      add_location(*location);
      check_size(content.page());
    }
  }

  // Thumbnails and texts copy much from their neighbours. Once they have used up this allowance,
  // they are read from the start of their Snappy block.
  int64_t history_left() const {
    const int64_t allowance = (1 << 14) + index_.stored_bytes_ / 128;
    return std::min<int64_t>(allowance, UINT32_MAX) - std::ssize(index_.histories_);
  }

  void add_location(const CellLocation& location) {
    if (const std::optional<SnappyEntry>& entry = location.snappy) {
      // No copy reaches as far back as a block is long, so these numbers fit.
      index_.entries_.resize(index_.ranges_.size());
      index_.entries_.push_back(
          {entry->pending.length, static_cast<uint32_t>(index_.histories_.size()),
           static_cast<uint16_t>(entry->pending.distance),
           static_cast<uint16_t>(entry->history.size()), static_cast<uint16_t>(entry->skip), 1});
      index_.histories_ += entry->history;
    }
    index_.ranges_.push_back({location.offset, static_cast<uint32_t>(location.stored_size),
                              static_cast<uint32_t>(location.size)});
  }

  size_t add_damage(const DamagedPage& damage) {
    index_.damage_.push_back(damage.reason());
    return index_.damage_.size() - 1;
  }

  void add_rows(Run::Kind kind, size_t target, int64_t count) {
    if (count == 0) return;
    if (!continues_last_run(kind, target)) {
      index_.runs_.push_back({index_.rows_, static_cast<uint32_t>(target), kind});
    }
    index_.rows_ += count;
  }

  bool continues_last_run(Run::Kind kind, size_t target) const {
    if (index_.runs_.empty()) return false;
    const Run& last = index_.runs_.back();
    const int64_t step = kind == Run::Kind::kConsecutive ? index_.rows_ - last.first_row : 0;
    return last.kind == kind && std::cmp_equal(last.target + step, target);
  }

  // A few bytes can claim billions of values, so the input's size limits the index's.
  void check_size(const PageHeader& page) const {
    const int64_t limit = (1 << 22) + 2 * index_.stored_bytes_;
    if (index_.memory_bytes() > limit || index_.ranges_.size() >= UINT32_MAX) {
      page.fail_unsupported("it has too many values");
    }
  }

  CellIndex& index_;
  ByteReader& file_;
  const ColumnChunk& chunk_;
  size_t dictionary_start_ = 0;
  int64_t dictionary_size_ = 0;
  std::optional<size_t> dictionary_damage_;
};

bool CellIndex::add_chunk(ByteReader& file, const ColumnChunk& chunk) {
  if (chunk.values < 0 || chunk.values > kMaxIndexedRows - rows_) {
    fail<DamagedPage>("the footer gives the column chunk at offset {} {} values", chunk.offset,
                      chunk.values);
  }
  return Builder(*this, file, chunk).add_chunk();
}

void CellIndex::shrink() {
  runs_.shrink_to_fit();
  ranges_.shrink_to_fit();
  entries_.shrink_to_fit();
  histories_.shrink_to_fit();
}

std::optional<CellLocation> CellIndex::locate(int64_t row) const {
  if (row < 0 || row >= rows_) fail<DataError>("the column has {} rows, so no row {}", rows_, row);
  const Run& run = *(std::ranges::upper_bound(runs_, row, {}, &Run::first_row) - 1);
  if (run.kind == Run::Kind::kNull) return std::nullopt;
  if (run.kind == Run::Kind::kDamaged) throw DamagedPage(damage_[run.target]);
  const size_t value = run.target + (run.kind == Run::Kind::kRepeated ? 0 : row - run.first_row);
  const Range& range = ranges_[value];
  CellLocation location{range.offset, range.stored_size, range.size};
  if (value < entries_.size() && entries_[value].is_compressed != 0) {
    const Entry& entry = entries_[value];
    location.snappy = {
        {entry.pending_length, entry.pending_distance},
        entry.skip,
        std::string_view(histories_).substr(entry.history_start, entry.history_size)};
  }
  return location;
}

int64_t CellIndex::memory_bytes() const {
  constexpr size_t kTypicalMessageBytes = 128;
  return static_cast<int64_t>(bytes_of_items(runs_).size() + bytes_of_items(ranges_).size() +
                              bytes_of_items(entries_).size() + histories_.size() +
                              damage_.size() * kTypicalMessageBytes);
}

std::string CellIndex::serialize() const {
  Packer packer;
  packer.add_number(rows_);
  packer.add_number(stored_bytes_);
  packer.add_text(bytes_of_items(runs_));
  packer.add_text(bytes_of_items(ranges_));
  packer.add_text(bytes_of_items(entries_));
  packer.add_text(histories_);
  packer.add_number(std::ssize(damage_));
  for (const std::string& message : damage_) packer.add_text(message);
  return std::string(as_text(packer.block()));
}

std::optional<CellIndex> CellIndex::deserialize(std::string_view bytes) try {
  Unpacker unpacker(Array::from_bytes(bytes));
  CellIndex index;
  index.rows_ = unpacker.number(0, kMaxIndexedRows);
  index.stored_bytes_ = unpacker.number(0, INT64_MAX / 4);
  index.runs_ = items_of_bytes<Run>(unpacker.text());
  index.ranges_ = items_of_bytes<Range>(unpacker.text());
  index.entries_ = items_of_bytes<Entry>(unpacker.text());
  index.histories_ = unpacker.text();
  for (int64_t left = unpacker.count(); left > 0; --left) {
    index.damage_.emplace_back(unpacker.text());
  }
  return index.is_consistent() ? std::optional(std::move(index)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

bool CellIndex::is_consistent() const {
  int64_t end = rows_;
  for (auto run = runs_.rbegin(); run != runs_.rend(); end = run++->first_row) {
    if (run->first_row < 0 || run->first_row >= end || run->kind > Run::Kind::kDamaged)
      return false;
    const int64_t count = run->kind == Run::Kind::kConsecutive ? end - run->first_row : 1;
    const int64_t targets =
        run->kind == Run::Kind::kDamaged ? std::ssize(damage_) : std::ssize(ranges_);
    if (run->kind != Run::Kind::kNull && run->target + count > targets) return false;
  }
  for (size_t i = 0; i < ranges_.size(); ++i) {
    const Range& range = ranges_[i];
    if (range.offset < 0 || range.offset > INT64_MAX - range.stored_size) return false;
    const Entry entry = i < entries_.size() ? entries_[i] : Entry{};
    // The entry point may lie within a copy, whose tag is then not in the range.
    const bool has_valid_size =
        entry.is_compressed != 0 ? range.size <= (range.stored_size + int64_t{3}) * kMaxSnappyRatio
                                 : range.size == range.stored_size;
    if (!has_valid_size || size_t{entry.history_start} + entry.history_size > histories_.size()) {
      return false;
    }
  }
  return end == 0;
}

}  // namespace feedline::parquet
