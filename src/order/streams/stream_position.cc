#include "order/streams/stream_position.h"

#include <algorithm>
#include <map>

namespace feedline {
namespace {

constexpr int64_t kLargest = int64_t{1} << 53;  // JSON readers round larger integers.
constexpr size_t kNumbersInSlice = 7;
constexpr size_t kNumbersInAddress = 7;

// Rows are joined into one flat list, which keeps a checkpoint small and quick to write.
void add_slice(const ShardSlice& slice, List& numbers) {
  numbers.insert(numbers.end(), {slice.pass, slice.shard, slice.next.number, slice.next.offset,
                                 slice.next.file_size, slice.stride, slice.phase});
}

Value save_part(const PartPosition& position) {
  const BufferState& state = *position.state;
  List open;
  for (const ShardSlice& slice : state.open) add_slice(slice, open);
  List inherited;
  if (const auto& slices = state.queue.inherited) {
    for (const ShardSlice& slice : std::span(*slices).subspan(state.queue.inherited_opened)) {
      add_slice(slice, inherited);
    }
  }
  List buffer;
  for (const SampleAddress& at : std::span(state.samples).subspan(position.delivered)) {
    buffer.insert(buffer.end(), {at.pass, at.shard, at.begin.number, at.begin.offset,
                                 at.begin.file_size, at.end_offset, at.bytes});
  }
  return Dict{{"pass", state.queue.pass},
              {"opened", state.queue.opened},
              {"inherited", std::move(inherited)},
              {"open", std::move(open)},
              {"turn", state.turn},
              {"buffer", std::move(buffer)},
              {"drawn", state.drawn - position.delivered},
              {"round", state.round},
              {"ends_pass", state.ends_pass}};
}

// Both kinds of row start with a pass, a shard and a cursor.
std::vector<int64_t> read_rows(const Args& saved, std::string_view name, size_t width,
                               const StreamPart& part) {
  std::vector<int64_t> numbers =
      saved.list(name).empty() ? std::vector<int64_t>() : saved.integers(name);
  bool is_valid = numbers.size() % width == 0 && std::ranges::all_of(numbers, [](int64_t number) {
                    return number >= -1 && number <= kLargest;
                  });
  for (size_t row = 0; is_valid && row < numbers.size(); row += width) {
    const int64_t shard = numbers[row + 1] - part.first_shard;
    is_valid = numbers[row] >= 0 && shard >= 0 && shard < part.shards && numbers[row + 2] >= 0;
  }
  if (!is_valid) saved.reject(name, "as it was saved");
  return numbers;
}

std::vector<ShardSlice> read_slices(const Args& saved, std::string_view name,
                                    const StreamPart& part) {
  const std::vector<int64_t> numbers = read_rows(saved, name, kNumbersInSlice, part);
  std::vector<ShardSlice> slices;
  for (auto row = numbers.begin(); row != numbers.end(); row += kNumbersInSlice) {
    if (row[6] < 0 || row[6] >= row[5]) saved.reject(name, "as it was saved");
    slices.push_back({row[0], row[1], {row[2], row[3], row[4]}, row[5], row[6]});
  }
  return slices;
}

PartPosition load_part(const Value& value, const StreamPart& part) {
  const Args saved("load_state_dict: stream", value);
  BufferState state;
  state.queue.pass = saved.integer("pass", 0, kLargest);
  state.queue.opened = saved.integer("opened", 0, part.shards);
  state.queue.inherited =
      std::make_shared<const std::vector<ShardSlice>>(read_slices(saved, "inherited", part));
  state.open = read_slices(saved, "open", part);
  state.round = saved.integer("round", 0, kLargest);
  state.ends_pass = saved.boolean("ends_pass");
  const std::vector<int64_t> numbers = read_rows(saved, "buffer", kNumbersInAddress, part);
  for (auto row = numbers.begin(); row != numbers.end(); row += kNumbersInAddress) {
    state.samples.push_back(
        {row[0], row[1], {row[2], row[3], row[4]}, row[5], std::min(row[6], kLargest >> 20)});
  }
  state.turn = saved.integer("turn", 0, std::ssize(state.open));
  state.drawn = saved.integer("drawn", 0, std::ssize(state.samples));
  return {std::make_shared<const BufferState>(std::move(state))};
}

// Ranks reach a pass at different times. All that the slower ones have left, up to the end of the
// latest pass that any has begun, is dealt out anew. The pass after that is dealt as usual.
PartPosition reshard_part(std::span<const StreamPosition> ranks, size_t part, ShardOrder order) {
  const World world = order.world;
  int64_t latest = 0;
  for (const StreamPosition& rank : ranks) {
    latest = std::max(latest, rank.parts[part].state->queue.pass);
  }
  BufferState result{.queue = {.pass = latest, .opened = order.slices_per_pass()}};
  std::multimap<int64_t, ShardSlice> slices_by_pass;
  int64_t samples = 0;
  // A shard that cannot seek is read again from its start, so its samples all go to one rank.
  std::map<int64_t, int64_t> turn_of_shard;
  for (const StreamPosition& rank : ranks) {
    const auto& [state, delivered] = rank.parts[part];
    for (const SampleAddress& sample : std::span(state->samples).subspan(delivered)) {
      const int64_t turn =
          sample.begin.offset == ShardCursor::kUnseekable
              ? turn_of_shard.try_emplace(sample.shard, std::ssize(turn_of_shard)).first->second
              : samples++;
      if (turn % world.size == world.rank) result.samples.push_back(sample);
    }
    for (const ShardSlice& slice : state->open) slices_by_pass.emplace(slice.pass, slice);
    order.world = rank.world;
    for (ShardQueue queue = state->queue; queue.pass <= latest; queue = {queue.pass + 1}) {
      while (const std::optional<ShardSlice> slice = queue.pop(order)) {
        slices_by_pass.emplace(slice->pass, *slice);
      }
    }
  }
  std::vector<ShardSlice> slices;
  slices.reserve(slices_by_pass.size());
  for (const auto& [pass, slice] : slices_by_pass) slices.push_back(slice);
  result.queue.inherited = std::make_shared<const std::vector<ShardSlice>>(deal(slices, world));
  return {std::make_shared<const BufferState>(std::move(result))};
}

}  // namespace

StreamPosition start_of_pass(const Stream& stream, int64_t pass, World world, bool spans_epochs) {
  const PartPosition start{std::make_shared<const BufferState>(BufferState{.queue = {pass}})};
  return {world, spans_epochs, 0, std::vector(stream.parts().size(), start)};
}

Value save_position(const StreamPosition& position) {
  List parts;
  for (const PartPosition& part : position.parts) parts.push_back(save_part(part));
  return Dict{{"rank", position.world.rank},
              {"world_size", position.world.size},
              {"draws", position.draws},
              {"parts", std::move(parts)}};
}

StreamPosition load_position(const Value& saved, const Stream& stream, bool spans_epochs) {
  const Args args("load_state_dict: stream", saved);
  const auto size = static_cast<int>(args.integer("world_size", 1, INT32_MAX));
  StreamPosition position{{static_cast<int>(args.integer("rank", 0, size - 1)), size},
                          spans_epochs,
                          args.integer("draws", 0, kLargest)};
  const std::vector<StreamPart> parts = stream.parts();
  if (args.list("parts").size() != parts.size()) args.reject("parts", "one for each source");
  for (size_t i = 0; i < parts.size(); ++i) {
    position.parts.push_back(load_part(args.list("parts")[i], parts[i]));
  }
  return position;
}

StreamPosition reshard(std::span<const StreamPosition> ranks, World world, const Stream& stream,
                       std::optional<uint64_t> seed) {
  if (std::ssize(ranks) == world.size) return ranks[world.rank];
  StreamPosition position{world, ranks.front().spans_epochs, ranks.front().draws};
  for (const StreamPart& part : stream.parts()) {
    position.parts.push_back(reshard_part(ranks, position.parts.size(), {part, world, seed}));
  }
  return position;
}

}  // namespace feedline
