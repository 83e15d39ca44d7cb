// Whatever header we accept, libjpeg accepts and reads alike.

#include "codecs/image/jpeg/library_decoder.h"
#include "codecs/image/jpeg/skim_tables.h"
#include "support.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline;
  const Bytes file(data, size);
  FlJpegHeader header;
  if (!fl_jpeg_read_header(data, size, &header)) return 0;

  fuzz::lanes().tables.load(file, header);
  static jpeg::SkimTables skim_tables;
  skim_tables.load({data, size}, header);
  const FlJpegIndexLayout layout = fl_jpeg_index_layout(&header);
  fuzz::require(layout.segment_mcus * header.mcu_blocks <= FL_JPEG_MAX_SEGMENT_BLOCKS,
                "a segment fits a lane");

  const ImageHeader ours = read_image_header(file);
  const ImageHeader theirs = jpeg::LibraryDecoder::read_header(file);  // A throw is a finding.
  fuzz::require(ours.size == theirs.size && ours.channels == theirs.channels &&
                    ours.orientation == theirs.orientation,
                "libjpeg reads the same header");
  return 0;
}
