#include "prepare/columns.h"

#include "core/text.h"
#include "prepare/sample_maker.h"
#include "sources/fields.h"

namespace feedline {
namespace {

bool tells(const Sample& sample, const std::string& column, const Value& cell) {
  try {
    return cell_of(sample, column, "").to_json() == cell.to_json();
  } catch (const Error&) {
    return false;
  }
}

/// The columns that may only restate a field.
std::vector<std::string> columns_of_fields(const Sample& sample) {
  std::vector<std::string> columns;
  for (const auto& [name, field] : sample) {
    columns.insert(columns.end(), {name, name + ".length", name + ".path"});
  }
  return columns;
}

bool is_of_storage(const Error& error) {
  return dynamic_cast<const DataError*>(&error) == nullptr &&
         dynamic_cast<const ConfigError*>(&error) == nullptr;
}

template <typename Read>
Note::Cell cell_or_error(Read read) {
  try {
    return read();
  } catch (const DataError& error) {
    return error;
  } catch (const ConfigError& error) {  // Not all parts of a Concat need have it.
    return DataError(error.what());
  }
}

}  // namespace

Columns::Columns(const Source& source, int64_t index, const Sample& sample,
                 const std::vector<std::string>& wanted)
    : source_(&source) {
  const std::vector<std::string> of_fields = columns_of_fields(sample);
  std::vector<std::string> candidates{"label",    "size", "duration", "sample_rate",
                                      "channels", "path", "shard",    "__key__"};
  candidates.insert(candidates.end(), of_fields.begin(), of_fields.end());
  candidates.insert(candidates.end(), wanted.begin(), wanted.end());
  const bool is_users = !source.outline();
  for (const std::string& column : candidates) {
    if (is_one_of(column, names_)) continue;
    try {
      const Value cell = source.cell(column, index);
      names_.push_back(column);
      // A table's "duration" may be its own, and agree with this file's by chance.
      if ((is_users || is_one_of(column, of_fields)) && tells(sample, column, cell)) {
        in_sample_.push_back(column);
      }
    } catch (const Error& error) {
      if (is_one_of(column, wanted) || (source.reads_storage() && is_of_storage(error))) throw;
    }
  }
}

Named<Note::Cell> Columns::cells(const std::vector<std::string>& columns, int64_t index,
                                 const Sample* sample) const {
  Named<Note::Cell> cells;
  for (const std::string& column : columns) {
    cells.set(column, cell_or_error([&] {
                return sample != nullptr && is_one_of(column, in_sample_)
                           ? cell_of(*sample, column, source_->name(index))
                           : source_->cell(column, index);
              }));
  }
  return cells;
}

NoteChecker::NoteChecker(const Source& source) : source_(&source) {
  const std::vector<std::string> of_fields = columns_of_fields(source.outline().value_or(Sample()));
  skipped_.insert(skipped_.end(), of_fields.begin(), of_fields.end());
}

bool NoteChecker::agrees(const Note& note, int64_t index) const {
  if (note.input != digest_of_input(*source_, index)) return false;
  return std::ranges::all_of(note.cells, [&](const auto& entry) {
    const auto read = [&] { return source_->cell(entry.first, index); };
    return is_one_of(entry.first, skipped_) || is_same_cell(entry.second, cell_or_error(read));
  });
}

}  // namespace feedline
