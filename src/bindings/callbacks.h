#pragma once

#include "bindings/convert.h"
#include "feedline/loader.h"
#include "pipeline/source_identity.h"

// The user's Python code, as the engine sees it. C++ holds only a number for each callback, and no
// Python object, so that the garbage collector sees every cycle and no destructor needs the GIL.
// python/feedline/workers/callbacks.py is the other half.

namespace feedline::python {

using Token = int64_t;

/// `dispatcher(token, *arguments)` returns the callback's result, or a str that says why it failed,
/// or None if it ran out of memory, or an int: the errno of a failure that is no fault of the
/// sample, such as EMFILE.
void set_dispatcher(nb::handle dispatcher);

Op make_map(Token token, const std::string& field, const MapOptions& options);

struct PythonSourceOptions {
  /// `(index)` returns the sample.
  Token read = 0;
  /// `(index, column)` returns at least the fields that the column needs.
  Token read_column = 0;
  /// `(index)` returns a sample or bytes that change whenever the sample does, or b"" if it cannot
  /// tell. Called only if `facts.has_visible_data`.
  Token stamp = 0;
  int64_t size = 0;
  std::vector<std::string> classes;
  /// Goes into the fingerprint.
  std::string excerpt;
  /// Goes into the fine fingerprint.
  std::string summary;
  UserDataset::Facts facts;
};

SourcePtr make_python_source(PythonSourceOptions options);
/// Gives a source from `make_python_source` another length and summary. Throws Error for others.
void resize_python_source(const Source& source, int64_t size, const std::string& summary);
std::function<std::vector<int64_t>(int64_t)> make_sampler(Token token);

}  // namespace feedline::python
