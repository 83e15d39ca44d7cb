#include "order/streams/shuffle_buffer.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/fail.h"
#include "core/hash.h"
#include "core/threads/fibers.h"

namespace feedline {
namespace {

// A draw takes this fraction of the buffer. It also copies all addresses, so the cost per sample is
// constant.
constexpr size_t kDrawsPerBuffer = 8;
constexpr size_t kMostAnnounced = 1024;
constexpr int64_t kOverheadPerQueuedSample = 512;

/// Reads again, in one go and on first use, some samples of a shard that cannot seek.
class SequentialRereader {
 public:
  SequentialRereader(std::shared_ptr<const Stream> stream, int64_t shard, int64_t file_size)
      : stream_(std::move(stream)), shard_(shard), file_size_(file_size) {}

  void want(int64_t number) { loads_[number] = nullptr; }

  Sample load(int64_t number) {
    run_blocking([&] {
      const std::scoped_lock lock(mutex_);
      if (!is_read_) read();
      is_read_ = true;
    });
    if (const LoadSample& found = loads_.at(number)) return found();
    throw DataError(problem_);
  }

 private:
  void read() {
    struct Enough : std::exception {};
    try {
      const ShardCursor from{loads_.begin()->first, ShardCursor::kUnseekable, file_size_};
      stream_->read_shard({shard_, from}, [&](StreamRecord record) {
        const auto wanted = loads_.find(record.begin.number);
        if (wanted != loads_.end()) wanted->second = std::move(record.load);
        if (record.begin.number >= loads_.rbegin()->first) throw Enough();
      });
    } catch (const Enough&) {  // NOLINT(bugprone-empty-catch): it only ends the reading
    } catch (const DataError& error) {
      problem_ = error.reason();
    }
  }

