#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/random.h"
#include "feedline/sample.h"
#include "feedline/value.h"

namespace feedline {

class Operator;

/// What you declare about a function of your own. By default it may be random and keep state.
struct MapOptions {
  /// Whether its result follows from the sample and its draws alone. Only then is the result
  /// cached, prepared or shared.
  bool pure = false;
  /// Whether a pure function draws from its `Random`. It is an error for one to draw without this.
  bool rng = false;
  /// Names the code and its data, wherever a result outlives the loader. Change it when they do.
  std::string version = {};
  /// What messages and prepared sets call the function.
  std::string name = {};
};

/// One step of a pipeline.
class FEEDLINE_API Op {
 public:
  using MapFunction = std::function<void(Sample&, Random&)>;

  /// A built-in operator, with the name and arguments that it has in Python:
  /// `Op("Resize", {{"size", List{224, 224}}})`. Throws ConfigError for a bad one.
  explicit Op(std::string_view name, Dict arguments = {});

  /// A step of your own, which may change the sample in place. With a `field`, the sample that it
  /// gets holds that field alone. It may be called concurrently, in any order, and twice.
  static Op map(MapFunction function, std::string_view field = {}, const MapOptions& options = {});

  // The operators that hold others, as in Python.
  static Op random_apply(const std::vector<Op>& transforms, double p = 0.5);
  static Op random_choice(const std::vector<std::vector<Op>>& transforms,
                          const std::vector<double>& p = {});
  static Op views(const Named<std::vector<Op>>& views);
  /// `place` is "cpu", or the likes of `Dict{{"type", "Pim"}, {"simulate", true}}`.
  static Op on(Value place, const std::vector<Op>& ops);

  /// The JSON form. Throws ConfigError for a function.
  Value spec() const;

  // For the engine's use.
  explicit Op(std::shared_ptr<const Operator> implementation)
      : operator_(std::move(implementation)) {}
  const Operator& implementation() const { return *operator_; }

 private:
  std::shared_ptr<const Operator> operator_;
};

}  // namespace feedline
