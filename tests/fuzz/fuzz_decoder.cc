// A file that we call clean is good for libjpeg too, and our two decoders agree on it.

#include <vector>

#include "codecs/image/jpeg/index_builder.h"
#include "codecs/image/jpeg/library_decoder.h"
#include "codecs/image/jpeg/scalar_decoder.h"
#include "store/index_store.h"
#include "support.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline;
  const Bytes file(data, size);
  FlJpegHeader header;
  if (!fl_jpeg_read_header(data, size, &header) || !fuzz::is_small(header)) return 0;
  fuzz::lanes().tables.load(file, header);
  std::vector<uint8_t> index(jpeg::index_bytes(header));
  if (!jpeg::build_index(file, header, fuzz::lanes().tables, index)) return 0;

  jpeg::LibraryDecoder::decode(file, read_image_header(file));  // A throw is a finding.
  const fuzz::Choice choice(header, IndexStore::key_of(file)[0]);
  const Array expected = jpeg::decode_scalar(file, header, index, choice.reduction);
  fuzz::Comparison::run({file, header, index}, choice, &expected);
  return 0;
}
