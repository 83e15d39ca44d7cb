#include "executors/cuda/host/lowering/jpeg.h"

#include "codecs/image/jpeg/window.h"
#include "core/hash.h"
#include "executors/cuda/host/lowering/jpeg_excerpt.h"
#include "executors/cuda/kernels/jpeg/color.h"
#include "executors/cuda/kernels/jpeg/huffman.h"
#include "executors/cuda/kernels/jpeg/idct.h"
#include "store/jpeg_indexes.h"

namespace feedline::cuda {
namespace {

bool wants_plain_pixels(const Chain& chain) {
  const std::optional<ImageHeader>& header = chain.header();
  const ImageType& type = chain.origin_type();
  return header && header->codec == &kJpegCodec && header->reduction == 1 &&
         type.dtype == DType::kUint8 && (type.channels == 1 || type.channels == 3);
}

/// Adds the file's quantization and Huffman tables as a constant, since files from one encoder
/// often have the same ones.
Buffer add_tables(const uint8_t* file, const FlJpegHeader& header, GpuProgram& program) {
  std::vector<JpegTables> tables(header.component_count);
  for (uint32_t c = 0; c < header.component_count; ++c) {
    const FlJpegComponent& part = header.components[c];
    for (uint32_t k = 0; k < 64; ++k) {
      tables[c].quantizers[k / 8].values[k % 8] =
          static_cast<int16_t>(fl_jpeg_quantizer(file, &part, k));
    }
    fl_jpeg_make_huffman(file + part.dc_table, &tables[c].codes[0]);
    fl_jpeg_make_huffman(file + part.ac_table, &tables[c].codes[1]);
  }
  const size_t bytes = tables.size() * sizeof(JpegTables);
  const uint64_t key = hash({reinterpret_cast<const char*>(tables.data()), bytes});
  return program.constant(key, bytes, [tables = std::move(tables), bytes](uint8_t* out) {
    std::memcpy(out, tables.data(), bytes);
  });
}

class Decoding {
 public:
  Decoding(const Array& file, const FlJpegHeader& header, const jpeg::McuWindow& window,
           GpuProgram& program)
      : header_(header),
        window_(window),
        program_(program),
        tables_(add_tables(file.data<uint8_t>(), header, program)) {}

  void read_coefficients(JpegExcerpt excerpt) {
    const Rect mcus = window_.mcus;
    const auto segment_mcus = static_cast<int>(fl_jpeg_index_layout(&header_).segment_mcus);
    const auto mcus_across = static_cast<int>(header_.mcus_across);
    const int first_column = excerpt.columns().begin * segment_mcus;
    const JpegHuffman::Job job{.scan = {.count = excerpt.chunks()},
                               .mcus = mcus_,
                               .segments_across = excerpt.columns().length(),
                               .segment_mcus = segment_mcus,
                               .passed_mcus = mcus.x.begin - first_column,
                               .restart_interval = static_cast<int>(header_.restart_interval),
                               .first_entry_mcu = mcus.y.begin * mcus_across + first_column,
                               .file_mcus_across = mcus_across};
    const size_t scan_offset = excerpt.scan_offset();
    const size_t bytes = excerpt.bytes();
    const Buffer in =
        program_.input(bytes, [excerpt = std::move(excerpt)](uint8_t* out) { excerpt.write(out); });
    program_.pass<JpegHuffman>(
        JpegHuffman::blocks(mcus_.rows * job.segments_across),
        [job, in, scan_offset, tables = tables_, out = coefficients_](const Addresses& at) {
          JpegHuffman::Job placed = job;
          placed.scan.chunks = at(in + scan_offset);
          placed.entries = at(in);
          placed.tables = at(tables);
          placed.out = at(out);
          return placed;
        });
  }

