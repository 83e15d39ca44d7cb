#include "sources/tables/json_columns.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <span>

#include "core/fail.h"
#include "core/text.h"
#include "sources/tables/json_lines.h"

namespace feedline {
namespace {

using Type = JsonColumns::Type;

constexpr size_t kMaxKeys = 1 << 12;
constexpr size_t kMaxKeyBytes = 1 << 10;
constexpr int kMaxRank = 16;
// A list of objects gets a null for each key that each of them lacks, so a row can outgrow its
// line.
constexpr size_t kMaxRowGrowth = 32;

// A row alternates between a key's number and its value. The tag of a plain value is its `Type`.
constexpr protozero::pbf_tag_type kNullTag = 6;
constexpr protozero::pbf_tag_type kListTag = 7;
constexpr protozero::pbf_tag_type kKeyTag = 8;
constexpr protozero::pbf_tag_type tag_of(Type type) { return static_cast<uint32_t>(type); }

bool is_number_type(Type type) { return type >= Type::kInt && type <= Type::kFloat; }

bool go_together(Type a, Type b) {
  return a == b || a == Type::kNone || b == Type::kNone || (is_number_type(a) && is_number_type(b));
}

std::string describe(Type type, int rank) {
  const char* noun = type == Type::kText ? "string" : type == Type::kBool ? "boolean" : "number";
  if (rank == 0) return fmt::format("a {}", noun);
  std::string text = "a list";
  for (int i = 1; i < rank; ++i) text += " of lists";
  return type == Type::kNone ? text : fmt::format("{} of {}s", text, noun);
}

// Each of these functions reads the value at which `reader` stands.

double read_number(protozero::pbf_reader& reader) {
  switch (reader.tag()) {
    case tag_of(Type::kBool):
      return reader.get_bool() ? 1 : 0;
    case tag_of(Type::kInt):
      return static_cast<double>(reader.get_sint64());
    case tag_of(Type::kUnsigned):
      return static_cast<double>(reader.get_uint64());
    case tag_of(Type::kFloat):
      return reader.get_double();
    default:
      reader.skip();
      return NAN;
  }
}

std::string_view read_text(protozero::pbf_reader& reader) {
  if (reader.tag() != tag_of(Type::kText)) return reader.skip(), "";
  const protozero::data_view text = reader.get_view();
  return {text.data(), text.size()};
}

std::string read_as_json(protozero::pbf_reader& reader) {
  switch (reader.tag()) {
    case tag_of(Type::kBool):
      return fmt::to_string(reader.get_bool());
    case tag_of(Type::kInt):
      return fmt::to_string(reader.get_sint64());
    case tag_of(Type::kUnsigned):
      return fmt::to_string(reader.get_uint64());
    case tag_of(Type::kFloat): {
      const double number = reader.get_double();
      if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
      return Value(number).to_json();
    }
    case tag_of(Type::kText):
      return Value(reader.get_string()).to_json();
    case kListTag: {
      std::vector<std::string> items;
      for (auto list = reader.get_message(); list.next();) items.push_back(read_as_json(list));
      return fmt::format("[{}]", fmt::join(items, ", "));
    }
    default:
      reader.skip();
      return "null";
  }
}

template <typename Visit>
void read_items(protozero::pbf_reader& reader, const Visit& visit) {
  if (reader.tag() != kListTag) return visit(reader);
  for (auto list = reader.get_message(); list.next();) read_items(list, visit);
}

// An empty list takes the rest of its shape from the column's other rows.
Shape read_shape(protozero::pbf_reader reader, bool has_value, const JsonColumns::Column& column) {
  Shape shape(column.rank);
  if (!column.item_shape.empty()) std::ranges::copy(column.item_shape, shape.begin() + 1);
  for (int axis = 0; has_value && axis < column.rank; ++axis) {
    reader = reader.get_message();
    shape[axis] = 0;
    for (auto list = reader; list.next(); list.skip()) ++shape[axis];
    has_value = reader.next();
  }
  return shape;
}

Array read_array(protozero::pbf_reader& reader, bool has_value, const JsonColumns::Column& column) {
  constexpr std::array kTypes{DType::kFloat64, DType::kBool, DType::kInt64, DType::kUint64,
                              DType::kFloat64};
  Array array(kTypes.at(tag_of(column.type)), read_shape(reader, has_value, column));
  int64_t count = 0;
  const auto store = [&](protozero::pbf_reader& item) {
    if (column.type == Type::kBool) {
      array.data<bool>()[count++] = item.get_bool();
    } else if (column.type == Type::kFloat) {
      array.data<double>()[count++] = read_number(item);
    } else {
      const bool is_signed = item.tag() == tag_of(Type::kInt);
      array.data<uint64_t>()[count++] = is_signed ? item.get_sint64() : item.get_uint64();
    }
  };
  if (has_value) read_items(reader, store);
  if (!has_value && column.rank == 0) *array.data<double>() = NAN;
  return array;
}

Field read_field(protozero::pbf_reader reader, bool has_value, const JsonColumns::Column& column) {
  if (column.is_json_text()) {
    return {Kind::kText, Array::from_bytes(has_value ? read_as_json(reader) : "null")};
  }
  if (column.type != Type::kText) {
    return {.array = read_array(reader, has_value, column), .ragged = column.rank > 0};
  }
  if (column.rank == 0) return {Kind::kText, Array::from_bytes(has_value ? read_text(reader) : "")};
  std::vector<std::string_view> texts;
  if (has_value) read_items(reader, [&](auto& item) { texts.push_back(read_text(item)); });
  return {Kind::kTextList, pack_strings(texts)};
}

// Collects the objects in any depth of lists. Returns whether there is any other value but null.
bool collect_objects(JsonValue value, std::vector<simdjson::dom::object>& objects) {
  if (value.is_object()) return objects.push_back(value.get_object().value_unsafe()), false;
  if (!value.is_array()) return !value.is_null();
  bool has_others = false;
  const simdjson::dom::array items = value.get_array().value_unsafe();
  for (const JsonValue item : items) has_others |= collect_objects(item, objects);
  return has_others;
}

}  // namespace

bool is_within(std::string_view name, std::string_view key) {
  return name.starts_with(key) && (name.size() == key.size() || name[key.size()] == '.');
}

/// Encodes one row, and notes what it shows of each key.
class JsonColumns::RowWriter {
 public:
  RowWriter(JsonColumns& table, const JsonRow& row)
      : table_(table), line_(row.line), max_bytes_(kMaxRowGrowth * row.bytes) {}

