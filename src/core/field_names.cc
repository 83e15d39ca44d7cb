#include "core/field_names.h"

#include <algorithm>

#include "core/text.h"

namespace feedline {
namespace {

bool is_any_word(std::string_view word, NameWords::Words words) {
  return std::ranges::any_of(words, [&](std::string_view singular) {
    if (!word.starts_with(singular)) return false;
    const std::string_view ending = word.substr(singular.size());
    return ending.empty() || ending == "s" || ending == "es";
  });
}

}  // namespace

NameWords::NameWords(std::string_view name) {
  char before = ' ';
  for (size_t i = 0; i < name.size(); before = name[i++]) {
    const char letter = name[i];
    if (!is_ascii_upper(letter) && !is_ascii_lower(letter)) continue;
    // In "GTBoxes", the last capital belongs to the next word.
    const bool starts_word =
        is_ascii_upper(before)
            ? is_ascii_upper(letter) && i + 1 < name.size() && is_ascii_lower(name[i + 1])
            : !is_ascii_lower(before) || is_ascii_upper(letter);
    if (starts_word) words_.emplace_back();
    words_.back() += is_ascii_upper(letter) ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
}

bool NameWords::has(Words words) const {
  return std::ranges::any_of(words_, [&](const auto& word) { return is_any_word(word, words); });
}

bool NameWords::ends_in(Words words) const {
  return !words_.empty() && is_any_word(words_.back(), words);
}

bool NameWords::suggests_boxes() const {
  const auto is_compound = [](const std::string& word) {
    return word.ends_with("box") || word.ends_with("boxes") || word.ends_with("boxs");
  };
  return std::ranges::any_of(words_, is_compound) ||
         has({"bb", "obb", "rect", "rectangle", "roi", "proposal", "xyxy", "xywh", "cxcywh"});
}

bool NameWords::suggests_keypoints() const {
  return has({"keypoint", "kp", "kpt", "keypt", "landmark", "lmk", "polygon", "poly", "polyline",
              "contour"}) ||
         (has({"key"}) && has({"point"}));
}

bool NameWords::suggests_mask() const {
  // Sequence models have masks of another sort.
  return has({"mask", "msk", "seg", "segm", "segmap", "segmask", "semseg", "segmentation",
              "semantic", "panoptic", "trimap", "labelmap", "rle"}) &&
         !has({"attention", "attn", "token", "text", "caption", "pad", "padding", "patch", "action",
               "causal", "loss", "prompt"});
}

bool NameWords::suggests_coordinate() const {
  if (ends_in({"xmin", "xmax", "ymin", "ymax"})) return true;
  if (ends_in({"min", "max"}) && has({"x", "y"})) return true;
  return ends_in({"x", "y", "cx", "cy", "left", "top", "right", "bottom"}) &&
         (suggests_boxes() || suggests_keypoints() || has({"joint"}));
}

bool NameWords::suggests_target() const {
  return ends_in({"label", "lbl", "target", "annotation", "annot", "anno", "ann", "gt", "truth",
                  "groundtruth", "y", "object", "instance", "detection", "det", "region", "face"});
}

bool NameWords::suggests_classes() const {
  return suggests_mask() || has({"label", "lbl", "annotation", "annot", "anno", "ann"}) ||
         ends_in({"class"});
}

bool NameWords::suggests_attribute() const {
  return has({"num", "count"}) ||
         ends_in({"label",   "class",  "category", "categories", "id",        "index",
                  "indices", "score",  "conf",     "confidence", "length",    "size",
                  "shape",   "area",   "mode",     "format",     "type",      "name",
                  "path",    "file",   "filename", "url",        "visible",   "visibility",
                  "vis",     "weight", "valid",    "feature",    "embedding", "flag"});
}

bool NameWords::suggests_per_object() const {
  if (suggests_per_image()) return false;
  return has({"object", "instance", "annotation", "anno", "ann", "track", "box", "bbox"}) ||
         ends_in({"label", "class", "cls", "category", "categories", "area", "iscrowd", "crowd",
                  "score", "difficult", "truncated", "occluded", "ignore"}) ||
         (has({"label", "class", "category"}) && ends_in({"id", "name", "text"}));
}

bool NameWords::suggests_per_image() const {
  // TensorFlow's records call an object's fields "image/object/...".
  return !has({"object", "box", "bbox", "instance"}) &&
         has({"image", "img", "scene", "camera", "intrinsic", "extrinsic", "calib", "size", "shape",
              "scale", "mean", "std", "caption", "token", "input", "attention", "embedding", "neg",
              "exhaustive"});
}

}  // namespace feedline
