#pragma once

#include <memory>
#include <string_view>

#include "feedline/sample.h"
#include "feedline/value.h"

namespace feedline {

class SamplerAlgorithm;

/// A built-in way to order each epoch. One serves any number of loaders.
class FEEDLINE_API Sampler {
 public:
  /// With the name and arguments that it has in Python: `Sampler("Weighted", {{"balance",
  /// "label"}})`. An argument with a value for each sample may be one of `arrays` instead, which
  /// must not change afterwards. Throws ConfigError for a bad argument.
  explicit Sampler(std::string_view type, Dict arguments = {}, Named<Array> arrays = {});

  /// The JSON form.
  Value spec() const;

  /// For the engine's use.
  const SamplerAlgorithm& implementation() const { return *rule_; }

 private:
  std::shared_ptr<const SamplerAlgorithm> rule_;
};

}  // namespace feedline
