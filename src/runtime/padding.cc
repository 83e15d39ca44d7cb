#include "runtime/padding.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/element.h"
#include "runtime/stacks.h"

namespace feedline {
namespace {

constexpr size_t kFillPatternBytes = 8192;

bool is_picture(Kind kind) { return kind == Kind::kImage || kind == Kind::kMask; }

/// Writes arrays into a larger shape, with each byte written once.
class Padder {
 public:
  Padder(DType dtype, const Shape& shape, size_t channels_at, const Fill& fill)
      : shape_(shape), strides_(shape.size() + 1, dtype_size(dtype)) {
    for (size_t axis = shape.size(); axis-- > 0;) strides_[axis] = strides_[axis + 1] * shape[axis];
    if (strides_[0] == 0) return;
    const bool has_channels = channels_at < shape.size();
    const bool is_planar = has_channels && channels_at == 0;
    const int64_t channels = has_channels ? shape[channels_at] : 1;
    plane_bytes_ = strides_[is_planar ? 1 : 0];
    pixel_bytes_ = dtype_size(dtype) * (is_planar ? 1 : channels);
    pattern_bytes_ = std::min(kFillPatternBytes, plane_bytes_) + pixel_bytes_;
    patterns_.resize(strides_[0] / plane_bytes_ * pattern_bytes_);
    for (int c = 0; c < channels; ++c) {
      store_element(&patterns_[is_planar ? c * pattern_bytes_ : 0], dtype, is_planar ? 0 : c,
                    fill_of(fill, c));
    }
    for (size_t start = 0; start < patterns_.size(); start += pattern_bytes_) {
      repeat(&patterns_[start], pixel_bytes_, pattern_bytes_);
    }
  }

  void write(const Array& item, char* out) const {
    const char* in = item.data<char>();
    size_t same_from = shape_.size();
    while (same_from > 0 && item.shape()[same_from - 1] == shape_[same_from - 1]) --same_from;
    write_axis(item.shape(), 0, same_from, in, out, 0);
  }

 private:
  static void repeat(char* start, size_t done, size_t total) {
    for (; done < total; done *= 2) std::memcpy(start + done, start, std::min(done, total - done));
  }

  // From the axis `same_from` on, the item is as large as its place, and is copied in one piece.
  void write_axis(const Shape& item, size_t axis, size_t same_from, const char*& in, char* out,
                  size_t offset) const {
    const size_t used = axis < item.size() ? item[axis] * strides_[axis + 1] : strides_[axis];
    if (axis + 1 >= same_from) {
      std::copy_n(in, used, out + offset);
      in += used;
    } else {
      for (int64_t i = 0; i < item[axis]; ++i) {
        write_axis(item, axis + 1, same_from, in, out, offset + i * strides_[axis + 1]);
      }
    }
    write_fill(out, offset + used, offset + strides_[axis]);
  }

  void write_fill(char* out, size_t begin, size_t end) const {
    while (begin < end) {
      const size_t plane = begin / plane_bytes_;
      const size_t bytes =
          std::min({end - begin, (plane + 1) * plane_bytes_ - begin, kFillPatternBytes});
      std::memcpy(out + begin, &patterns_[plane * pattern_bytes_ + begin % pixel_bytes_], bytes);
      begin += bytes;
    }
  }

  Shape shape_;
  std::vector<size_t> strides_;  ///< The bytes of everything from each axis on.
  // With channels last or with none, the whole array counts as one plane.
  size_t plane_bytes_ = 0;
  size_t pixel_bytes_ = 0;
  /// For each plane, `pattern_bytes_` of fill that start with a whole pixel.
  std::vector<char> patterns_;
  size_t pattern_bytes_ = 0;
};

}  // namespace

size_t channel_axis(Kind kind, Layout layout, const Shape& shape) {
  if (!is_picture(kind) || shape.size() != 3) return shape.size();
  return layout == Layout::kCHW ? 0 : 2;
}

bool can_pad_together(const Field& a, const Field& b) {
  const Shape& shape = a.array.shape();
  const size_t channels = channel_axis(a.kind, a.layout, shape);
  const Shape& other = b.array.shape();
  if (a.array.dtype() != b.array.dtype() || shape.size() != other.size()) return false;
  if (a.kind == Kind::kAudio && !shape.empty()) {
    return std::equal(shape.begin(), shape.end() - 1, other.begin());
  }
  return a.layout == b.layout &&
         (a.ragged || channels == shape.size() || shape[channels] == other[channels]);
}

Shape padded_shape(const BatchField& field, const BatchPadding& padding) {
  const DType dtype = field.items.front().dtype();
  Shape shape = field.items.front().shape();
  const size_t channels = channel_axis(field.kind, field.layout, shape);
  auto bytes = static_cast<int64_t>(dtype_size(dtype) * field.items.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const Array& item : field.items) shape[axis] = std::max(shape[axis], item.shape()[axis]);
    const size_t length_axis = field.kind == Kind::kAudio ? shape.size() - 1 : 0;
    if (is_picture(field.kind) ? axis != channels : axis == length_axis) {
      shape[axis] = round_up<int64_t>(shape[axis], padding.multiple);
    }
    if (__builtin_mul_overflow(bytes, shape[axis], &bytes)) throw std::bad_alloc();
  }
  return shape;
}

Array pad(const Array& item, const Shape& shape, size_t channels_at, const Fill& fill) {
  Array padded(item.dtype(), shape);
  Padder(item.dtype(), shape, channels_at, fill).write(item, padded.data<char>());
  return padded;
}

RowWriter pad_and_stack(BatchField& field, const BatchPadding& padding,
                        const std::function<std::shared_ptr<void>(size_t item_bytes)>& allocate) {
  const Array item(field.items.front().dtype(), padded_shape(field, padding), nullptr);
  const size_t item_bytes = item.byte_size();
  const int64_t count = std::ssize(field.items);
  field.array = stack_of(item, count, allocate(item_bytes));
  Padder padder(item.dtype(), item.shape(), channel_axis(field.kind, field.layout, item.shape()),
                padding.fill);
  field.stacked = true;
  return [padder = std::move(padder), items = std::exchange(field.items, {}),
          rows = field.array.data<char>(), item_bytes](int64_t row) mutable {
    padder.write(std::exchange(items[row], {}), rows + row * item_bytes);
  };
}

}  // namespace feedline
