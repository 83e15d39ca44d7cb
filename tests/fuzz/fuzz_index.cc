// The store gives the right index or none, whatever its files hold, and the decoders stay in
// bounds even with a wrong one. An input is kNoiseBytes of damage, and then a JPEG.

#include <filesystem>
#include <fstream>
#include <vector>

#include "codecs/image/jpeg/index_builder.h"
#include "codecs/image/jpeg/scalar_decoder.h"
#include "store/index_store.h"
#include "support.h"

namespace feedline::fuzz {
namespace {

constexpr size_t kNoiseBytes = 64;

// Each four bytes of noise name a place, and either set it or cut the file there.
void damage(const std::filesystem::path& path, Bytes noise, size_t busy_place) {
  for (size_t i = 0; i + 4 <= noise.size(); i += 4) {
    const size_t offset = noise[i + 1] << 8 | noise[i + 2];
    const size_t place = noise[i] % 2 == 0 ? offset : busy_place + offset % 16;
    if (noise[i] >= 250) {
      resize_file(path, place);
    } else if (noise[i] != 0) {
      std::fstream(path)
          .seekp(static_cast<std::streamoff>(place))
          .put(static_cast<char>(noise[i + 3]));
    }
  }
}

void check_store(Bytes noise, Bytes file, const std::vector<uint8_t>& index) {
  const std::string folder =
      std::filesystem::temp_directory_path() / ("feedline-fuzz-" + std::to_string(getpid()));
  const IndexStore::Key key = IndexStore::key_of(file);
  IndexStore store({folder, 1 << 20});
  store.add(key, index);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file() || entry.file_size() == 0) continue;
    // The only slot in use is the last in its file.
    const bool slots = entry.path().filename() == "slots";
    damage(entry, noise.subspan(slots ? 0 : 16, 16), slots ? entry.file_size() - 8 : 16);
  }
  std::vector<uint8_t> found(index.size());
  require(!store.find(key, found) || found == index, "a damaged store gives no wrong index");
  store.add(key, index);
  require(store.find(key, found) && found == index, "a damaged store mends itself");
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace feedline::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline;
  if (size < fuzz::kNoiseBytes) return 0;
  const Bytes noise(data, fuzz::kNoiseBytes);
  const Bytes file = Bytes(data, size).subspan(noise.size());
  FlJpegHeader header;
  if (!fl_jpeg_read_header(file.data(), file.size(), &header) || !fuzz::is_small(header)) return 0;
  fuzz::lanes().tables.load(file, header);
  std::vector<uint8_t> index(jpeg::index_bytes(header));
  jpeg::build_index(file, header, fuzz::lanes().tables, index);  // Clean or not.
  fuzz::check_store(noise, file, index);

  for (size_t i = 32; i < noise.size(); i += 2) index[noise[i] % index.size()] ^= noise[i + 1];
  const fuzz::Choice choice(header, IndexStore::key_of({data, size})[0]);
  jpeg::decode_scalar(file, header, index, 8);
  fuzz::Comparison::run({file, header, index}, choice, nullptr);
  return 0;
}
