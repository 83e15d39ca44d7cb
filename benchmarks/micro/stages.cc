// Times the stages of the usual pipelines on one thread, an image at a time:
//   feedline_stages FOLDER [--benchmark_filter=...]

#include <benchmark/benchmark.h>

#include <cstdio>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "pipeline/pipeline.h"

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

/// A source that holds the decoded images of another source.
class Decoded final : public Source {
 public:
  explicit Decoded(const Source& files) {
    const Pipeline pipeline(SourcePtr(SourcePtr(), &files), {Op("DecodeImage")});
    cpu::CpuBackend backend;
    for (int64_t i = 0; i < files.size(); ++i) {
      LazyField lazy = pipeline.apply(files.read(i), {}, backend)["image"];
      lazy.compute(backend);
      images_.push_back(lazy.field);
    }
  }

  int64_t size() const override { return std::ssize(images_); }
  Sample read(int64_t index) const override { return {{"image", images_[index]}}; }

 private:
  std::vector<Field> images_;
};

enum class Start : uint8_t { kIndexed, kWithoutIndex, kDecoded };

void time_pipeline(benchmark::State& state, const SourcePtr& files, bool train, Start start) {
  const SourcePtr source = start == Start::kDecoded ? std::make_shared<Decoded>(*files) : files;
  // The output is a whole batch, so that writing to it costs as much as in a loader.
  constexpr int64_t kBatchSize = 256;
  constexpr int64_t kImageFloats = int64_t{3} * 224 * 224;
  const Array batch(DType::kFloat32, {kBatchSize, kImageFloats});
  std::fill_n(batch.data<float>(), batch.size(), 0);
  const Pipeline pipeline(source, pipeline_ops(train, start != Start::kDecoded));
  cpu::CpuBackend backend(start == Start::kIndexed ? std::make_shared<IndexStore>(
                                                         IndexStore::Location::from_environment())
                                                   : nullptr);
  uint64_t position = 0;
  const auto run_epoch = [&] {
    for (int64_t i = 0; i < source->size(); ++i, ++position) {
      float* slot = batch.data<float>() + position % kBatchSize * kImageFloats;
      pipeline.apply(source->read(i), {.position = position}, backend)["image"].compute(
          backend, {batch.memory(), slot});
    }
  };
  run_epoch();
  while (state.KeepRunningBatch(source->size())) run_epoch();
}

void register_all(const SourcePtr& files) {
  for (const bool train : {true, false}) {
    for (const auto& [name, start] : {std::pair{"indexed", Start::kIndexed},
                                      {"without_index", Start::kWithoutIndex},
                                      {"after_decoding", Start::kDecoded}}) {
      const std::string full_name = std::string(train ? "train/" : "val/") + name;
      benchmark::RegisterBenchmark(full_name.c_str(), time_pipeline, files, train, start)
          ->Unit(benchmark::kMicrosecond);
    }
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