  const std::shared_ptr<const Stream> stream_;
  const int64_t shard_;
  const int64_t file_size_;
  std::mutex mutex_;
  bool is_read_ = false;
  std::map<int64_t, LoadSample> loads_;
  std::string problem_ = "the file no longer has this sample";
};

}  // namespace

ShuffleBuffer::ShuffleBuffer(std::shared_ptr<const Stream> stream, Options options,
                             PartPosition position)
    : stream_(std::move(stream)),
      options_(options),
      prefetcher_(stream_,
                  {.seed = options.order.seed,
                   .samples_in_use = options.burst / static_cast<int64_t>(options.interleave) + 1,
                   .samples_ahead = options.burst,
                   .bytes_in_use = options.burst_bytes / static_cast<int64_t>(options.interleave),
                   .bytes_ahead = options.burst_bytes}),
      position_(std::move(position)),
      queue_(position_.state->queue),
      open_(position_.state->open),
      turn_(position_.state->turn),
      round_(position_.state->round) {
  const BufferState& state = *position_.state;
  std::vector<Entry> entries = restore(std::span(state.samples).subspan(position_.delivered));
  drawn_.resize(position_.delivered);
  for (Entry& entry : entries) {
    const bool is_drawn = drawn_.size() < state.drawn;
    if (!is_drawn) waiting_bytes_ += entry.address.bytes;
    (is_drawn ? drawn_ : waiting_).push_back(std::move(entry));
  }
  announced_ = queue_;
  for (const ShardSlice& slice : open_) {
    prefetcher_.announce(slice);
    downloads_.push_back(prefetcher_.use_next());
  }
}

// Each sample is read when its batch is made, so a resumed run need not wait for a full buffer.
std::vector<ShuffleBuffer::Entry> ShuffleBuffer::restore(
    std::span<const SampleAddress> addresses) const {
  std::vector<Entry> entries;
  std::map<int64_t, std::shared_ptr<SequentialRereader>> rereaders;
  for (const SampleAddress& at : addresses) {
    if (at.begin.offset != ShardCursor::kUnseekable) {
      entries.push_back({at, [stream = stream_, at] {
                           return stream->read_again(at.shard, at.begin, at.end_offset);
                         }});
      continue;
    }
    auto& rereader = rereaders[at.shard];
    if (!rereader) {
      rereader = std::make_shared<SequentialRereader>(stream_, at.shard, at.begin.file_size);
    }
    rereader->want(at.begin.number);
    entries.push_back(
        {at, [rereader, number = at.begin.number] { return rereader->load(number); }});
  }
  return entries;
}

std::optional<StreamSample> ShuffleBuffer::next() {
  while (position_.delivered == drawn_.size()) {
    if (position_.state->ends_pass && queue_.pass == position_.state->queue.pass) {
      queue_ = {queue_.pass + 1};
      round_ = 0;
    }
    if (!fill()) return std::nullopt;
    draw();
    if (drawn_.empty()) note_empty_pass();
  }
  empty_passes_ = 0;
  fill();
  Entry& entry = drawn_[position_.delivered++];
  const SampleAddress& at = entry.address;
  return StreamSample{at.pass, stream_->index_of(at.shard, at.begin),
                      std::exchange(entry.load, nullptr), at.bytes + kOverheadPerQueuedSample,
                      std::exchange(drawn_damage_, {})};
}

// Returns whether any slice is open.
bool ShuffleBuffer::open_slices() {
  while (open_.size() < options_.interleave) {
    if (announced_.pass < queue_.pass) announced_ = queue_;
    for (size_t count = prefetcher_.announced(); count < kMostAnnounced;) {
      if (const std::optional<ShardSlice> slice = announced_.pop(options_.order)) {
        prefetcher_.announce(*slice);
        ++count;
      } else if (options_.crosses_passes) {
        announced_ = {announced_.pass + 1};
      } else {
        break;
      }
    }
    const std::optional<ShardSlice> slice = queue_.pop(options_.order);
    if (!slice) break;
    open_.push_back(*slice);
    downloads_.push_back(prefetcher_.use_next());
  }
  return !open_.empty();
}

bool ShuffleBuffer::fill() {
  using Status = ShardPrefetcher::Status;
  // With two samples or more, `draw` can leave one in the buffer until the pass ends. So the last
  // sample of a pass is known as such when it is drawn.
  while (waiting_.size() < 2 ||
         (std::ssize(waiting_) < options_.samples && waiting_bytes_ < options_.bytes)) {
    if (!open_slices()) break;
    if (turn_ >= open_.size()) turn_ = 0;
    ShardSlice& slice = open_[turn_];
    StreamRecord record;
    Status status = Status::kEnd;
    try {
      status = prefetcher_.take(*downloads_[turn_], record);
    } catch (const DataError& error) {
      damage_.emplace_back(stream_->index_of(slice.shard, slice.next),
                           stream_->shard_name(slice.shard), error.reason());
    }
    if (status == Status::kNotYet) return false;
    if (status == Status::kEnd) {
      open_.erase(open_.begin() + static_cast<int64_t>(turn_));
      downloads_.erase(downloads_.begin() + static_cast<int64_t>(turn_));
      continue;
    }
    slice.next = {record.begin.number + 1, record.end_offset, record.begin.file_size};
    waiting_bytes_ += record.bytes;
    waiting_.push_back({{slice.pass, slice.shard, record.begin, record.end_offset, record.bytes},
                        std::move(record.load)});
    ++turn_;
  }
  return true;
}

void ShuffleBuffer::draw() {
  static const uint64_t kStream = hash("buffer");
  const ShardOrder& order = options_.order;
  // A buffer that is full has stopped right after a sample, whose slice is still open.
  const bool ends_pass = open_.empty() && !ShardQueue(queue_).pop(order);
  const size_t size = waiting_.size();
  const size_t count = ends_pass    ? size
                       : order.seed ? (size + kDrawsPerBuffer - 1) / kDrawsPerBuffer
                                    : size - 1;
  if (order.seed) {
    const uint64_t rank_and_part = hash({order.world.rank, order.part.first_shard}, kStream);
    Random random(*order.seed, rank_and_part, queue_.pass, round_);
    for (size_t i = 0; i < count; ++i) {
      std::swap(waiting_[i], waiting_[i + random.below(static_cast<int64_t>(size - i))]);
    }
  }
  BufferState state{queue_, open_, turn_, {}, count, ++round_, ends_pass};
  state.samples.reserve(size);
  for (const Entry& entry : waiting_) state.samples.push_back(entry.address);
  position_ = {std::make_shared<const BufferState>(std::move(state))};

  const auto end = waiting_.begin() + static_cast<int64_t>(count);
  drawn_.assign(std::make_move_iterator(waiting_.begin()), std::make_move_iterator(end));
  waiting_.erase(waiting_.begin(), end);
  for (const Entry& entry : drawn_) waiting_bytes_ -= entry.address.bytes;
  std::ranges::move(std::exchange(damage_, {}), std::back_inserter(drawn_damage_));
}

void ShuffleBuffer::note_empty_pass() {
  if (++empty_passes_ <= most_empty_passes(options_.order.world)) return;
  if (!drawn_damage_.empty()) throw DataError(drawn_damage_.front());
  fail<ConfigError>("Loader: found no samples in the stream of {}",
                    stream_->shard_name(options_.order.part.first_shard));
}

std::string ShuffleBuffer::awaited_shard() const {
  return turn_ < open_.size() ? stream_->shard_name(open_[turn_].shard) : "a shard";
}

}  // namespace feedline
