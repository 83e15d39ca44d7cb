#include "sources/tables/json_table.h"

#include <array>
#include <cmath>

#include "core/args.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "sources/fields.h"
#include "sources/tables/column_names.h"
#include "sources/tables/lhotse_cuts.h"

namespace feedline {
namespace {

constexpr std::string_view kHuggingFaceKey = "file_name";
constexpr std::string_view kHuggingFaceEnding = "_file_name";
constexpr std::array<std::string_view, 2> kNemoKeys{"audio_filepath", "audio_filename"};
constexpr std::array<std::string_view, 3> kJsonExtensions{"json", "jsonl", "ndjson"};
constexpr std::array<std::string_view, 4> kCompressedExtensions{"gz", "bz2", "xz", "zst"};
constexpr std::string_view kCutTexts = "supervisions.text";
constexpr std::array<std::string_view, 4> kBoxNames{"boxes", "bboxes", "box", "bbox"};
// Three times that are each rounded to two decimals can disagree by less than this.
constexpr double kRoundedTimesSeconds = 0.02;
// A longer key is not searched for paths or labels, since each key within it would repeat it.
constexpr size_t kMaxSearchedKeyBytes = 1 << 10;

using JsonEntries = std::vector<std::pair<std::string, JsonValue>>;

void flatten(JsonValue value, const std::string& prefix, int depth, JsonEntries& entries) {
  const simdjson::dom::object object = value.get_object().value_unsafe();
  for (const auto [key, inner] : object) {
    if (key.size() > kMaxSearchedKeyBytes) continue;
    const std::string name = prefix + std::string(key);
    if (inner.is_object() && depth > 0) {
      flatten(inner, name + '.', depth - 1, entries);
    } else {
      entries.emplace_back(name, inner);
    }
  }
}

std::string key_option(std::string_view option, const Value& given) {
  if (given.is_null()) return "";
  if (!given.is_string() || given.as_string().empty()) {
    fail<ConfigError>("{} must be a key's name for JSON Lines, got {}", option, brief(given));
  }
  return given.as_string();
}

bool is_hugging_face_file(std::string_view key) {
  return key.ends_with(kHuggingFaceEnding) && key != kHuggingFaceEnding;
}

bool is_sentence(std::string_view text) {
  const auto spaces = std::ranges::count(text, ' ');
  return spaces >= 3 || (spaces > 0 && text.find_last_of(".?!") == text.size() - 1);
}

[[noreturn]] void refuse_missing_file(int64_t line, std::string_view key) {
  fail<ConfigError>(
      R"(line {} has no "{}", but others do; add it, or pass path_column= to read no other key's )"
      "files",
      line, key);
}

// The first row shows which keys have the paths, the labels and the times.
class JsonTableReader {
 public:
  JsonTableReader(const FileListOptions& options, FileTable& table)
      : options_(options),
        table_(table),
        path_key_(key_option("path_column", options.path_column)),
        label_key_(key_option("label_column", options.label_column)),
        offset_key_(
            names_offset_column(options) ? key_option("offset_column", options.offset_column) : ""),
        duration_key_(key_option("duration_column", options.duration_column)),
        end_key_(key_option("end_column", options.end_column)) {
    if (!takes_all_keys()) table_.json.require_only(chosen_keys());
  }

  void add(const JsonRow& row) {
    if (table_.paths.size() == 0) find_keys(row);
    if (is_lhotse_) {
      const LhotseCut cut(row);
      add_listed_path(table_.paths, cut.path, options_.suffix, row.line);
      table_.segments.push_back(cut.segment);
    } else {
      add_listed_path(table_.paths, path_in(row, path_key_), options_.suffix, row.line);
      if (!offset_key_.empty()) add_segment(row);
    }
    for (auto& [field, paths] : table_.other_files) {
      const std::string key = field + std::string(kHuggingFaceEnding);
      if (!row.find(key)) refuse_missing_file(row.line, key);
      add_listed_path(paths, row.text(key), options_.suffix, row.line);
    }
    if (table_.labels) add_label(row, *table_.labels);
    table_.json.add(row);
  }

