// The PNG inflater takes exactly the streams that zlib takes, and gives the same bytes.

#include <algorithm>
#include <vector>

#include "codecs/image/png/inflater.h"
#include "require.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline;
  static inflate_state state;
  static std::vector<uint8_t> expected(1 << 18);
  std::vector<uint8_t> stream(2 + size);
  stream[0] = 0x78;
  stream[1] = 0x01;
  std::copy_n(data, size, stream.begin() + 2);

  // The input is raw deflate data. It gets the checksum of whatever ISA-L alone makes of it.
  isal_inflate_init(&state);
  state.next_in = stream.data() + 2;
  state.avail_in = size;
  state.next_out = expected.data();
  state.avail_out = expected.size();
  const int status = isal_inflate_stateless(&state);
  if (status == ISAL_OUT_OVERFLOW) return 0;
  const size_t total = std::min<size_t>(state.total_out, expected.size());
  if (status == ISAL_DECOMP_OK) stream.resize(state.next_in - stream.data());
  const uint32_t checksum = adler32(1, expected.data(), total);
  for (int shift = 24; shift >= 0; shift -= 8) stream.push_back(checksum >> shift);

  uLongf length = expected.size();
  const bool is_good =
      uncompress(expected.data(), &length, stream.data(), stream.size()) == Z_OK && length == total;
  const size_t piece = 1 + total / (1 + checksum % 5);
  for (const bool verifies : {true, false}) {
    Arena arena;
    png::Inflater inflater(stream, piece, verifies, arena);
    bool taken = true;
    for (size_t at = 0; at < total && taken; at += piece) {
      const size_t count = std::min(piece, total - at);
      const uint8_t* bytes = inflater.read(count);
      taken = bytes != nullptr;
      fuzz::require(!is_good || (taken && std::equal(bytes, bytes + count, &expected[at])),
                    "a good stream gives zlib's bytes");
    }
    if (verifies) fuzz::require((taken && inflater.finish()) == is_good, "the verdict is zlib's");
  }
  return 0;
}
