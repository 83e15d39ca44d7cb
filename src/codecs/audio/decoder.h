#pragma once

#include <cstdint>
#include <memory>

#include "codecs/audio/file_bytes.h"
#include "codecs/audio/header.h"

namespace feedline::audio {

/// An open audio file, for one thread at a time. Its functions throw DataError for a bad file.
class Decoder {
 public:
  virtual ~Decoder() = default;

  const Header& header() const { return header_; }

  /// Decodes `count` frames from `first` on, which must be within the clip. Each channel is a row
  /// of `out`, and with `mono` their mean is the only row.
  void decode(int64_t first, int64_t count, bool mono, float* out, int64_t row_stride);
  /// Throws unless the last frame that the header promises is there.
  void check_end();
  /// Finishes checking the file, and returns what spares a later decoder of it that work.
  FileScan scan();

 protected:
  /// Adds whatever the format needs to seek without reading the file from its start.
  virtual void add_index(FileScan& /*scan*/) {}
  /// Moves to `frame` or to an earlier one, and returns the frame that it reached.
  virtual int64_t seek(int64_t frame) = 0;
  /// Reads up to `frames` frames with interleaved channels. Returns how many it read, or 0 at the
  /// end.
  virtual int64_t read(float* out, int64_t frames) = 0;

  /// Throws the DataError for a file that has fewer frames than its header states.
  [[noreturn]] void refuse_short() const;

  /// A subclass's constructor fills this in.
  Header header_;
  /// Whether the file is known to be complete, with every part decodable, so that `check_end` has
  /// nothing to do.
  bool known_whole_ = false;

 private:
  friend std::shared_ptr<Decoder> open_decoder(FileBytes bytes);

  void move_to(int64_t frame);
  void read_exactly(float* out, int64_t frames);
  void skip(int64_t frames);

  int64_t position_ = 0;
};

/// Picks the codec from the bytes, opens the file and checks its header.
std::shared_ptr<Decoder> open_decoder(FileBytes bytes);

}  // namespace feedline::audio
