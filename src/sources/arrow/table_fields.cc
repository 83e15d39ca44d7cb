#include "sources/arrow/table_fields.h"

#include <algorithm>
#include <cstring>

#include "core/args.h"
#include "core/element.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "io/remote/address.h"
#include "io/remote_storage.h"
#include "sources/arrays.h"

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

// Replaces the innermost of the field's lists in `shape` with the axes of its tensor, if any.
Shape with_tensor_axes(const TableField& field, Shape shape) {
  if (field.tensor_shape.empty() || shape.size() != field.lengths.size()) return shape;
  shape.pop_back();
  for (size_t axis = 0; axis < field.tensor_shape.size(); ++axis) {
    shape.push_back(field.tensor_shape[field.permutation.empty() ? axis : field.permutation[axis]]);
  }
  return shape;
}

// Returns the values of one or more of the field's tensors, in row-major order of its own axes.
Array permuted_values(const TableField& field, const Array& stored) {
  const Shape& sides = field.tensor_shape;
  Shape strides = sides;
  int64_t tensor_size = 1;
  for (size_t axis = sides.size(); axis-- > 0; tensor_size *= sides[axis]) {
    strides[axis] = tensor_size;
  }
  Array values(stored.dtype(), stored.shape());
  const size_t width = dtype_size(stored.dtype());
  std::vector<int64_t> position(sides.size());
  for (int64_t to = 0, from = 0; to < values.size(); ++to) {
    if (to % tensor_size == 0) from = to;
    std::memcpy(values.data<char>() + to * width, stored.data<char>() + from * width, width);
    for (size_t axis = sides.size(); axis-- > 0;) {
      const int64_t own = field.permutation[axis];
      from += strides[own];
      if (++position[axis] < sides[own]) break;
      from -= strides[own] * std::exchange(position[axis], 0);
    }
  }
  return values;
}

int64_t label_of(const TableField& field, const Cell& cell) {
  std::string_view name;
  if (field.type == Type::kText) {
    name = cell.string(0);
  } else {
    // Hugging Face writes -1 for a row without a label.
    const int64_t stored = cell.to_value().as_int();
    if (stored < 0) return stored;
    if (stored >= std::ssize(field.classes)) fail<DataError>("its label {} has no class", stored);
    name = field.classes[stored];
  }
  const auto found = field.class_numbers->find(name);
  if (found == field.class_numbers->end()) {
    fail<DataError>("its label \"{}\" is not among classes=", excerpt(name));
  }
  return found->second;
}

// A URL that cannot be used is the fault of its sample, not of the settings.
template <typename Call>
auto as_data_error(const Call& call) {
  try {
    return call();
  } catch (const ConfigError& error) {
    throw DataError(error.what());
  }
}

