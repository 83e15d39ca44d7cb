// Each sample that a scan or a stream finds can be read from its own bytes alone.

#include "core/text.h"
#include "feedline/error.h"
#include "require.h"
#include "sequential_bytes.h"
#include "sources/records/tar_samples.h"
#include "sources/records/tar_summary.h"

namespace feedline {
namespace {

// No mutation would hit a checksum by chance.
std::string with_valid_checksums(std::string file) {
  for (size_t at = 0; at + 512 <= file.size(); at += 512) {
    if (file[at + 148] == '\0') continue;
    file.replace(at + 148, 8, 8, ' ');
    int sum = 0;
    for (const unsigned char byte : std::string_view(file).substr(at, 512)) sum += byte;
    file.replace(at + 148, 6, fmt::format("{:06o}", sum));
  }
  return file;
}

void check_stream(std::string_view file, bool last_dot) try {
  fuzz::SequentialBytes reader(file);
  split_tar_samples(reader, 0, {last_dot, true}, [&](int64_t offset, std::string_view bytes) {
    fuzz::require(bytes == file.substr(offset, bytes.size()), "a streamed sample is in the file");
    MemoryReader own(bytes, offset);
    for (const auto& part : read_tar_sample(own, offset, last_dot).parts) {
      fuzz::require(part.offset + part.size <= own.end(), "a member lies in its streamed sample");
    }
  });
} catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a refusal is fine
}

void check(std::string_view file, bool last_dot) {
  check_stream(file, last_dot);
  ShardTable table;
  try {
    MemoryReader whole(file);
    table = scan_tar_samples(whole, last_dot);
  } catch (const DataError&) {
    return;
  }
  fuzz::require(TarSummary::deserialize(table.notes).serialize() == table.notes,
                "the summary loads");
  for (int64_t i = 0; i < table.samples(); ++i) {
    const int64_t begin = table.offset(i);
    const int64_t end = table.offset(i + 1);
    fuzz::require(begin < end && end <= std::ssize(file), "a sample lies in the file");
    MemoryReader own(file.substr(begin, end - begin), begin);
    for (const auto& part : read_tar_sample(own, begin, last_dot).parts) {  // A throw is a finding.
      fuzz::require(part.offset > begin && part.size >= 0 && part.offset + part.size <= end,
                    "a member lies in its sample");
    }
  }
}

}  // namespace
}  // namespace feedline

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string file(data, data + size);
  feedline::check(file, false);
  feedline::check(feedline::with_valid_checksums(file), size % 2 == 0);
  return 0;
}
