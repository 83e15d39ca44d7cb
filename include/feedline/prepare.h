#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "feedline/op.h"
#include "feedline/source.h"

namespace feedline {

struct PrepareOptions {
  /// Whether a different set in the folder may be replaced, and files of others may lie beside it.
  bool overwrite = false;
  /// Whether a bad sample is stored as bad, with its message. Otherwise it throws DataError.
  bool keep_bad_samples = false;
  /// More of the source's columns to keep, beside the usual ones.
  std::vector<std::string> columns = {};
  /// By default all cores.
  std::optional<int> threads = std::nullopt;
  // These are called on the caller's thread, and may throw to stop. What is done stays.
  /// With the number of samples that are stored so far.
  std::function<void(int64_t)> on_progress = nullptr;
  /// Before the work starts, as when the data would grow much.
  std::function<void(const std::string&)> on_warning = nullptr;
};

/// Runs the deterministic steps that `ops` start with, once, and stores the result in the folder
/// `path`. It goes on with an unfinished set, and only opens a finished one. A loader over the
/// result takes the same `ops`, or only the others, and gives the same batches as over `source`.
/// An `Op::map` is deterministic if it is declared pure, and then needs a version.
FEEDLINE_API SourcePtr prepare(const SourcePtr& source, const std::vector<Op>& ops,
                               const std::string& path, const PrepareOptions& options = {});

/// Opens what `prepare` made, without its source.
FEEDLINE_API SourcePtr prepared(const std::string& path);

}  // namespace feedline
