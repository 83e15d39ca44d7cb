#include "sources/arrow/dataset_reader.h"

#include "core/args.h"
#include "io/file.h"
#include "sources/fields.h"

namespace feedline::arrow {

DatasetReader::DatasetReader(const Value& description, std::optional<std::vector<int64_t>> rows,
                             std::shared_ptr<void> table)
    : schema_(description),
      batches_(description["layout"]),
      rows_(std::move(rows)),
      table_(std::move(table)) {
  using Role = ImageColumn::Role;
  for (const auto& [name, column] : description["decoded"].as_dict()) {
    const Args args("Dataset", column);
    decoded_.set(name, {args.choice<Role>("role", {{"image", Role::kImage},
                                                   {"mask", Role::kMask},
                                                   {"beside image", Role::kBesideImage},
                                                   {"array", Role::kArray}}),
                        static_cast<int>(args.integer("channels", 0, 4))});
  }
  for (const TableField& field : schema_.fields) {
    const ImageColumn* image = decoded_.find(field.name);
    const bool is_image = image != nullptr && image->role == Role::kImage;
    names_.set(field.name, {.kind = is_image ? Kind::kImage : Kind::kArray});
  }
}

std::optional<Sample> DatasetReader::read(int64_t index) const {
  return read_fields(schema_.fields, index);
}

std::optional<Sample> DatasetReader::read_for_column(std::string_view column, int64_t index) const {
  const TableField* field = schema_.find(field_for_column(names_, column));
  std::optional<Sample> sample = field != nullptr ? read_fields({field, 1}, index) : std::nullopt;
  return sample && sample->size() == 1 ? sample : std::nullopt;
}

std::optional<Sample> DatasetReader::read_fields(std::span<const TableField> fields,
                                                 int64_t index) const {
  if (index >= (rows_ ? std::ssize(*rows_) : batches_.rows())) return std::nullopt;
  const int64_t row = rows_ ? (*rows_)[index] : index;
  if (row < 0 || row >= batches_.rows()) return std::nullopt;
  // All cells are read before the row is left to Python, which a truncated map would kill.
  std::vector<StoredField> stored;
  stored.reserve(fields.size());
  for (const TableField& field : fields) {
    stored.push_back(
        StoredField::read(field, [&](int64_t leaf) { return batches_.read(leaf, row, nullptr); }));
  }
  Sample sample;
  sample.reserve(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    const TableField& field = fields[i];
    // `ItemReader` leaves out a null. Without a file, "image" or "boxes" it also gives other fields
    // another kind or shape, so such a row is left to it.
    const bool is_needed =
        field.type == TableField::Type::kFile || field.name == "image" || field.name == "boxes";
    if (stored[i].cell.is_null() && !is_needed) continue;
    std::optional<Field> value = finish(field, std::move(stored[i]));
    if (!value) return std::nullopt;
    sample.set(field.name, std::move(*value));
  }
  return sample;
}

std::optional<Field> DatasetReader::finish(const TableField& field, StoredField stored) const {
  const auto read_local = [](const std::string& path) {
    if (is_url(path)) throw DataError("`datasets` has its own credentials for a URL");
    return read_file(path);
  };
  try {
    const std::optional<Field> value = field.convert(std::move(stored).with_files(read_local));
    const ImageColumn* image = decoded_.find(field.name);
    return value && image != nullptr ? decode_like_datasets(value->array, *image) : value;
  } catch (const DataError&) {
    return std::nullopt;
  }
}

}  // namespace feedline::arrow
