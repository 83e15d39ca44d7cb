#include <gif_lib.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "codecs/image/mask.h"
#include "core/fail.h"

namespace feedline {
namespace {

/// A GIF, read up to the pixels of its first frame.
class FirstFrame {
 public:
  explicit FirstFrame(Bytes bytes) : rest_(bytes) {
    int error = 0;
    file_.reset(DGifOpen(this, read, &error));
    if (!file_) refuse(error);
    for (GifRecordType record = UNDEFINED_RECORD_TYPE; record != IMAGE_DESC_RECORD_TYPE;) {
      check(DGifGetRecordType(file_.get(), &record));
      if (record == TERMINATE_RECORD_TYPE) throw DataError("the GIF has no frame");
      if (record == EXTENSION_RECORD_TYPE) read_extension();
    }
    check(DGifGetImageDesc(file_.get()));
    checked_size(file_->Image.Height, file_->Image.Width);
  }

  ImageHeader header() const {
    // The canvas grows to hold a frame that sticks out, as in Pillow.
    const GifImageDesc& frame = file_->Image;
    return {.size = checked_size(std::max(file_->SHeight, frame.Top + frame.Height),
                                 std::max(file_->SWidth, frame.Left + frame.Width)),
            .channels = transparent_ == NO_TRANSPARENT_COLOR ? 3 : 4};
  }

  Array decode(const ImageHeader& header) {
    const ColorMapObject* palette =
        file_->Image.ColorMap != nullptr ? file_->Image.ColorMap : file_->SColorMap;
    Array image = make_image(header.size, header.channels);
    auto* out = image.data<uint8_t>();
    for (const uint8_t index : read_indices(header.size)) {
      GifColorType color{index, index, index};
      if (palette != nullptr) {
        color = index < palette->ColorCount ? palette->Colors[index] : GifColorType{};
      }
      *out++ = color.Red;
      *out++ = color.Green;
      *out++ = color.Blue;
      if (header.channels == 4) *out++ = index == transparent_ ? 0 : 255;
    }
    return image;
  }

  Array labels(Size size) { return make_mask(size, read_indices(size)); }

 private:
  struct Close {
    void operator()(GifFileType* file) const { DGifCloseFile(file, nullptr); }
  };

  static int read(GifFileType* file, GifByteType* out, int wanted) {
    Bytes& rest = static_cast<FirstFrame*>(file->UserData)->rest_;
    const size_t count = std::min<size_t>(wanted, rest.size());
    std::copy_n(rest.begin(), count, out);
    rest = rest.subspan(count);
    return static_cast<int>(count);
  }

  [[noreturn]] void refuse(int error) const {
    if (rest_.empty()) throw DataError("the GIF is truncated");
    const char* message = GifErrorString(error);
    fail<DataError>("the GIF is damaged: {}", message != nullptr ? message : "no valid frame");
  }

  void check(int status) const {
    if (status == GIF_ERROR) refuse(file_->Error);
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(file_.get(), &code, &block));
    GraphicsControlBlock control{};
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) check(DGifGetExtensionNext(file_.get(), &block));
  }

  std::vector<uint8_t> read_indices(Size size) {
    const GifImageDesc& frame = file_->Image;
    std::vector<uint8_t> indices(size.area(), std::max(transparent_, 0));
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < frame.Height; y += step) {
        uint8_t* row = &indices[int64_t{frame.Top + y} * size.width + frame.Left];
        check(DGifGetLine(file_.get(), row, frame.Width));
      }
    };
    if (frame.Interlace) {
      read_rows(0, 8);
      for (int step = 8; step > 1; step /= 2) read_rows(step / 2, step);
    } else {
      read_rows(0, 1);
    }
    return indices;
  }

  Bytes rest_;
  std::unique_ptr<GifFileType, Close> file_;
  int transparent_ = NO_TRANSPARENT_COLOR;
};

bool recognizes(Bytes bytes) {
  return starts_with(bytes, "GIF87a") || starts_with(bytes, "GIF89a");
}
ImageHeader read_header(Bytes bytes) { return FirstFrame(bytes).header(); }
Array decode(Bytes bytes, const ImageHeader& header) { return FirstFrame(bytes).decode(header); }

std::optional<Array> read_labels(Bytes bytes, const ImageHeader& header) {
  return FirstFrame(bytes).labels(header.size);
}

const ImageCodec kCodec{
    .name = "GIF",
    .extensions = {"gif"},
    .recognizes = recognizes,
    .read_header = read_header,
    .decode = decode,
    .read_labels = read_labels,
};
const ImageCodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline
