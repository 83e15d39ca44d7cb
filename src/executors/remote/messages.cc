#include "executors/remote/messages.h"

#include <array>

#include "plan/stored_field.h"

namespace feedline {
namespace {

constexpr std::array kKeyParts{&DrawKey::seed, &DrawKey::epoch, &DrawKey::position};
constexpr std::array kCounts{&SampleCounts::cache_hits, &SampleCounts::cache_misses,
                             &SampleCounts::read_bytes, &SampleCounts::fallbacks};

}  // namespace

Array pack_request(const std::vector<WorkItem>& items) {
  Packer packer;
  packer.add_number(std::ssize(items));
  for (const WorkItem& item : items) {
    for (const auto part : kKeyParts) packer.add_number(static_cast<int64_t>(item.key.*part));
    packer.add_number(item.index);
    packer.add_number(item.may_be_cached ? 1 : 0);
  }
  return packer.block();
}

std::vector<WorkItem> unpack_request(Array message, int64_t source_size) {
  Unpacker unpacker(std::move(message));
  std::vector<WorkItem> items(unpacker.count());
  for (WorkItem& item : items) {
    for (const auto part : kKeyParts) item.key.*part = unpacker.number(0);
    item.index = unpacker.number(0, source_size - 1);
    item.may_be_cached = unpacker.number(0, 1) == 1;
  }
  return items;
}

Outcome compute_outcome(PartialSample sample, Backend& backend) {
  Outcome outcome{Outcome::Kind::kMade, std::move(sample)};
  for (auto& [name, field] : outcome.sample.fields) {
    if (field.field.kind == Kind::kImage && field.chain() &&
        field.chain()->layout() == Layout::kHWC && field.shape().size() == 3) {
      field.chain()->set_layout(Layout::kCHW);
      outcome.in_planes.push_back(name);
    }
    field.compute(backend);
  }
  return outcome;
}

Array pack_reply(const std::vector<Outcome>& outcomes) {
  Packer packer;
  packer.add_number(std::ssize(outcomes));
  for (const Outcome& outcome : outcomes) {
    packer.add_number(static_cast<int64_t>(outcome.kind));
    packer.add_text(outcome.reason);
    for (const auto count : kCounts) packer.add_number(outcome.counts.*count);
    packer.add_number(static_cast<int64_t>(outcome.sample.steps));
    pack_fields(outcome.sample.fields, packer);
    packer.add_number(std::ssize(outcome.in_planes));
    for (const std::string& name : outcome.in_planes) packer.add_text(name);
  }
  return packer.block();
}

std::vector<Outcome> unpack_reply(Array message) {
  Unpacker unpacker(std::move(message), Unpacker::Arrays::kCopied);
  std::vector<Outcome> outcomes(unpacker.count());
  for (Outcome& outcome : outcomes) {
    outcome.kind = unpacker.choice(Outcome::Kind::kFailed);
    outcome.reason = unpacker.text();
    for (const auto count : kCounts) outcome.counts.*count = unpacker.number(0);
    outcome.sample.steps = unpacker.number(0);
    outcome.sample.fields = unpack_fields(unpacker);
    for (int64_t left = unpacker.count(); left > 0; --left) {
      LazyField& field = outcome.sample.fields[unpacker.text()];
      field.pending.emplace<Chain>(field.field.array, Layout::kCHW).set_layout(Layout::kHWC);
      field.field.layout = Layout::kHWC;
    }
  }
  return outcomes;
}

}  // namespace feedline
