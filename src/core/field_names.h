#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// What a field's name suggests about its content, in any of the usual spellings.

namespace feedline {

/// The words of a name, in lower case. "image/object/bbox" and "imageObjectBbox" give the same
/// words.
class NameWords {
 public:
  /// A list of words to look for. Each also matches its plural.
  using Words = std::initializer_list<std::string_view>;

  explicit NameWords(std::string_view name);

  bool has(Words words) const;
  bool ends_in(Words words) const;

  bool suggests_boxes() const;
  bool suggests_keypoints() const;
  bool suggests_mask() const;
  /// Whether the name is that of a box edge or a keypoint axis, such as "xmin" or "landmark_y".
  bool suggests_coordinate() const;
  /// Whether the name ends in a word such as "label", which may stand for any kind of annotation.
  bool suggests_target() const;
  /// For an image file or an array of pixels: whether the name suggests that its values are
  /// classes.
  bool suggests_classes() const;
  /// Whether the name is that of an annotation's metadata, such as "box_scores", "num_boxes" or
  /// "mask_path".
  bool suggests_attribute() const;
  /// In a sample with boxes: whether the field has an entry for each box, like "labels" and
  /// "objects.area".
  bool suggests_per_object() const;
  /// In a sample with boxes: whether the field describes the whole image, like "orig_size" and
  /// "captions".
  bool suggests_per_image() const;

 private:
  std::vector<std::string> words_;
};

}  // namespace feedline
