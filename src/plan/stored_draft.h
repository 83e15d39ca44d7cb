#pragma once

#include "core/packing.h"
#include "plan/draft.h"

// What must be kept of a computed draft, for later steps to go on as if it had never been stored.

namespace feedline {

/// Calls `visit(word, member, value)` for each trait, which says that a member has that value.
/// Prepared sets hold the words.
template <typename AnyDraft, typename Visit>
void for_each_trait(AnyDraft& draft, Visit visit) {
  visit("chw", draft.field.layout, Layout::kCHW);
  visit("ragged", draft.field.ragged, true);
  visit("uniform", draft.field.uniform, true);
  visit("annotated_upright", draft.field.annotated_upright, true);
  visit("fixed_size", draft.fixed_size, true);
  visit("any_channels", draft.fixed_channels, false);
  visit("xywh", draft.box_format, BoxFormat::kXYWH);
  visit("cxcywh", draft.box_format, BoxFormat::kCXCYWH);
  visit("normalized", draft.boxes_in_pixels, false);
  visit("pinned", draft.pinned_to_image, true);
  visit("waveform", draft.signal.domain, Domain::kWaveform);
  visit("spectrogram", draft.signal.domain, Domain::kSpectrogram);
  visit("fixed_rate", draft.signal.fixed_rate, true);
  visit("yxyx", draft.box_format, BoxFormat::kYXYX);
  visit("declared", draft.field.declared, true);
  visit("annotated_as_stored", draft.field.annotated_as_stored, true);
  visit("always_upright", draft.field.always_upright, true);
  visit("may_be_mask", draft.may_be_mask, true);
}

/// `Field::mirrored` as a trait, such as "mirrored=0,2,1". It is empty if the field has none.
std::string mirrored_trait(const Field& field);
/// Sets `Field::mirrored` if `word` is such a trait, and returns whether it is.
bool read_mirrored_trait(std::string_view word, Field& field);

/// For a draft that has its traits and its array again.
void reopen(Draft& draft);

/// Nothing in `sample` may be pending, and no step that decides batching may have run.
void pack_drafts(const DraftSample& sample, Packer& packer);
DraftSample unpack_drafts(Unpacker& unpacker);

}  // namespace feedline
