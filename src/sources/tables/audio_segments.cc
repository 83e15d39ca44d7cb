#include "sources/tables/audio_segments.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "core/fail.h"
#include "core/hash.h"
#include "io/remote/single_flight.h"
#include "sources/media.h"

namespace feedline {
namespace {

// How far a segment may reach past the end of its file, since tables round their times. Lhotse
// allows as much.
constexpr double kToleranceSeconds = 0.5;
// Manifests often give a whole file's duration with two decimals.
constexpr double kRoundingSeconds = 0.01;
constexpr double kMaxSeconds = 1e9;
constexpr int64_t kMaxSegmentValues = 1 << 28;
// One read of a smaller file costs less than several of its parts.
constexpr int64_t kReadInPartsFrom = 1 << 17;
constexpr int64_t kReadRemoteInPartsFrom = 1 << 20;
constexpr size_t kMaxScanBytes = size_t{1} << 28;
constexpr size_t kBytesForEachScan = 128;

// Rounds as Lhotse does: a half goes up, even if the product has fallen just short of it.
int64_t to_frames(double seconds, int rate) {
  return static_cast<int64_t>(std::floor(seconds * rate + (0.5 + 5e-9)));
}

struct WavHeader {
  std::array<char, 4> riff{'R', 'I', 'F', 'F'};
  uint32_t riff_bytes = 0;
  std::array<char, 8> wave{'W', 'A', 'V', 'E', 'f', 'm', 't', ' '};
  uint32_t format_bytes = 16;
  uint16_t encoding = 0;
  uint16_t channels = 0;
  uint32_t rate = 0;
  uint32_t bytes_per_second = 0;
  uint16_t frame_bytes = 0;
  uint16_t bits = 0;
  std::array<char, 4> data{'d', 'a', 't', 'a'};
  uint32_t data_bytes = 0;
};
static_assert(sizeof(WavHeader) == 44 && std::endian::native == std::endian::little);

template <typename T>
Array write_wav(const std::vector<const float*>& rows, int64_t frames, int rate) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  const size_t channels = rows.size();
  WavHeader header{.encoding = kIsFloat ? 3 : 1,
                   .channels = static_cast<uint16_t>(channels),
                   .rate = static_cast<uint32_t>(rate),
                   .frame_bytes = static_cast<uint16_t>(channels * sizeof(T)),
                   .bits = 8 * sizeof(T)};
  header.bytes_per_second = header.rate * header.frame_bytes;
  header.data_bytes = static_cast<uint32_t>(frames * header.frame_bytes);
  header.riff_bytes = header.data_bytes + sizeof header - 8;
  Array file(DType::kUint8, {int64_t{sizeof header} + header.data_bytes});
  std::memcpy(file.data(), &header, sizeof header);
  T* out = reinterpret_cast<T*>(file.data<char>() + sizeof header);
  const auto convert = [](float value) { return static_cast<T>(kIsFloat ? value : value * 32768); };
  if (channels == 1) {  // A constant stride lets the compiler vectorize.
    std::transform(rows[0], rows[0] + frames, out, convert);
    return file;
  }
  for (size_t c = 0; c < channels; ++c) {
    for (int64_t i = 0; i < frames; ++i) out[i * channels + c] = convert(rows[c][i]);
  }
  return file;
}

bool fits_16_bits(const float* row, int64_t frames) {
  constexpr float kRounder = 0x1.8p23F;  // Adding this leaves no bits for a fraction.
  int misfits = 0;
  for (int64_t i = 0; i < frames; ++i) {
    const float scaled = row[i] * 32768;
    misfits +=
        int{scaled + kRounder - kRounder != scaled} + int{scaled < -32768} + int{scaled > 32767};
  }
  return misfits == 0;
}

// Returns nothing if the segment is all of the file.
std::optional<Array> cut_out(audio::Decoder& file, const AudioSegment& segment) {
  const auto [channels, rate, frames] = file.header();
  const int64_t first = to_frames(segment.offset, rate);
  const int64_t wanted =
      segment.has_duration() ? to_frames(segment.duration, rate) : frames - first;
  if (first >= frames || first + wanted > frames + to_frames(kToleranceSeconds, rate)) {
    fail<DataError>("the segment {} at {:.3f} s, but the file has only {:.3f} s",
                    first >= frames ? "starts" : "ends",
                    segment.offset + (first >= frames ? 0 : segment.duration),
                    file.header().seconds());
  }
  const int64_t count = std::min(wanted, frames - first);
  if (count == 0) throw DataError("the segment is shorter than one frame");
  if (std::cmp_greater(std::bit_width(segment.channels), channels)) {
    fail<DataError>("the segment needs {} channels, but the file has {}",
                    std::bit_width(segment.channels), channels);
  }
  if (count == frames && segment.channels == 0) return std::nullopt;
  if (count > kMaxSegmentValues / channels) {
    fail<DataError>("the segment has {} x {} values, over the limit of {}", channels, count,
                    kMaxSegmentValues);
  }
  file.check_end();  // No memory is taken for frames that only the header promises.
  const Array values(DType::kFloat32, {channels, count});
  file.decode(first, count, false, values.data<float>(), count);
  std::vector<const float*> rows;
  for (int c = 0; c < channels; ++c) {
    const bool is_kept = segment.channels == 0 || (segment.channels >> c & 1) != 0;
    if (is_kept) rows.push_back(values.data<float>() + c * count);
  }
  const auto fits = [&](const float* row) { return fits_16_bits(row, count); };
  return std::ranges::all_of(rows, fits) ? write_wav<int16_t>(rows, count, rate)
                                         : write_wav<float>(rows, count, rate);
}

}  // namespace