std::string class_difference(const TableField& ours, const TableField& theirs,
                             const std::string& other_path) {
  const auto number = static_cast<size_t>(std::ranges::mismatch(ours.classes, theirs.classes).in1 -
                                          ours.classes.begin());
  const auto name_in = [&](const TableField& field) {
    return number < field.classes.size() ? fmt::format("\"{}\"", field.classes[number])
                                         : "not named";
  };
  return fmt::format(
      "class {} of its \"{}\" is {}, but that of {} is {}; write the files with the same class "
      "names, or leave that field out with columns=",
      number, ours.name, name_in(ours), other_path, name_in(theirs));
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
  for (const Value& axis : args["permutation"].as_list()) permutation.push_back(axis.as_int());
  for (const Value& each : args["classes"].as_list()) classes.push_back(each.as_string());
  type_name = args.text("type_name");
  for (const int64_t length : with_tensor_axes(*this, lengths)) {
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
  if (class_numbers) return Field{.array = Array::scalar(label_of(*this, cell))};
  if (type == Type::kNumber || type == Type::kNull) {
    const std::optional<Shape> shape = cell.shape();
    if (!shape) return std::nullopt;
    const Array values = permutation.empty() ? cell.values : permuted_values(*this, cell.values);
    return numbers_field(name, {dtype, with_tensor_axes(*this, *shape), values.memory()},
                         varies(lengths));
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

std::optional<Field> TableField::outline(int64_t& bytes_left) const {
  if (class_numbers) return Field{.array = Array::scalar(0)};
  if (type != Type::kNumber && type != Type::kNull) {
    return strings_field(*this, Array::from_bytes(""));
  }
  Shape shape = with_tensor_axes(*this, lengths);
  if (varies(shape)) {
    // Steps may take such an array for an image, a clip or boxes, and would check its shape.
    if (shape.size() > 1 || is_float(dtype) || name == "audio") return std::nullopt;
    shape = {0};
  }
  auto bytes = static_cast<double>(dtype_size(dtype));
  for (const int64_t side : shape) bytes *= static_cast<double>(std::max<int64_t>(side, 1));
  if (bytes > static_cast<double>(bytes_left)) return std::nullopt;
  bytes_left -= static_cast<int64_t>(bytes);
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

TableSchema::TableSchema(const Value& description) : label(description["label"].as_string()) {
  for (const Value& field : description["fields"].as_list()) fields.emplace_back(field);
  for (const TableField& field : fields) {
    if (!field.is_always_null()) names.set(field.name, {});
  }
  for (const Value& text : description["warnings"].as_list()) warnings.push_back(text.as_string());
}

void TableSchema::use_classes(const TableOptions& options) {
  const auto field = std::ranges::find(fields, label.empty() ? "label" : label, &TableField::name);
  if (!options.class_numbers || field == fields.end() || !field->lengths.empty()) return;
  const std::vector<std::string>& stored = field->classes;
  const auto is_given = [&](const std::string& name) {
    return options.class_numbers->contains(name);
  };
  // Classes that have no name in common with the table's are other names for the same numbers.
  if (field->type != Type::kText && std::ranges::none_of(stored, is_given) &&
      options.classes.size() >= stored.size()) {
    return;
  }
  if (const auto missing = std::ranges::find_if_not(stored, is_given); missing != stored.end()) {
    fail<ConfigError>(
        "classes= lacks \"{}\", which the table has; list all its classes, and use Subset to leave "
        "out some",
        excerpt(*missing));
  }
  field->class_numbers = options.class_numbers;
}

const TableField* TableSchema::find(std::string_view name) const {
  const auto field = std::ranges::find(fields, name, &TableField::name);
  return field != fields.end() ? &*field : nullptr;
}

std::vector<std::string> TableSchema::classes() const {
  const TableField* field = find(label);
  return field != nullptr ? field->classes : std::vector<std::string>();
}

// `Sample::set` would search all earlier fields for each name.
Sample TableSchema::make_sample(const std::function<Field(size_t)>& convert) const {
  Sample sample = names;
  auto entry = sample.begin();
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i].is_always_null()) entry++->second = convert(i);
  }
  return sample;
}

std::string TableSchema::difference(const TableSchema& other, const std::string& other_path) const {
  constexpr std::string_view kRemedy = "choose what they share with columns=";
  for (size_t i = 0; i < other.fields.size(); ++i) {
    const TableField& theirs = other.fields[i];
    const bool is_in_place = i < fields.size() && fields[i].name == theirs.name;
    const TableField* ours = is_in_place ? &fields[i] : find(theirs.name);
    if (ours == nullptr) {
      return fmt::format("it lacks \"{}\", which {} has; {}", theirs.name, other_path, kRemedy);
    }
    if (ours->type_name != theirs.type_name) {
      return fmt::format("its \"{}\" is {}, but that of {} is {}; {}", ours->name, ours->type_name,
                         other_path, theirs.type_name, kRemedy);
    }
    if (ours->classes != theirs.classes && !(ours->class_numbers && theirs.class_numbers)) {
      return class_difference(*ours, theirs, other_path);
    }
  }
  if (fields.size() == other.fields.size()) return "";
  const auto extra = std::ranges::find_if(
      fields, [&](const TableField& ours) { return other.find(ours.name) == nullptr; });
  return fmt::format("it has \"{}\", which {} lacks; {}", extra->name, other_path, kRemedy);
}

std::optional<Sample> TableSchema::outline() const {
  // A few bytes of metadata can claim any shape. Without an outline, a loader reads a real row.
  int64_t bytes_left = 1 << 24;
  Sample sample;
  for (const TableField& field : fields) {
    if (field.is_always_null()) continue;
    std::optional<Field> outline = field.outline(bytes_left);
    if (!outline) return std::nullopt;
    sample.set(field.name, std::move(*outline));
  }
  return sample;
}

ListedFiles::ListedFiles(std::string table, const std::string& root)
    : table_(std::move(table)),
      root_(root.empty() ? table_.substr(0, table_.rfind('/') + 1) : root),
      may_be_local_(!is_url(root_)) {}

std::string ListedFiles::name(const std::string& path) const {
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
  return is_url(path) ? as_data_error([&] { return remote::Address::parse(path).url; })
                      : join_path(root_, path);
}

bool ListedFiles::is_foreign(const std::string& url) const {
  const auto is_at = [&](const std::string& own) {
    return is_url(own) && remote::have_one_origin(url, own);
  };
  return !is_at(root_) && !is_at(table_);
}

std::optional<uint64_t> ListedFiles::stamp(const std::string& path) const {
  const std::string full = name(path);
  if (!is_url(path)) return file_stamp({full});
  const std::optional<RemoteFile> found =
      as_data_error([&] { return remote_storage().find_unregistered(path, is_foreign(full)); });
  return found ? file_stamp({full, found}) : 0;
}

Array ListedFiles::read(const std::string& path) const {
  const std::string full = name(path);
  try {
    if (!is_url(path)) return read_file(full);
    return as_data_error(
        [&] { return remote_storage().read_unregistered(path, is_foreign(full)); });
  } catch (const DataError& error) {
    fail<DataError>("{}: {}", full, error.reason());
  }
}

Cell ListedFiles::complete(StoredField stored) const {
  return std::move(stored).with_files([&](const std::string& path) { return read(path); });
}

Field ListedFiles::to_field(const TableField& field, StoredField stored) const {
  const Cell cell = complete(std::move(stored));
  std::optional<Field> converted = field.convert(cell);
  if (!converted) field.refuse(cell);
  return std::move(*converted);
}

}  // namespace feedline::arrow
