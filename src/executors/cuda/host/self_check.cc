#include "executors/cuda/host/self_check.h"

#include <algorithm>
#include <set>

#include "backends/reference/known_chains.h"
#include "backends/reference/reference.h"
#include "core/fail.h"
#include "executors/cuda/host/launcher.h"
#include "executors/cuda/host/lowering/lower.h"
#include "plan/plan.h"

namespace feedline::cuda {
namespace {

constexpr int64_t kCap = 16'000'000;
constexpr float kSpectrumTolerance = 1e-5F;

std::vector<Chain> image_chains() {
  std::vector<Chain> chains = reference::known_chains();
  Chain training = chains.front();
  training.append(Convert{});
  training.append(Normalize{{0.4F, 0.5F, 0.6F}, {0.3F, 0.2F, 0.1F}});
  training.set_layout(Layout::kCHW);
  chains.push_back(std::move(training));
  return chains;
}

void check(const std::shared_ptr<const Streams>& streams) {
  Counts counts;
  Launcher launcher(streams, Workspace::within(kCap), counts);
  reference::ReferenceBackend plain;
  const auto expect = [&](const std::optional<Lowered>& lowered, const Array& actual,
                          const std::string& what, const std::function<bool()>& agrees) {
    if (!lowered || lowered->fell_back) fail<Error>("cuda: cannot lower the known {}", what);
    launcher.read_back(lowered->program, actual.byte_size(), [=](const uint8_t* output) {
      std::copy_n(output, actual.byte_size(), actual.data<uint8_t>());
      if (agrees()) return;
      fail<DeviceError>("cuda: {} will not be used, since it and the CPU disagree on a known {}",
                        streams->driver->name(), what);
    });
  };

  for (const Chain& chain : image_chains()) {
    const Array expected(chain.type().dtype, chain.shape());
    const Array actual(expected.dtype(), expected.shape());
    plain.run(chain, expected);
    expect(lower(chain, plain, nullptr), actual, "image: " + describe_plan(chain),
           [=] { return std::ranges::equal(actual.bytes(), expected.bytes()); });
  }
  const audio::Chain sound = reference::known_spectrum();
  const Array actual(DType::kFloat32, sound.shape());
  expect(lower(sound), actual, "clip: " + sound.describe(),
         [=] { return reference::is_known_spectrum(actual, kSpectrumTolerance); });
  while (launcher.receive_oldest()) {
  }
}

}  // namespace

void check_against_the_cpu(const std::shared_ptr<const Streams>& streams) {
  static std::mutex mutex;
  static std::set<int> passed;
  const std::scoped_lock lock(mutex);
  if (passed.contains(streams->gpu)) return;
  check(streams);
  passed.insert(streams->gpu);
}

}  // namespace feedline::cuda
