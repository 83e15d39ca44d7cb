#include "executors/cuda/host/launcher.h"

#include <algorithm>
#include <bit>

#include "core/geometry.h"
#include "executors/cuda/kernels/batch.h"

namespace feedline::cuda {
namespace {

constexpr int64_t kLargestWorkspace = 512'000'000;
// `fits` leaves this much free for the pass that pads an item, since the padded size is known only
// when the batch is complete.
constexpr size_t kSpareBytes = 1024;

size_t aligned(size_t bytes) { return round_up(bytes, GpuProgram::kAlignment); }

}  // namespace

Workspace Workspace::within(int64_t cap) {
  const auto bytes = static_cast<size_t>(std::min(cap / 4, kLargestWorkspace));
  const size_t slot = bytes / 16 / GpuProgram::kAlignment * GpuProgram::kAlignment;
  return {slot, bytes - kSlots * slot};
}

bool Workspace::fits(const GpuProgram& program, size_t readback_bytes) const {
  return program.input_bytes() + aligned(readback_bytes) + kSpareBytes <= slot_bytes &&
         program.scratch_bytes() <= scratch_bytes;
}

Launcher::Launcher(std::shared_ptr<const Streams> streams, Workspace workspace, Counts& counts)
    : streams_(std::move(streams)),
      driver_(*streams_->driver),
      workspace_(workspace),
      counts_(counts) {}

void Launcher::run(const GpuProgram& program, void* output) {
  make_room(program, 0);
  add(program, output);
}

void Launcher::read_back(const GpuProgram& program, size_t bytes, Receiver receive) {
  make_room(program, aligned(bytes));
  const size_t offset = take_from_end(bytes);
  slot().receivers.emplace_back(offset, std::move(receive));
  add(program, slot().on_gpu->data() + offset);
}

// A kernel does the copy, since a batch may have thousands of small arrays, and each would
// otherwise need a call of the driver.
void Launcher::upload(std::span<const uint8_t> bytes, void* to) {
  const size_t most = std::bit_floor(workspace_.slot_bytes / 8);
  for (size_t done = 0; done < bytes.size(); done += most) {
    const auto piece = bytes.subspan(done, std::min(most, bytes.size() - done));
    const int word = 1 << std::countr_zero(reinterpret_cast<uintptr_t>(to) | piece.size() | 8);
    const int64_t count = std::ssize(piece) / word;
    GpuProgram program;
    const Buffer in =
        program.input(piece.size(), [piece](uint8_t* out) { std::ranges::copy(piece, out); });
    program.pass<CopyWords>(CopyWords::blocks(count), [&](const Addresses& at) {
      return CopyWords::Job{at(in), at(program.output()), count, word};
    });
    run(program, static_cast<uint8_t*>(to) + done);
  }
}

void Launcher::make_room(const GpuProgram& program, size_t readback_bytes) {
  const size_t staged =
      program.staging_block() && find_block(program) == nullptr ? program.staging_block()->used : 0;
  const size_t copied = program.input_bytes() + staged + readback_bytes;
  const size_t scratch = program.scratch_bytes();
  if (copied > workspace_.slot_bytes || scratch > workspace_.scratch_bytes) {
    throw Error("cuda: a program does not fit the workspace");
  }
  if (written_ + table_bytes_ + end_bytes_ + copied > workspace_.slot_bytes) flush();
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
  if (!ranges_.empty()) return;
  Slot& next = slot();
  finish(next);
  for (Slot& other : slots_) {
    if (!other.staged.empty() && driver_.is_complete(other.finished)) other.staged.clear();
  }
  if (!next.pinned) next.pinned = driver_.allocate_pinned(workspace_.slot_bytes);
  if (!next.on_gpu) {
    next.on_gpu =
        std::make_unique<Allocation>(streams_, workspace_.slot_bytes, streams_->upload.get());
  }
}

size_t Launcher::take(size_t bytes) { return std::exchange(written_, written_ + aligned(bytes)); }

size_t Launcher::take_from_end(size_t bytes) {
  end_bytes_ += aligned(bytes);
  return workspace_.slot_bytes - end_bytes_;
}

Launcher::PlacedBlock* Launcher::find_block(const GpuProgram& program) {
  if (ranges_.empty()) return nullptr;  // The slot still belongs to an earlier group.
  std::vector<PlacedBlock>& staged = slot().staged;
  const auto found = std::ranges::find(staged, program.staging_block(), &PlacedBlock::block);
  return found != staged.end() ? &*found : nullptr;
}

void Launcher::add(const GpuProgram& program, void* output) {
  PlacedBlock* placed = find_block(program);
  if (const auto& block = program.staging_block(); block && placed == nullptr) {
    placed = &slot().staged.emplace_back(PlacedBlock{block, take_from_end(block->used)});
  }
  const auto place_input = [&](const GpuProgram::BufferSpec& buffer) {
    const size_t offset =
        buffer.key ? constants_.try_emplace(*buffer.key, written_).first->second : written_;
    if (offset == written_) buffer.write(slot().host() + take(buffer.bytes));
    return slot().on_gpu->data() + offset;
  };
  starts_.clear();
  for (const GpuProgram::BufferSpec& buffer : program.buffers()) {
    if (buffer.role == GpuProgram::Role::kInput) {
      starts_.push_back(place_input(buffer));
    } else if (buffer.role == GpuProgram::Role::kStaged) {
      placed->begin = std::min(placed->begin, buffer.offset);
      placed->end = std::max(placed->end, buffer.offset + buffer.bytes);
      starts_.push_back(slot().on_gpu->data() + placed->offset + buffer.offset);
    } else if (buffer.role == GpuProgram::Role::kScratch) {
      starts_.push_back(scratch_ ? scratch_->data() + scratch_used_ : nullptr);
      scratch_used_ += aligned(buffer.bytes);
    } else {
      starts_.push_back(static_cast<uint8_t*>(output));
    }
  }
  ranges_.push_back({jobs_.size(), jobs_.size() + program.passes().size(), stage_});
  for (const GpuProgram::Pass& pass : program.passes()) {
    const size_t offset = job_bytes_.size();
    job_bytes_.resize(offset + pass.kernel->job_bytes);
    pass.write_job({starts_}, &job_bytes_[offset]);
    jobs_.push_back({pass.kernel, pass.blocks, offset});
    table_bytes_ += aligned(pass.kernel->job_bytes) + GpuProgram::kAlignment;
  }
}

// The program with the most jobs left chooses the kernel, and all programs whose next job has that
// kernel join the launch.
Launcher::PlannedLaunch Launcher::plan_launch(std::span<JobRange> ranges) {
  const auto left = [](const JobRange& range) { return range.end - range.next; };
  const JobRange longest = std::ranges::max(ranges, {}, left);
  if (left(longest) == 0) return {};
  const KernelInfo* kernel = jobs_[longest.next].kernel;
  std::vector<int32_t> first_blocks;
  int64_t blocks = 0;
  uint8_t* out = slot().host() + written_;
  for (JobRange& range : ranges) {
    if (left(range) == 0 || jobs_[range.next].kernel != kernel) continue;
    const Job& job = jobs_[range.next++];
    out = std::copy_n(&job_bytes_[job.offset], kernel->job_bytes, out);
    first_blocks.push_back(static_cast<int32_t>(std::exchange(blocks, blocks + job.blocks)));
  }
  if (blocks > INT32_MAX / 2) throw DeviceError("cuda: a launch is too large; lower batch_size=");
  const size_t jobs_at = take(first_blocks.size() * kernel->job_bytes);
  const size_t blocks_at = take(first_blocks.size() * sizeof(int32_t));
  std::memcpy(slot().host() + blocks_at, first_blocks.data(),
              first_blocks.size() * sizeof(int32_t));
  const uint8_t* on_gpu = slot().on_gpu->data();
  return {kernel,
          static_cast<int>(blocks),
          {on_gpu + jobs_at, reinterpret_cast<const int32_t*>(on_gpu + blocks_at),
           static_cast<int32_t>(first_blocks.size())}};
}

void Launcher::flush() {
  if (ranges_.empty()) return;
  std::vector<PlannedLaunch> launches;
  for (auto first = ranges_.begin(); first != ranges_.end();) {
    const auto last = std::ranges::upper_bound(ranges_, first->stage, {}, &JobRange::stage);
    for (auto next = plan_launch({first, last}); next.kernel != nullptr;
         next = plan_launch({first, last})) {
      launches.push_back(next);
    }
    first = last;
  }

  Slot& own = slot();
  Stream compute = streams_->compute.get();
  const auto send = [&](size_t offset, const void* from, size_t bytes) {
    if (bytes > 0) driver_.copy(own.on_gpu->data() + offset, from, bytes, streams_->upload.get());
    counts_.bytes_to_gpu += static_cast<int64_t>(bytes);
  };
  send(0, own.host(), written_);
  for (const auto& [block, offset, begin, end] : own.staged) {
    send(offset + begin, static_cast<const uint8_t*>(block->memory.get()) + begin, end - begin);
  }
  driver_.wait(compute, driver_.record_event(streams_->upload.get()));
  for (const auto& [kernel, blocks, jobs] : launches) {
    driver_.launch(kernel->name, blocks, kernel->threads, jobs, compute);
  }
  own.finished = driver_.record_event(compute);
  if (!own.receivers.empty()) {  // Only batches are staged, and they never join such a group.
    Stream download = streams_->download.get();
    const size_t offset = workspace_.slot_bytes - end_bytes_;
    driver_.wait(download, own.finished);
    driver_.copy(own.host() + offset, own.on_gpu->data() + offset, end_bytes_, download);
    own.finished = driver_.record_event(download);
    counts_.bytes_from_gpu += static_cast<int64_t>(end_bytes_);
  }
  counts_.launches += std::ssize(launches);
  ++groups_started_;
  clear_group();
}

bool Launcher::receive_oldest() {
  flush();
  for (size_t age = 0; age < slots_.size(); ++age) {
    Slot& oldest = slots_[(groups_started_ + age) % slots_.size()];
    if (oldest.receivers.empty()) continue;
    finish(oldest);
    return true;
  }
  return false;
}

void Launcher::finish(Slot& slot) {
  if (slot.finished) driver_.synchronize(slot.finished);
  slot.finished = nullptr;
  slot.staged.clear();
  for (const auto& [offset, receive] : std::exchange(slot.receivers, {})) {
    receive(slot.host() + offset);
  }
}

void Launcher::abandon() noexcept {
  clear_group();
  for (Slot& own : slots_) own.receivers.clear();
  try {
    for (const auto& stream : {streams_->upload, streams_->compute, streams_->download}) {
      driver_.synchronize(driver_.record_event(stream.get()));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A GPU that has failed runs nothing more.
  }
  for (Slot& own : slots_) own.staged.clear();
}

void Launcher::clear_group() {
  written_ = table_bytes_ = end_bytes_ = scratch_used_ = 0;
  stage_ = 0;
  constants_.clear();
  ranges_.clear();
  jobs_.clear();
  job_bytes_.clear();
}

}  // namespace feedline::cuda
