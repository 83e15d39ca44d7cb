#include "plan/primitives.h"

#include <algorithm>
#include <utility>

namespace feedline {
namespace {

int modulo(int value, int period) { return (value % period + period) % period; }

}  // namespace

ImageType output_type(const Primitive& primitive, ImageType input) {
  std::visit(Overloaded{[&](const Copy& copy) { input.size = copy.region.size(); },
                        [&](const Transpose&) { std::swap(input.size.height, input.size.width); },
                        [&](const Resample& resample) { input.size = resample.size; },
                        [&](const Convert& convert) { input.dtype = convert.dtype; },
                        [](const Normalize&) {}},
             primitive);
  return input;
}

bool is_pointwise(const Primitive& primitive) {
  return std::holds_alternative<Convert>(primitive) || std::holds_alternative<Normalize>(primitive);
}

std::string_view primitive_name(const Primitive& primitive) {
  return std::visit(
      Overloaded{[](const Copy&) { return "copy"; }, [](const Transpose&) { return "transpose"; },
                 [](const Resample&) { return "resample"; },
                 [](const Convert&) { return "convert"; },
                 [](const Normalize&) { return "normalize"; }},
      primitive);
}

int CopyAxis::source(int at) const {
  const int position = flip ? region.end - 1 - at : region.begin + at;
  if (position >= 0 && position < extent) return position;
  if (border == Border::kConstant) return -1;
  if (border == Border::kEdge || extent == 1) return std::clamp(position, 0, extent - 1);
  const int repeated = border == Border::kSymmetric ? 1 : 0;
  const int period = 2 * (extent - 1 + repeated);
  const int phase = modulo(position, period);
  return phase < extent ? phase : period - repeated - phase;
}

Span CopyAxis::covered(Span output) const {
  if (flip) return {region.end - output.end, region.end - output.begin};
  return {region.begin + output.begin, region.begin + output.end};
}

Span CopyAxis::needed(Span output) const {
  const Span span = covered(output);
  if (span.within(extent) || border == Border::kConstant || border == Border::kEdge) {
    return {std::clamp(span.begin, 0, extent - 1), std::clamp(span.end, 1, extent)};
  }
  Span mirrored{extent, 0};
  for (int at = output.begin; at < output.end; ++at) {
    mirrored = {std::min(mirrored.begin, source(at)), std::max(mirrored.end, source(at) + 1)};
  }
  return mirrored;
}

}  // namespace feedline
