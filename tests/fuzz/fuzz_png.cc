// A PNG that we call clean is good for libspng too, and its windows have libspng's pixels.

#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include <vector>

#include "codecs/image/png/chunks.h"
#include "windows.h"

namespace feedline {
namespace {

void overwrite(const uint8_t* place, uint32_t value) {
  for (int i = 0; i < 4; ++i) const_cast<uint8_t*>(place)[i] = value >> (24 - 8 * i);
}

// Makes a stream that ISA-L takes pass as undamaged, whatever zlib thinks of it.
void repair_checksum(Bytes stream) {
  static inflate_state state;
  static std::vector<uint8_t> out(1 << 20);
  if (stream.size() < 6) return;
  isal_inflate_init(&state);
  state.next_in = const_cast<uint8_t*>(&stream[2]);
  state.avail_in = stream.size() - 6;
  state.next_out = out.data();
  state.avail_out = out.size();
  if (isal_inflate_stateless(&state) != ISAL_DECOMP_OK) return;
  overwrite(state.next_in, adler32(1, out.data(), state.total_out));
}

// Nearly every mutation would otherwise end at a checksum.
std::vector<uint8_t> with_right_checksums(Bytes original) {
  std::vector<uint8_t> file(original.begin(), original.end());
  for (auto chunk = png::Chunk::first(file); chunk; chunk = chunk->next()) {
    if (chunk->is("IDAT")) repair_checksum(chunk->data());
    const Bytes covered = chunk->rest.subspan(4, chunk->length + 4);
    overwrite(covered.data() + covered.size(), crc32(0, covered.data(), covered.size()));
  }
  return file;
}

}  // namespace
}  // namespace feedline

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline;
  if (size < 8) return 0;
  fuzz::compare_windows({data, size}, "PNG");
  fuzz::compare_windows(with_right_checksums({data, size}), "PNG");
  return 0;
}
