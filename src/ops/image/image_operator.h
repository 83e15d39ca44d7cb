#pragma once

#include <string>
#include <vector>

#include "ops/detection/undeclared_annotations.h"
#include "ops/operator.h"

namespace feedline {

/// Throws ConfigError if the argument `fill` is a dict that names a field which is not there.
void check_fill_names(const Args& args, const LazySample& sample);

/// An operator that works on every image of a sample, or on those named by `field`.
class ImageOperator : public Operator {
 public:
  explicit ImageOperator(const Args& args);

 protected:
  struct Target {
    const std::string& name;
    LazyField& lazy;

    Chain& chain() const { return lazy.ensure_chain(); }
  };
  using Targets = std::vector<Target>;

  /// Never empty. Without `field`, masks are among them if they `move` with the image.
  Targets targets(LazySample& sample, bool move) const;
  bool is_narrowed() const { return !fields_.empty(); }
  /// For a field that holds an image.
  bool works_on(std::string_view field) const;

  // A step calls these before it draws, so that no draw decides whether a sample is bad.
  void require_bytes(const Target& target) const;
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
  enum class SizeRule : uint8_t {
    kFollows,  ///< Equal sizes stay equal.
    kFixed,    ///< All results have one size.
    kDrawn,    ///< Sizes differ with the draws.
  };

  virtual SizeRule size_rule() const { return SizeRule::kFollows; }
  /// Adds the primitives to each of `targets`, which all have `size`.
  virtual void move(const Targets& targets, Size size, Random& random) const = 0;
  /// The same, for a step that looks at or changes the boxes and keypoints, which then follow.
  virtual void move_annotated(const Targets& targets, Size size, Random& random,
                              const Targets& /*points*/) const {
    move(targets, size, random);
  }

 private:
  void refuse_accidental_narrowing(LazySample& sample) const;
};

}  // namespace feedline
