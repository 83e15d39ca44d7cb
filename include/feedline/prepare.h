#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "feedline/op.h"
#include "feedline/source.h"

namespace feedline {

/// The options of `prepare`.
struct PrepareOptions {
  /// Whether a different set in the folder may be replaced, and unrelated files may lie beside it.
  bool overwrite = false;
  /// Whether a bad sample is stored as bad, with its message. Otherwise it throws DataError.
  bool keep_bad_samples = false;
  /// The names of further columns of the source to store, beside the usual ones.
  std::vector<std::string> columns = {};
  /// The number of threads. By default one for each usable core.
  std::optional<int> threads = std::nullopt;
  // The callbacks run on the caller's thread, and may throw to stop. Finished work is kept.
  /// Called with the number of samples that have been stored so far.
  std::function<void(int64_t)> on_progress = nullptr;
  /// Called with each warning before the work starts, as when the data would grow much larger.
  std::function<void(const std::string&)> on_warning = nullptr;
};

/// Runs the deterministic steps that `ops` start with, once, stores the result in the folder
/// `path`, and returns it as a source. An unfinished set is resumed, and a finished one is only
/// opened.
///
/// A loader over the result takes the same `ops`, or only the remaining ones, and gives the same
/// batches as a loader over `source`. An `Op::map` counts as deterministic if it is declared pure,
/// and it then needs a version.
FEEDLINE_API SourcePtr prepare(const SourcePtr& source, const std::vector<Op>& ops,
                               const std::string& path, const PrepareOptions& options = {});

/// Opens a set that `prepare` has stored. The original source is not needed.
FEEDLINE_API SourcePtr prepared(const std::string& path);

}  // namespace feedline
