// Ranks of real DPUs. This is the only file that calls libdpu.

#include "core/fail.h"
#include "executors/pim/host/rank.h"

#ifdef FEEDLINE_UPMEM

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

extern "C" {
#include <dpu.h>
#include <dpu_config.h>
#include <dpu_management.h>
}

namespace feedline::pim {
namespace {

std::string explain(dpu_error_t status) {
  const std::unique_ptr<char, void (*)(void*)> text(const_cast<char*>(dpu_error_to_string(status)),
                                                    std::free);
  return text ? text.get() : "an unknown error";
}

void check(dpu_error_t status, const char* call) {
  if (status != DPU_OK) fail<DeviceError>("Pim: {} failed: {}", call, explain(status));
}

/// Owns the DPUs of all ranks, since libdpu frees them together as it allocated them.
struct Allocation {
  explicit Allocation(int dpus) {
    // Without the profile, libdpu falls back on a simulator of its own.
    const dpu_error_t status = dpu_alloc(dpus == 0 ? DPU_ALLOCATE_ALL : dpus, "backend=hw", &set);
    if (status == DPU_OK) return;
    fail<DeviceError>(
        "Pim: cannot get {} DPUs: {}. Check that this machine has UPMEM DIMMs and their driver, "
        "and that no other process holds them; or pass simulate=True",
        dpus == 0 ? "any" : std::to_string(dpus), explain(status));
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { dpu_free(set); }

  dpu_set_t set{};
};

class HardwareRank final : public Rank {
 public:
  HardwareRank(std::shared_ptr<Allocation> allocation, dpu_set_t rank)
      : allocation_(std::move(allocation)), rank_(rank) {
    dpu_set_t dpu{};
    DPU_FOREACH(rank_, dpu) { dpus_.push_back(dpu); }
  }

  int size() const override { return static_cast<int>(dpus_.size()); }

  void load(const Program& program) override {
    // libdpu wants a buffer that it may write to.
    elf_.assign(program.hardware.begin(), program.hardware.end());
    check(dpu_load_from_memory(rank_, elf_.data(), elf_.size(), nullptr),
          "loading a program, which must be built for this generation of chip (see UPMEM_CHIP),");
  }

  void transfer(Direction direction, const char* symbol, int64_t offset, int64_t length,
                std::span<uint8_t* const> buffers) override {
    for (size_t dpu = 0; dpu < dpus_.size(); ++dpu) {
      if (buffers[dpu] == nullptr) continue;
      check(dpu_prepare_xfer(dpus_[dpu], buffers[dpu]), "dpu_prepare_xfer");
    }
    const dpu_xfer_t way = direction == Direction::kToDpus ? DPU_XFER_TO_DPU : DPU_XFER_FROM_DPU;
    check(dpu_push_xfer(rank_, way, symbol, offset, length, DPU_XFER_DEFAULT), "dpu_push_xfer");
  }

  LaunchResult launch() override {
    check_not_cancelled();
    const dpu_error_t status = dpu_launch(rank_, DPU_SYNCHRONOUS);
    if (status == DPU_ERR_DPU_FAULT) return find_faults();
    check(status, "dpu_launch");
    return {};
  }

  void reset(int dpu) override { check(dpu_reset_dpu(dpu_from_set(dpus_[dpu])), "dpu_reset_dpu"); }

  /// Only later launches are cancelled, since libdpu cannot stop one that is running.
  void cancel() override { cancelled_ = true; }

 private:
  void check_not_cancelled() const {
    if (cancelled_) fail<DeviceError>("Pim: the launch was cancelled");
  }

  /// Waits for every DPU to stop, and returns the faults. A launch may return at the first fault,
  /// while other DPUs still run.
  LaunchResult find_faults() {
    LaunchResult result;
    for (int dpu = 0; dpu < size(); ++dpu) {
      bool done = false;
      bool fault = false;
      while (true) {
        check(dpu_status(dpus_[dpu], &done, &fault), "dpu_status");
        if (done || fault) break;
        check_not_cancelled();
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      if (fault) result.faults.push_back({dpu, "Pim: a DPU faulted"});
    }
    if (result.faults.empty()) fail<DeviceError>("Pim: a launch faulted, but none of its DPUs did");
    return result;
  }

  std::shared_ptr<Allocation> allocation_;
  dpu_set_t rank_;
  std::vector<dpu_set_t> dpus_;
  std::vector<uint8_t> elf_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

Ranks open_hardware_ranks(int dpus) {
  const auto allocation = std::make_shared<Allocation>(dpus);
  Ranks ranks;
  dpu_set_t rank{};
  DPU_RANK_FOREACH(allocation->set, rank) {
    ranks.push_back(std::make_unique<HardwareRank>(allocation, rank));
  }
  return ranks;
}

}  // namespace feedline::pim

#else

feedline::pim::Ranks feedline::pim::open_hardware_ranks(int /*dpus*/) {
  fail<DeviceError>(
      "Pim: real DPUs need the UPMEM SDK, and feedline was built without it. Set UPMEM_HOME and "
      "build again, or pass simulate=True");
}

#endif
