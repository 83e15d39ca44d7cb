// Both decoders of unpacked JPEGs stay in bounds, and the vector one gives the reference's pixels
// for every file that the reference takes.

#include <cstring>
#include <optional>
#include <vector>

#include "backends/cpu/jpeg/unpacked_window.h"
#include "core/hash.h"
#include "feedline/error.h"
#include "support.h"

namespace feedline::fuzz {
namespace {

class StoredFile final : public jpeg::UnpackedStorage {
 public:
  explicit StoredFile(Bytes file) : file_(file) {}

  int64_t size() const override { return std::ssize(file_); }
  void read(int64_t offset, std::span<uint8_t> out) const override {
    require(offset >= 0 && offset + std::ssize(out) <= size(), "reads stay within the file");
    std::ranges::copy(file_.subspan(offset, out.size()), out.begin());
  }
  Array read_whole() const override { std::abort(); }
  void refuse(const std::string& reason) const override { throw DataError(reason); }

 private:
  Bytes file_;
};

// Makes the table agree with the file's size and contents, so that mutations reach the rows.
void mend_table(std::vector<uint8_t>& file, const FlJpegHeader& header) {
  size_t begin = header.scan + header.mcus_down * jpeg::UnpackedHead::kEntryBytes;
  for (uint32_t row = 0; row < header.mcus_down && begin <= file.size(); ++row) {
    uint8_t* entry = &file[header.scan + row * jpeg::UnpackedHead::kEntryBytes];
    auto end = static_cast<uint32_t>(file.size());
    if (row + 1 < header.mcus_down) std::memcpy(&end, entry, 4);
    if (end < begin || end > file.size()) return;
    const uint32_t checksum = jpeg::unpacked_checksum(Bytes(file).first(end).subspan(begin));
    std::memcpy(entry, &end, 4);
    std::memcpy(entry + 4, &checksum, 4);
    begin = end;
  }
}

void check_window(Bytes file, bool is_stored, const Choice& choice,
                  const std::optional<Array>& expected) {
  try {
    const StoredFile stored(file);
    const int64_t head_bytes = jpeg::UnpackedHead(file, std::ssize(file)).offset(0);
    const std::vector<uint8_t> head(file.begin(), file.begin() + head_bytes);
    const auto decode = [&](Arena& arena, cpu::Stage& first) {
      cpu::decode_unpacked_window(is_stored ? Bytes(head) : file, is_stored ? &stored : nullptr,
                                  choice.reduction, choice.window, arena, first);
    };
    Comparison::run(decode, choice, expected ? &*expected : nullptr);
  } catch (const DataError&) {
    require(!expected, "the vector decoder takes what the reference takes");
  }
}

}  // namespace
}  // namespace feedline::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline;
  FlJpegHeader header;
  if (!fl_jpeg_read_header(data, size, &header)) return 0;
  const uint64_t bits = hash({reinterpret_cast<const char*>(data), size});
  std::vector<uint8_t> file(data, data + size);
  if (bits % 16 != 0) fuzz::mend_table(file, header);

  const fuzz::Choice choice(header, bits / 16);
  std::optional<Array> expected;
  try {
    expected = kUnpackedJpegCodec.decode(file, {.reduction = choice.reduction});
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): nothing is expected then
  }
  for (const bool is_stored : {false, true}) fuzz::check_window(file, is_stored, choice, expected);
  return 0;
}
