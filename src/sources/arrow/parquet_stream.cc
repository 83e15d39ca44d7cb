#include "sources/arrow/parquet_stream.h"

#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "io/path_patterns.h"
#include "sources/arrow/record_batches.h"
#include "sources/arrow/table_fields.h"
#include "sources/arrow/table_reader.h"
#include "sources/stream.h"

namespace feedline::arrow {
namespace {

constexpr int64_t kFilesTriedForSchema = 16;

/// What the rows of one file share.
struct StreamedFile {
  TableSchema schema;
  ListedFiles listed_files;
};

Sample load_row(const StreamedFile& file, const std::vector<StoredField>& row) {
  return file.schema.make_sample([&](size_t i) {
    Field value = file.listed_files.to_field(file.schema.fields[i], row[i]);
    // Steps may change numbers in place, and the row may be loaded again.
    if (!holds_strings(value.kind)) value.array = value.array.clone();
    return value;
  });
}

// A row cannot be read without much of its page, so no cursor has an offset. A resumed run starts
// at the page of the first sample that it needs.
class ParquetStream final : public Stream {
 public:
  explicit ParquetStream(TableOptions options)
      : options_(std::move(options)), files_(name_files(options_.format, options_.patterns)) {
    // Only the names count, since anything more would take a request for each file.
    for (const FoundFile& file : files_) {
      fingerprint_ =
          hash(std::string_view(file.path).substr(file.path.rfind('/') + 1), fingerprint_);
    }
    read_first_schema();
  }

  int64_t shards() const override { return std::ssize(files_); }
  std::string shard_name(int64_t shard) const override { return files_[shard].path; }

  void read_shard(const ShardVisit& visit,
                  const std::function<void(StreamRecord)>& take) const override {
    const InputFile file(files_[visit.shard]);
    check_file_size(visit.from, file.size);
    std::unique_ptr<TableReader> reader;
    std::shared_ptr<const StreamedFile> shared;
    try {
      reader = TableReader::open(file, options_.format, options_.columns);
      TableSchema schema(reader->describe());
      schema.use_classes(options_);
      shared = std::make_shared<const StreamedFile>(
          StreamedFile{std::move(schema), ListedFiles(files_[visit.shard].path, options_.root)});
    } catch (const ConfigError& error) {  // It lacks a column, or has a class that is not given.
      throw DataError(error.what());
    }
    if (const std::string difference = shared->schema.difference(*schema_, schema_path_);
        !difference.empty()) {
      fail<DataError>("the files' schemas differ: {}", difference);
    }
    const RecordBatches no_batches(reader->layout(List()));
    int64_t number = reader->seek(visit.from.number);
    while (const std::optional<TableReader::Batch> next = reader->next()) {
      if (!file.is_remote() && file.current_status().modified != file.modified) {
        throw DataError("the file changed while it was being read");
      }
      if (next->arrays == nullptr) {
        if (number >= visit.from.number) take(bad_record(*next, number, file.size));
        number += next->lost_rows;
        if (number >> kNumberBits != 0) throw DataError("it is damaged: it claims too many rows");
        continue;
      }
      RecordBatches batch = no_batches;
      batch.add(*next->arrays, Buffer::Place::kMemory);
      for (int64_t row = 0; row < batch.rows(); ++row, ++number) {
        if (number < visit.from.number) continue;
        take(to_record(shared, batch, row, {number, ShardCursor::kUnseekable, file.size}));
      }
    }
  }

  Sample read_again(int64_t /*shard*/, const ShardCursor& /*begin*/,
                    int64_t /*end_offset*/) const override {
    throw DataError("the state names an offset, which no row of a Parquet file has");
  }

  std::vector<std::string> classes() const override {
    return options_.classes.empty() ? schema_->classes() : options_.classes;
  }
  uint64_t fingerprint() const override { return fingerprint_; }
  std::optional<uint64_t> fine_fingerprint() const override { return first_footer_hash_; }
  std::optional<Sample> outline() const override { return schema_->outline(); }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings;
    for (const std::string& text : schema_->warnings) warnings.push_back("Parquet: " + text);
    return warnings;
  }

  std::string index_folder() const override {
    const std::string& first = files_.front().path;
    return first.substr(0, first.rfind('/') + 1);
  }

  Value spec() const override {
    std::vector<std::string> paths;
    paths.reserve(files_.size());
    for (const FoundFile& file : files_) paths.push_back(file.path);
    return options_.spec(paths);
  }

 private:
  void read_first_schema() {
    std::exception_ptr first_error;
    const int64_t tries = std::min(shards(), kFilesTriedForSchema);
    for (int64_t i = 0; i < tries; ++i) {
      const FoundFile& found = files_[i * shards() / tries];
      try {
        const InputFile file(found);
        const Value described =
            TableReader::open(file, options_.format, options_.columns)->describe();
        schema_ = std::make_unique<TableSchema>(described);
        schema_->use_classes(options_);
        if (i == 0) first_footer_hash_ = described["footer_hash"].as_int();
        schema_path_ = found.path;
        return;
      } catch (const DataError& error) {
        if (i == 0)
          first_error = std::make_exception_ptr(DataError(-1, found.path, error.reason()));
      } catch (const ConfigError& error) {
        fail<ConfigError>("{}: {}: {}", options_.format, found.path, error.what());
      }
    }
    std::rethrow_exception(first_error);
  }

  // One bad sample stands for all the lost rows, since a damaged footer may claim billions.
  static StreamRecord bad_record(const TableReader::Batch& lost, int64_t row, int64_t file_size) {
    const std::string cause =
        fmt::format("{} rows from here on are lost, since {}", lost.lost_rows, lost.damage);
    return {{row, ShardCursor::kUnseekable, file_size},
            ShardCursor::kUnseekable,
            0,
            [cause]() -> Sample { throw DataError(cause); }};
  }

  static StreamRecord to_record(const std::shared_ptr<const StreamedFile>& file,
                                const RecordBatches& batch, int64_t row, const ShardCursor& begin) {
    std::vector<StoredField> fields;
    fields.reserve(file->schema.fields.size());
    size_t bytes = 0;
    for (const TableField& field : file->schema.fields) {
      const StoredField& stored = fields.emplace_back(
          StoredField::read(field, [&](int64_t leaf) { return batch.read(leaf, row, nullptr); }));
      bytes += stored.cell.values.byte_size();
    }
    return {begin, ShardCursor::kUnseekable, static_cast<int64_t>(bytes),
            [file, fields = std::move(fields)] { return load_row(*file, fields); }};
  }

  TableOptions options_;
  std::vector<FoundFile> files_;
  std::unique_ptr<TableSchema> schema_;
  std::string schema_path_;
  uint64_t fingerprint_ = 0;
  /// It tells apart splits whose files have the same names. A damaged first file has none.
  std::optional<uint64_t> first_footer_hash_;
};

}  // namespace

SourcePtr parquet_stream(TableOptions options) {
  return std::make_shared<ParquetStream>(std::move(options));
}

}  // namespace feedline::arrow
