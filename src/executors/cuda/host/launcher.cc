#include "executors/cuda/host/launcher.h"

#include <algorithm>
#include <bit>

#include "core/geometry.h"
#include "executors/cuda/kernels/batch.h"

namespace feedline::cuda {
namespace {

constexpr int64_t kLargestWorkspace = 512'000'000;
// Left free by `fits`, for the pass that pads an item, whose size is known only with the batch.
constexpr size_t kSpareBytes = 1024;

size_t aligned(size_t bytes) { return round_up(bytes, Recipe::kAlignment); }

}  // namespace

Workspace Workspace::within(int64_t cap) {
  const auto bytes = static_cast<size_t>(std::min(cap / 4, kLargestWorkspace));
  const size_t slot = bytes / 16 / Recipe::kAlignment * Recipe::kAlignment;
  return {slot, bytes - kSlots * slot};
}

bool Workspace::fits(const Recipe& recipe, size_t fetched) const {
  return recipe.input_bytes() + aligned(fetched) + kSpareBytes <= slot_bytes &&
         recipe.scratch_bytes() <= scratch_bytes;
}

Launcher::Launcher(std::shared_ptr<const Streams> streams, Workspace workspace, Counts& counts)
    : streams_(std::move(streams)),
      driver_(*streams_->driver),
      workspace_(workspace),
      counts_(counts) {}

void Launcher::run(const Recipe& recipe, void* output) {
  make_room(recipe, 0);
  add(recipe, output);
}

void Launcher::fetch(const Recipe& recipe, size_t bytes, Receiver receive) {
  make_room(recipe, aligned(bytes));
  fetched_ += aligned(bytes);
  const size_t offset = workspace_.slot_bytes - fetched_;
  slot().receivers.emplace_back(offset, std::move(receive));
  add(recipe, slot().twin->data() + offset);
}

// By a kernel, since a batch may list thousands of small arrays, and each copy would be a call.
void Launcher::upload(std::span<const uint8_t> bytes, void* to) {
  const size_t most = std::bit_floor(workspace_.slot_bytes / 8);
  for (size_t done = 0; done < bytes.size(); done += most) {
    const auto piece = bytes.subspan(done, std::min(most, bytes.size() - done));
    const int word = 1 << std::countr_zero(reinterpret_cast<uintptr_t>(to) | piece.size() | 8);
    const int64_t count = std::ssize(piece) / word;
    Recipe recipe;
    const Buffer in =
        recipe.input(piece.size(), [piece](uint8_t* out) { std::ranges::copy(piece, out); });
    recipe.pass<CopyWords>(CopyWords::blocks(count), [&](const Addresses& at) {
      return CopyWords::Job{at(in), at(recipe.output()), count, word};
    });
    run(recipe, static_cast<uint8_t*>(to) + done);
  }
}

void Launcher::make_room(const Recipe& recipe, size_t fetched) {
  const size_t crossing = recipe.input_bytes() + fetched;
  const size_t scratch = recipe.scratch_bytes();
  if (crossing > workspace_.slot_bytes || scratch > workspace_.scratch_bytes) {
    throw Error("cuda: a recipe does not fit the workspace");
  }
  if (written_ + promised_ + fetched_ + crossing > workspace_.slot_bytes) flush();
  if (const size_t wanted = scratch_used_ + scratch; wanted > scratch_capacity_) {
    if (scratch_used_ > 0) flush();
    if (scratch_capacity_ < workspace_.scratch_bytes) {
      const size_t capacity =
          std::min(std::max(2 * wanted, workspace_.slot_bytes), workspace_.scratch_bytes);
      scratch_capacity_ = 0;
      scratch_ = nullptr;
      scratch_ = std::make_unique<Allocation>(streams_, capacity, streams_->compute.get());
      scratch_capacity_ = capacity;
    }
  }
  if (!tasks_.empty()) return;
  Slot& next = slot();
  finish(next);
  if (!next.pinned) next.pinned = driver_.allocate_pinned(workspace_.slot_bytes);
  if (!next.twin) {
    next.twin =
        std::make_unique<Allocation>(streams_, workspace_.slot_bytes, streams_->upload.get());
  }
}

size_t Launcher::take(size_t bytes) { return std::exchange(written_, written_ + aligned(bytes)); }

void Launcher::add(const Recipe& recipe, void* output) {
  const auto place_input = [&](const Recipe::Need& need) {
    const size_t offset =
        need.key ? constants_.try_emplace(*need.key, written_).first->second : written_;
    if (offset == written_) need.write(slot().host() + take(need.bytes));
    return slot().twin->data() + offset;
  };
  starts_.clear();
  for (const Recipe::Need& need : recipe.needs()) {
    if (need.role == Recipe::Role::kInput) {
      starts_.push_back(place_input(need));
    } else if (need.role == Recipe::Role::kScratch) {
      starts_.push_back(scratch_ ? scratch_->data() + scratch_used_ : nullptr);
      scratch_used_ += aligned(need.bytes);
    } else {
      starts_.push_back(static_cast<uint8_t*>(output));
    }
  }
  tasks_.push_back({jobs_.size(), jobs_.size() + recipe.passes().size(), stage_});
  for (const Recipe::Pass& pass : recipe.passes()) {
    const size_t offset = job_bytes_.size();
    job_bytes_.resize(offset + pass.kernel->job_bytes);
    pass.write_job({starts_}, &job_bytes_[offset]);
    jobs_.push_back({pass.kernel, pass.blocks, offset});
    promised_ += aligned(pass.kernel->job_bytes) + Recipe::kAlignment;
  }
}

// The task with the most left chooses the kernel, and all for which that is next come along.
Launcher::PlannedLaunch Launcher::plan_launch(std::span<Task> tasks) {
  const auto left = [](const Task& task) { return task.end - task.next; };
  const Task longest = std::ranges::max(tasks, {}, left);
  if (left(longest) == 0) return {};
  const KernelInfo* kernel = jobs_[longest.next].kernel;
  std::vector<int32_t> first_blocks;
  int64_t blocks = 0;
  uint8_t* out = slot().host() + written_;
  for (Task& task : tasks) {
    if (left(task) == 0 || jobs_[task.next].kernel != kernel) continue;
    const Job& job = jobs_[task.next++];
    out = std::copy_n(&job_bytes_[job.offset], kernel->job_bytes, out);
    first_blocks.push_back(static_cast<int32_t>(std::exchange(blocks, blocks + job.blocks)));
  }
  if (blocks > INT32_MAX / 2) throw DeviceError("cuda: a launch is too large; lower batch_size=");
  const size_t jobs_at = take(first_blocks.size() * kernel->job_bytes);
  const size_t blocks_at = take(first_blocks.size() * sizeof(int32_t));
  std::memcpy(slot().host() + blocks_at, first_blocks.data(),
              first_blocks.size() * sizeof(int32_t));
  const uint8_t* twin = slot().twin->data();
  return {kernel,
          static_cast<int>(blocks),
          {twin + jobs_at, reinterpret_cast<const int32_t*>(twin + blocks_at),
           static_cast<int32_t>(first_blocks.size())}};
}

void Launcher::flush() {
  if (tasks_.empty()) return;
  std::vector<PlannedLaunch> launches;
  for (auto first = tasks_.begin(); first != tasks_.end();) {
    const auto last = std::ranges::upper_bound(tasks_, first->stage, {}, &Task::stage);
    for (auto next = plan_launch({first, last}); next.kernel != nullptr;
         next = plan_launch({first, last})) {
      launches.push_back(next);
    }
    first = last;
  }

  Slot& own = slot();
  Stream compute = streams_->compute.get();
  if (written_ > 0) driver_.copy(own.twin->data(), own.host(), written_, streams_->upload.get());
  driver_.wait(compute, driver_.mark(streams_->upload.get()));
  for (const auto& [kernel, blocks, jobs] : launches) {
    driver_.launch(kernel->name, blocks, kernel->threads, jobs, compute);
  }
  own.finished = driver_.mark(compute);
  if (fetched_ > 0) {
    Stream download = streams_->download.get();
    const size_t offset = workspace_.slot_bytes - fetched_;
    driver_.wait(download, own.finished);
    driver_.copy(own.host() + offset, own.twin->data() + offset, fetched_, download);
    own.finished = driver_.mark(download);
  }
  counts_.launches += std::ssize(launches);
  counts_.bytes_to_gpu += static_cast<int64_t>(written_);
  counts_.bytes_from_gpu += static_cast<int64_t>(fetched_);
  ++flights_;
  clear_flight();
}

bool Launcher::receive_oldest() {
  flush();
  for (size_t age = 0; age < slots_.size(); ++age) {
    Slot& oldest = slots_[(flights_ + age) % slots_.size()];
    if (oldest.receivers.empty()) continue;
    finish(oldest);
    return true;
  }
  return false;
}

void Launcher::finish(Slot& slot) {
  if (slot.finished) driver_.synchronize(slot.finished);
  slot.finished = nullptr;
  for (const auto& [offset, receive] : std::exchange(slot.receivers, {})) {
    receive(slot.host() + offset);
  }
}

void Launcher::abandon() noexcept {
  clear_flight();
  for (Slot& own : slots_) own.receivers.clear();
  try {
    for (const auto& stream : {streams_->upload, streams_->compute, streams_->download}) {
      driver_.synchronize(driver_.mark(stream.get()));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A GPU that has failed runs nothing more.
  }
}

void Launcher::clear_flight() {
  written_ = promised_ = fetched_ = scratch_used_ = 0;
  stage_ = 0;
  constants_.clear();
  tasks_.clear();
  jobs_.clear();
  job_bytes_.clear();
}

}  // namespace feedline::cuda
