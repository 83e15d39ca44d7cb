#pragma once

#include <string>
#include <vector>

#include "ops/operator.h"

namespace feedline {

/// The `field` argument of an ImageOperator.
Parameter field_parameter();

/// An operator that works on every image of a sample, or on those named by `field`.
class ImageOperator : public Operator {
 public:
  explicit ImageOperator(const Args& args);

 protected:
  struct Target {
    const std::string& name;
    Draft& draft;

    Chain& chain() const { return draft.pixels(); }
  };
  using Targets = std::vector<Target>;

  /// Never empty. Without `field`, masks are among them if they `move` with the image.
  Targets targets(DraftSample& sample, bool move) const;
  bool is_narrowed() const { return !fields_.empty(); }

 private:
  std::vector<std::string> fields_;
};

/// An operator that moves a sample's images and masks together, with the same draws.
class GeometricOperator : public ImageOperator {
 public:
  using ImageOperator::ImageOperator;

  void apply(DraftSample& sample, Context& context) const final;

 protected:
  /// Adds the primitives to each of `targets`, which all have `size`.
  virtual void move(const Targets& targets, Size size, Random& random) const = 0;

 private:
  void refuse_left_behind(const DraftSample& sample, Size size) const;
};

}  // namespace feedline
