#pragma once

#include "core/packing.h"
#include "plan/lazy_field.h"

// Stores a computed lazy field with its traits, the flags that later steps depend on, so that those
// steps behave as if it had never been stored.

namespace feedline {

/// Calls `visit(word, member, value)` for each trait. A field has the trait `word` if `member`
/// equals `value`. Prepared sets store the words, so they must never change.
template <typename AnyField, typename Visit>
void for_each_trait(AnyField& lazy, Visit visit) {
  visit("chw", lazy.field.layout, Layout::kCHW);
  visit("ragged", lazy.field.ragged, true);
  visit("uniform", lazy.field.uniform, true);
  visit("annotated_upright", lazy.field.annotated_upright, true);
  visit("fixed_size", lazy.fixed_size, true);
  visit("any_channels", lazy.fixed_channels, false);
  visit("xywh", lazy.box_format, BoxFormat::kXYWH);
  visit("cxcywh", lazy.box_format, BoxFormat::kCXCYWH);
  visit("normalized", lazy.boxes_in_pixels, false);
  visit("pinned", lazy.derived_from_boxes, true);
  visit("waveform", lazy.signal.domain, Domain::kWaveform);
  visit("spectrogram", lazy.signal.domain, Domain::kSpectrogram);
  visit("fixed_rate", lazy.signal.fixed_rate, true);
  visit("yxyx", lazy.box_format, BoxFormat::kYXYX);
  visit("declared", lazy.field.declared, true);
  visit("annotated_as_stored", lazy.field.annotated_as_stored, true);
  visit("always_upright", lazy.field.always_upright, true);
  visit("may_be_mask", lazy.may_be_mask, true);
  visit("unpacked", lazy.is_unpacked, true);
}

/// Returns `Field::mirrored` as a trait, such as "mirrored=0,2,1", or "" if the field has none.
std::string mirrored_trait(const Field& field);
/// Sets `Field::mirrored` if `word` is such a trait, and returns whether it is.
bool read_mirrored_trait(std::string_view word, Field& field);

/// Gives a restored spectrogram an empty audio chain. Call it once the field's traits and array are
/// set.
void restore_audio_chain(LazyField& lazy);

/// Serializes `sample`. Nothing in it may be pending, and no step that decides how samples are
/// batched may have run.
void pack_fields(const LazySample& sample, Packer& packer);
LazySample unpack_fields(Unpacker& unpacker);

}  // namespace feedline
