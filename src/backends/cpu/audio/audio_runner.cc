#include "backends/cpu/audio/audio_runner.h"

#include <algorithm>

#include "backends/cpu/audio/in_place.h"
#include "backends/cpu/audio/spectrum_kernels.h"
#include "plan/primitives.h"

namespace feedline::cpu {
namespace {

using audio::Interval;

// Page faults cost more than a clip's arithmetic, so buffers for about a minute of audio are kept.
constexpr int64_t kKeptValues = 1 << 22;
// Enough for the usual sample rates, times a few speeds.
constexpr size_t kMaxTables = 16;

template <typename Table, typename Key>
const Table& table_for(std::vector<Table>& tables, const Key& key, Key Table::* key_of) {
  const auto found = std::ranges::find(tables, key, key_of);
  if (found != tables.end()) return *found;
  if (tables.size() == kMaxTables) tables.erase(tables.begin());
  return tables.emplace_back(key);
}

// A filter reads silence around its input, and up to three outputs' taps past its end.
int64_t margin_for(const audio::Resample& resample) {
  return resample.taps() + 4 * divide_up(resample.from, resample.to);
}

int64_t margin_for(std::span<const audio::Step> later_steps) {
  int64_t margin = kLineSlack;
  for (const audio::Step& step : later_steps) {
    if (const auto* resample = std::get_if<audio::Resample>(&step.primitive)) {
      margin = std::max(margin, margin_for(*resample));
    }
  }
  return round_up(margin, kLineSlack);
}

}  // namespace

void AudioRunner::run(const audio::Chain& chain, const Array& out, Arena& arena) {
  const ArenaScope scope(arena);
  const std::vector<Interval> windows = chain.windows();
  const std::vector<audio::Step>& steps = chain.steps();
  if (steps.empty()) return chain.read_origin(windows[0], out.data<float>(), windows[0].length());

  margin_ = margin_for(steps);
  Lines lines = fresh_lines(chain.origin_extents().lines(), windows[0]);
  chain.read_origin(lines.time, lines.first, lines.stride);
  for (size_t i = 0; i < steps.size(); ++i) {
    const audio::Extents& input = steps[i].input;
    const Interval time = windows[i + 1];
    const audio::Primitive& primitive = steps[i].primitive;
    // A Project that follows a Spectrum is fused into it, while its results are still in the cache.
    const audio::Project* projection =
        std::holds_alternative<audio::Spectrum>(primitive) && i + 1 < steps.size()
            ? std::get_if<audio::Project>(&steps[i + 1].primitive)
            : nullptr;
    if (projection != nullptr) ++i;
    margin_ = margin_for(std::span(steps).subspan(i + 1));
    lines = std::visit(
        Overloaded{[&](const audio::Slice& step) { return slice(step, input.length, lines, time); },
                   [&](const audio::Resample& step) { return resample(step, lines, time); },
                   [&](const audio::Spectrum& step) {
                     return transform(step, projection, lines, time, arena);
                   },
                   [&](const audio::Project& step) { return project(step, input.rows, lines); },
                   [&](const auto& step) {
                     apply_in_place(step, input, lines);
                     return Lines{lines.first + (time.begin - lines.time.begin), lines.stride,
                                  lines.count, time};
                   }},
        primitive);
  }
  for (int64_t line = 0; line < lines.count; ++line) {
    std::copy_n(lines.line(line), lines.length(), out.data<float>() + line * lines.length());
  }
  release_large_buffers();
}

Lines AudioRunner::fresh_lines(int64_t count, Interval time) {
  std::swap(buffers_[0], buffers_[1]);
  Buffer& buffer = buffers_[0];
  const int64_t stride = round_up(time.length(), kLineSlack) + 2 * margin_;
  const int64_t values = count * stride;
  if (values > buffer.capacity) {
    const int64_t capacity = std::max(values, std::min(2 * values, kKeptValues));
    buffer = {};
    buffer = {allocate(capacity * sizeof(float)), capacity};
  }
  return {static_cast<float*>(buffer.memory.get()) + margin_, stride, count, time};
}

void AudioRunner::release_large_buffers() {
  for (Buffer& buffer : buffers_) {
    if (buffer.capacity > kKeptValues) buffer = {};
  }
}

Lines AudioRunner::slice(const audio::Slice& slice, int64_t length, Lines in, Interval time) {
  const int64_t shift = slice.time.begin;
  const int64_t begin = std::clamp(-shift, time.begin, time.end);
  const Interval inside{begin, std::clamp(length - shift, begin, time.end)};
  if (inside == time) return {in.first, in.stride, in.count, time};

  const Lines out = fresh_lines(in.count, time);
  for (int64_t line = 0; line < in.count; ++line) {
    const float* from = in.line(line);
    float* to = out.line(line);
    for (const Interval border : {Interval{time.begin, begin}, Interval{inside.end, time.end}}) {
      if (slice.outside == audio::PadMode::kConstant) {
        to = std::fill_n(to, border.length(), slice.fill);
      } else {
        for (int64_t at = border.begin; at < border.end; ++at) {
          *to++ = from[slice.source(at, length) - in.time.begin];
        }
      }
      to = out.line(line) + (inside.end - time.begin);
    }
    if (inside.length() == 0) continue;
    std::copy_n(from + (begin + shift - in.time.begin), inside.length(),
                out.line(line) + (begin - time.begin));
  }
  return out;
}

Lines AudioRunner::resample(const audio::Resample& resample, Lines in, Interval time) {
  const SincTable& table = table_for(sinc_tables_, resample, &SincTable::resample);
  const Lines out = fresh_lines(in.count, time);
  const int64_t margin = margin_for(resample);
  for (int64_t line = 0; line < in.count; ++line) {
    float* values = in.line(line);
    std::fill_n(values - margin, margin, 0.0F);
    std::fill_n(values + in.length(), margin, 0.0F);
    signal_kernels().resample(table, values + (resample.first_tap(time.begin) - in.time.begin),
                              time, out.line(line));
  }
  return out;
}

Lines AudioRunner::transform(const audio::Spectrum& spectrum, const audio::Project* project,
                             Lines in, Interval time, Arena& arena) {
  const FftPlan& plan = table_for(fft_plans_, spectrum.size(), &FftPlan::size);
  const std::vector<audio::Band>* bands = project != nullptr ? project->bands.get() : nullptr;
  const int64_t rows = bands != nullptr ? std::ssize(*bands) : spectrum.bins();
  const Lines out = fresh_lines(in.count * rows, time);
  for (int64_t line = 0; line < in.count; ++line) {
    transform_frames(spectrum, plan, bands, in.line(line), out.part(line * rows, rows), arena);
    arena.reset();
  }
  return out;
}

Lines AudioRunner::project(const audio::Project& project, int64_t rows, Lines in) {
  const int64_t bands = std::ssize(*project.bands);
  const Lines out = fresh_lines(in.count / rows * bands, in.time);
  for (int64_t plane = 0; plane < in.count / rows; ++plane) {
    project_lines(*project.bands, in.part(plane * rows, rows), out.part(plane * bands, bands));
  }
  return out;
}

}  // namespace feedline::cpu
