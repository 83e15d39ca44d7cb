#include "executors/cuda/host/lowering/audio_passes.h"

#include "executors/cuda/host/lowering/audio_tables.h"
#include "executors/cuda/kernels/audio/filters.h"
#include "executors/cuda/kernels/audio/measures.h"
#include "executors/cuda/kernels/audio/spectrum.h"

namespace feedline::cuda::sound {
namespace {

int64_t blocks_for(const Output& out) { return AudioFilter::blocks(out.lines * out.length); }

struct BandBuffers {
  Buffer bands;
  Buffer weights;
  int count = 0;

  Bands with_addresses(const Addresses& at) const {
    return count == 0 ? Bands{} : Bands{at(bands), at(weights), count};
  }
};

BandBuffers add_bands(GpuProgram& program, const audio::Project& project) {
  const BandTable& made = table_for(project);
  const Buffer table = made.table.add_to(program);
  return {table + made.bands, table + made.weights, static_cast<int>(project.bands->size())};
}

}  // namespace

Source Input::with_addresses(const Addresses& at) const {
  Source result = source;
  result.values = at(values);
  return result;
}

Sink Output::with_addresses(const Addresses& at) const {
  Sink result{.values = at(values), .lines = lines, .length = length, .step_count = step_count};
  if (steps) result.steps = at(*steps);
  if (measured) result.measured = at(*measured);
  return result;
}

void add_copy(GpuProgram& program, const Input& in, const Output& out) {
  program.pass<AudioCopy>(blocks_for(out), [=](const Addresses& at) {
    return AudioCopy::Job{in.with_addresses(at), out.with_addresses(at)};
  });
}

void add_emphasis(GpuProgram& program, const Input& in, const Output& out,
                  audio::Emphasis emphasis) {
  program.pass<AudioEmphasis>(blocks_for(out), [=](const Addresses& at) {
    return AudioEmphasis::Job{in.with_addresses(at), out.with_addresses(at), emphasis.coefficient};
  });
}

void add_resample(GpuProgram& program, const Input& in, const Output& out,
                  const audio::Resample& resample, int64_t in_time, int64_t out_time) {
  const SincTable& made = table_for(resample);
  const Buffer table = made.table.add_to(program);
  const Buffer weights = table + made.weights;
  const Buffer first_taps = table + made.first_taps;
  const auto taps = static_cast<int>(resample.taps());
  const auto from = static_cast<int>(resample.from);
  const auto to = static_cast<int>(resample.to);
  const auto first_phase = static_cast<int>(out_time % to);
  const auto origin = static_cast<int>(out_time / to * from - in_time);
  program.pass<AudioResample>(blocks_for(out), [=](const Addresses& at) {
    return AudioResample::Job{in.with_addresses(at),
                              out.with_addresses(at),
                              {at(weights), at(first_taps), taps, from, to, first_phase, origin}};
  });
}

void add_spectrum(GpuProgram& program, const Input& in, const Output& out,
                  const audio::Spectrum& spectrum, const audio::Project* project) {
  const FftTable& made = table_for(spectrum);
  const Buffer table = made.table.add_to(program);
  const Buffer window = table + made.window;
  const Buffer stages = table + made.stages;
  const Buffer turns = table + made.turns;
  const Buffer places = table + made.places;
  const AudioSpectrum::Layout layout = made.layout;
  const BandBuffers bands = project != nullptr ? add_bands(program, *project) : BandBuffers{};
  const auto hop = static_cast<int>(spectrum.hop);
  const float power = spectrum.power;
  const int blocks = in.source.lines * AudioSpectrum::blocks_in_line(out.length, layout);
  program.pass<AudioSpectrum>(blocks, [=](const Addresses& at) {
    const AudioSpectrum::Plan plan{layout, at(window), at(stages), at(turns), at(places)};
    return AudioSpectrum::Job{
        in.with_addresses(at), out.with_addresses(at), plan, bands.with_addresses(at), hop, power};
  });
}

void add_project(GpuProgram& program, const Input& in, const Output& out,
                 const audio::Project& project) {
  const BandBuffers bands = add_bands(program, project);
  const int planes = out.lines / bands.count;
  program.pass<AudioProject>(blocks_for(out), [=](const Addresses& at) {
    return AudioProject::Job{in.with_addresses(at), out.with_addresses(at),
                             bands.with_addresses(at), in.source.lines / planes};
  });
}

Buffer add_lowest(GpuProgram& program, const Input& in, audio::LimitRange limit) {
  const Buffer out = program.scratch(sizeof(float));
  program.pass<AudioLowest>(1, [=](const Addresses& at) {
    return AudioLowest::Job{in.with_addresses(at), at(out), limit.range};
  });
  return out;
}

Buffer add_mean(GpuProgram& program, const Input& in) {
  const Buffer out = program.scratch(sizeof(float));
  program.pass<AudioMean>(
      1, [=](const Addresses& at) { return AudioMean::Job{in.with_addresses(at), at(out)}; });
  return out;
}

Buffer add_noise_gains(GpuProgram& program, const Input& in, audio::Noise noise) {
  const Buffer out = program.scratch(in.source.lines * sizeof(float));
  program.pass<AudioNoiseGain>(in.source.lines, [=](const Addresses& at) {
    return AudioNoiseGain::Job{in.with_addresses(at), at(out), noise};
  });
  return out;
}

}  // namespace feedline::cuda::sound
