#pragma once

#include "bindings/convert.h"
#include "feedline/loader.h"
#include "pipeline/source_identity.h"
#include "sources/arrow/dataset_reader.h"

// The user's Python code, as the engine sees it. C++ holds only a number for each callback, and no
// Python object, so that the garbage collector sees every cycle and no destructor needs the GIL.
// python/feedline/workers/callbacks.py is the other half.

namespace feedline::python {

/// The number that stands for one Python callback.
using Token = int64_t;

/// Sets the Python function that runs all callbacks. `dispatcher(token, seed, *arguments)` returns
/// the callback's result. `seed` is for the sample's draws, and is None if the call is for no
/// loader's sample. On a failure it returns a str with the reason, None if memory ran out, or an
/// int with the errno of a failure that is not the sample's fault, such as EMFILE.
void set_dispatcher(nb::handle dispatcher);

Op make_map(Token token, const std::string& field, const MapOptions& options);
Op make_filter(Token token, const std::string& field, const MapOptions& options);

struct PythonSourceOptions {
  /// The callback that takes an index, and returns the sample.
  Token read = 0;
  /// The callback that takes an index and a column, and returns at least the fields that the column
  /// needs.
  Token read_column = 0;
  /// The callback that takes an index, and returns a sample or bytes that change whenever the
  /// sample does, or b"" if it cannot tell. It is called only if `facts.has_visible_data`.
  Token stamp = 0;
  int64_t size = 0;
  std::vector<std::string> classes;
  /// Text that is hashed into the fingerprint.
  std::string excerpt;
  /// Text that is hashed into the fine fingerprint.
  std::string summary;
  UserDataset::Facts facts;
  /// For a Hugging Face dataset: reads most samples without the callbacks.
  std::shared_ptr<const arrow::DatasetReader> table = nullptr;
};

SourcePtr make_python_source(PythonSourceOptions options);
/// Gives a source from `make_python_source` another length and summary. Throws Error for others.
void resize_python_source(const Source& source, int64_t size, const std::string& summary);
/// Says whether a source from `make_python_source` may use its `table`. Throws Error for others.
void use_table_of_python_source(const Source& source, bool is_used);
std::function<std::vector<int64_t>(int64_t)> make_sampler(Token token);

}  // namespace feedline::python