AudioSegment AudioSegment::of_row(std::optional<double> offset, std::optional<double> duration,
                                  std::optional<double> end, int64_t line) {
  if (offset && !(*offset >= 0 && *offset <= kMaxSeconds)) {
    fail<ConfigError>("line {} has the offset {}, but it must be seconds from 0 to {}", line,
                      *offset, kMaxSeconds);
  }
  if (end) {
    offset = offset.value_or(0);
    duration = *end - *offset;
    if (!(*duration > 0)) {
      fail<ConfigError>("line {} ends at {} s, which is not after its offset of {} s", line, *end,
                        *offset);
    }
  }
  if (duration && !(*duration > 0 && *duration <= kMaxSeconds)) {
    fail<ConfigError>("line {} has the duration {}, but it must be seconds above 0, up to {}", line,
                      *duration, kMaxSeconds);
  }
  return {offset.value_or(NAN), duration.value_or(NAN)};
}

uint64_t AudioSegment::hash(uint64_t seed) const {
  const auto bits = [](double seconds) {
    return std::bit_cast<uint64_t>(std::isnan(seconds) ? -1 : seconds);
  };
  return mix_bits(mix_bits(mix_bits(seed + channels) + bits(offset)) + bits(duration));
}

Field SegmentReader::read(const FoundFile& file, AudioSegment segment, bool is_lazy) const {
  if (!segment.has_offset()) {
    Field whole =
        is_lazy ? kAudioFiles.read_lazily(file) : Field{Kind::kBytes, read_file(file.path)};
    const double seconds = audio_cell("duration", whole).as_number();
    const double excess = seconds - segment.duration;
    if (excess <= kRoundingSeconds && excess >= -kToleranceSeconds) return whole;
    segment.offset = 0;
  }
  Field field{.kind = Kind::kBytes, .unread = std::make_shared<const InputFile>(file)};
  const bool is_remote = field.unread->is_remote();
  const auto read_whole = [&] { field = {Kind::kBytes, read_file(*field.unread)}; };
  if (field.unread->size < (is_remote ? kReadRemoteInPartsFrom : kReadInPartsFrom)) read_whole();
  std::optional<Array> part = cut_out(*open_decoder(audio::FileBytes(field, scan(field))), segment);
  if (part) return {Kind::kBytes, std::move(*part)};
  const bool may_stay_unread = is_lazy && !is_remote;  // A worker must not wait for requests.
  if (field.unread && !may_stay_unread) read_whole();
  return field;
}

// Even the first segment is decoded with the scan, so that no value depends on the order of reads.
std::shared_ptr<const audio::FileScan> SegmentReader::scan(const Field& file) const {
  if (!file.unread) return nullptr;
  const std::optional<uint64_t> stamp = file.unread->stamp();
  const uint64_t key = hash(file.unread->url, stamp.value_or(0));
  const auto kept = [&] {
    const std::scoped_lock lock(mutex_);
    const auto found = scans_.find(key);
    return found != scans_.end() ? found->second : nullptr;
  };
  if (auto scan = kept()) return scan;
  // The readers of the file's other segments wait for one scan.
  std::optional<remote::SingleFlight> flight;
  if (stamp) flight.emplace(fmt::format("audio scan {} {}", fmt::ptr(this), key));
  if (auto scan = kept()) return scan;
  auto scan = std::make_shared<const audio::FileScan>(open_decoder(audio::FileBytes(file))->scan());
  const std::scoped_lock lock(mutex_);
  if (stamp && scan_bytes_ < kMaxScanBytes && scans_.emplace(key, scan).second) {
    scan_bytes_ += kBytesForEachScan + scan->index.capacity() * sizeof(int64_t);
  }
  return scan;
}

}  // namespace feedline
