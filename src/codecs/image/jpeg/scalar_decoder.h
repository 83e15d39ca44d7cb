#pragma once

#include "codecs/image/image.h"
#include "codecs/image/jpeg/portable/header.h"
#include "codecs/image/jpeg/progressive/progressive_jpeg.h"

namespace feedline::jpeg {

/// Decodes a whole indexed file with the portable code, a segment at a time, as gray or RGB HWC.
/// This is the reference for feedline's other JPEG decoders.
Array decode_scalar(Bytes file, const FlJpegHeader& header, Bytes index, int reduction);
/// Decodes a whole indexed progressive file, with the portable code from its coefficients on.
Array decode_scalar(const ProgressiveJpeg& jpeg, Bytes index, int reduction);

}  // namespace feedline::jpeg
