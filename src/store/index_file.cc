#include "store/index_file.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/hash.h"

namespace feedline {

std::optional<InputFile> open_if_present(const std::string& path, Retries retries) {
  if (!is_url(path)) return is_file(path) ? std::optional(InputFile(path)) : std::nullopt;
  try {
    const std::optional<RemoteFile> found =
        retries == Retries::kNone ? remote_storage().find_once(path) : remote_storage().find(path);
    return found ? std::optional(InputFile(path, found)) : std::nullopt;
  } catch (const ForbiddenOrMissing&) {
    return std::nullopt;
  }
}

uint64_t IndexFile::Header::expected_checksum() const {
  return XXH3_64bits(this, offsetof(Header, checksum));
}

uint64_t IndexFile::hash_of(const IndexKey& key) { return mix_bits(key[0] + mix_bits(key[1])); }

uint64_t IndexFile::home_slot(uint64_t hash, uint64_t home_slots) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(hash) * home_slots >> 64);
}

IndexFile::IndexFile(InputFile file) : file_(std::move(file)) {
  // Reading ahead would fetch other images' records.
  posix_fadvise(file_.descriptor.get(), 0, 0, POSIX_FADV_RANDOM);
  if (std::cmp_less(file_.size, sizeof header_))
    throw UnusableIndexFile("it is too short for an index file");
  file_.read_at(0, &header_, sizeof header_);
  if (header_.magic != Header::kMagic) throw UnusableIndexFile("it is not an index file");
  if (header_.version != kIndexVersion) {
    fail<UnusableIndexFile>(
        "it has version {}, and this feedline reads {}; run \"feedline index\" again",
        header_.version, kIndexVersion);
  }
  const auto rest = static_cast<uint64_t>(file_.size) - sizeof header_;
  if (header_.checksum != header_.expected_checksum() || header_.block_bytes == 0 ||
      header_.block_bytes > kLargestBlock || header_.entries > header_.home_slots) {
    throw UnusableIndexFile("its header is damaged");
  }
  if (header_.record_bytes > rest || header_.home_slots > rest / sizeof(uint64_t) ||
      header_.record_bytes + (header_.home_slots + kProbedSlots) * sizeof(uint64_t) > rest) {
    throw UnusableIndexFile("it is cut short");
  }
}

int64_t IndexFile::blocks() const {
  return static_cast<int64_t>((header_.record_bytes + header_.block_bytes - 1) /
                              header_.block_bytes);
}

// A damaged copy has the header of a sound one, so the time counts too.
uint64_t IndexFile::stamp() const { return mix_bits(header_.checksum) + file_.modified; }

bool IndexFile::find(const IndexKey& key, std::span<uint8_t> entry) const {
  const int descriptor = file_.descriptor.get();
  const uint64_t hash = hash_of(key);
  const auto start = static_cast<int64_t>(sizeof header_ + header_.record_bytes +
                                          home_slot(hash, header_.home_slots) * sizeof(uint64_t));
  std::array<uint64_t, kProbedSlots> slots{};
  if (pread(descriptor, slots.data(), sizeof slots, start) != sizeof slots) return false;
  return std::ranges::any_of(slots, [&](uint64_t slot) {
    if (slot == 0 || (slot & ~kOffsetMask) != tag_of(hash)) return false;
    IndexRecordHead head{};
    const std::array<iovec, 2> parts{{{&head, sizeof head}, {entry.data(), entry.size()}}};
    const auto offset = static_cast<int64_t>(slot & kOffsetMask);
    return std::cmp_equal(preadv(descriptor, parts.data(), parts.size(), offset),
                          sizeof head + entry.size()) &&
           head == IndexRecordHead::of(key, entry);
  });
}

void IndexFile::read_block(int64_t number, const Visitor& visit) const {
  const int64_t start = number * header_.block_bytes;
  const Array block(
      DType::kUint8,
      {std::min<int64_t>(header_.block_bytes, static_cast<int64_t>(header_.record_bytes) - start)});
  file_.read_at(int64_t{sizeof header_} + start, block.data(), block.size());
  IndexRecordHead head{};
  for (std::span<const uint8_t> rest = block.bytes(); rest.size() >= sizeof head;) {
    std::memcpy(&head, rest.data(), sizeof head);
    rest = rest.subspan(sizeof head);
    if (head.size > rest.size()) return;
    const std::span<const uint8_t> entry = rest.first(head.size);
    // The zeros that pad a block fail this check too.
    if (head == IndexRecordHead::of(head.key, entry)) visit(head.key, entry);
    rest = rest.subspan(head.size);
  }
}

}  // namespace feedline
