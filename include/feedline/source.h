#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/sample.h"
#include "feedline/value.h"

namespace feedline {

/// Numbered samples. To write your own, override `size` and `read`.
class FEEDLINE_API Source {
 public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  /// Called from many threads at once. Throws DataError for a bad sample.
  virtual Sample read(int64_t index) const = 0;

  /// What errors call the sample: its file or record.
  virtual std::string name(int64_t index) const;
  /// The names that labels stand for.
  virtual std::vector<std::string> classes() const { return {}; }
  /// One sample's entry in a column of facts that need no decoding.
  virtual Value cell(std::string_view column, int64_t index) const;
  /// Tells this source's states from another's. It must survive a restart and a move.
  virtual uint64_t fingerprint() const { return static_cast<uint64_t>(size()); }
  /// A sample with the right fields and no content, with which a pipeline is checked up front.
  virtual std::optional<Sample> outline() const { return std::nullopt; }
  /// The JSON form. Throws ConfigError if the source has none.
  virtual Value spec() const;
  /// What the user should know although the source works.
  virtual std::vector<std::string> warnings() const { return {}; }
  /// How many files and folders were passed over when the source was opened.
  virtual int64_t ignored() const { return 0; }
};

using SourcePtr = std::shared_ptr<const Source>;

struct ImageFolderOptions {
  /// The class folders to use, in label order. By default all, sorted by name.
  std::optional<std::vector<std::string>> classes = std::nullopt;
  /// If false, takes every image below the root, and gives no label.
  bool labeled = true;
};

/// Images in a folder per class. The fields are "image" (the file's bytes) and "label".
FEEDLINE_API SourcePtr image_folder(const std::string& root,
                                    const ImageFolderOptions& options = {});
/// The samples of `source` at `indices`, numbered from 0.
FEEDLINE_API SourcePtr subset(SourcePtr source, std::vector<int64_t> indices);
/// The samples of all `sources`, one source after another.
FEEDLINE_API SourcePtr concat(std::vector<SourcePtr> sources);

}  // namespace feedline
