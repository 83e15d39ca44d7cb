#include "sources/arrow/table_file.h"

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "sources/arrow/ipc_scan.h"

namespace feedline::arrow {
namespace {

// Raise it with any change to what is cached of a table, here or in Python.
constexpr int kTableCacheFormat = 2;
// A smaller file is indexed about as fast as its index would be found.
constexpr int64_t kSmallestWithSavedIndex = 1 << 20;

using Strings = RecordBatches::Strings;

struct OverBudget : std::exception {};

// Labels and offsets are always kept of a remote file, so that a row takes one request.
KeepRule small_buffers(const InputFile& file, int64_t budget) {
  return file.is_remote() ? KeepRule{1024, budget, 17} : KeepRule{65, budget};
}

bool has_null_cells(const parquet::CellIndex& index) {
  for (int64_t row = 0; row < index.rows(); ++row) {
    try {
      if (!index.locate(row)) return true;
    } catch (const DataError&) {
      // Looking further could take long, since a damaged footer may claim any number of rows.
      return true;
    }
  }
  return false;
}

// Returns a hash of a small file, or of evenly spaced excerpts of a large one. It depends neither
// on the chosen columns nor on how they are read.
uint64_t hash_of_excerpts(const InputFile& file) {
  constexpr int64_t kLargestHashedWhole = 1 << 20;
  const int64_t count = file.size > kLargestHashedWhole ? 11 : 1;
  std::string excerpt(count > 1 ? 4096 : file.size, '\0');
  const int64_t last_start = file.size - std::ssize(excerpt);
  uint64_t result = file.size;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = last_start * i / std::max<int64_t>(count - 1, 1);
    file.read_at(start, excerpt.data(), std::ssize(excerpt));
    result = hash(excerpt, result);
  }
  return result;
}

}  // namespace

parquet::ColumnChunk to_column_chunk(const Value& listed) {
  const List& parts = listed.as_list();
  return {.offset = parquet::first_page_offset(parts.at(0).as_int(), parts.at(1).as_int()),
          .stored_size = parts.at(2).as_int(),
          .uncompressed_size = parts.at(3).as_int(),
          .values = parts.at(4).as_int(),
          .codec = parquet::codec_named(parts.at(5).as_string()),
          .max_definition_level = static_cast<int>(parts.at(6).as_int())};
}

int64_t end_within(const parquet::ColumnChunk& chunk, int64_t file_size) {
  const int64_t start = std::clamp<int64_t>(chunk.offset, 0, file_size);
  return start + std::clamp<int64_t>(chunk.stored_size, 0, file_size - start);
}

TableFile::TableFile(const FoundFile& found, const TableOptions& options, int64_t memory_budget,
                     CopyLease& lease)
    : listed_files_(found.path, options.root) {
  const InputFile file(found);
  const auto open_again = [&] {
    InputFile again(found.path, file.listed());
    if (again.status != file.status) throw DataError("the file changed while it was being opened");
    return again;
  };
  original_ = std::make_unique<Shard>(found.path, open_again(), lease);
  const Value key = List{kTableCacheFormat, kPackingVersion, options.format, options.columns};
  const std::string name = fmt::format("columns-{:016x}", hash(key.to_json()));
  const ShardCache& cache = original_->cache();
  const bool is_saved = file.is_remote() || file.size >= kSmallestWithSavedIndex;
  const std::optional<std::string> saved = is_saved ? cache.load_result(name) : std::nullopt;
  if (!saved || !deserialize(*saved)) {
    index(file, *TableReader::open(file, options.format, options.columns), memory_budget);
    if (is_saved) cache.save_result(name, serialize());
  }
  if (batch_location_ == BatchLocation::kInCopy)
    open_copy(open_again(), options, memory_budget, lease);
  if (batches_.rows() != rows_ && batches_.has_leaves()) {
    fail<DataError>("it is damaged: it claims {} rows, but has {}", rows_, batches_.rows());
  }

  schema_->use_classes(options);
  const List& layout = description_["layout"].as_list();
  for (const TableField& field : schema_->fields) {
    if (field.type != TableField::Type::kFile || layout[field.path_leaf].as_list().empty())
      continue;
    if (indexes_[field.leaf] || batches_.may_have_nulls(field.leaf))
      fields_with_paths_.push_back(&field);
  }
  description_ = {};
}

