#include "sources/arrow/table_fields.h"

#include <algorithm>

#include "core/args.h"
#include "core/element.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "sources/arrays.h"
#include "sources/sample_files.h"

namespace feedline::arrow {
namespace {

using Type = TableField::Type;

// It agrees with `to_field` in python/feedline/_samples.py.
Field numbers_field(std::string_view name, Array array, bool is_ragged) {
  const size_t axes = array.shape().size();
  Field field{.array = std::move(array), .ragged = is_ragged};
  if (name == "image" && (axes == 2 || axes == 3)) field.kind = Kind::kImage;
  if (name == "mask" && (axes == 2 || axes == 3)) field.kind = Kind::kMask;
  if (name == "boxes" || name == "bboxes") field.kind = Kind::kBoxes;
  if (name == "keypoints") field.kind = Kind::kKeypoints;
  if (name == "audio") {
    field.kind = axes >= 1 && axes <= 3 ? Kind::kAudio : Kind::kArray;
    field.ragged = false;
  }
  if (name == "masks" && axes == 3) {
    field.kind = Kind::kMask;
    field.layout = Layout::kCHW;
    field.ragged = true;
  }
  return field;
}

bool varies(const Shape& lengths) { return std::ranges::count(lengths, -1) > 0; }

bool is_json(const TableField& field) {
  return field.type == Type::kText && field.lengths.size() > 1;
}

Field strings_field(const TableField& field, Array array) {
  const bool is_text = field.type == Type::kText;
  const bool is_list = !field.lengths.empty() && !is_json(field);
  return {.kind = is_list ? (is_text ? Kind::kTextList : Kind::kBytesList)
                          : (is_text ? Kind::kText : Kind::kBytes),
          .array = std::move(array),
          .always_upright = field.type == Type::kFile && !is_list && field.name != "audio"};
}

}  // namespace

TableField::TableField(const Value& description) {
  const Args args("Arrow", description);
  const std::optional<DType> number = dtype_named(args.text("type"));
  name = args.text("name");
  type = number ? Type::kNumber
                : args.choice<Type>("type", {{"text", Type::kText},
                                             {"bytes", Type::kBytes},
                                             {"file", Type::kFile},
                                             {"null", Type::kNull}});
  dtype = number.value_or(DType::kFloat32);
  for (const Value& length : args["lengths"].as_list()) lengths.push_back(length.as_int());
  for (const Value& side : args["tensor_shape"].as_list()) tensor_shape.push_back(side.as_int());
  type_name = args.text("type");
  for (const int64_t length : tensor_shape.empty() ? lengths : tensor_shape) {
    type_name += length < 0 ? "[]" : fmt::format("[{}]", length);
  }
  leaf = args.integer("leaf", 0);
  path_leaf = args.integer("path_leaf", -1);
}

std::optional<Field> TableField::convert(const Cell& cell) const {
  if (is_json(*this) && !cell.is_null()) {
    return strings_field(*this, Array::from_bytes(cell.to_value().to_json()));
  }
  if (cell.has_null_list() || !cell.leaves.nulls.empty()) return std::nullopt;
  if (type == Type::kNumber || type == Type::kNull) {
    std::optional<Shape> shape = tensor_shape.empty() ? cell.shape() : tensor_shape;
    if (!shape) return std::nullopt;
    return numbers_field(name, {dtype, std::move(*shape), cell.values.memory()}, varies(lengths));
  }
  if (lengths.empty()) return strings_field(*this, cell.values);
  std::vector<std::string_view> strings(cell.leaves.count);
  for (int64_t i = 0; i < cell.leaves.count; ++i) strings[i] = cell.string(i);
  return strings_field(*this, pack_strings(strings));
}

void TableField::refuse(const Cell& cell) const {
  const bool has_null = cell.has_null_list() || !cell.leaves.nulls.empty();
  fail<DataError>("its \"{}\" {}; if you do not need that field, leave it out with columns=", name,
                  cell.is_null() ? "is null"
                  : has_null     ? "has a null in a list"
                                 : "has lists of different lengths, which make no array");
}

std::optional<Field> TableField::outline() const {
  if (type != Type::kNumber && type != Type::kNull) {
    return strings_field(*this, Array::from_bytes(""));
  }
  Shape shape = tensor_shape.empty() ? lengths : tensor_shape;
  if (varies(shape)) {
    // Steps may take such an array for an image, a clip or boxes, and would check its shape.
    if (shape.size() > 1 || is_float(dtype) || name == "audio") return std::nullopt;
    shape = {0};
  }
  Array zeros(dtype, shape);
  std::fill_n(zeros.data<char>(), zeros.byte_size(), 0);
  return numbers_field(name, std::move(zeros), varies(lengths));
}

StoredField StoredField::read(const TableField& field, const RowCells& cells) {
  StoredField stored{cells(field.leaf)};
  const Cell::Items& files = stored.cell.leaves;
  if (field.type != Type::kFile || files.nulls.empty()) return stored;
  const Cell paths = cells(field.path_leaf);
  if (paths.leaves.count != files.count) throw DataError("the cell is damaged: it lacks paths");
  for (int64_t file = 0; file < files.count; ++file) {
    const bool has_path = files.is_null(file) && !paths.leaves.is_null(file);
    stored.paths.emplace_back(has_path ? paths.string(file) : "");
  }
  return stored;
}

Cell StoredField::with_files(const std::function<Array(const std::string&)>& read_path) && {
  if (paths.empty()) return std::move(cell);
  if (cell.lists.empty()) return paths[0].empty() ? cell : Cell::of_string(read_path(paths[0]));
  std::string bytes;
  std::vector<int64_t> offsets{0};
  std::vector<bool>& nulls = cell.leaves.nulls;
  for (int64_t file = 0; file < std::ssize(paths); ++file) {
    if (paths[file].empty()) {
      bytes += cell.string(file);
    } else {
      bytes += as_text(read_path(paths[file]));
      nulls[file] = false;
    }
    offsets.push_back(std::ssize(bytes));
  }
  if (std::count(nulls.begin(), nulls.end(), true) == 0) nulls.clear();
  cell.leaves.offsets = std::move(offsets);
  cell.values = Array::from_bytes(bytes);
  return std::move(cell);
}

TableSchema::TableSchema(const Value& description) {
  for (const Value& field : description["fields"].as_list()) fields.emplace_back(field);
  for (const Value& name : description["classes"].as_list()) classes.push_back(name.as_string());
  for (const Value& text : description["warnings"].as_list()) warnings.push_back(text.as_string());
}

const TableField* TableSchema::find(std::string_view name) const {
  const auto field = std::ranges::find(fields, name, &TableField::name);
  return field != fields.end() ? &*field : nullptr;
}

std::string TableSchema::difference(const TableSchema& other, const std::string& other_path) const {
  for (const TableField& theirs : other.fields) {
    const TableField* ours = find(theirs.name);
    if (ours == nullptr)
      return fmt::format("it lacks \"{}\", which {} has", theirs.name, other_path);
    if (ours->type_name != theirs.type_name) {
      return fmt::format("its \"{}\" is {}, but that of {} is {}", ours->name, ours->type_name,
                         other_path, theirs.type_name);
    }
  }
  for (const TableField& ours : fields) {
    if (other.find(ours.name) == nullptr) {
      return fmt::format("it has \"{}\", which {} lacks", ours.name, other_path);
    }
  }
  if (classes == other.classes) return "";
  return fmt::format("its classes are {}, but those of {} are {}", first_few(classes), other_path,
                     first_few(other.classes));
}

std::optional<Sample> TableSchema::outline() const {
  Sample sample;
  for (const TableField& field : fields) {
    if (field.is_always_null()) continue;
    std::optional<Field> outline = field.outline();
    if (!outline) return std::nullopt;
    sample.set(field.name, std::move(*outline));
  }
  return sample;
}

ListedFiles::ListedFiles(std::string table, const std::string& root)
    : table_(std::move(table)),
      root_(root.empty() ? table_.substr(0, table_.rfind('/') + 1) : root),
      may_be_local_(!is_url(root_)) {}

std::string ListedFiles::locate(const std::string& path) const {
  // A stranger's dataset must not get the user's own files into its samples.
  const bool is_local = path.starts_with('/') || path.find("file://") != std::string::npos ||
                        path.find("local://") != std::string::npos;
  if (is_local && !may_be_local_) {
    fail<DataError>(
        "it names the local file {}, but the table is remote; if that is meant, pass "
        "a local folder as root=",
        excerpt(path));
  }
  if (path.find('\0') != std::string::npos) throw DataError("a path in it holds a null byte");
  try {
    return listed_path(path, root_, table_);
  } catch (const ConfigError& error) {
    throw DataError(error.what());
  }
}

Cell ListedFiles::complete(StoredField stored) const {
  return std::move(stored).with_files([&](const std::string& listed) {
    const std::string path = locate(listed);
    try {
      return read_file(path);
    } catch (const DataError& error) {
      fail<DataError>("{}: {}", path, error.reason());
    }
  });
}

Field ListedFiles::to_field(const TableField& field, StoredField stored) const {
  const Cell cell = complete(std::move(stored));
  std::optional<Field> converted = field.convert(cell);
  if (!converted) field.refuse(cell);
  return std::move(*converted);
}

}  // namespace feedline::arrow
