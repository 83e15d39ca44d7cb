#include "codecs/image/jpeg/library_decoder.h"

#include <algorithm>
#include <vector>

#include "codecs/image/exif.h"
#include "codecs/image/jpeg/libjpeg.h"
#include "core/fail.h"

#include <jerror.h>

namespace feedline::jpeg {
namespace {

// Every scan of a progressive file costs a pass over the whole image.
constexpr int kMaxScans = 500;
constexpr int kRowsAtOnce = 16;
constexpr int kExifMarker = JPEG_APP0 + 1;

/// A decompressor that has read the header.
class Decompressor {
 public:
  Decompressor(Bytes bytes, bool keep_exif) {
    trap_.manager.emit_message = on_message;
    progress_.progress_monitor = on_progress;
    info.err = &trap_.manager;
    info.client_data = this;
    const bool succeeded = trap_.attempt([&] {
      jpeg_create_decompress(&info);
      info.progress = &progress_;
      jpeg_mem_src(&info, bytes.data(), bytes.size());
      if (keep_exif) jpeg_save_markers(&info, kExifMarker, 0xFFFF);
      jpeg_read_header(&info, TRUE);
    });
    if (!succeeded) {
      jpeg_destroy_decompress(&info);
      refuse();
    }
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&info); }

  template <typename Calls>
  void run(Calls calls) {
    if (!trap_.attempt(calls)) refuse();
  }

  bool ran_out_of_data() const { return end_of_file_ || scan_ended_early_; }

  jpeg_decompress_struct info{};

 private:
  // libjpeg only warns of lost pixels, and makes some up. Those warnings are errors here.
  static void on_message(j_common_ptr common, int level) {
    if (level >= 0) return;
    auto& self = *static_cast<Decompressor*>(common->client_data);
    switch (common->err->msg_code) {
      case JWRN_JPEG_EOF:
        // A file that lacks only its end marker is whole. A Huffman decoder notices if it lacks
        // more, but an arithmetic one goes on with zeros.
        self.end_of_file_ = true;
        if (self.info.arith_code && self.info.input_iMCU_row + 1 < self.info.total_iMCU_rows) {
          ErrorTrap::raise_error(common);
        }
        return;
      case JWRN_HIT_MARKER:
      case JWRN_MUST_RESYNC:
        if (!self.ends_within_last_row()) ErrorTrap::raise_error(common);
        self.scan_ended_early_ = true;
        return;
      case JWRN_ADOBE_XFORM:
      case JWRN_EXTRANEOUS_DATA:
      case JWRN_JFIF_MAJOR:
      case JWRN_NOT_SEQUENTIAL:
        return;
      default:
        ErrorTrap::raise_error(common);
    }
  }

  // Some encoders drop the last bytes of the data, and then end the file properly. Such a file is
  // accepted if the loss is confined to the last row of MCUs, unless that is the whole image.
  bool ends_within_last_row() const {
    return info.unread_marker == JPEG_EOI && !end_of_file_ && info.input_iMCU_row > 0 &&
           info.input_iMCU_row + 1 == info.total_iMCU_rows;
  }

  static void on_progress(j_common_ptr common) {
    const auto& self = *static_cast<Decompressor*>(common->client_data);
    if (self.info.input_scan_number > kMaxScans) ErrorTrap::raise_error(common);
  }

  [[noreturn]] void refuse() const {
    if (info.input_scan_number > kMaxScans) {
      fail<DataError>("the JPEG has over {} scans, which is the limit", kMaxScans);
    }
    if (end_of_file_) throw DataError("the JPEG is truncated");
    switch (trap_.manager.msg_code) {
      case JERR_OUT_OF_MEMORY:
        throw std::bad_alloc();
      case JERR_BAD_PRECISION:
        fail<DataError>("{}-bit JPEG is not supported", info.data_precision);
      case JERR_EMPTY_IMAGE:
        throw DataError("the JPEG has no size in its header; DNL markers are not supported");
      default:
        fail<DataError>("the JPEG is damaged or of an unsupported kind: {}", trap_.message.data());
    }
  }

  ErrorTrap trap_;
  jpeg_progress_mgr progress_{};
  bool end_of_file_ = false;
  bool scan_ended_early_ = false;
};

// Whether the scans have given every bit of every coefficient of every component.
bool has_all_scans(const jpeg_decompress_struct& info) {
  for (int c = 0; c < info.num_components; ++c) {
    if (info.comp_info[c].quant_table == nullptr) return false;
    if (info.coef_bits != nullptr && std::ranges::count(info.coef_bits[c], 0) < DCTSIZE2) {
      return false;
    }
  }
  return true;
}

}  // namespace

class LibraryDecoder::State {
 public:
  State(Bytes bytes, int reduction, Rect window) : library_(bytes, false), window_(window) {
    info_.scale_denom = reduction;
    library_.run([&] { jpeg_start_decompress(&info_); });
    const bool complete = has_all_scans(info_);
    if (!complete && library_.ran_out_of_data()) throw DataError("the JPEG is truncated");
    // libjpeg smooths an incomplete progressive image, differently at the edges of a crop.
    // Version 2 also miscounts the chroma samples of a crop that is reduced.
    if (complete && reduction == 1) crop_columns();
    stride_ = round_up<int64_t>(int64_t{info_.output_width} * info_.output_components, 64);
    buffer_ = Array(DType::kUint8, {kRowsAtOnce, stride_});
    skip_to(window.y.begin);
  }

  int channels() const { return std::min(info_.output_components, 3); }

  Rows read(int at_most) {
    const int remaining = window_.y.end - static_cast<int>(info_.output_scanline);
    const int count = std::min({at_most, kRowsAtOnce, remaining});
    read_rows(count);
    uint8_t* first = buffer_.data<uint8_t>() +
                     int64_t{window_.x.begin - first_column_} * info_.output_components;
    if (info_.out_color_space == JCS_CMYK) {
      for (int y = 0; y < count; ++y) convert_cmyk(first + y * stride_);
    }
    return {first, stride_, count};
  }

  void finish() {
    // A file of several scans was read whole at the start.
    if (info_.output_scanline == info_.output_height || jpeg_has_multiple_scans(&info_)) return;
    // Skipping to the very end would skip the entropy decoding too.
    skip_to(static_cast<int>(info_.output_height) - 1);
    read_rows(1);
  }

 private:
  void crop_columns() {
    // Smooth upsampling looks at the next chroma sample, and is off for rows under three of them.
    const int margin = info_.max_h_samp_factor == 1 ? 0 : 3 * info_.max_h_samp_factor;
    JDIMENSION first = std::max(window_.x.begin - margin, 0);
    JDIMENSION count = std::min<JDIMENSION>(window_.x.end + margin, info_.output_width) - first;
    library_.run([&] { jpeg_crop_scanline(&info_, &first, &count); });
    first_column_ = static_cast<int>(first);
  }

  // jpeg_skip_scanlines has had many bugs within a row of MCUs, so only whole rows are skipped.
  void skip_to(int row) {
    const int mcu_height = info_.max_v_samp_factor * DCTSIZE / static_cast<int>(info_.scale_denom);
    const auto at = [&] { return static_cast<int>(info_.output_scanline); };
    const auto discard_to = [&](int end) {
      while (at() < end) read_rows(std::min(end - at(), kRowsAtOnce));
    };
    discard_to(std::min(round_up(at(), mcu_height), row));
    const int whole = (row - at()) / mcu_height * mcu_height;
    if (whole > 0) library_.run([&] { jpeg_skip_scanlines(&info_, whole); });
    discard_to(row);
  }

  void read_rows(int count) {
    std::array<JSAMPROW, kRowsAtOnce> rows{};
    for (int y = 0; y < count; ++y) rows[y] = buffer_.data<uint8_t>() + y * stride_;
    library_.run([&] {
      for (JDIMENSION done = 0; done < static_cast<JDIMENSION>(count);) {
        done += jpeg_read_scanlines(&info_, &rows[done], count - done);
      }
    });
  }

  // Converts a row to RGB in place. Like Pillow, this takes every CMYK file to be inverted, as
  // Adobe writes them.
  void convert_cmyk(uint8_t* row) const {
    for (int64_t x = 0; x < window_.x.length(); ++x) {
      const int black = row[4 * x + 3];
      for (int c = 0; c < 3; ++c) row[3 * x + c] = cmyk_to_rgb(row[4 * x + c], black);
    }
  }

  Decompressor library_;
  jpeg_decompress_struct& info_ = library_.info;
  Rect window_;
  int first_column_ = 0;
  int64_t stride_ = 0;
  Array buffer_;
};

LibraryDecoder::LibraryDecoder(Bytes bytes, int reduction, Rect window)
    : state_(std::make_unique<State>(bytes, reduction, window)) {}
LibraryDecoder::~LibraryDecoder() = default;
int LibraryDecoder::channels() const { return state_->channels(); }
LibraryDecoder::Rows LibraryDecoder::read(int at_most) { return state_->read(at_most); }
void LibraryDecoder::finish() { state_->finish(); }

Array LibraryDecoder::decode(Bytes bytes, const ImageHeader& header) {
  LibraryDecoder decoder(bytes, header.reduction, Rect::of(header.size));
  Array image = make_image(header.size, decoder.channels());
  const int64_t row_bytes = int64_t{header.size.width} * decoder.channels();
  auto* out = image.data<uint8_t>();
  for (int left = header.size.height; left > 0;) {
    const Rows rows = decoder.read(left);
    for (int y = 0; y < rows.count; ++y) {
      out = std::copy_n(rows.first + y * rows.stride, row_bytes, out);
    }
    left -= rows.count;
  }
  return image;
}

ImageHeader LibraryDecoder::read_header(Bytes bytes) {
  const Decompressor library(bytes, true);
  const jpeg_decompress_struct& info = library.info;
  if (info.data_precision != 8)
    fail<DataError>("{}-bit JPEG is not supported", info.data_precision);
  if (info.jpeg_color_space == JCS_UNKNOWN) {
    fail<DataError>("a JPEG with {} components is not supported", info.num_components);
  }
  ImageHeader header{.size = checked_size(info.image_height, info.image_width),
                     .channels = std::min(info.num_components, 3)};
  for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const Bytes content(marker->data, marker->data_length);
    if (starts_with(content, "Exif")) {
      header.orientation = exif_orientation(content);
      break;
    }
  }
  return header;
}

}  // namespace feedline::jpeg
