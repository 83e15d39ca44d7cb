#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/source.h"
#include "sources/records/example.h"

namespace feedline {

/// Infers features from records.
class FeatureSurvey {
 public:
  /// Examines one record. A bad record throws DataError, and changes nothing.
  void add(std::string_view record);
  int64_t records() const { return records_; }

  // These are for the cache folder, which adds a checksum of its own.
  std::string serialize() const;
  static FeatureSurvey deserialize(std::string_view text);

  /// Fills in the key, dtype and shape of each `given` feature, or of all features seen if none is
  /// given.
  std::vector<Feature> complete(std::vector<Feature> given,
                                std::vector<std::string>& warnings) const;

 private:
  struct Seen {
    example::Type type = example::Type::kNone;
    int64_t records = 0;
    bool always_single = true;
    /// The number of values in each step of a sequence, as in `example::Contents`.
    int64_t step_size = 0;
  };

  std::vector<Feature> all_seen() const;
  void complete(Feature& feature, std::vector<std::string>& warnings) const;

  std::map<std::string, Seen, std::less<>> seen_;
  int64_t records_ = 0;
};

}  // namespace feedline
