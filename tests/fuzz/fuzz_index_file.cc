// An index file gives the right entry or none, whatever it holds. An input is tried as a file of
// its own, and as a list of edits to a sound file. Both are tried again with the header's checksum
// made right, which a fuzzer could not guess.

#include <sys/mman.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <vector>

#include "require.h"
#include "store/index_file_writer.h"
#include "store/private_files.h"

namespace feedline::fuzz {
namespace {

struct SoundFile {
  SoundFile() {
    const std::string path =
        std::filesystem::temp_directory_path() / ("feedline-fuzz-" + std::to_string(getpid()));
    IndexFileWriter writer(path, 256);
    for (uint64_t number = 0; number < 12; ++number) {
      const IndexKey key{number * 0x9E3779B97F4A7C15, ~number};
      writer.add(key, entries[key] = std::vector<uint8_t>(number * number, number));
    }
    writer.finish();
    const Array file = read_file(path);
    content.assign(file.data<char>(), file.byte_size());
    std::filesystem::remove(path);
  }

  std::map<IndexKey, std::vector<uint8_t>> entries;
  std::string content;
};

// Returns how many of the sound file's entries `content` gives, by key and by block together.
size_t check_file(const SoundFile& sound, std::string_view content) {
  const Descriptor memory(memfd_create("index", MFD_CLOEXEC));
  require(write_at(memory, 0, content), "the input can be stored");
  size_t given = 0;
  try {
    const IndexFile file{InputFile("/proc/self/fd/" + std::to_string(memory.get()))};
    require(file.entries() >= 0 && file.entries() <= file.bytes(), "the count is plausible");
    for (const auto& [key, entry] : sound.entries) {
      std::vector<uint8_t> found(entry.size());
      if (!file.find(key, found)) continue;
      require(found == entry, "a lookup gives no wrong entry");
      ++given;
    }
    for (int64_t block = 0; block < file.blocks(); ++block) {
      file.read_block(block, [&](const IndexKey& key, std::span<const uint8_t> entry) {
        const auto known = sound.entries.find(key);
        if (known == sound.entries.end()) return;
        require(std::ranges::equal(entry, known->second), "a block gives no wrong entry");
        ++given;
      });
    }
  } catch (const UnusableIndexFile&) {
    return 0;
  }
  return given;
}

void check_with_both_checksums(const SoundFile& sound, std::string content) {
  check_file(sound, content);
  IndexFile::Header header;
  if (content.size() < sizeof header) return;
  std::memcpy(&header, content.data(), sizeof header);
  header.checksum = header.expected_checksum();
  std::memcpy(content.data(), &header, sizeof header);
  check_file(sound, content);
}

// Each four bytes name a place, and set it, cut the file there, or insert or remove bytes there.
std::string edited(std::string content, std::span<const uint8_t> edits) {
  for (size_t i = 0; i + 4 <= edits.size() && !content.empty(); i += 4) {
    const size_t place = (edits[i + 1] << 8 | edits[i + 2]) % content.size();
    if (edits[i] == 255) {
      content.resize(place);
    } else if (edits[i] == 254) {
      content.insert(place, edits[i + 3] % 16, '\0');
    } else if (edits[i] == 253) {
      content.erase(place, edits[i + 3]);
    } else {
      content[place] = static_cast<char>(edits[i + 3]);
    }
  }
  return content;
}

}  // namespace
}  // namespace feedline::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline::fuzz;
  static const SoundFile kSound;
  static const size_t kGiven = check_file(kSound, kSound.content);
  require(kGiven == 2 * kSound.entries.size(), "a sound file gives every entry");
  check_with_both_checksums(kSound, {reinterpret_cast<const char*>(data), size});
  check_with_both_checksums(kSound, edited(kSound.content, {data, size}));
  return 0;
}
