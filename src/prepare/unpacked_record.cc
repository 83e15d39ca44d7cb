#include "prepare/unpacked_record.h"

#include <protozero/pbf_reader.hpp>

#include "codecs/image/jpeg/unpacked_writer.h"
#include "core/binary.h"
#include "core/text.h"
#include "feedline/error.h"
#include "prepare/record_keys.h"
#include "sources/records/framing.h"

namespace feedline {
namespace {

Chain start_chain(Array file, ImageHeader header, int reduction) {
  header.reduction = reduction;
  header.size = {divide_up(header.size.height, reduction), divide_up(header.size.width, reduction)};
  return Chain(std::move(file), header, header.channels, DType::kUint8).planar();
}

Array pixels_of(const Chain& chain, Backend& backend) {
  Array pixels(DType::kUint8, chain.shape());
  backend.run(chain, pixels);
  return pixels;
}

std::optional<Array> unpack_exactly(const Chain& chain, const ImageHeader& header,
                                    Backend& backend) {
  // Decode first, since that refuses a file that is damaged or would take too long.
  const Array pixels = pixels_of(start_chain(chain.origin(), header, 1), backend);
  std::optional<Array> file = jpeg::unpack(chain.origin().bytes());
  if (!file) return std::nullopt;
  const bool may_reduce = chain.awaits_resampling();
  const size_t decoded_bytes = Array(chain.type().dtype, chain.shape(), nullptr).byte_size();
  if (!may_reduce && file->byte_size() >= decoded_bytes) return std::nullopt;

  for (int reduction = 1; reduction <= (may_reduce ? 8 : 1); reduction *= 2) {
    const Array wanted = reduction == 1
                             ? pixels
                             : pixels_of(start_chain(chain.origin(), header, reduction), backend);
    Chain unpacked = start_chain(*file, header, reduction);
    unpacked.mark_unpacked(nullptr);
    if (as_text(pixels_of(unpacked, backend)) != as_text(wanted)) return std::nullopt;
  }
  return file;
}

}  // namespace

std::optional<UnpackedField> unpack_pending_jpeg(const LazySample& sample, Backend& backend) {
  for (const auto& [name, lazy] : sample) {
    if (lazy.chain() == nullptr) continue;
    const std::optional<ImageHeader>& header = lazy.chain()->header();
    if (!header || header->codec != &kJpegCodec) continue;
    if (auto file = unpack_exactly(*lazy.chain(), *header, backend)) return {{name, *file}};
  }
  return std::nullopt;
}

int64_t finish_with_unpacked(example::Writer& others, const UnpackedField& unpacked,
                             std::string& record) {
  const int64_t file_bytes = unpacked.file.size();
  others.add_integer(record_key::kUnpackedBytes, file_bytes);
  example::Writer last;
  last.add_string(unpacked.name, as_text(unpacked.file));
  record = others.finish() + last.finish();
  constexpr size_t kLargestRecord = kMaxFileBytes - (1 << 20);
  if (record.size() > kLargestRecord) throw DataError("its record would have 2 GiB or more");
  return std::ssize(record) - file_bytes +
         jpeg::UnpackedHead(unpacked.file.bytes(), file_bytes).offset(0);
}

FrameHead head_of_frame(std::string_view frame, int64_t record_head_bytes) {
  if (record_head_bytes == 0) return {};
  const auto bytes = static_cast<uint32_t>(kFrameStartBytes + record_head_bytes);
  return {bytes, crc32c(frame.data(), bytes)};
}

std::string_view first_example(std::string_view record) {
  try {
    protozero::pbf_reader reader(record.data(), record.size());
    if (reader.next()) reader.skip();
    return record.substr(0, record.size() - reader.length());
  } catch (const protozero::exception&) {
    throw DataError("the record does not start with an Example");
  }
}

}  // namespace feedline
