#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// What a field's name suggests about its content, in any of the usual spellings.

namespace feedline {

/// The words of a name, in lower case: "image/object/bbox" and "imageObjectBbox" have the same.
class NameWords {
 public:
  /// Each also matches its plural.
  using Words = std::initializer_list<std::string_view>;

  explicit NameWords(std::string_view name);

  bool has(Words words) const;
  bool ends_in(Words words) const;

  bool suggests_boxes() const;
  bool suggests_keypoints() const;
  bool suggests_mask() const;
  /// Whether it is one edge of a box or one axis of keypoints, such as "xmin" or "landmark_y".
  bool suggests_coordinate() const;
  /// Whether it is a word such as "label", which may stand for any kind of annotation.
  bool suggests_target() const;
  /// For an image file or an array of pixels: whether its values are classes.
  bool suggests_classes() const;
  /// Whether it is a fact about an annotation, such as "box_scores", "num_boxes" or "mask_path".
  bool suggests_attribute() const;
  /// Beside boxes: whether it has an entry for each, as "labels" and "objects.area" do.
  bool suggests_per_object() const;
  /// Beside boxes: whether it describes the whole image, as "orig_size" and "captions" do.
  bool suggests_per_image() const;

 private:
  std::vector<std::string> words_;
};

}  // namespace feedline