  void finish() {
    if (table_.paths.size() == 0) throw ConfigError("it lists no files");
    table_.json.finish();
    for (const Value* given :
         {&options_.offset_column, &options_.duration_column, &options_.end_column}) {
      if (given->is_string() && !offset_key_.empty())
        columns_within("a column of seconds", given->as_string());
    }
    if (may_be_text_ && 2 * sentences_ > table_.paths.size()) table_.labels.reset();
    choose_fields();
    for (const auto& [name, number] : table_.json_fields) {
      check_field(columns()[number]);
      type_by_name(name, number);
    }
    warn_of_gaps();
    for (size_t i = 0; i < columns().size(); ++i) {
      const JsonColumns::Column& column = columns()[i];
      refuse_late_key(column);
      const bool is_used = column.name == offset_key_ || is_one_of(column.name, locating_keys_);
      if (!is_lhotse_ && options_.offset_column.is_null() && bounded_rows_ < table_.paths.size() &&
          !is_used) {
        table_.note_unused_time(column.name);
      }
      const bool has_texts =
          column.name == kCutTexts && column.is_list() && column.type == JsonColumns::Type::kText;
      if (is_lhotse_ && has_texts) table_.joined_texts = i;
    }
  }

 private:
  const std::vector<JsonColumns::Column>& columns() const { return table_.json.columns(); }

  bool takes_all_keys() const { return options_.keys_as_fields && options_.fields.size() == 0; }

  std::vector<std::string> chosen_keys() const {
    std::vector<std::string> keys{offset_key_, duration_key_, end_key_, std::string(kCutTexts)};
    for (const auto& [field, key] : options_.fields) {
      if (key.is_string()) keys.push_back(key.as_string());
    }
    return keys;
  }

  // Refuses a label or a file that only the rows after the first have.
  void refuse_late_key(const JsonColumns::Column& column) const {
    if (column.rank > 0) return;
    if (column.name == "label" && options_.labeled && !table_.labels) {
      fail<ConfigError>(R"(line {} has no "label", but others do; add it, or pass labeled=False)",
                        table_.first.line);
    }
    if (table_.is_hugging_face && options_.path_column.is_null() &&
        is_hugging_face_file(column.name) && column.type == JsonColumns::Type::kText &&
        column.gap_line == table_.first.line) {
      refuse_missing_file(column.gap_line, column.name);
    }
  }

  template <typename Test>
  std::vector<std::string> keys_where(Test test) const {
    std::vector<std::string> keys;
    for (const auto& [key, value] : first_row_) {
      if (test(key, value)) keys.push_back(key);
    }
    return keys;
  }

  [[noreturn]] void refuse(const JsonRow& row, std::string_view problem) const {
    const auto keys = keys_where([](auto&, auto) { return true; });
    const bool is_coco = is_one_of("images", keys) && is_one_of("annotations", keys);
    const bool has_lists = std::ranges::any_of(
        keys, [](const std::string& key) { return key.ends_with("file_names"); });
    fail<ConfigError>(
        "{}; line {} has {}{}", problem, row.line, first_few(keys, 30),
        is_coco                      ? ". For COCO's annotations, use Coco"
        : is_part_of_lhotse_cut(row) ? ". Of Lhotse's manifests, give the one with the cuts"
        : has_lists ? ". Lists of files are not read, so give each file a key or a row"
                    : "");
  }

  void find_keys(const JsonRow& row) {
    table_.first = {0, row.line};
    flatten(row.object, "", 2, first_row_);
    is_lhotse_ = path_key_.empty() && is_lhotse_cut(row);
    if (is_lhotse_) {
      if (!options_.offset_column.is_null()) {
        throw ConfigError("Lhotse's cuts state their own times; drop offset_column");
      }
      for (const char* key : {"recording", "features"}) leave_out(key);
      locating_keys_ = {"start", "channel", "supervisions.channel", "type"};
    } else {
      find_files(row);
      find_times(row);
      locating_keys_ = {offset_key_, end_key_};
    }
    table_.is_audio = is_lhotse_ || is_one_of(path_key_, kNemoKeys);
    if (options_.labeled) find_labels(row);
    first_row_.clear();  // Its values last only until the next line is parsed.
  }

