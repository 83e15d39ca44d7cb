// Times the stages of the usual pipelines on one thread, an image at a time:
//   feedline_stages FOLDER [--benchmark_filter=...]

#include <benchmark/benchmark.h>

#include <cstdio>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "engine/pipeline.h"

namespace feedline {
namespace {

std::vector<Op> pipeline_ops(bool train, bool decode) {
  std::vector<Op> ops{
      train ? Op("RandomResizedCrop", {{"size", 224}}) : Op("Resize", {{"size", 256}}),
      train ? Op("RandomHorizontalFlip") : Op("CenterCrop", {{"size", 224}}), Op("ToTensor"),
      Op("Normalize", {{"mean", List{0.485, 0.456, 0.406}}, {"std", List{0.229, 0.224, 0.225}}})};
  if (decode) ops.insert(ops.begin(), Op("DecodeImage"));
  return ops;
}

/// Samples that are already in memory.
class Held final : public Source {
 public:
  Held(const Source& files, bool decoded) {
    for (int64_t i = 0; i < files.size(); ++i) {
      Field& image = samples_.emplace_back(files.read(i))["image"];
      if (!decoded) continue;
      const Bytes bytes = image.array.bytes();
      image = {Kind::kImage, decode_image(bytes, read_image_header(bytes), 3, DType::kUint8)};
    }
  }

  int64_t size() const override { return std::ssize(samples_); }
  Sample read(int64_t index) const override { return samples_[index]; }

 private:
  std::vector<Sample> samples_;
};

void time_pipeline(benchmark::State& state, const SourcePtr& source, const std::vector<Op>& ops,
                   bool indexed) {
  // A whole batch, so that writing it costs what it does in a loader.
  constexpr int64_t kBatchSize = 256;
  constexpr int64_t kImageFloats = int64_t{3} * 224 * 224;
  const Array batch(DType::kFloat32, {kBatchSize, kImageFloats});
  std::fill_n(batch.data<float>(), batch.size(), 0);
  const Pipeline pipeline(source, ops, 0);
  cpu::CpuBackend backend(
      indexed ? std::make_shared<IndexStore>(IndexStore::Location::from_environment()) : nullptr);
  int64_t position = 0;
  const auto run_epoch = [&] {
    for (int64_t i = 0; i < source->size(); ++i, ++position) {
      float* slot = batch.data<float>() + position % kBatchSize * kImageFloats;
      pipeline.draft(source->read(i), {0, position}, backend)["image"].compute(
          backend, {batch.memory(), slot});
    }
  };
  run_epoch();
  while (state.KeepRunningBatch(source->size())) run_epoch();
}

void register_all(const SourcePtr& files) {
  const auto decoded = std::make_shared<Held>(*files, true);
  const auto add = [](const std::string& name, const SourcePtr& source, std::vector<Op> ops,
                      bool indexed) {
    benchmark::RegisterBenchmark(name.c_str(), time_pipeline, source, std::move(ops), indexed)
        ->Unit(benchmark::kMicrosecond)
        ->MinTime(2);
  };
  for (const bool train : {true, false}) {
    const std::string name = train ? "train/" : "val/";
    add(name + "indexed", files, pipeline_ops(train, true), true);
    add(name + "without_index", files, pipeline_ops(train, true), false);
    add(name + "after_decoding", decoded, pipeline_ops(train, false), false);
  }
}

}  // namespace
}  // namespace feedline

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  try {
    if (argc != 2) throw feedline::ConfigError("usage: feedline_stages FOLDER [--benchmark_...]");
    feedline::register_all(feedline::image_folder(argv[1], {.labeled = false}));
    benchmark::RunSpecifiedBenchmarks();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
