#include "backends/cpu/jpeg/jpeg_reader.h"

#include "store/jpeg_indexes.h"

namespace feedline::cpu {

std::optional<IndexedJpeg> JpegReader::open(Bytes file, Arena& arena) {
  FlJpegHeader header;
  if (!fl_jpeg_read_header(file.data(), file.size(), &header)) return std::nullopt;
  if (!lanes_) lanes_ = std::make_unique<Lanes>();
  lanes_->tables.load(file, header);

  const auto index = arena.array<uint8_t>(jpeg::index_bytes(header));
  if (!find_or_build_index(store_.get(), file, header, index, &lanes_->tables)) return std::nullopt;
  return IndexedJpeg{file, header, index};
}

}  // namespace feedline::cpu
