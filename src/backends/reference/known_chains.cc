#include "backends/reference/known_chains.h"

#include <cmath>

#include "backends/reference/reference.h"
#include "codecs/image/jpeg/encoder.h"
#include "plan/arithmetic.h"

namespace feedline::reference {

std::vector<Chain> known_chains() {
  constexpr Size kSize{40, 56};
  const Array noise(DType::kUint8, {kSize.height, kSize.width, 3});
  for (int64_t i = 0; i < noise.size(); ++i) noise.data<uint8_t>()[i] = mix_bits(i);
  // The file is small enough to be indexed when it is read, with no index store.
  const Array file = jpeg::encode(noise, {.quality = 30});
  const Chain photo(file, read_image_header(file.bytes()), 3, DType::kUint8);

  std::vector<Chain> chains{photo, photo};
  chains[0].append(Copy{Rect::at(3, 5, {33, 47})});
  chains[0].append(Resample{{24, 24}});
  chains[0].append(Copy{.region = Rect::of({24, 24}), .flip_x = true});
  for (Primitive step : std::initializer_list<Primitive>{
           Copy{.region = Rect::at(-3, 9, kSize), .border = Border::kReflect}, Transpose{},
           Resample{{50, 21}, Filter::kBicubic}, Warp{kSize, {0.9, 0.3, -2, -0.3, 0.9, 7, 0, 0, 1}},
           Blur{{7000, 2000}, {8000}}, Morphology{{3, 3}}, Levels::kEqualize,
           Blend{Blend::Base::kMeanGray, 90000}, Blend{Blend::Base::kSmooth, 120000}, Hue{5000},
           Gray{}, PickChannels{{2, 0, 1}}, Erase{Rect::at(2, 3, {9, 9})}, Convert{}}) {
    chains.emplace_back(noise, Layout::kHWC).append(std::move(step));
  }
  return chains;
}

audio::Chain known_spectrum() {
  const Array noise(DType::kFloat32, {1500});
  for (int64_t i = 0; i < noise.size(); ++i) noise.data<float>()[i] = noise_value(0, i);
  audio::Chain chain(noise);
  chain.append(audio::Resample{3, 2});
  chain.append(audio::Slice{{-80, 1080}, audio::PadMode::kReflect});
  chain.append(audio::Spectrum{std::make_shared<std::vector<float>>(160, 0.5F), 64});
  return chain;
}

bool is_known_spectrum(const Array& actual, float tolerance) {
  const audio::Chain chain = known_spectrum();
  const Array expected(DType::kFloat32, chain.shape());
  ReferenceBackend().run(chain, expected);
  const std::span wanted(expected.data<float>(), expected.size());
  const float limit = tolerance * std::ranges::max(wanted);
  return std::ranges::equal(std::span(actual.data<float>(), actual.size()), wanted,
                            [&](float a, float b) { return std::abs(a - b) <= limit; });
}

}  // namespace feedline::reference
