#include "executors/cuda/host/lowering/audio_origin.h"

#include <algorithm>
#include <bit>

#include "executors/cuda/host/host_buffers.h"
#include "executors/cuda/kernels/audio/filters.h"

namespace feedline::cuda::sound {
namespace {

/// Converts floats to 16-bit samples. Returns whether AudioWiden would restore every bit.
bool narrow(const float* values, int64_t count, int16_t* out) {
  // Floats near this constant are one step apart, and its own low 16 bits are 0.
  constexpr float kRounder = 0x1.8p23F * AudioWiden::kStep;
  constexpr int64_t kChunk = 1024;
  for (int64_t first = 0; first < count; first += kChunk) {
    uint32_t lost = 0;
    for (int64_t i = first, end = std::min(first + kChunk, count); i < end; ++i) {
      out[i] = static_cast<int16_t>(std::bit_cast<uint32_t>(values[i] + kRounder));
      lost |=
          std::bit_cast<uint32_t>(values[i]) ^ std::bit_cast<uint32_t>(AudioWiden::widened(out[i]));
    }
    if (lost != 0) return false;
  }
  return true;
}

Buffer send(GpuProgram& program, std::shared_ptr<void> memory, size_t bytes) {
  return program.input(bytes, [memory = std::move(memory), bytes](uint8_t* out) {
    std::memcpy(out, memory.get(), bytes);
  });
}

}  // namespace

Input add_origin(GpuProgram& program, const audio::Chain& chain, audio::Interval window) {
  const auto lines = static_cast<int>(chain.origin_extents().lines());
  const auto length = static_cast<int>(window.length());
  const int count = lines * length;
  const std::shared_ptr<void> floats = acquire_host_buffer(count * sizeof(float));
  auto* values = static_cast<float*>(floats.get());
  chain.read_origin(window, values, length);

  // Most files have 16-bit samples. Sending those halves the time of the submitter thread and of
  // the bus.
  const std::shared_ptr<void> words = acquire_host_buffer(count * sizeof(int16_t));
  if (!narrow(values, count, static_cast<int16_t*>(words.get()))) {
    return Input::whole(send(program, floats, count * sizeof(float)), lines, length);
  }
  const Buffer in = send(program, words, count * sizeof(int16_t));
  const Buffer out = program.scratch(count * sizeof(float));
  program.pass<AudioWiden>(AudioWiden::blocks(count), [=](const Addresses& at) {
    return AudioWiden::Job{at(in), at(out), count};
  });
  return Input::whole(out, lines, length);
}

}  // namespace feedline::cuda::sound
