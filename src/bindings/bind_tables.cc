// Connects the engine's Parquet and Arrow sources to pyarrow. The other half is
// python/feedline/sources/_tables_reader.py.

#include <nanobind/ndarray.h>

#include "bindings/bind.h"
#include "bindings/gil.h"
#include "core/fail.h"
#include "core/threads/fibers.h"
#include "sources/arrow/dataset_reader.h"
#include "sources/arrow/table_file.h"
#include "sources/arrow/table_source.h"
#include "sources/parquet/cell_reader.h"
#include "sources/parquet/page_header.h"

namespace feedline::python {
namespace {

/// The file that pyarrow reads through, so that URLs have the engine's credentials and retries.
class OpenTable {
 public:
  explicit OpenTable(const InputFile& file) : file_(&file) {}

  const InputFile& file() const {
    if (file_ == nullptr) throw Error("the file is closed");
    return *file_;
  }
  void close() { file_ = nullptr; }

  /// Runs `call` without the GIL. An exception cannot pass through pyarrow intact, so this keeps it
  /// for `rethrow`, and fails from then on. A fault in a page is for Python to handle.
  template <typename Call>
  void run(const Call& call) {
    if (!failure_) {
      try {
        return without_gil(call);
      } catch (const parquet::DamagedPage&) {
        throw;
      } catch (const parquet::UnsupportedPage& error) {
        PyErr_SetString(PyExc_NotImplementedError, error.what());
        throw nb::python_error();
      } catch (const std::exception&) {
        failure_ = std::current_exception();
      }
    }
    throw Error("reading has stopped");
  }
  void rethrow() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  std::function<void(std::string_view)> write;

