#include "backends/reference/reference.h"

#include <algorithm>

#include "backends/reference/pixels.h"

namespace feedline::reference {
namespace {

void change_layout(const ImageType& type, const Array& in, Layout from, const Array& out,
                   Layout to) {
  const size_t bytes = dtype_size(type.dtype);
  for_each_value(type, [&](int y, int x, int c) {
    move_value(in, index_of(type, y, x, c, from), out, index_of(type, y, x, c, to), bytes);
  });
}

}  // namespace

Array apply(const Primitive& primitive, const Array& image) {
  return std::visit([&](const auto& which) { return run(which, image); }, primitive);
}

void run_steps(Array image, std::span<const Step> steps, Layout layout, const Array& out) {
  for (const Step& step : steps) image = reference::apply(step.primitive, image);
  change_layout(type_of(image), image, Layout::kHWC, out, layout);
}

void ReferenceBackend::run(const Chain& chain, const Array& out) {
  const ImageType& type = chain.origin_type();
  Array image;
  if (const auto& header = chain.header()) {
    image = decode_image(chain.whole_file().bytes(), *header, type.channels, type.dtype);
  } else {
    image = make_image(type.size, type.channels, type.dtype);
    change_layout(type, chain.origin(), chain.origin_layout(), image, Layout::kHWC);
  }
  run_steps(std::move(image), chain.steps(), chain.layout(), out);
}

void ReferenceBackend::mix(const Array& stack, Partner partner, float own, float other) {
  const Array before = stack.clone();
  const int64_t count = stack.size();
  const int64_t item = count / stack.shape()[0];
  const auto value = [&](int64_t i) {
    return static_cast<float>(load_element(before.data(), before.dtype(), i % count));
  };
  for (int64_t i = 0; i < count; ++i) {
    const int64_t mirrored = count - item - i / item * item + i % item;
    const float taken = value(partner == Partner::kMirror ? mirrored : i + count - item);
    store_element(stack.data(), stack.dtype(), i, value(i) * own + taken * other);
  }
}

void ReferenceBackend::paste(const Array& stack, Partner partner, const Patch& patch) {
  const auto bytes = static_cast<int64_t>(dtype_size(stack.dtype()));
  const int64_t item_size = stack.size() / stack.shape()[0];
  std::vector<char> last(patch.length * bytes);
  for (const Cycle cycle : mixing_cycles(partner, stack.shape()[0])) {
    for (int64_t run = 0; run < patch.runs(); ++run) {
      const auto at = [&](int64_t position) {
        return stack.data<char>() +
               (cycle.item(position) * item_size + patch.start_of(run)) * bytes;
      };
      std::copy_n(at(cycle.count - 1), last.size(), last.data());
      for (int64_t position = cycle.count - 1; position > 0; --position) {
        std::copy_n(at(position - 1), last.size(), at(position));
      }
      std::ranges::copy(last, at(0));
    }
  }
}

}  // namespace feedline::reference
