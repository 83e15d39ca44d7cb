#include "executors/pim/host/lowering/packed_jpeg.h"

#include <algorithm>
#include <cstring>

#include "codecs/image/jpeg/index_builder.h"
#include "executors/pim/dpu/parameters/jpeg.h"

namespace feedline::pim {
namespace {

/// Swaps each two neighbouring bytes. The size of `bytes` must be a multiple of 8.
void swap_pairs(std::span<uint8_t> bytes) {
  constexpr uint64_t kEvenBytes = 0x00FF00FF00FF00FF;
  for (size_t at = 0; at < bytes.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], 8);
    word = (word & kEvenBytes) << 8 | (word >> 8 & kEvenBytes);
    std::memcpy(&bytes[at], &word, 8);
  }
}

}  // namespace

std::optional<PackedJpeg> PackedJpeg::open(const Array& file, IndexStore* store) {
  PackedJpeg jpeg;
  const FlJpegHeader& header = jpeg.header_;
  if (!fl_jpeg_read_header(file.data<uint8_t>(), file.byte_size(), &jpeg.header_)) {
    return std::nullopt;
  }
  jpeg.file_ = file;
  jpeg.layout_ = fl_jpeg_index_layout(&header);
  jpeg.index_.resize(jpeg::index_bytes(header));
  const IndexStore::Key key = IndexStore::key_of(file.bytes());
  jpeg.key_ = key[0];
  const bool stored =
      store != nullptr && header.file_bytes - header.scan >= IndexStore::kStoredFrom;
  if (stored && store->find(key, jpeg.index_)) return jpeg;
  if (!jpeg::build_index(file.bytes(), header, jpeg.index_)) return std::nullopt;
  if (stored) store->add(key, jpeg.index_);
  return jpeg;
}

bool PackedJpeg::has_narrow_quantizers() const {
  return std::none_of(header_.components, header_.components + header_.component_count,
                      [](const FlJpegComponent& part) { return part.wide_quantization; });
}

uint32_t PackedJpeg::entries_offset() const {
  return header_.component_count * sizeof(FlJpegComponentTables);
}

uint32_t PackedJpeg::scan_offset() const {
  return entries_offset() + round_up<uint32_t>(layout_.entries * sizeof(FlJpegEntry), 8);
}

int64_t PackedJpeg::bytes() const {
  // The reader is up to 4 bytes ahead of what it has decoded.
  const int64_t scan_bytes = round_up<int64_t>(header_.file_bytes - header_.scan + 4, 8);
  return scan_offset() + scan_bytes + FL_JPEG_READ_BYTES;
}

void PackedJpeg::write(std::span<uint8_t> out) const {
  std::fill_n(out.begin(), scan_offset(), 0);
  write_tables(out.data());
  write_scan(&out[entries_offset()], out.subspan(scan_offset(), bytes() - scan_offset()));
}

void PackedJpeg::write_tables(uint8_t* out) const {
  const auto* file = file_.data<uint8_t>();
  for (const FlJpegComponent& part : std::span(header_.components, header_.component_count)) {
    FlJpegComponentTables tables{};
    fl_jpeg_make_huffman(file + part.dc_table, &tables.dc);
    fl_jpeg_make_huffman(file + part.ac_table, &tables.ac);
    for (uint32_t k = 0; k < 64; ++k) tables.quantizers[k] = fl_jpeg_quantizer(file, &part, k);
    std::memcpy(out, &tables, sizeof tables);
    out += sizeof tables;
  }
}

void PackedJpeg::write_scan(uint8_t* entries, std::span<uint8_t> scan) const {
  const Bytes file = file_.bytes();
  size_t from = header_.scan;
  size_t to = 0;
  uint32_t number = 0;
  // Each iteration copies the bytes up to the next 0xFF, and the entries that point into them.
  for (bool more = true; more && from < file.size();) {
    const auto* mark =
        static_cast<const uint8_t*>(std::memchr(&file[from], 0xFF, file.size() - from));
    const size_t end = mark != nullptr ? mark - file.data() : file.size();
    const int code = end + 1 < file.size() ? file[end + 1] : -1;
    const size_t count = end - from + (code == 0 ? 1 : 0);
    for (; number < layout_.entries; ++number) {
      FlJpegEntry entry = fl_jpeg_load_entry(index_.data(), number);
      if (entry.position / 8 >= from + count) break;
      entry.position -= 8 * (from - to);
      std::memcpy(entries + number * sizeof entry, &entry, FL_JPEG_ENTRY_BYTES);
    }
    std::memcpy(&scan[to], &file[from], count);
    to += count;
    from = end + 2;
    more = code == 0 || (code >= 0xD0 && code <= 0xD7);
  }
  std::ranges::fill(scan.subspan(to), 0);
  swap_pairs(scan);
}

}  // namespace feedline::pim
