// The sources Parquet and Arrow, with a sample for each row.

#include "sources/arrow/table_source.h"

#include <algorithm>

#include "codecs/image/exif.h"
#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "core/threads/parallel.h"
#include "io/path_patterns.h"
#include "sources/arrow/parquet_stream.h"
#include "sources/arrow/table_file.h"
#include "sources/fields.h"
#include "sources/registry.h"
#include "store/cache_folder.h"

namespace feedline::arrow {
namespace {

// How much of the small columns stays in memory.
constexpr int64_t kMemoryOfSource = 128 << 20;
constexpr int64_t kMemoryOfFile = 16 << 20;

class TableSource final : public Source {
 public:
  explicit TableSource(TableOptions options) : options_(std::move(options)) {
    open_files();
    const TableFile& first = *files_.front();
    for (const std::string& text : first.schema().warnings) warn(text);
    std::vector<std::string> empty;
    for (const auto& file : files_) {
      const std::string difference = file->schema().difference(first.schema(), first.path());
      if (!difference.empty()) {
        fail<ConfigError>("{}: {}: the files' schemas differ: {}", options_.format, file->path(),
                          difference);
      }
      if (const std::vector<std::string> damage = file->damage(); !damage.empty()) {
        warn(fmt::format("{} has bad samples, since {}", file->path(), damage.front()));
      }
      if (file->rows() == 0) empty.push_back(file->path());
      starts_.push_back(starts_.back() + file->rows());
      fingerprint_ = mix_bits(fingerprint_ + file->fingerprint()) + file->rows();
    }
    if (starts_.back() == 0) {
      fail<ConfigError>("{}: found no rows in {}", options_.format, first_few(empty));
    }
    if (!empty.empty()) warn(fmt::format("these files have no rows: {}", first_few(empty)));
    options_stamp_ = hash(Value(options_.spec({})).to_json());
  }

  int64_t size() const override { return starts_.back(); }

  Sample read(int64_t index) const override {
    const auto place = locate(index);
    const TableFile& file = place.first;
    return file.schema().make_sample([&](size_t number) {
      const TableField& field = file.schema().fields[number];
      return file.listed_files().to_field(field, file.read(field, place.second));
    });
  }

  std::vector<std::pair<const TableField*, Cell>> cells(int64_t index) const {
    const auto [file, row] = locate(index);
    std::vector<std::pair<const TableField*, Cell>> cells;
    for (const TableField& field : file.schema().fields) {
      cells.emplace_back(&field, file.listed_files().complete(file.read(field, row)));
    }
    return cells;
  }

  Value cell(std::string_view column, int64_t index) const override {
    const auto [file, row] = locate(index);
    const TableSchema& schema = file.schema();
    // As in other sources, "size" is the image's, and "Size" is the table's own column "size".
    const TableField* image = column == "size" ? image_field(schema) : nullptr;
    if (column == "Size" && schema.find(column) == nullptr && schema.find("size") != nullptr)
      column = "size";
    const TableField* field = image != nullptr ? image : schema.find(column);
    if (field == nullptr) field = schema.find(field_for_column(schema.names, column));
    if (field == nullptr && column == "shard") return file.path();
    if (field == nullptr) return cell_of(sample_for_message(index), column, options_.format);
    const Cell cell = file.listed_files().complete(file.read(*field, row));
    if (cell.is_null()) return {};
    if (column != field->name && column.ends_with(".length") && !cell.lists.empty() &&
        field->tensor_shape.empty() && field->name != "audio") {
      return cell.lists.front().start(1);
    }
    std::optional<Field> value = field->convert(cell);
    if (!value) field->refuse(cell);
    if (image != nullptr && value->always_upright) {
      const ImageHeader header = read_image_header(value->array.bytes());
      const Size size = upright_size(header.size, header.orientation);
      return List{size.height, size.width};
    }
    return cell_of({{image != nullptr ? "image" : field->name, std::move(*value)}}, column,
                   options_.format);
  }

  // `prepare` finds the files that a sample depends on after " and ".
  std::string name(int64_t index) const override {
    const auto [file, row] = locate(index);
    std::string name = fmt::format("{}, row {}", file.path(), row);
    try {
      for (const std::string& path : file.listed_paths(row))
        name += " and " + file.listed_files().name(path);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): reading the sample reports it
    }
    return name;
  }