  void add(Key& key, JsonValue value) {
    if (key.is_left_out || value.is_null()) return;
    if (value.is_array()) return add_listed(key, value, {value});
    if (!value.is_object()) return store(key, value);
    const simdjson::dom::object entries = value.get_object().value_unsafe();
    for (const auto [name, inner] : entries) add(child(key, name), inner);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  /// What one key's value in this row is like.
  struct Cell {
    Type type = Type::kNone;
    int rank = 0;
    uint32_t value_depths = 0;  ///< A bit for each depth of lists that has a plain value.
    bool is_irregular = false;
    std::array<int64_t, kMaxRank> lengths{};
  };

  Key& child(Key& parent, std::string_view name) {
    if (const auto found = parent.children.find(name); found != parent.children.end()) {
      return *found->second;
    }
    const bool is_outermost = &parent == &table_.root_;
    const std::string full =
        is_outermost ? std::string(name) : fmt::format("{}.{}", parent.column.name, name);
    const bool is_required =
        !table_.required_ || std::ranges::any_of(*table_.required_, [&](const auto& other) {
          return is_within(full, other) || is_within(other, full);
        });
    size_t& count = table_.key_counts_[is_required ? 0 : is_outermost ? 1 : 2];
    if (full.size() > kMaxKeyBytes || count == kMaxKeys) {
      if (!is_required) return table_.surplus_;
      fail<ConfigError>(
          R"(line {} has the key "{}", but a table may have only {} different keys, of {} bytes )"
          "each; put such data into lists, or pass fields= without it",
          line_, excerpt(full, 80), kMaxKeys, kMaxKeyBytes);
    }
    const Key fresh{.column = {full},
                    .number = static_cast<uint32_t>(table_.keys_.size()),
                    .is_left_out = is_one_of(full, table_.left_out_),
                    .is_required = is_required};
    ++count;
    Key& key = table_.keys_.try_emplace(full, fresh).first->second;
    parent.children.emplace(name, &key);
    return key;
  }

  // Turns a list of objects into a list for each key. `values` are what `path_` leads to in `list`.
  void add_listed(Key& key, JsonValue list, const std::vector<JsonValue>& values) {
    std::vector<simdjson::dom::object> objects;
    bool has_others = false;
    for (const JsonValue value : values) has_others |= collect_objects(value, objects);
    if (has_others || objects.empty()) store(key, list);
    std::vector<std::pair<std::string_view, std::vector<JsonValue>>> by_name;
    for (const simdjson::dom::object& object : objects) {
      for (const auto entry : object) {
        if (child(key, entry.key).is_left_out) continue;
        auto known = std::ranges::find(by_name, entry.key, [](auto& each) { return each.first; });
        if (known == by_name.end()) known = by_name.insert(known, {entry.key, {}});
        known->second.push_back(entry.value);
      }
    }
    for (const auto& [name, inner] : by_name) {
      path_.push_back(name);
      add_listed(child(key, name), list, inner);
      path_.pop_back();
    }
  }

  void store(Key& key, JsonValue value) {
    if (key.is_dropped) return;
    const size_t start = bytes_.size();
    try {
      encode(key, value);
    } catch (const ConfigError&) {
      if (key.is_required) throw;
      key.is_dropped = true;
      bytes_.resize(start);
      other_bytes_ = start - required_bytes_;
    }
  }

  void encode(Key& key, JsonValue value) {
    const size_t start = bytes_.size();
    const int64_t row = table_.rows_.size();
    if (key.last_row == row) {
      fail<ConfigError>(R"(line {} has the key "{}" twice)", line_, excerpt(key.column.name));
    }
    if (key.last_row != row - 1 && key.skipped_row < 0) key.skipped_row = key.last_row + 1;
    key.last_row = row;
    protozero::pbf_writer writer(bytes_);
    writer.add_uint32(kKeyTag, key.number);
    Cell cell;
    write(writer, key, cell, value, path_, 0);
    size_t& used = key.is_required ? required_bytes_ : other_bytes_;
    used += bytes_.size() - start;
    if (used > max_bytes_) {
      fail<ConfigError>("line {} has a list of too many objects whose keys differ", line_);
    }
    merge(key, cell);
  }

  void write(protozero::pbf_writer& writer, Key& key, Cell& cell, JsonValue value,
             std::span<const std::string_view> path, int depth) {
    for (JsonValue inner; !path.empty() && value[path[0]].get(inner) == simdjson::SUCCESS;) {
      value = inner;
      path = path.subspan(1);
    }
    if (value.is_array()) return write_list(writer, key, cell, value, path, depth);
    if (!path.empty() || value.is_null() || value.is_object()) {
      key.null_lines.emplace(depth, line_);
      return writer.add_bool(kNullTag, false);
    }
    const Type type = value.is_string()   ? Type::kText
                      : value.is_bool()   ? Type::kBool
                      : value.is_int64()  ? Type::kInt
                      : value.is_uint64() ? Type::kUnsigned
                                          : Type::kFloat;
    cell.is_irregular |= !go_together(cell.type, type);
    cell.type = std::max(cell.type, type);
    cell.value_depths |= 1U << depth;
    if ((type == Type::kInt || type == Type::kUnsigned) && key.long_integer_line == 0 &&
        std::abs(value.get_double().value_unsafe()) >= 0x1p53) {
      key.long_integer_line = line_;
    }
    if (type == Type::kText) {
      const std::string_view text = value.get_string().value_unsafe();
      writer.add_string(tag_of(type), text.data(), text.size());
    } else if (type == Type::kBool) {
      writer.add_bool(tag_of(type), value.get_bool().value_unsafe());
    } else if (type == Type::kInt) {
      key.has_negatives |= !value.is_uint64();
      writer.add_sint64(tag_of(type), value.get_int64().value_unsafe());
    } else if (type == Type::kUnsigned) {
      writer.add_uint64(tag_of(type), value.get_uint64().value_unsafe());
    } else {
      writer.add_double(tag_of(type), json_number(value));
    }
  }

  void write_list(protozero::pbf_writer& writer, Key& key, Cell& cell, JsonValue value,
                  std::span<const std::string_view> path, int depth) {
    if (depth == kMaxRank) {
      fail<ConfigError>(R"(line {} has over {} lists within each other for "{}")", line_, kMaxRank,
                        excerpt(key.column.name));
    }
    const simdjson::dom::array items = value.get_array().value_unsafe();
    const auto length = static_cast<int64_t>(items.size());
    if (depth == cell.rank) cell.lengths[cell.rank++] = length;
    cell.is_irregular |= cell.lengths[depth] != length;
    // A nested writer would leave an empty list out.
    if (length == 0) return writer.add_string(kListTag, "");
    protozero::pbf_writer list(writer, kListTag);
    for (const JsonValue item : items) write(list, key, cell, item, path, depth + 1);
  }

  void merge(Key& key, const Cell& cell) const {
    Column& column = key.column;
    const bool is_typed = cell.type != Type::kNone;
    if (cell.is_irregular || (is_typed && cell.value_depths != 1U << cell.rank)) {
      if (!column.irregularity.empty()) return;
      column.irregularity = fmt::format("line {} has items of different lengths or types", line_);
      return;
    }
    const bool was_typed = key.typed_line != 0;
    const bool agrees = go_together(column.type, cell.type) &&
                        (!was_typed || cell.rank <= key.typed_rank) &&
                        (!is_typed || cell.rank >= column.rank);
    if (!agrees && column.conflict.empty()) {
      column.conflict = fmt::format(
          R"(line {} has {} for "{}", but {} has {})", line_, describe(cell.type, cell.rank),
          excerpt(column.name), was_typed ? fmt::format("line {}", key.typed_line) : "a line above",
          describe(column.type, column.rank));
    }
    if (is_typed && !was_typed) {
      key.typed_line = line_;
      key.typed_rank = cell.rank;
      if (cell.rank > 1) column.item_shape.assign(&cell.lengths[1], &cell.lengths[0] + cell.rank);
    }
    column.type = std::max(column.type, cell.type);
    column.rank = std::max(column.rank, cell.rank);
  }

  JsonColumns& table_;
  int64_t line_;
  size_t max_bytes_;
  size_t required_bytes_ = 0;
  size_t other_bytes_ = 0;
  std::string bytes_;
  std::vector<std::string_view> path_;
};

void JsonColumns::add(const JsonRow& row) {
  RowWriter writer(*this, row);
  writer.add(root_, row.object);
  rows_.add("", writer.bytes());
  lines_.push_back(row.line);
}

void JsonColumns::finish() {
  std::vector<Key*> in_order(keys_.size());
  for (auto& [name, key] : keys_) in_order[key.number] = &key;
  for (Key* key : in_order) {
    // If "objects" is [] in some rows and has objects in others, only their keys are columns.
    const bool is_untyped = key->column.type == Type::kNone && key->column.irregularity.empty();
    if (key->last_row < 0 || key->is_dropped || (is_untyped && !key->children.empty())) continue;
    settle(*key);
    columns_.push_back(std::move(key->column));
    numbers_.push_back(key->number);
  }
  root_ = {};
  keys_.clear();
  lines_ = std::vector<int64_t>();
  rows_.shrink();
}

void JsonColumns::settle(Key& key) const {
  Column& column = key.column;
  if (key.skipped_row < 0 && key.last_row + 1 < rows_.size()) key.skipped_row = key.last_row + 1;
  if (column.rank == 0 && key.skipped_row >= 0) column.gap_line = lines_[key.skipped_row];
  for (const auto& [depth, line] : key.null_lines) {
    if (depth == column.rank) {
      column.gap_line = line;
    } else if (column.irregularity.empty()) {
      column.irregularity = fmt::format("line {} has a null among lists", line);
    }
  }
  column.is_blank = column.type == Type::kNone && column.rank == 1 && key.null_lines.empty();
  // Lists that show no type count as lists of texts, as they do in a Python dataset.
  if (column.type == Type::kNone) column.type = column.rank == 1 ? Type::kText : Type::kFloat;
  if (column.type == Type::kText && column.rank > 1 && !column.is_json_text()) {
    column.irregularity = fmt::format("line {} has lists of strings in a list", key.typed_line);
  }
  const bool needs_floats =
      column.gap_line != 0 || (column.type == Type::kUnsigned && key.has_negatives);
  if (!needs_floats || column.type == Type::kText) return;
  // Such integers are ids or hashes, which rounding would spoil.
  if (column.type != Type::kFloat && key.long_integer_line != 0 && !column.is_json_text()) {
    column.irregularity = fmt::format(
        "line {} has an integer too long for a float64, and no integer type fits all rows",
        key.long_integer_line);
  }
  column.type = Type::kFloat;
}

void JsonColumns::widen_to_floats(size_t column) {
  if (is_number_type(columns_[column].type)) columns_[column].type = Type::kFloat;
}

void JsonColumns::assume_items(size_t column, Type type, const Shape& item_shape) {
  Column& facts = columns_[column];
  if (!facts.is_blank) return;
  facts.type = type;
  facts.rank = 1 + static_cast<int>(item_shape.size());
  facts.item_shape = item_shape;
}

Field JsonColumns::field(size_t column, int64_t row) const {
  protozero::pbf_reader reader(rows_[row].data(), rows_[row].size());
  bool has_value = false;
  while (!has_value && reader.next(kKeyTag)) has_value = reader.get_uint32() == numbers_[column];
  if (has_value) reader.next();
  return read_field(reader, has_value, columns_[column]);
}

std::vector<Field> JsonColumns::fields(const Named<size_t>& columns, int64_t row) const {
  if (columns.size() == 0) return {};
  using Stored = std::pair<uint32_t, protozero::pbf_reader>;
  std::vector<Stored> values;
  values.reserve(columns.size());
  for (protozero::pbf_reader reader(rows_[row].data(), rows_[row].size()); reader.next();
       reader.skip()) {
    const uint32_t number = reader.get_uint32();
    reader.next();
    values.emplace_back(number, reader);
  }
  std::ranges::sort(values, {}, &Stored::first);
  std::vector<Field> cells;
  cells.reserve(columns.size());
  for (const auto& [name, column] : columns) {
    const auto found = std::ranges::lower_bound(values, numbers_[column], {}, &Stored::first);
    const bool has_value = found != values.end() && found->first == numbers_[column];
    cells.push_back(read_field(has_value ? found->second : protozero::pbf_reader(), has_value,
                               columns_[column]));
  }
  return cells;
}

}  // namespace feedline
