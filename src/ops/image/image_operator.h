#pragma once

#include <string>
#include <vector>

#include "ops/detection/undeclared_annotations.h"
#include "ops/operator.h"

namespace feedline {

/// The fields that an operator's `fill` argument names, if that is a dict.
class FillNames {
 public:
  explicit FillNames(const Args& args);

  /// Throws ConfigError if the sample lacks one of the fields.
  void check(const Operator& step, const LazySample& sample) const;

 private:
  std::vector<std::string> names_;
};

/// An operator that works on every image of a sample, or on those named by `field`.
class ImageOperator : public Operator {
 public:
  explicit ImageOperator(const Args& args);

 protected:
  /// One field that the step works on.
  struct Target {
    const std::string& name;
    LazyField& lazy;

    Chain& chain() const { return lazy.ensure_chain(); }
  };
  using Targets = std::vector<Target>;

  /// Returns the fields to work on, and throws ConfigError if there are none. `move` says that the
  /// step moves pixels, so that by default masks are included too.
  Targets targets(LazySample& sample, bool move) const;
  bool has_field_argument() const { return !fields_.empty(); }
  /// Returns whether `field=` names this field, or was not given.
  bool works_on(std::string_view field) const;

  // These throw DataError for an image of the wrong type. A step calls them before it draws, so
  // that no random draw decides whether a sample is bad.
  void require_uint8(const Target& target) const;
  void require_known_white(const Target& target) const;
  void require_gray_or_rgb(const Target& target) const;

 private:
  std::vector<std::string> fields_;
};

/// An operator that moves a sample's images, masks, boxes and keypoints together, with the same
/// draws.
class GeometricOperator : public ImageOperator {
 public:
  using ImageOperator::ImageOperator;

  void apply(LazySample& sample, Context& context) const final;

 protected:
  /// How the result's size depends on the input's, which decides whether a batch can be stacked.
  enum class SizeRule : uint8_t {
    kFollows,  ///< Equal sizes stay equal.
    kFixed,    ///< All results have one size.
    kDrawn,    ///< Sizes differ with the draws.
  };

  virtual SizeRule size_rule() const { return SizeRule::kFollows; }
  /// Appends the primitives to each of `targets`, which all have `size`.
  virtual void move(const Targets& targets, Size size, Random& random) const = 0;
  /// Overridden by a step that reads or changes the boxes and keypoints in `points`. Afterwards
  /// they are moved by the primitives that it has appended.
  virtual void move_annotated(const Targets& targets, Size size, Random& random,
                              const Targets& /*points*/) const {
    move(targets, size, random);
  }

 private:
  void refuse_accidental_narrowing(LazySample& sample) const;

  FillNames fill_names_{arguments()};
};

}  // namespace feedline
