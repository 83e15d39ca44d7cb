#pragma once

#include <string>
#include <vector>

#include "feedline/source.h"
#include "prepare/shard_index.h"

namespace feedline {

/// Chooses the source's columns that a prepared set keeps, and reads their cells.
class Columns {
 public:
  /// Finds which of the usual columns the source has, by asking about one good sample. Throws
  /// ConfigError if it lacks one of `wanted`. `source` must outlive it.
  Columns(const Source& source, int64_t index, const Sample& sample,
          const std::vector<std::string>& wanted);

  const std::vector<std::string>& names() const { return names_; }
  /// Returns one sample's cell in each column. `sample` is null if it could not be read.
  Named<Note::Cell> cells(const std::vector<std::string>& columns, int64_t index,
                          const Sample* sample) const;

 private:
  const Source* source_;
  std::vector<std::string> names_;
  /// The columns that can be taken from the sample's fields, which saves reading it again.
  std::vector<std::string> in_sample_;
};

/// Checks whether a source, which may have been moved, still has the samples that notes describe.
class NoteChecker {
 public:
  /// `source` must outlive it.
  explicit NoteChecker(const Source& source);

  /// Reads the sample, and returns whether its fields and cells match the note.
  bool agrees(const Note& note, int64_t index) const;

 private:
  const Source* source_;
  /// The columns that are not compared: they give a location, or follow from the fields.
  std::vector<std::string> skipped_{"path", "shard"};
};

}  // namespace feedline
