#include "backends/cpu/jpeg/jpeg_reader.h"

#include "backends/cpu/jpeg/progressive_window.h"
#include "codecs/image/jpeg/progressive/row_decoder.h"
#include "store/jpeg_indexes.h"

namespace feedline::cpu {

bool JpegReader::read(Bytes file, int reduction, Rect window, Arena& arena, Stage& first) {
  if (FlJpegHeader header; fl_jpeg_read_header(file.data(), file.size(), &header)) {
    if (!lanes_) lanes_ = std::make_unique<Lanes>();
    lanes_->tables.load(file, header);
    const auto index = arena.array<uint8_t>(jpeg::index_bytes(header));
    const auto build = [&] { return jpeg::build_index(file, header, lanes_->tables, index); };
    if (!find_or_build_index(store_.get(), file, header, index, build)) return false;
    decode_window({file, header, index}, reduction, window, *lanes_, arena, first);
    return true;
  }
  const auto progressive = jpeg::ProgressiveJpeg::parse(file);
  if (!progressive) return false;
  const auto index = arena.array<uint8_t>(progressive->index_bytes());
  const auto build = [&] { return jpeg::build_index(*progressive, index); };
  if (!find_or_build_index(store_.get(), file, progressive->header, index, build)) return false;
  decode_window(*progressive, index, reduction, window, arena, first);
  return true;
}

}  // namespace feedline::cpu
