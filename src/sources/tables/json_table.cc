#include "sources/tables/json_table.h"

#include <array>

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

using JsonEntries = std::vector<std::pair<std::string, JsonValue>>;

void flatten(JsonValue value, const std::string& prefix, int depth, JsonEntries& entries) {
  const simdjson::dom::object object = value.get_object().value_unsafe();
  for (const auto [key, inner] : object) {
    const std::string name = prefix + excerpt(key, 1000);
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

bool is_within(std::string_view name, std::string_view key) {
  return name.starts_with(key) && (name.size() == key.size() || name[key.size()] == '.');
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
        end_key_(key_option("end_column", options.end_column)) {}

  void add(const JsonRow& row) {
    if (table_.paths.size() == 0) find_keys(row);
    if (are_cuts_) {
      const LhotseCut cut(row);
      add_listed_path(table_.paths, cut.path, options_.suffix, row.line);
      table_.segments.push_back(cut.segment);
    } else {
      add_listed_path(table_.paths, path_in(row, path_key_), options_.suffix, row.line);
      if (!offset_key_.empty()) add_segment(row);
    }
    for (auto& [field, paths] : table_.other_files) {
      const std::string key = field + std::string(kHuggingFaceEnding);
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
    choose_fields();
    for (const auto& [name, number] : table_.json_fields) check_field(columns()[number]);
    warn_of_gaps();
    for (size_t i = 0; i < columns().size(); ++i) {
      const JsonColumns::Column& column = columns()[i];
      if (column.name == "label" && column.rank == 0 && options_.labeled && !table_.labels) {
        fail<ConfigError>(R"(line {} has no "label", but others do; add it, or pass labeled=False)",
                          table_.first.line);
      }
      table_.has_unused_offsets |= column.name == "offset" && offset_key_.empty() && !are_cuts_ &&
                                   options_.offset_column.is_null();
      const bool has_texts = column.name == kCutTexts && column.rank == 1 &&
                             column.type == JsonColumns::Type::kText && column.conflict.empty() &&
                             column.irregularity.empty();
      if (are_cuts_ && has_texts) table_.joined_texts = i;
    }
  }

 private:
  const std::vector<JsonColumns::Column>& columns() const { return table_.json.columns(); }

  template <typename Test>
  std::vector<std::string> keys_where(Test test) const {
    std::vector<std::string> keys;
    for (const auto& [key, value] : first_) {
      if (test(key, value)) keys.push_back(key);
    }
    return keys;
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    const auto keys = keys_where([](auto&, auto) { return true; });
    const bool is_coco = is_one_of("images", keys) && is_one_of("annotations", keys);
    const bool is_lhotse = is_one_of("recording_id", keys) || is_one_of("sources", keys);
    const bool has_lists = std::ranges::any_of(
        keys, [](const std::string& key) { return key.ends_with("file_names"); });
    fail<ConfigError>("{}; line {} has {}{}", problem, table_.first.line, first_few(keys, 30),
                      is_coco     ? ". For COCO's annotations, use Coco"
                      : is_lhotse ? ". Of Lhotse's manifests, give the one with the cuts"
                      : has_lists
                          ? ". Lists of files are not read, so give each file a key or a row"
                          : "");
  }

  void find_keys(const JsonRow& row) {
    table_.first = {0, row.line};
    flatten(row.object, "", 2, first_);
    are_cuts_ = path_key_.empty() && is_lhotse_cut(row);
    if (are_cuts_) {
      if (!options_.offset_column.is_null()) {
        throw ConfigError("Lhotse's cuts state their own times; drop offset_column");
      }
      for (const char* key : {"recording", "features"}) leave_out(key);
      columns_only_ = {"start", "channel", "supervisions.channel", "type"};
    } else {
      find_files(row);
      find_times(row);
      columns_only_ = {offset_key_, end_key_};
    }
    table_.is_audio = are_cuts_ || is_one_of(path_key_, kNemoKeys);
    if (options_.labeled) find_labels(row);
    first_.clear();  // Its values last only until the next line is parsed.
  }

  void find_files(const JsonRow& row) {
    if (path_key_.empty()) {
      // In Hugging Face's metadata, a key such as "mask_file_name" gives the field "mask".
      std::vector<std::string> named = keys_where([](const std::string& key, JsonValue value) {
        return key.ends_with(kHuggingFaceEnding) && key != kHuggingFaceEnding && value.is_string();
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
      refuse(fmt::format(R"(path_column must be one of the keys, got "{}")", path_key_));
    }
    leave_out(path_key_);
    table_.is_upright = path_key_ == kHuggingFaceKey || path_key_.ends_with(kHuggingFaceEnding);
  }

  // Hugging Face reads whole files, so there "offset" says only where a clip was once cut from.
  void find_times(const JsonRow& row) {
    if (duration_key_.empty() && end_key_.empty()) duration_key_ = "duration";
    if (!options_.offset_column.is_null() || table_.is_upright) return;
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
    const bool is_lhotse = row.find("sources") || row.find("recording_id");
    if ((found.empty() && !is_lhotse) || !options_.suffix.empty()) {
      found = keys_where([](auto& key, auto) { return names_paths(key); });
    }
    if (found.size() > 1) std::erase_if(found, [](auto& key) { return !names_paths(key); });
    if (found.size() != 1) refuse("cannot tell which key has the paths, so pass path_column=");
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
        refuse("cannot tell which key has the labels, so pass label_column= or labeled=False");
      }
      // Beside "x", "y" is a coordinate. And a list that is called "label" keeps that name.
      if (found.empty() || (found[0] == "y" && row.find("x"))) return;
      if (found[0] != "label" && row.find("label")) return;
      label_key_ = found[0];
    }
    const std::optional<JsonValue> label = row.find(label_key_);
    const bool is_list = label && label->is_array();
    const bool splits = options_.label_separator && !options_.label_separator->empty();
    table_.labels.emplace(label_key_, false, is_list && !splits ? "," : options_.label_separator);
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
    const auto seconds = [&](const std::string& key) {
      return key.empty() ? std::nullopt : row.number(key);
    };
    const bool is_nemo = is_one_of(path_key_, kNemoKeys);
    // In other tables, a "duration" alone may be in any unit.
    if (!is_nemo && options_.offset_column.is_null() && !row.find(offset_key_)) {
      table_.segments.emplace_back();
      return;
    }
    std::optional<double> duration = seconds(duration_key_);
    if (is_nemo && duration <= 0) duration.reset();  // NeMo then reads to the file's end.
    table_.segments.push_back(
        AudioSegment::of_row(seconds(offset_key_), duration, seconds(end_key_), row.line));
  }

  std::string label_text(const JsonRow& row, JsonValue value) const {
    if (value.is_bool()) return value.get_bool().value_unsafe() ? "1" : "0";
    if (value.is_int64() || value.is_uint64()) return simdjson::minify(value);
    if (value.is_number()) return fmt::to_string(value.get_double().value_unsafe());
    if (!value.is_string()) row.refuse(label_key_, value, "a number or a class's name");
    return std::string(trim(value.get_string().value_unsafe()));
  }

  void add_label(const JsonRow& row, Labels& labels) const {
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
      if (are_cuts_ && key == "text") {
        columns_within("a field", std::string(kCutTexts));
        table_.joined_field = field;
        continue;
      }
      for (const size_t i : columns_within("a field", key)) {
        table_.json_fields.set(field + columns()[i].name.substr(key.size()), i);
      }
    }
    if (options_.fields.size() > 0 || !options_.keys_as_fields) return;
    if (are_cuts_) table_.joined_field = "text";
    for (size_t i = 0; i < columns().size(); ++i) {
      const std::string& name = columns()[i].name;
      if (!is_one_of(name, columns_only_)) table_.json_fields.set(field_name(name), i);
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
  JsonEntries first_;
  bool are_cuts_ = false;
  /// Keys that only locate the audio, and so are no fields by default.
  std::vector<std::string> columns_only_;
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
  JsonTableReader reader(options, table);
  JsonLineReader lines([&](const JsonRow& row) { reader.add(row); });
  text([&](std::string_view piece) { lines.add(piece); });
  lines.finish();
  table.ignored = lines.comments();
  reader.finish();
}

}  // namespace feedline
