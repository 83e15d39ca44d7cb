#include "executors/pim/host/lowering/lower.h"

#include "executors/pim/engine_state.h"
#include "executors/pim/host/lowering/jpeg.h"
#include "executors/pim/host/lowering/planes.h"
#include "executors/pim/host/lowering/resample.h"
#include "executors/pim/host/lowering/table.h"

namespace feedline::pim {
namespace {

/// Turns a plan into a task, stage by stage.
class TaskBuilder {
 public:
  explicit TaskBuilder(const Plan& plan)
      : plan_(plan), stages_(plan.stages), flips_left_(plan.flip_y || plan.flip_x) {}

  void start_from_pixels(const Chain& chain) {
    task_.input_bytes = image_bytes(plan_.window.size(), chain.origin_type().channels);
    task_.write_input = [pixels = chain.origin(), type = chain.origin_type(),
                         layout = chain.origin_layout(),
                         window = plan_.window](std::span<uint8_t> planes) {
      write_planes(pixels, type, layout, window, planes);
    };
  }

  bool start_from_file(const Chain& chain, const ImageHeader& header, IndexStore* store) {
    const int channels = chain.origin_type().channels;
    if (!has_jpeg_codec(header) || header.reduction != 1 || channels % 2 == 0) return false;
    auto jpeg = PackedJpeg::open(chain.origin(), store);
    if (!jpeg || !decode(*jpeg, channels)) return false;
    task_.input_bytes = jpeg->bytes();
    task_.resident_key = jpeg->key();
    task_.write_input = [packed = std::move(*jpeg)](std::span<uint8_t> out) { packed.write(out); };
    return true;
  }

  std::optional<Task> finish(const Array& out, Layout layout) {
    for (; !stages_.empty(); stages_ = stages_.subspan(1)) {
      if (!lower_next_stage()) return std::nullopt;
    }
    // A task needs at least one pass, even if cropping the input was all the work.
    if (flips_left_ || (task_.passes.empty() && plan_.pointwise.empty())) {
      const Size size = plan_.output.size;
      lower_whole(Copy{Rect::of(size), plan_.flip_y, plan_.flip_x}, size, plan_.output.channels);
    }
    if (!plan_.pointwise.empty() && !lower_pointwise(plan_, task_.passes)) return std::nullopt;
    task_.read_output = [type = plan_.output, layout, out](std::span<const uint8_t> planes) {
      read_planes(planes, type, layout, out);
    };
    return std::move(task_);
  }

 private:
  bool resample_is_next() const {
    return !stages_.empty() && std::holds_alternative<Resample>(*stages_[0].primitive);
  }

  /// Returns the plan's flips for the next stage to apply, if that is the last one. A Resample
  /// flips at no extra cost.
  std::pair<bool, bool> take_flips() {
    if (stages_.size() > 1) return {false, false};
    flips_left_ = false;
    return {plan_.flip_y, plan_.flip_x};
  }

  bool decode(const PackedJpeg& jpeg, int channels) {
    if (channels < static_cast<int>(jpeg.header().component_count)) {
      task_.passes.push_back(decode_pass(jpeg, plan_.window, 3));
      return lower_whole(Gray{1}, plan_.window.size(), 3);
    }
    if (!resample_is_next()) {
      task_.passes.push_back(decode_pass(jpeg, plan_.window, channels));
      return true;
    }
    const auto [flip_y, flip_x] = take_flips();
    auto fused = decode_and_resample_pass(jpeg, plan_.window, stages_[0], flip_y, flip_x);
    if (!fused) return false;
    task_.passes.push_back(std::move(*fused));
    stages_ = stages_.subspan(1);
    return true;
  }

  bool lower_next_stage() {
    if (!resample_is_next()) return lower_step(stages_[0], task_.passes);
    const auto [flip_y, flip_x] = take_flips();
    return lower_resample_and_flips(stages_[0], flip_y, flip_x, task_.passes);
  }

  bool lower_whole(const Primitive& primitive, Size size, int channels) {
    return lower_step({&primitive, size, channels, Rect::of(size), Rect::of(size)}, task_.passes);
  }

  const Plan& plan_;
  std::span<const PlannedStep> stages_;  ///< The stages that are not lowered yet.
  bool flips_left_;
  Task task_;
};

}  // namespace

std::optional<Task> lower(const Chain& chain, const Array& out, IndexStore* store) {
  if (!can_fuse(chain) || chain.origin_type().channels == 0) return std::nullopt;
  const Plan plan = make_plan(chain);
  if (plan.fused_steps < chain.steps().size()) return std::nullopt;
  TaskBuilder builder(plan);
  if (const auto& header = chain.header()) {
    if (!builder.start_from_file(chain, *header, store)) return std::nullopt;
  } else {
    builder.start_from_pixels(chain);
  }
  return builder.finish(out, chain.layout());
}

}  // namespace feedline::pim
