#include "prepare/shard_index.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/hash.h"
#include "io/file.h"
#include "prepare/record_features.h"
#include "sources/records/example_writer.h"
#include "sources/records/framing.h"

namespace feedline {
namespace {

constexpr int64_t kChecksumBytes = 4;
constexpr int64_t kRemoteNotesAtOnce = 1 << 18;  // In bytes.

// Each cell is a letter for its type, and then its text.
std::string write_cell(const Note::Cell& cell) {
  if (const auto* error = std::get_if<DataError>(&cell)) return 'e' + error->reason();
  const Value& value = std::get<Value>(cell);
  if (value.is_string()) return 's' + value.as_string();
  const bool is_beyond_json = value.is_number() && !std::isfinite(value.as_number());
  return is_beyond_json ? fmt::format("f{}", value.as_number()) : 'j' + value.to_json();
}

Note::Cell read_cell(std::string_view cell) {
  if (cell.empty()) throw DataError("a cell is empty");
  std::string text(cell.substr(1));
  if (cell.front() == 'e') return DataError(text);
  if (cell.front() == 's') return Value(std::move(text));
  return cell.front() == 'f' ? Value(std::strtod(text.c_str(), nullptr)) : Value::parse(text);
}

ShardTable table_of(const std::vector<int64_t>& sizes, int64_t offset, int64_t samples) {
  if (std::ssize(sizes) != samples) {
    fail<DataError>("it is of {} samples, not {}", sizes.size(), samples);
  }
  ShardTable table;
  table.add(offset);
  for (const int64_t size : sizes) {
    if (size < kChecksumBytes || size > kMaxFileBytes)
      fail<DataError>("it states a size of {}", size);
    table.add(offset += size);
  }
  table.shrink();
  return table;
}

std::vector<FrameHead> read_heads(const Features& summary, const ShardTable& records) {
  if (!summary.has("head_bytes")) return {};
  const std::vector<int64_t> sizes = summary.integers("head_bytes");
  const std::vector<int64_t> checksums = summary.integers("head_checksums");
  if (std::ssize(sizes) != records.samples() || checksums.size() != sizes.size()) {
    throw DataError("it lacks the head of a record");
  }
  std::vector<FrameHead> heads(sizes.size());
  for (int64_t i = 0; i < records.samples(); ++i) {
    if (sizes[i] < 0 || sizes[i] >= records.offset(i + 1) - records.offset(i)) {
      fail<DataError>("it states a size of {}", sizes[i]);
    }
    heads[i] = {static_cast<uint32_t>(sizes[i]), static_cast<uint32_t>(checksums[i])};
  }
  return heads;
}

void check_size(const InputFile& file, const ShardTable& table) {
  const int64_t wanted = table.offset(table.samples());
  if (file.size != wanted) fail<DataError>("it has {} bytes, not {}", file.size, wanted);
}

std::string read_part(const InputFile& file, int64_t begin, int64_t end) {
  std::string bytes(end - begin, '\0');
  file.read_at(begin, bytes.data(), end - begin);
  return bytes;
}

// Rewrites JSON in our own spacing, so that texts from any writer can be compared.
std::string normalized(std::string_view json) {
  try {
    return Value::parse(json).to_json();
  } catch (const ConfigError& error) {
    throw DataError(error.what());
  }
}

template <typename Call>
auto about_file(const std::string& path, Call call) {
  try {
    return call();
  } catch (const DataError& error) {
    throw DataError(-1, path, error.reason());
  }
}

}  // namespace

bool is_same_cell(const Note::Cell& cell, const Note::Cell& other) {
  if (cell.index() != other.index()) return false;
  return std::holds_alternative<DataError>(cell) || write_cell(cell) == write_cell(other);
}

std::string Note::to_record() const {
  std::vector<std::string_view> columns;
  std::vector<std::string> texts;
  for (const auto& [column, cell] : cells) {
    columns.emplace_back(column);
    texts.push_back(write_cell(cell));
  }
  example::Writer record;
  record.add_string("name", name);
  record.add_integer("stamp", static_cast<int64_t>(stamp));
  record.add_integer("input", static_cast<int64_t>(input));
  record.add_integer("output", static_cast<int64_t>(output));
  record.add_integer("bad", is_bad ? 1 : 0);
  record.add_strings("columns", columns);
  record.add_strings("cells", std::vector<std::string_view>(texts.begin(), texts.end()));
  return record.finish();
}

Note Note::from_record(std::string_view record) {
  const Features features(record);
  Note note;
  note.name = features.string("name");
  note.stamp = features.integer("stamp");
  note.input = features.integer("input");
  note.output = features.integer("output");
  note.is_bad = features.integer("bad") != 0;
  const std::vector<std::string_view> columns = features.strings("columns");
  const std::vector<std::string_view> texts = features.strings("cells");
  if (columns.size() != texts.size()) throw DataError("a column has no cell");
  for (size_t i = 0; i < columns.size(); ++i) note.cells.set(columns[i], read_cell(texts[i]));
  return note;
}

bool ShardSummary::has_unpacked_jpegs() const {
  return std::ranges::any_of(heads, [](FrameHead head) { return head.bytes > 0; });
}

std::string ShardSummary::to_record() const {
  example::Writer record;
  record.add_integers("record_bytes", record_bytes);
  record.add_integers("note_bytes", note_bytes);
  record.add_string("checksums", checksums);
  record.add_string("ops", Value(steps).to_json());
  record.add_integer("bad", bad);
  record.add_integer("from_lossy", from_lossy);
  if (has_unpacked_jpegs()) {
    std::vector<int64_t> numbers(heads.size());
    std::ranges::transform(heads, numbers.begin(), &FrameHead::bytes);
    record.add_integers("head_bytes", numbers);
    std::ranges::transform(heads, numbers.begin(), &FrameHead::checksum);
    record.add_integers("head_checksums", numbers);
  }
  return record.finish();
}

std::string_view checksum_of(std::string_view frame) {
  return frame.substr(frame.size() - kChecksumBytes);
}

ShardIndex::ShardIndex(const std::string& folder, int64_t shard, const Manifest& manifest)
    : file_{folder + '/' + index_name(shard)}, records_file_{folder + '/' + records_name(shard)} {
  about_file(file_.path, [&] { read_summary(manifest.samples_in(shard), manifest.steps); });
  about_file(records_file_.path, [&] { check_records(); });
}

void ShardIndex::read_summary(int64_t samples, const List& steps) {
  const InputFile file(file_);
  file_.listed = file.listed();
  FileReader reader(file);
  const std::string_view frame = view_frame(reader, 0);
  const std::string_view record = unframe(frame);
  const Features summary(record);
  checksum_ = hash(record);
  records_ = table_of(summary.integers("record_bytes"), 0, samples);
  notes_ = table_of(summary.integers("note_bytes"), std::ssize(frame), samples);
  heads_ = read_heads(summary, records_);
  bad_ = summary.integer("bad");
  from_lossy_ = summary.integer("from_lossy");
  check_size(file, notes_);
  record_checksums_ = summary.string("checksums");
  if (std::ssize(record_checksums_) != samples * kChecksumBytes) {
    throw DataError("it lacks the checksum of a record");
  }
  if (normalized(summary.string("ops")) != normalized(Value(steps).to_json())) {
    throw DataError("it was made with other steps than the manifest has");
  }
}

bool ShardIndex::lists(int64_t number, std::string_view frame) const {
  return frame.ends_with(
      std::string_view(record_checksums_).substr(number * kChecksumBytes, kChecksumBytes));
}

// Checks the first and the last record. The others are checked when they are read.
void ShardIndex::check_records() {
  const InputFile file(records_file_);
  records_file_.listed = file.listed();
  check_size(file, records_);
  const auto before = [&](int64_t end) { return read_part(file, end - kChecksumBytes, end); };
  if (!lists(0, before(records_.offset(1))) || !lists(records_.samples() - 1, before(file.size))) {
    throw DataError("it is damaged, or is another shard");
  }
}

Note ShardIndex::note(int64_t number) const {
  return about_file(file_.path, [&] {
    const int64_t begin = notes_.offset(number);
    const int64_t end = notes_.offset(number + 1);
    if (file_.listed) return Note::from_record(unframe(fetch_note(begin, end)));
    return Note::from_record(unframe(read_part(InputFile(file_), begin, end)));
  });
}

// Columns read the notes in order, so each thread buffers the notes that follow its last one.
std::string_view ShardIndex::fetch_note(int64_t begin, int64_t end) const {
  thread_local struct {
    uint64_t owner = 0;
    int64_t begin = 0;
    std::string bytes;
  } kept;
  const uint64_t owner = hash(file_.path, checksum_ + (file_.listed ? file_.listed->version : 0));
  if (kept.owner != owner || begin < kept.begin || end > kept.begin + std::ssize(kept.bytes)) {
    const InputFile file(file_);
    const int64_t ahead = file.decoded ? file.size : kRemoteNotesAtOnce;
    const int64_t far_end = std::min(std::max(end, begin + ahead), file.size);
    kept = {owner, begin, read_part(file, begin, far_end)};
  }
  return std::string_view(kept.bytes).substr(begin - kept.begin, end - begin);
}

}  // namespace feedline