  void find_files(const JsonRow& row) {
    if (path_key_.empty()) {
      // In Hugging Face's metadata, a key such as "mask_file_name" gives the field "mask".
      std::vector<std::string> named = keys_where([](const std::string& key, JsonValue value) {
        return is_hugging_face_file(key) && value.is_string();
      });
      const auto field_of = [](const std::string& key) {
        return key.substr(0, key.size() - kHuggingFaceEnding.size());
      };
      if (row.find(kHuggingFaceKey)) {
        path_key_ = kHuggingFaceKey;
      } else if (path_key_ = find_paths(row, named); is_one_of(path_key_, named)) {
        table_.path_field = field_of(path_key_);
        std::erase(named, path_key_);
      } else {
        named.clear();
      }
      for (const std::string& key : named) {
        table_.other_files.set(field_of(key), {});
        leave_out(key);
      }
    }
    if (!row.find(path_key_)) {
      refuse(row, fmt::format(R"(path_column must be one of the keys, got "{}")", path_key_));
    }
    leave_out(path_key_);
    table_.is_hugging_face =
        path_key_ == kHuggingFaceKey || path_key_.ends_with(kHuggingFaceEnding);
  }

  // Hugging Face reads whole files, so there "offset" says only where a clip was once cut from.
  void find_times(const JsonRow& row) {
    if (!options_.offset_column.is_null() || table_.is_hugging_face) return;
    const std::string path = path_in(row, path_key_) + options_.suffix;
    const bool is_audio = kAudioFiles.has_extension(
        extension_of(is_url(path) ? path.substr(0, query_start(path)) : path));
    if (is_audio || is_one_of(path_key_, kNemoKeys)) offset_key_ = "offset";
  }

  std::string find_paths(const JsonRow& row, const std::vector<std::string>& named) const {
    for (const std::string_view key : kNemoKeys) {
      if (row.find(key)) return std::string(key);
    }
    const auto keys_like = [&](bool (*test)(std::string_view)) {
      return keys_where([&](auto&, JsonValue value) {
        return value.is_string() && test(value.get_string().value_unsafe());
      });
    };
    std::vector<std::string> found = keys_like(looks_like_sample);
    if (!named.empty() && std::ranges::none_of(found, names_paths)) return named[0];
    if (found.empty()) found = keys_like(looks_like_file);
    // Lhotse's recordings and supervisions have an "id", which names no file.
    if ((found.empty() && !is_part_of_lhotse_cut(row)) || !options_.suffix.empty()) {
      found = keys_where([](auto& key, auto) { return names_paths(key); });
    }
    if (found.size() > 1) std::erase_if(found, [](auto& key) { return !names_paths(key); });
    if (found.size() != 1) refuse(row, "cannot tell which key has the paths, so pass path_column=");
    return found[0];
  }

  // A list is a field unless the options say otherwise, since "labels" may belong to boxes.
  void find_labels(const JsonRow& row) {
    if (label_key_.empty()) {
      std::vector<std::string> found = keys_where([&](const std::string& key, JsonValue value) {
        const bool fits = !value.is_array() || options_.label_separator;
        return names_labels(key) && key != path_key_ && fits;
      });
      const auto is_other = [](const std::string& key) { return normalize_name(key) != "label"; };
      if (!std::ranges::all_of(found, is_other)) std::erase_if(found, is_other);
      if (found.size() > 1) {
        refuse(row, "cannot tell which key has the labels, so pass label_column= or labeled=False");
      }
      // Beside "x", "y" is a coordinate. And a list that is called "label" keeps that name.
      if (found.empty() || (found[0] == "y" && row.find("x"))) return;
      if (found[0] != "label" && row.find("label")) return;
      label_key_ = found[0];
    }
    const std::optional<JsonValue> label = row.find(label_key_);
    const bool is_list = label && label->is_array();
    const bool splits = options_.label_separator && !options_.label_separator->empty();
    // In translation and the like, "target" is a text.
    may_be_text_ = normalize_name(label_key_) == "target" && options_.label_column.is_null() &&
                   options_.classes.empty() && !options_.label_separator && label &&
                   label->is_string();
    table_.labels.emplace(label_key_, may_be_text_,
                          is_list && !splits ? "," : options_.label_separator);
    table_.labels->keep_codes();
    if (label_key_ == "label") leave_out(label_key_);
  }

  void leave_out(const std::string& key) {
    const auto needs_it = [&](const auto& field) {
      return field.second.is_string() && is_within(field.second.as_string(), key);
    };
    if (std::ranges::none_of(options_.fields, needs_it)) table_.json.leave_out(key);
  }

