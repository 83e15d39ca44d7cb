#include "backends/cpu/jpeg/jpeg_reader.h"

#include "codecs/image/jpeg/index_builder.h"

namespace feedline::cpu {

std::optional<IndexedJpeg> JpegReader::open(Bytes file, Arena& arena) {
  FlJpegHeader header;
  if (!fl_jpeg_read_header(file.data(), file.size(), &header)) return std::nullopt;
  if (!lanes_) lanes_ = std::make_unique<Lanes>();
  lanes_->tables.load(file, header);

  const auto index = arena.array<uint8_t>(jpeg::index_bytes(header));
  const bool stored = store_ && header.file_bytes - header.scan >= IndexStore::kStoredFrom;
  const IndexStore::Key key = stored ? IndexStore::key_of(file) : IndexStore::Key();
  if (!stored || !store_->find(key, index)) {
    if (!jpeg::build_index(file, header, lanes_->tables, index)) return std::nullopt;
    if (stored) store_->add(key, index);
  }
  return IndexedJpeg{file, header, index};
}

}  // namespace feedline::cpu
