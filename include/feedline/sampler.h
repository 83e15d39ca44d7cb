#pragma once

#include <memory>
#include <string_view>

#include "feedline/sample.h"
#include "feedline/value.h"

namespace feedline {

class SamplerAlgorithm;

/// A built-in way to order each epoch. One sampler may serve any number of loaders.
class FEEDLINE_API Sampler {
 public:
  /// Makes a sampler with the name and arguments that it has in Python: `Sampler("Weighted",
  /// {{"balance", "label"}})`. An argument that has a value for each sample may be given in
  /// `arrays` instead, and that array must not change afterwards. Throws ConfigError for a bad
  /// argument.
  explicit Sampler(std::string_view type, Dict arguments = {}, Named<Array> arrays = {});

  /// Returns the sampler's JSON form.
  Value spec() const;

  /// For the engine's own use.
  const SamplerAlgorithm& implementation() const { return *rule_; }

 private:
  std::shared_ptr<const SamplerAlgorithm> rule_;
};

}  // namespace feedline