  std::optional<uint64_t> stamp(int64_t index) const override {
    const auto [file, row] = locate(index);
    const std::optional<uint64_t> table = file.stamp();
    if (!table) return std::nullopt;
    uint64_t stamp = mix_bits(mix_bits(*table + row) + options_stamp_);
    try {
      for (const std::string& path : file.listed_paths(row)) {
        const std::optional<uint64_t> named = file.listed_files().stamp(path);
        if (!named) return std::nullopt;
        stamp = mix_bits(stamp + *named);
      }
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): reading the sample reports it
    }
    return stamp;
  }

  std::vector<std::string> classes() const override {
    return options_.classes.empty() ? files_.front()->schema().classes() : options_.classes;
  }
  uint64_t fingerprint() const override { return fingerprint_; }
  bool reads_storage() const override { return true; }
  std::optional<Sample> outline() const override { return files_.front()->schema().outline(); }
  std::vector<std::string> warnings() const override { return warnings_; }

  std::string index_folder() const override {
    const std::string& first = files_.front()->path();
    return first.substr(0, first.rfind('/') + 1);
  }

  Value spec() const override {
    std::vector<std::string> paths;
    paths.reserve(files_.size());
    for (const auto& file : files_) paths.push_back(file->path());
    return options_.spec(paths);
  }

 private:
  void open_files() {
    const std::vector<FoundFile> found = find_files(options_.format, options_.patterns);
    const int64_t count = std::ssize(found);
    lease_ = std::make_unique<CopyLease>(cache_folder(), found);
    files_.resize(count);
    const auto open = [&](int64_t number) {
      try {
        files_[number] = std::make_unique<TableFile>(
            found[number], options_, std::min(kMemoryOfFile, kMemoryOfSource / count), *lease_);
      } catch (const DataError& error) {
        throw DataError(-1, found[number].path, error.reason());
      } catch (const ConfigError& error) {
        fail<ConfigError>("{}: {}: {}", options_.format, found[number].path, error.what());
      }
    };
    if (std::ranges::any_of(found, is_url, &FoundFile::path)) {
      parallel_for(count, kRequestsInFlight, open);
    } else {
      parallel_for(count, open);
    }
    lease_->trim();
  }

  std::pair<const TableFile&, int64_t> locate(int64_t index) const {
    const auto file = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    return {*files_[file], index - starts_[file]};
  }

  // Returns the field "image", or else the only field of files, unless that is "audio".
  static const TableField* image_field(const TableSchema& schema) {
    if (const TableField* image = schema.find("image")) return image;
    constexpr auto kFile = TableField::Type::kFile;
    if (std::ranges::count(schema.fields, kFile, &TableField::type) != 1) return nullptr;
    const TableField& only = *std::ranges::find(schema.fields, kFile, &TableField::type);
    return only.name != "audio" ? &only : nullptr;
  }

  // Returns a sample from which an error can list the columns.
  Sample sample_for_message(int64_t index) const {
    std::optional<Sample> outlined = outline();
    Sample sample = outlined ? std::move(*outlined) : read(index);
    if (image_field(files_.front()->schema()) == nullptr) return sample;
    for (auto& [name, field] : sample) {
      if (name == "size") name = "Size";
    }
    return sample;
  }

  void warn(const std::string& message) {
    warnings_.push_back(fmt::format("{}: {}", options_.format, message));
  }

  TableOptions options_;
  std::unique_ptr<CopyLease> lease_;
  std::vector<std::unique_ptr<TableFile>> files_;
  std::vector<int64_t> starts_{0};
  std::vector<std::string> warnings_;
  uint64_t fingerprint_ = 0;
  uint64_t options_stamp_ = 0;
};

SourcePtr table_from_spec(const Args& spec) {
  TableOptions options(spec);
  if (options.is_streaming) return parquet_stream(std::move(options));
  return std::make_shared<TableSource>(std::move(options));
}

const SourceRegistration kParquetRegistration("Parquet", table_from_spec);
const SourceRegistration kArrowRegistration("Arrow", table_from_spec);

}  // namespace

std::vector<std::pair<const TableField*, Cell>> cells_of_row(const Source& source, int64_t index) {
  const auto* table = dynamic_cast<const TableSource*>(&source);
  if (table == nullptr) throw Error("cells_of_row: it takes a Parquet or Arrow source");
  return table->cells(index);
}

}  // namespace feedline::arrow