  static std::string path_in(const JsonRow& row, std::string_view key) {
    const std::optional<JsonValue> id = row.find(key);
    return id && id->is_int64() ? simdjson::minify(*id) : std::string(row.text(key));
  }

  void add_segment(const JsonRow& row) {
    const bool is_nemo = is_one_of(path_key_, kNemoKeys);
    const std::optional<double> offset = row.number(offset_key_);
    // In other tables, a "duration" alone may be in any unit.
    if (!is_nemo && options_.offset_column.is_null() && !offset) {
      table_.segments.emplace_back();
      return;
    }
    std::optional<double> duration;
    std::optional<double> end;
    if (!end_key_.empty()) {
      end = row.number(end_key_);
    } else {
      duration = row.number(duration_key_.empty() ? "duration" : duration_key_);
      if (is_nemo && duration <= 0) duration.reset();  // NeMo then reads to the file's end.
      const bool is_as_in_nemo = is_nemo && offset_key_ == "offset";
      if (duration_key_.empty() && offset && !is_as_in_nemo) end = find_end(row, *offset, duration);
    }
    table_.segments.push_back(AudioSegment::of_row(offset, duration, end, row.line));
    if (offset && (duration || end)) ++bounded_rows_;
  }

  // Returns the row's "end", if it needs one, when no option names the key with the length.
  std::optional<double> find_end(const JsonRow& row, double offset,
                                 std::optional<double> duration) {
    const std::optional<double> end = row.number("end");
    if (!duration && !end) {
      fail<ConfigError>(
          R"(line {} has "{}", but no "duration" or "end"; add one, or pass offset_column= with )"
          R"(duration_column= or end_column=, or offset_column="" to read whole files)",
          row.line, offset_key_);
    }
    if (duration && end && std::abs(offset + *duration - *end) > kRoundedTimesSeconds) {
      fail<ConfigError>(
          R"(line {} has a "duration" of {} s from {} s, but an "end" at {} s; pass offset_column= )"
          "with duration_column= or end_column=",
          row.line, *duration, offset, *end);
    }
    if (end && !is_one_of("end", locating_keys_)) locating_keys_.emplace_back("end");
    return duration ? std::nullopt : end;
  }

  std::string label_text(const JsonRow& row, JsonValue value) const {
    if (value.is_bool()) return value.get_bool().value_unsafe() ? "1" : "0";
    if (value.is_int64() || value.is_uint64()) return simdjson::minify(value);
    if (value.is_number()) {
      const double number = json_number(value);
      if (std::isinf(number)) fail<ConfigError>("line {} has Infinity for a label", row.line);
      return fmt::to_string(number);
    }
    if (!value.is_string()) row.refuse(label_key_, value, "a number or a class's name");
    return std::string(trim(value.get_string().value_unsafe()));
  }

  void add_label(const JsonRow& row, Labels& labels) {
    const std::optional<JsonValue> value = row.find(label_key_);
    if (value && value->is_array() && labels.are_lists()) {
      std::vector<std::string> texts;
      const simdjson::dom::array items = value->get_array().value_unsafe();
      for (const JsonValue item : items) texts.push_back(label_text(row, item));
      return labels.add_list({texts.begin(), texts.end()}, row.line);
    }
    std::string text = value ? label_text(row, *value) : "";
    if (text.empty() && !(value && labels.are_lists())) {
      fail<ConfigError>(R"(line {} has no "{}"; add the label, or pass labeled=False)", row.line,
                        label_key_);
    }
    if (value && value->is_number()) labels.allow_three_decimals();
    if (may_be_text_ && is_sentence(text)) ++sentences_;
    labels.add(std::move(text), row.line);
  }

  std::vector<size_t> columns_within(std::string_view option, const std::string& key) const {
    std::vector<size_t> found;
    std::vector<std::string> known;
    for (size_t i = 0; i < columns().size(); ++i) {
      if (is_within(columns()[i].name, key)) found.push_back(i);
      known.push_back(columns()[i].name);
    }
    if (found.empty()) {
      fail<ConfigError>(R"(no row has a value for "{}", which is given as {}; the keys are {})",
                        key, option, first_few(known, 30));
    }
    return found;
  }

