#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "feedline/source.h"
#include "ops/operator.h"

// Decides whether a source's samples may be stored, and tells them from those of other sources.
// The cache, prepared sets and shared batches all rely on it.

namespace feedline {

/// A source that calls a Python dataset.
class UserDataset : public Source {
 public:
  /// How feedline can tell that a sample has changed, apart from the version.
  enum class Visibility : uint8_t {
    kStamps,   ///< Its stamp covers all that it depends on.
    kReading,  ///< Only by reading it. The dataset is a library's, and runs none of the user's
               ///< code.
    kNone,     ///< It runs the user's code.
  };

  struct Facts {
    std::string type_name;
    bool is_pure = false;
    std::string version = {};
    Visibility visibility = Visibility::kNone;
    /// Whether stamps cover any of its data, as they do the files under a transform.
    bool has_visible_data = false;
  };

  /// While one of these lives, `seed` on the same thread follows from `key`. It carries the key
  /// through any Subset and Concat, whose `read` takes only an index.
  class Reading {
   public:
    explicit Reading(const DrawKey& key);
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading();

   private:
    const DrawKey* outer_;
  };

  virtual const Facts& facts() const = 0;

 protected:
  /// Returns the seed for the draws of the sample that is being read, if a loader reads it.
  static std::optional<uint64_t> seed();
};

/// Returns the sources within any Subset, Concat and Mix, in order, or else `source` itself.
std::vector<const Source*> leaves_of(const Source& source);
/// Returns the leaf that has a sample, and the sample's number there.
std::pair<const Source*, int64_t> locate_leaf(const Source& source, int64_t index);
/// Returns `leaf` as a UserDataset, or null if it is none.
const UserDataset* as_user_dataset(const Source& leaf);

// These return the cause and the remedy, to end an error's message, or "" if all is well.

/// Explains that a part of `source` is not pure.
std::string why_impure(const Source& source);
/// Explains that a Python dataset has no version, if its visibility is worse than `enough`.
std::string why_unversioned(const Source& source, UserDataset::Visibility enough);

/// Whether its samples follow from memory that the user may write to, as a list's do.
bool is_mutable(const Source& leaf);
/// Whether `stamp_of` changes whenever a sample does, and is the same in every process until then.
bool has_stamps(const Source& leaf);
/// Returns `Source::stamp`, or for arrays in memory a hash of the sample.
std::optional<uint64_t> stamp_of(const Source& source, int64_t index);
/// Returns a hash of the fields' names, values and kinds. All fields must have been read.
uint64_t digest_of(Sample sample);

/// Returns a hash that is equal for sources that were opened alike. It reads the first and last
/// sample of any part that only a user's name identifies, since two datasets may get one name.
uint64_t identity_of(const Source& source);
/// Returns a hash that changes when a source is rewritten, judging by its fingerprint and a few of
/// its stamps.
uint64_t version_of(const Source& source);
/// Returns a hash of the stamps of all mutable samples, in time proportional to their number.
uint64_t digest_of_mutable_samples(const Source& source);

}  // namespace feedline
