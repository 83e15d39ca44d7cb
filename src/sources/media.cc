#include "sources/media.h"

#include <array>

#include "codecs/audio/codec.h"
#include "core/text.h"
#include "sources/fields.h"

namespace feedline {
namespace {

constexpr std::array<std::string_view, 4> kUnsupportedImages{"heic", "heif", "jp2", "jxl"};
constexpr std::array<std::string_view, 4> kUnsupportedAudio{"aac", "m4a", "webm", "wma"};
constexpr std::array<std::string_view, 1> kImageColumns{"size"};
constexpr std::array<std::string_view, 3> kAudioColumns{"duration", "sample_rate", "channels"};

// One read of a smaller file costs less than several of its parts.
constexpr int64_t kLazyFrom = 1 << 16;
constexpr int64_t kRemoteLazyFrom = 1 << 22;

// Reads the file if it is smaller than `lazy_from`, and otherwise only opens it.
Field open_audio(const FoundFile& found, int64_t lazy_from) {
  if (is_url(found.path) && !found.listed) {  // Asking for the size would cost a request.
    Array start = read_file(found.path, lazy_from);
    if (start.size() < lazy_from) return {Kind::kBytes, std::move(start)};
  } else if (found.listed && found.listed->size < lazy_from) {
    return {Kind::kBytes, read_file(found.path)};
  }
  auto file = std::make_shared<const InputFile>(found);
  if (file->size < lazy_from) return {Kind::kBytes, read_file(*file)};
  if (found.listed && !file->decoded) {  // S3's listings omit the Content-Encoding.
    std::string start(2, '\0');
    file->read_at(0, start.data(), std::ssize(start));
    if (start == "\x1f\x8b") return {Kind::kBytes, read_file(found.path)};
  }
  return {.kind = Kind::kBytes, .unread = std::move(file)};
}

}  // namespace

constexpr MediaType kImageFiles{
    .field = "image",
    .plural = "images",
    .extensions = [] { return image_codecs().extensions(); },
    .unsupported = kUnsupportedImages,
    .columns = kImageColumns,
    .cell = [](std::string_view, const FoundFile& file) { return stored_size(file.path); },
    .read_lazily = [](const FoundFile& file) { return Field{Kind::kBytes, read_file(file.path)}; }};

constexpr MediaType kAudioFiles{
    .field = "audio",
    .plural = "audio files",
    .extensions = [] { return audio::codecs().extensions(); },
    .unsupported = kUnsupportedAudio,
    .columns = kAudioColumns,
    .cell = [](std::string_view column,
               const FoundFile& file) { return audio_cell(column, open_audio(file, kLazyFrom)); },
    .read_lazily =
        [](const FoundFile& file) {
          return open_audio(file, is_url(file.path) ? kRemoteLazyFrom : kLazyFrom);
        }};

bool MediaType::has_column(std::string_view column) const { return is_one_of(column, columns); }

bool MediaType::has_extension(std::string_view extension) const {
  return is_one_of(extension, extensions());
}

Value audio_cell(std::string_view column, const Field& file) {
  const audio::Header header = audio::open_decoder(audio::FileBytes(file))->header();
  if (column == "duration") return header.seconds();
  return column == "channels" ? header.channels : header.sample_rate;
}

}  // namespace feedline
