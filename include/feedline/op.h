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
  /// Whether the function's result depends only on the sample and on its random draws. Only then is
  /// the result cached, prepared or shared.
  bool pure = false;
  /// Whether a pure function draws from its `Random`. Drawing without this is an error.
  bool rng = false;
  /// Identifies the function's code and data wherever a result outlives the loader. Change it
  /// whenever they change.
  std::string version = {};
  /// The function's name in messages and prepared sets.
  std::string name = {};
};

/// One step of a pipeline.
class FEEDLINE_API Op {
 public:
  /// A function of your own, which changes the sample in place and may draw random numbers.
  using MapFunction = std::function<void(Sample&, Random&)>;

  /// Makes a built-in operator, with the name and arguments that it has in Python: `Op("Resize",
  /// {{"size", List{224, 224}}})`. Throws ConfigError for a bad name or argument.
  explicit Op(std::string_view name, Dict arguments = {});

  /// Makes a step from a function of your own. If `field` is given, the function gets a sample that
  /// holds only that field. The function may be called concurrently, in any order, and twice for
  /// one sample.
  static Op map(MapFunction function, std::string_view field = {}, const MapOptions& options = {});

  /// Makes a step that keeps those samples of a stream for which `keeps` holds. `field` and the
  /// calls are as for `map`.
  static Op filter(std::function<bool(const Sample&, Random&)> keeps, std::string_view field = {},
                   const MapOptions& options = {});

  /// Makes `RandomApply`, which runs all of `transforms` with the probability `p`.
  static Op random_apply(const std::vector<Op>& transforms, double p = 0.5);
  /// Makes `RandomChoice`, which runs one of `transforms`. `p` has their weights, which are equal
  /// by default.
  static Op random_choice(const std::vector<std::vector<Op>>& transforms,
                          const std::vector<double>& p = {});
  /// Makes `Views`, which makes a field for each name by running that name's steps.
  static Op views(const Named<std::vector<Op>>& views);
  /// Makes `On`, which runs `ops` in `place`. That is "cpu", or a dict such as `Dict{{"type",
  /// "Pim"}, {"simulate", true}}`.
  static Op on(Value place, const std::vector<Op>& ops);

  /// Returns the step's JSON form. Throws ConfigError if it holds a function of your own.
  Value spec() const;

  // These two are for the engine's own use.
  explicit Op(std::shared_ptr<const Operator> implementation)
      : operator_(std::move(implementation)) {}
  const Operator& implementation() const { return *operator_; }

 private:
  std::shared_ptr<const Operator> operator_;
};

}  // namespace feedline
