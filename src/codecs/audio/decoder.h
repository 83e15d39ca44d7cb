#pragma once

#include <cstdint>
#include <memory>

#include "codecs/audio/file_bytes.h"
#include "codecs/audio/header.h"

namespace feedline::audio {

/// An open audio file, for one thread at a time. All of it throws DataError for a bad file.
class Decoder {
 public:
  virtual ~Decoder() = default;

  const Header& header() const { return header_; }

  /// Decodes `count` frames from `first` on, which must be within the clip. Each channel is a row
  /// of `out`, and with `mono` their mean is the only row.
  void decode(int64_t first, int64_t count, bool mono, float* out, int64_t row_stride);
  /// Throws unless the last frame that the header promises is there.
  void check_end();

 protected:
  /// Moves to `frame`, or to somewhere before it. Returns where.
  virtual int64_t seek(int64_t frame) = 0;
  /// Interleaved. Returns how many it got, which is none at the end.
  virtual int64_t read(float* out, int64_t frames) = 0;

  [[noreturn]] void refuse_short() const;

  Header header_;
  /// Whether the file's size shows that it is whole, and any bytes in it can be decoded.
  bool known_whole_ = false;

 private:
  void move_to(int64_t frame);
  void read_exactly(float* out, int64_t frames);
  void skip(int64_t frames);

  int64_t position_ = 0;
};

/// Picks the format from the bytes.
std::shared_ptr<Decoder> open_decoder(FileBytes bytes);

// The two libraries. They do not check the header.
std::shared_ptr<Decoder> open_with_sndfile(FileBytes bytes);
std::shared_ptr<Decoder> open_mp3(FileBytes bytes);

}  // namespace feedline::audio
