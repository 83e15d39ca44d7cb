#pragma once

#include <cstdint>
#include <memory>

#include "codecs/image/image.h"

namespace feedline::jpeg {

/// Decodes a window of a JPEG through libjpeg-turbo, from top to bottom. The window's pixels and
/// errors are those of a full decode, because `finish` reads to the end to look for damage.
class LibraryDecoder {
 public:
  /// The rows that `read` returned last, with `channels()` interleaved bytes a pixel.
  struct Rows {
    const uint8_t* first;
    int64_t stride;
    int count;
  };

  LibraryDecoder(Bytes bytes, int reduction, Rect window);
  ~LibraryDecoder();

  /// Returns 1 for gray, and 3 for all else.
  int channels() const;
  /// Decodes up to `at_most` of the window's remaining rows.
  Rows read(int at_most);
  void finish();

  static ImageHeader read_header(Bytes bytes);
  /// Decodes the whole image.
  static Array decode(Bytes bytes, const ImageHeader& header);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace feedline::jpeg