void TableFile::index(const InputFile& file, TableReader& reader, int64_t memory_budget) {
  const Value described = reader.describe();
  schema_ = std::make_unique<TableSchema>(described);
  const Value skipped = index_large_leaves(file, described["chunks"].as_list());
  const auto describe = [&](const Value& layout) {
    description_ = Dict{{"fields", described["fields"]},
                        {"label", described["label"]},
                        {"warnings", described["warnings"]},
                        {"layout", layout},
                        {"skipped", skipped}};
    batches_ = RecordBatches(layout);
  };
  fingerprint_ = hash_of_excerpts(file);
  if (const Value* rows = described.find("rows")) {
    rows_ = rows->as_int();
    fingerprint_ = mix_bits(fingerprint_) + described["footer_hash"].as_int();
  } else {
    const bool has_layout = !described["layout"].is_null();
    describe(has_layout ? described["layout"] : List());
    FileReader scanned(file);
    const bool is_plain = scan_ipc(scanned, small_buffers(file, memory_budget), batches_);
    rows_ = batches_.rows();
    batch_location_ = BatchLocation::kInPlace;
    if (has_layout && is_plain) return;
  }

  describe(reader.layout(skipped));
  int64_t bytes = 0;
  for (size_t leaf = 0; leaf < indexes_.size(); ++leaf) {
    if (indexes_[leaf] && indexes_[leaf]->rows() != rows_) {
      fail<DataError>("it is damaged: it claims {} rows, but {} values in a column", rows_,
                      indexes_[leaf]->rows());
    }
    if (!description_["layout"].as_list()[leaf].as_list().empty()) {
      bytes += std::min(described["bytes"].as_list()[leaf].as_int(), memory_budget + 1);
    }
  }
  const bool fits = bytes <= memory_budget && unpack_into_memory(reader, memory_budget);
  batch_location_ = fits ? BatchLocation::kInMemory : BatchLocation::kInCopy;
}

// Returns the numbers of the leaves that pyarrow need not read.
Value TableFile::index_large_leaves(const InputFile& file, const List& chunks) {
  indexes_.clear();
  indexes_.resize(chunks.size());
  List skipped;
  for (const TableField& field : schema_->fields) {
    if (chunks[field.leaf].is_null()) continue;
    auto index = std::make_unique<parquet::CellIndex>();
    const auto add = [&](const Value& listed) {
      const parquet::ColumnChunk chunk = to_column_chunk(listed);
      FileReader reader(file, end_within(chunk, file.size));
      return index->add_chunk(reader, chunk);
    };
    if (!std::ranges::all_of(chunks[field.leaf].as_list(), add)) continue;
    index->shrink();
    skipped.emplace_back(field.leaf);
    if (field.path_leaf >= 0 && !has_null_cells(*index)) skipped.emplace_back(field.path_leaf);
    indexes_[field.leaf] = std::move(index);
  }
  return skipped;
}

bool TableFile::unpack_into_memory(TableReader& reader, int64_t memory_budget) {
  if (!batches_.has_leaves()) return true;
  std::string unpacked;
  try {
    reader.unpack(description_["skipped"], [&](std::string_view piece) {
      if (std::ssize(unpacked) + std::ssize(piece) > memory_budget) throw OverBudget();
      unpacked += piece;
    });
  } catch (const OverBudget&) {
    return false;
  }
  MemoryReader scanned(unpacked);
  scan_ipc(scanned, {.bytes_per_row_always_kept = INT64_MAX}, batches_);
  return true;
}

// The places of the copy's buffers are not cached with the index, since the copy may be evicted and
// made again by another version of pyarrow.
void TableFile::open_copy(InputFile file, const TableOptions& options, int64_t memory_budget,
                          CopyLease& lease) {
  const Value skipped = description_["skipped"];
  const auto unpack = [format = options.format, columns = options.columns, skipped](
                          const InputFile& original, const auto& write) {
    TableReader::open(original, format, columns)->unpack(skipped, write);
  };
  const Value key = List{kTableCacheFormat, description_["fields"], skipped};
  copy_ = std::make_unique<Shard>(path(), std::move(file), lease, unpack,
                                  fmt::format("-{:016x}", hash(key.to_json())));
  // This takes none of the descriptors that shards keep, which are for those that are read.
  const InputFile copy(copy_->copy_path());
  FileReader scanned(copy);
  scan_ipc(scanned, small_buffers(copy, memory_budget), batches_);
}

std::string TableFile::serialize() const {
  Packer packer;
  packer.add_text(description_.to_json());
  packer.add_number(rows_);
  packer.add_number(static_cast<int64_t>(fingerprint_));
  packer.add_number(static_cast<int64_t>(batch_location_));
  batches_.pack(packer);
  packer.add_number(std::ssize(indexes_));
  for (const auto& index : indexes_) packer.add_text(index ? index->serialize() : "");
  return std::string(as_text(packer.block()));
}

// The cache has verified the bytes' checksum.
bool TableFile::deserialize(std::string_view bytes) {
  Unpacker unpacker(Array::from_bytes(bytes));
  description_ = Value::parse(unpacker.text());
  schema_ = std::make_unique<TableSchema>(description_);
  rows_ = unpacker.number();
  fingerprint_ = static_cast<uint64_t>(unpacker.number());
  batch_location_ = unpacker.choice(BatchLocation::kInCopy);
  batches_ = RecordBatches(description_["layout"]);
  batches_.unpack(unpacker);
  indexes_.resize(unpacker.count());
  for (auto& index : indexes_) {
    const std::string_view stored = unpacker.text();
    if (stored.empty()) continue;
    std::optional<parquet::CellIndex> found = parquet::CellIndex::deserialize(stored);
    if (!found) return false;
    index = std::make_unique<parquet::CellIndex>(std::move(*found));
  }
  return true;
}

std::vector<std::string> TableFile::damage() const {
  std::vector<std::string> causes = batches_.damage();
  for (const auto& index : indexes_) {
    if (index) std::ranges::copy(index->damage(), std::back_inserter(causes));
  }
  return causes;
}

std::vector<std::string> TableFile::listed_paths(int64_t row) const {
  std::vector<std::string> paths;
  for (const TableField* field : fields_with_paths_) {
    const StoredField stored = StoredField::read(*field, [&](int64_t leaf) {
      return read_leaf(leaf, row, leaf == field->leaf ? Strings::kOnlyNulls : Strings::kWhole);
    });
    std::ranges::remove_copy(stored.paths, std::back_inserter(paths), std::string());
  }
  return paths;
}

StoredField TableFile::read(const TableField& field, int64_t row) const {
  return StoredField::read(field,
                           [&](int64_t leaf) { return read_leaf(leaf, row, Strings::kWhole); });
}

Cell TableFile::read_leaf(int64_t leaf, int64_t row, Strings strings) const {
  if (const parquet::CellIndex* index = indexes_[leaf].get()) {
    const std::optional<parquet::CellLocation> cell = index->locate(row);
    if (!cell) return Cell::of_string(std::nullopt);
    if (strings == Strings::kOnlyNulls) return {};
    return Cell::of_string(
        cell->decode(original_->read(cell->offset, cell->offset + cell->stored_size)));
  }
  if (!batches_.needs_file(leaf)) return batches_.read(leaf, row, nullptr, strings);
  Cell cell;
  (copy_ ? copy_ : original_)->read_with([&](const InputFile& file) {
    cell = batches_.read(leaf, row, &file, strings);
  });
  return cell;
}

}  // namespace feedline::arrow
