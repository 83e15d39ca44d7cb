#include "store/shard_table.h"

#include <cstring>

#include "core/hash.h"

namespace feedline {
namespace {

struct Head {
  uint64_t checksum;  // Covers everything after this member.
  int64_t ignored;
  uint64_t carries;
  uint64_t checksums;
  uint64_t notes;
};

template <typename T>
std::string_view bytes_of(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

template <typename T>
void assign(std::vector<T>& items, std::string_view bytes) {
  items.resize(bytes.size() / sizeof(T));
  std::copy_n(bytes.begin(), items.size() * sizeof(T), reinterpret_cast<char*>(items.data()));
}

uint64_t checksum(std::string_view bytes, uint64_t version) {
  return hash(bytes.substr(sizeof(Head::checksum)), version);
}

}  // namespace

uint64_t ShardTable::fingerprint(uint64_t seed) const { return hash(bytes_of(low_halves_), seed); }

std::string ShardTable::serialize(uint64_t version) const {
  Head head{0, ignored, carries_.size(), checksums.size(), notes.size()};
  std::string bytes(reinterpret_cast<const char*>(&head), sizeof head);
  bytes.append(bytes_of(carries_)).append(bytes_of(checksums)).append(notes);
  bytes.append(bytes_of(low_halves_));
  head.checksum = checksum(bytes, version);
  std::memcpy(bytes.data(), &head, sizeof head);
  return bytes;
}

std::optional<ShardTable> ShardTable::deserialize(std::string_view bytes, uint64_t version) {
  Head head{};
  if (bytes.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes.data(), sizeof head);
  if (head.checksum != checksum(bytes, version)) return std::nullopt;
  bytes.remove_prefix(sizeof head);
  ShardTable table;
  table.ignored = head.ignored;
  const auto take = [&](size_t count) {
    const std::string_view part = bytes.substr(0, count);
    bytes.remove_prefix(part.size());
    return part;
  };
  assign(table.carries_, take(head.carries * sizeof(int64_t)));
  assign(table.checksums, take(head.checksums * sizeof(uint32_t)));
  table.notes = take(head.notes);
  assign(table.low_halves_, bytes);
  return table;
}

}  // namespace feedline
