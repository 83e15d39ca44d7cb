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
  /// Throws DataError for a bad record, and then learns nothing from it.
  void add(std::string_view record);
  int64_t records() const { return records_; }

  // For the cache folder, which has a checksum of its own.
  std::string serialize() const;
  static FeatureSurvey deserialize(std::string_view text);

  /// `given`, or else all the features seen, each with its key, dtype and shape.
  std::vector<Feature> complete(std::vector<Feature> given,
                                std::vector<std::string>& warnings) const;

 private:
  struct Seen {
    example::Type type = example::Type::kNone;
    int64_t records = 0;
    bool always_single = true;
    /// Of a sequence's steps, as in `example::Contents`.
    int64_t step_size = 0;
  };

  std::vector<Feature> all_seen() const;
  void complete(Feature& feature, std::vector<std::string>& warnings) const;

  std::map<std::string, Seen, std::less<>> seen_;
  int64_t records_ = 0;
};

}  // namespace feedline
