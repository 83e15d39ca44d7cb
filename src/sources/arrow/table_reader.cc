#include "sources/arrow/table_reader.h"

#include "core/fail.h"

namespace feedline::arrow {
namespace {

TableReader::Opener& table_opener() {
  static auto* opener = new TableReader::Opener();  // A thread may use it while the process exits.
  return *opener;
}

}  // namespace

void TableReader::set_opener(Opener opener) { table_opener() = std::move(opener); }

std::unique_ptr<TableReader> TableReader::open(const InputFile& file, std::string_view format,
                                               const Value& columns) {
  if (!table_opener()) throw ConfigError("it needs pyarrow, and so the Python package");
  return table_opener()(file, format, columns);
}

}  // namespace feedline::arrow
