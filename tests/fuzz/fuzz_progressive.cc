// A progressive file that we call clean has libjpeg's coefficients, our two decoders agree on it,
// and they stay in bounds with any file and any index.

#include <algorithm>
#include <vector>

#include "backends/cpu/jpeg/progressive_window.h"
#include "codecs/image/jpeg/libjpeg.h"
#include "codecs/image/jpeg/library_decoder.h"
#include "codecs/image/jpeg/progressive/row_decoder.h"
#include "codecs/image/jpeg/scalar_decoder.h"
#include "store/index_store.h"
#include "support.h"

namespace feedline::fuzz {
namespace {

// Pixels are not compared, since libjpeg's IDCT overflows on most of a fuzzer's files.
void compare_coefficients(const jpeg::ProgressiveJpeg& ours, Bytes index) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct info{};
  info.err = jpeg_std_error(&errors);
  errors.output_message = [](j_common_ptr) {};
  jpeg_create_decompress(&info);
  jpeg_mem_src(&info, ours.file.data(), ours.file.size());
  jpeg_read_header(&info, TRUE);
  jvirt_barray_ptr* arrays = jpeg_read_coefficients(&info);

  jpeg::RowDecoder decoder(ours, index, {0, static_cast<int>(ours.header.mcus_across)});
  for (int c = 0; c < info.num_components; ++c) {
    const int down = ours.header.components[c].blocks_down;
    for (int row = 0; row < static_cast<int>(info.comp_info[c].height_in_blocks); ++row) {
      decoder.seek(row / down);
      const int16_t* blocks = decoder.read(c, row % down);
      const JBLOCKROW expected = *info.mem->access_virt_barray(
          reinterpret_cast<j_common_ptr>(&info), arrays[c], row, 1, FALSE);
      for (size_t x = 0; x < info.comp_info[c].width_in_blocks; ++x) {
        for (uint32_t k = 0; k < 64; ++k) {
          require(expected[x][fl_jpeg_unzigzag(k)] == blocks[64 * x + k],
                  "the coefficients equal libjpeg's");
        }
      }
    }
  }
  jpeg_destroy_decompress(&info);
}

}  // namespace
}  // namespace feedline::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline;
  const Bytes file(data, size);
  const auto jpeg = jpeg::ProgressiveJpeg::parse(file);
  if (!jpeg || !fuzz::is_small(jpeg->header)) return 0;
  const IndexStore::Key noise = IndexStore::key_of(file);
  const fuzz::Choice choice(jpeg->header, noise[0]);
  std::vector<uint8_t> index(jpeg->index_bytes());
  const auto decode = [&](Arena& arena, cpu::Stage& first) {
    cpu::decode_window(*jpeg, index, choice.reduction, choice.window, arena, first);
  };
  if (jpeg::build_index(*jpeg, index)) {
    jpeg::LibraryDecoder::decode(file, read_image_header(file));  // A throw is a finding.
    fuzz::compare_coefficients(*jpeg, index);
    const Array expected = jpeg::decode_scalar(*jpeg, index, choice.reduction);
    fuzz::Comparison::run(decode, choice, &expected);
  }
  for (int shift = 0; shift < 48; shift += 8) {
    index[(noise[1] >> shift) % index.size()] ^= noise[0] >> shift;
  }
  fuzz::Comparison::run(decode, choice, nullptr);
  return 0;
}