  void choose_fields() {
    for (const auto& [field, given] : options_.fields) {
      const std::string key = key_option(fmt::format("fields[\"{}\"]", field), given);
      if (is_lhotse_ && key == "text") {
        columns_within("a field", std::string(kCutTexts));
        table_.joined_field = field;
        continue;
      }
      for (const size_t i : columns_within("a field", key)) {
        table_.json_fields.set(field + columns()[i].name.substr(key.size()), i);
      }
    }
    if (!takes_all_keys()) return;
    if (is_lhotse_) table_.joined_field = "text";
    for (size_t i = 0; i < columns().size(); ++i) {
      const std::string& name = columns()[i].name;
      if (!is_one_of(name, locating_keys_)) table_.json_fields.set(field_name(name), i);
    }
  }

  void check_field(const JsonColumns::Column& column) {
    if (!column.irregularity.empty()) {
      table_.warnings.push_back(fmt::format(R"("{}" makes no array, so its field is JSON text: {})",
                                            excerpt(column.name), column.irregularity));
    } else if (!column.conflict.empty()) {
      fail<ConfigError>("{}; give it one type, or pass fields= without it", column.conflict);
    }
  }

  // A table may happen to have only whole numbers, or no object at all. Its times and annotations
  // must still have the types that those of the dataset's other tables have.
  void type_by_name(std::string_view field, size_t column) {
    const std::string_view name = field.substr(field.rfind('.') + 1);
    if (name == "duration" || name == "offset" || name == "area")
      table_.json.widen_to_floats(column);
    if (!columns()[column].is_list()) return;
    if (is_one_of(name, kBoxNames) || name == "keypoints") {
      const bool is_one_box = field == "box" || field == "bbox";
      const Shape item = is_one_box ? Shape() : Shape{name == "keypoints" ? 2 : 4};
      table_.json.assume_items(column, JsonColumns::Type::kFloat, item);
      table_.json.widen_to_floats(column);
    } else if (names_labels(name) || names_classes(name) || name == "categories") {
      if (!name.ends_with("name")) table_.json.assume_items(column, JsonColumns::Type::kInt, {});
    }
  }

  void warn_of_gaps() {
    std::vector<std::string> gaps;
    for (const auto& [name, number] : table_.json_fields) {
      const JsonColumns::Column& column = columns()[number];
      if (column.gap_line == 0 || !column.irregularity.empty() || gaps.size() == 5) continue;
      gaps.push_back(fmt::format(R"("{}" on line {})", excerpt(column.name), column.gap_line));
    }
    if (gaps.empty()) return;
    table_.warnings.push_back(fmt::format(
        R"(values that are missing or null become NaN or "", such as {})", fmt::join(gaps, ", ")));
  }

  const FileListOptions& options_;
  FileTable& table_;
  std::string path_key_;
  std::string label_key_;
  std::string offset_key_;
  std::string duration_key_;
  std::string end_key_;
  JsonEntries first_row_;
  bool is_lhotse_ = false;
  int64_t bounded_rows_ = 0;  ///< The rows that have both an offset and a length.
  bool may_be_text_ = false;  ///< Whether the labels are dropped if most are sentences.
  int64_t sentences_ = 0;
  /// Keys that only locate the audio, and so are no fields by default.
  std::vector<std::string> locating_keys_;
};

}  // namespace

bool looks_like_json(std::string_view head, std::string_view name) {
  if (is_one_of(extension_of(name), kCompressedExtensions)) name = name.substr(0, name.rfind('.'));
  if (is_one_of(extension_of(name), kJsonExtensions)) return true;
  head = trim(head);
  // A CSV's first cell may be "{1B4E}.jpg", or even JSON.
  const size_t end = head.find_first_of("\r\n");
  return head.starts_with('{') && trim(head.substr(1)).starts_with('"') &&
         (end == head.npos || trim(head.substr(0, end)).ends_with('}'));
}

void read_json_table(const TextPieces& text, const FileListOptions& options, FileTable& table) {
  table.is_json = true;
  JsonTableReader reader(options, table);
  JsonLineReader lines([&](const JsonRow& row) { reader.add(row); });
  text([&](std::string_view piece) { lines.add(piece); });
  lines.finish();
  table.ignored = lines.comments();
  reader.finish();
}

}  // namespace feedline
