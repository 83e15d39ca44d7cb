#include "runtime/padding.h"

#include <algorithm>
#include <cstring>

#include "core/element.h"

namespace feedline {
namespace {

bool is_picture(Kind kind) { return kind == Kind::kImage || kind == Kind::kMask; }

/// Writes arrays into a larger shape, with each byte written once.
class Padder {
 public:
  Padder(DType dtype, const Shape& shape, size_t channels_at, const Fill& fill)
      : shape_(shape), strides_(shape.size() + 1, dtype_size(dtype)), blank_(dtype, shape) {
    for (size_t axis = shape.size(); axis-- > 0;) strides_[axis] = strides_[axis + 1] * shape[axis];
    if (blank_.size() == 0) return;
    // One round of the channels, each as a run of equal values, and then copies of that round.
    const int64_t channels = channels_at < shape.size() ? shape[channels_at] : 1;
    const size_t run = strides_[std::min(channels_at + 1, shape.size())];
    for (int c = 0; c < channels; ++c) {
      char* start = blank_.data<char>() + c * run;
      store_element(start, dtype, 0, fill_of(fill, c));
      repeat(start, dtype_size(dtype), run);
    }
    repeat(blank_.data<char>(), channels * run, blank_.byte_size());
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
    std::copy_n(blank_.data<char>() + offset + used, strides_[axis] - used, out + offset + used);
  }

  const Shape& shape_;
  std::vector<size_t> strides_;  ///< The bytes of everything from each axis on.
  Array blank_;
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

void pad_and_stack(BatchField& field, const BatchPadding& padding) {
  const DType dtype = field.items.front().dtype();
  const Shape shape = padded_shape(field, padding);
  Shape stacked = shape;
  stacked.insert(stacked.begin(), std::ssize(field.items));
  field.array = Array(dtype, std::move(stacked));
  const Padder padder(dtype, shape, channel_axis(field.kind, field.layout, shape), padding.fill);
  const size_t item_bytes = field.array.byte_size() / field.items.size();
  char* out = field.array.data<char>();
  for (const Array& item : field.items) padder.write(item, std::exchange(out, out + item_bytes));
  field.items.clear();
  field.stacked = true;
}

}  // namespace feedline