 private:
  const InputFile* file_;
  std::exception_ptr failure_;
};

using ByteView = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>;

std::string_view text_of_view(const ByteView& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

nb::object read_range(OpenTable& table, int64_t offset, int64_t count) {
  Array bytes;
  table.run([&] {
    check_interrupt();
    bytes = Array(DType::kUint8, {count});
    table.file().read_at(offset, bytes.data(), count);
  });
  return to_numpy(bytes);
}

/// Checks the headers of a chunk's pages before pyarrow sees them. Those of a remote file are taken
/// from the bytes that are read for pyarrow, so that nothing is downloaded twice.
class PageCheck final : private ByteReader {
 public:
  PageCheck(OpenTable* table, nb::handle listed)
      : table_(table),
        chunk_(arrow::to_column_chunk(to_value(listed))),
        file_(table->file(), arrow::end_within(chunk_, table->file().size)),
        headers_(*this, chunk_) {}

  /// Checks the pages that start before the end of `bytes`, which lie at `offset` in the file. Of a
  /// local file it checks all, which finds a wrong number of values before any row is delivered.
  void check(const ByteView& bytes, int64_t offset) {
    table_->run([&] {
      bytes_ = text_of_view(bytes);
      offset_ = offset;
      headers_.check_sizes(table_->file().is_remote() ? offset + std::ssize(bytes_) : INT64_MAX);
    });
  }

 private:
  int64_t end() const override { return file_.end(); }
  std::string_view view(int64_t offset, int64_t count) override {
    const bool has_all = offset >= offset_ && offset - offset_ <= std::ssize(bytes_) - count;
    return has_all ? bytes_.substr(offset - offset_, count) : file_.view(offset, count);
  }

  OpenTable* table_;
  parquet::ColumnChunk chunk_;
  FileReader file_;
  parquet::PageHeaders headers_;
  std::string_view bytes_;
  int64_t offset_ = 0;
};

/// Reads a chunk of large values in bounded memory, whereas pyarrow needs whole pages.
class ChunkCells {
 public:
  ChunkCells(OpenTable* table, nb::handle listed, int64_t first_row)
      : table_(table),
        chunk_(arrow::to_column_chunk(to_value(listed))),
        file_(table->file(), arrow::end_within(chunk_, table->file().size)),
        reader_(file_, chunk_, first_row) {}

  /// Returns the next cells as a flag for each that is not null, their offsets, and their bytes.
  nb::tuple take(int64_t count) {
    const Array flags(DType::kBool, {count});
    const Array offsets(DType::kInt64, {count + 1});
    Array bytes;
    table_->run([&] {
      table_->file();
      std::vector<std::optional<Array>> cells(count);
      int64_t end = *offsets.data<int64_t>() = 0;
      for (int64_t i = 0; i < count; ++i) {
        const std::optional<Array>& cell = cells[i] = reader_.next();
        flags.data<bool>()[i] = cell.has_value();
        offsets.data<int64_t>()[i + 1] = end += cell ? cell->size() : 0;
      }
      bytes = Array(DType::kUint8, {end});
      auto* out = bytes.data<uint8_t>();
      for (const std::optional<Array>& cell : cells) {
        if (cell) out = std::ranges::copy(cell->bytes(), out).out;
      }
    });
    return nb::make_tuple(to_numpy(flags), to_numpy(offsets), to_numpy(bytes));
  }

 private:
  OpenTable* table_;
  parquet::ColumnChunk chunk_;
  FileReader file_;
  parquet::CellReader reader_;
};

/// Takes a record batch from pyarrow, through the Arrow C Data Interface. It needs the GIL.
class ImportedBatch {
 public:
  explicit ImportedBatch(nb::handle batch) : capsule_(batch.attr("__arrow_c_array__")()[1]) {
    array_ = static_cast<arrow::CArray*>(PyCapsule_GetPointer(capsule_.ptr(), "arrow_array"));
    if (array_ == nullptr) throw nb::python_error();
  }
  const arrow::CArray& array() const { return *array_; }

 private:
  nb::object capsule_;  ///< It releases the array.
  const arrow::CArray* array_;
};

class PyarrowReader final : public arrow::TableReader {
 public:
  PyarrowReader(const InputFile& file, std::string_view format, const Value& columns) {
    with_gil([&] {
      state_ = std::make_unique<State>(State{nb::cast(OpenTable(file))});
      try {
        const nb::object module = nb::module_::import_("feedline.sources._tables");
        state_->reader =
            call(module, "open_table", state_->table, to_python(format), to_python(columns));
      } catch (const std::exception&) {
        close();
        throw;
      }
    });
  }
  PyarrowReader(const PyarrowReader&) = delete;
  PyarrowReader& operator=(const PyarrowReader&) = delete;
  ~PyarrowReader() override {
    with_gil([&] { close(); });
  }

  Value describe() override { return value_of("describe"); }
  Value layout(const Value& skipped) override { return value_of("layout", skipped); }
  int64_t seek(int64_t row) override { return value_of("seek", Value(row)).as_int(); }

  void unpack(const Value& skipped, const std::function<void(std::string_view)>& write) override {
    with_gil([&] {
      table().write = write;
      call(state_->reader, "unpack", to_python(skipped));
    });
  }

  std::optional<Batch> next() override {
    std::optional<Batch> result;
    with_gil([&] {
      state_->batch.reset();
      const nb::object batch = call(state_->reader, "next");
      if (nb::isinstance<nb::tuple>(batch)) {
        result = {.lost_rows = nb::cast<int64_t>(batch[0]), .damage = to_string(batch[1])};
      } else if (!batch.is_none()) {
        result = {.arrays = &state_->batch.emplace(batch).array()};
      }
    });
    return result;
  }

 private:
  /// What only a thread with the GIL may touch.
  struct State {
    nb::object table;
    nb::object reader = {};
    std::optional<ImportedBatch> batch = std::nullopt;
  };

  static void with_gil(const std::function<void()>& body) {
    run_blocking([&] {
      const HoldGil held;
      body();
    });
  }

  OpenTable& table() const { return nb::cast<OpenTable&>(state_->table); }

  void close() {
    table().close();
    surviving_shutdown([&] { state_.reset(); });
  }

  template <typename... Arguments>
  Value value_of(const char* method, const Arguments&... arguments) {
    Value value;
    with_gil([&] { value = to_value(call(state_->reader, method, to_python(arguments)...)); });
    return value;
  }

  template <typename... Arguments>
  nb::object call(nb::handle object, const char* method, const Arguments&... arguments) {
    const nb::object function = object.attr(method);
    const nb::tuple all = nb::make_tuple(arguments...);
    nb::object result = nb::steal(
        surviving_shutdown([&] { return PyObject_CallObject(function.ptr(), all.ptr()); }));
    if (result.is_valid()) {
      table().rethrow();
      return result;
    }
    const nb::python_error error;
    table().rethrow();
    if (!error.matches(PyExc_Exception)) throw nb::python_error(error);  // Such as Ctrl-C.
    const nb::object errors = nb::module_::import_("feedline.errors");
    const std::string message = to_string(nb::str(error.value()));
    if (error.matches(errors.attr("ConfigError"))) throw ConfigError(message);
    if (error.matches(errors.attr("DataError"))) throw DataError(message);
    if (error.matches(PyExc_MemoryError)) throw std::bad_alloc();
    fail<Error>("pyarrow failed with {}: {}", to_string(error.type().attr("__name__")), message);
  }

  std::unique_ptr<State> state_;
};

// Returns the row as a sample, and a list of (name, is_text, value) for the cells that no field can
// hold, such as nulls. Those have an empty placeholder in the sample, which keeps their order.
nb::tuple read_row(const SourceHandle& handle, int64_t index) {
  const Source& source = *handle.source;
  if (index < 0 || index >= source.size()) throw nb::index_error("no such sample");
  const auto cells = interruptibly([&] {
    try {
      return arrow::cells_of_row(source, index);
    } catch (const DataError& error) {
      throw DataError(index, source.name(index), error.reason());
    }
  });
  Sample sample;
  nb::list others;
  for (const auto& [field, cell] : cells) {
    const std::optional<Field> converted = field->convert(cell);
    if (!converted) {
      others.append(nb::make_tuple(to_python(std::string_view(field->name)),
                                   field->type == arrow::TableField::Type::kText,
                                   to_python(cell.to_value())));
    }
    sample.set(field->name, converted.value_or(Field{Kind::kBytes, Array::from_bytes("")}));
  }
  return nb::make_tuple(to_python(sample), others);
}

bool names_file(nb::handle owner, nb::handle path) {
  const std::string name = to_string(owner);
  const std::string text = to_string(path);
  return interruptibly([&] {
    try {
      return is_file(absolute_path(name, text));
    } catch (const ForbiddenOrMissing&) {
      return false;  // If the credentials are at fault, the next request reports that.
    }
  });
}

DatasetReaderHandle open_dataset_reader(nb::handle description, const nb::list& batches,
                                        nb::handle rows) {
  auto reader = std::make_shared<arrow::DatasetReader>(
      to_value(description), rows.is_none() ? std::nullopt : std::optional(to_indices(rows)),
      share_reference(batches));
  for (const nb::handle batch : batches) reader->add(ImportedBatch(batch).array());
  return {std::move(reader)};
}

}  // namespace

void bind_tables(nb::module_& module) {
  arrow::TableReader::set_opener(
      [](const InputFile& file, std::string_view format, const Value& columns) {
        return std::make_unique<PyarrowReader>(file, format, columns);
      });
  nb::class_<OpenTable>(module, "OpenTable")
      .def("size", [](const OpenTable& table) { return table.file().size; })
      .def("read", read_range)
      .def("write", [](OpenTable& table, const ByteView& bytes) {
        table.run([&] { table.write(text_of_view(bytes)); });
      });
  nb::class_<PageCheck>(module, "PageCheck")
      .def(nb::init<OpenTable*, nb::handle>(), nb::keep_alive<1, 2>())
      .def("check", &PageCheck::check);
  module.def("first_page_offset", parquet::first_page_offset);
  nb::class_<ChunkCells>(module, "ChunkCells")
      .def(nb::init<OpenTable*, nb::handle, int64_t>(), nb::keep_alive<1, 2>())
      .def("take", &ChunkCells::take);
  const nb::class_<DatasetReaderHandle> reader(module, "DatasetReader");
  module.def("dataset_reader", open_dataset_reader, nb::arg(), nb::arg(), nb::arg().none());
  module.def("is_file", names_file);
  module.def("read_table_row", read_row);
}

}  // namespace feedline::python