  /// Adds the IDCT pass, and returns the luma plane.
  Planes transform() {
    program_.pass<JpegIdct>(JpegIdct::blocks(mcus_), [in = coefficients_, tables = tables_,
                                                      out = samples_, mcus = mcus_, luma = luma_,
                                                      chroma = chroma_](const Addresses& at) {
      return JpegIdct::Job{at(in), at(tables), at(out), mcus, luma.width, chroma.width};
    });
    const int64_t row_step = 8 * luma_.width * mcus_.columns;
    return {samples_ + (window_.pixels.y.begin * row_step + window_.pixels.x.begin), row_step, 0};
  }

  Planes convert_colors(int channels) {
    const Rect pixels = window_.pixels;
    const JpegColor::Job job{.luma_step = luma_.width * mcus_.columns,
                             .chroma_step = chroma_.width * mcus_.columns,
                             .chroma = window_.chroma,
                             .top = pixels.y.begin,
                             .left = pixels.x.begin / 8,
                             .rows = pixels.y.length(),
                             .columns = divide_up(pixels.x.end, 8) - pixels.x.begin / 8,
                             .gray = channels == 1};
    // The bytes of one block of every MCU.
    const int64_t block_bytes = 64 * window_.mcus.size().area();
    const Buffer cb = samples_ + mcus_.luma_blocks * block_bytes;
    const Buffer cr = cb + mcus_.chroma_blocks * block_bytes;
    // Reuse the coefficients' buffer, which has at least 3 bytes per pixel: 1.5 samples of 2 bytes.
    const Buffer out = coefficients_;
    const int64_t eights = int64_t{job.rows} * job.columns;
    program_.pass<JpegColor>(JpegColor::blocks(eights),
                             [job, luma = samples_, cb, cr, out](const Addresses& at) {
                               JpegColor::Job placed = job;
                               placed.luma = at(luma);
                               placed.cb = at(cb);
                               placed.cr = at(cr);
                               placed.out = at(out);
                               return placed;
                             });
    return {out + pixels.x.begin % 8, 8 * job.columns, job.gray ? 0 : 8 * eights};
  }

 private:
  /// Returns how many blocks of a component one MCU has, down and across.
  Size blocks_of(uint32_t component) const {
    return {header_.components[component].blocks_down, header_.components[component].blocks_across};
  }

  const FlJpegHeader& header_;
  const jpeg::McuWindow& window_;
  GpuProgram& program_;
  const Buffer tables_;
  const Size luma_ = blocks_of(0);
  const Size chroma_ = blocks_of(header_.component_count - 1);
  const JpegMcus mcus_{.rows = window_.mcus.y.length(),
                       .columns = window_.mcus.x.length(),
                       .components = static_cast<int>(header_.component_count),
                       .luma_blocks = static_cast<int>(luma_.area()),
                       .chroma_blocks = static_cast<int>(chroma_.area()),
                       .blocks = static_cast<int>(header_.mcu_blocks)};
  const Buffer coefficients_ = program_.scratch(sizeof(JpegBlock) * mcus_.all_blocks());
  const Buffer samples_ = program_.scratch(size_t{64} * mcus_.all_blocks());
};

}  // namespace

std::optional<Planes> decode_jpeg(const Chain& chain, Rect window, IndexStore* indexes,
                                  GpuProgram& program) {
  if (!wants_plain_pixels(chain)) return std::nullopt;
  const Bytes file = chain.origin().bytes();
  FlJpegHeader header;
  if (!fl_jpeg_read_header(file.data(), file.size(), &header)) return std::nullopt;
  std::vector<uint8_t> index(jpeg::index_bytes(header));
  const auto build = [&] { return jpeg::build_index(file, header, index); };
  if (!find_or_build_index(indexes, file, header, index, build)) return std::nullopt;
  const jpeg::McuWindow needed = jpeg::mcu_window(header, window);
  std::optional<JpegExcerpt> excerpt =
      JpegExcerpt::take(chain.origin(), header, index, needed.mcus);
  if (!excerpt) return std::nullopt;

  Decoding decoding(chain.origin(), header, needed, program);
  decoding.read_coefficients(std::move(*excerpt));
  const Planes luma = decoding.transform();
  return header.component_count == 1 ? luma : decoding.convert_colors(chain.origin_type().channels);
}

}  // namespace feedline::cuda
