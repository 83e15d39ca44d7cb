#include "sources/tables/lhotse_cuts.h"

#include <algorithm>
#include <set>
#include <vector>

#include "codecs/audio/header.h"
#include "core/fail.h"
#include "core/text.h"

namespace feedline {
namespace {

[[noreturn]] void refuse_cut(const JsonRow& row, std::string_view what) {
  fail<ConfigError>(
      "line {} is a cut {}, which only Lhotse can load; write its audio to files with "
      "CutSet.save_audios",
      row.line, what);
}

// Returns a list's items, or else the value alone.
std::vector<JsonValue> items_of(const JsonRow& row, std::string_view key) {
  const std::optional<JsonValue> value = row.find(key);
  if (!value) return {};
  if (!value->is_array()) return {*value};
  std::vector<JsonValue> items;
  const simdjson::dom::array list = value->get_array().value_unsafe();
  for (const JsonValue item : list) items.push_back(item);
  return items;
}

std::vector<int64_t> channels_of(const JsonRow& row, std::string_view key) {
  std::vector<int64_t> channels;
  for (const JsonValue item : items_of(row, key)) {
    if (!item.is_int64()) row.refuse(key, item, "a channel's number");
    channels.push_back(item.get_int64().value_unsafe());
  }
  if (channels.empty() || channels.size() > audio::kMaxChannels) {
    fail<ConfigError>(R"(line {} must have from 1 to {} channels in "{}", but has {})", row.line,
                      audio::kMaxChannels, key, channels.size());
  }
  return channels;
}

std::string_view type_of_cut(const JsonRow& row) {
  const std::optional<JsonValue> type = row.find("type");
  return type && type->is_string() ? type->get_string().value_unsafe() : "";
}

}  // namespace

bool is_lhotse_cut(const JsonRow& row) {
  constexpr std::array<std::string_view, 5> kTypes{"MonoCut", "MultiCut", "MixedCut", "PaddingCut",
                                                   "Cut"};
  return row.find("recording.sources") || (row.find("id") && is_one_of(type_of_cut(row), kTypes) &&
                                           (row.find("tracks") || row.find("duration")));
}

bool is_part_of_lhotse_cut(const JsonRow& row) {
  return row.find("sources") || row.find("recording_id");
}

LhotseCut::LhotseCut(const JsonRow& row) {
  if (row.find("tracks")) refuse_cut(row, "that mixes others");
  if (!row.find("recording.sources")) {
    fail<ConfigError>(R"(line {} has no "recording.sources", so it names no audio file)", row.line);
  }
  for (const JsonValue transform : items_of(row, "recording.transforms")) {
    // Resampling moves no time, and DecodeAudio does it on request.
    const std::string_view name = JsonRow{transform, row.line}.text("name");
    if (name != "Resample") refuse_cut(row, fmt::format("with the transform {}", excerpt(name)));
  }
  const std::optional<double> duration = row.number("duration");
  if (!(duration > 0)) fail<ConfigError>(R"(line {} has no "duration" above 0)", row.line);
  segment = AudioSegment::of_row(row.number("start").value_or(0), duration, std::nullopt, row.line);

  const std::vector<int64_t> listed = channels_of(row, "channel");
  const std::set<int64_t> wanted(listed.begin(), listed.end());
  for (const JsonValue entry : items_of(row, "recording.sources")) {
    const JsonRow source{entry, row.line};
    const std::vector<int64_t> channels = channels_of(source, "channels");
    size_t found = 0;
    for (size_t i = 0; i < channels.size(); ++i) {
      if (!wanted.contains(channels[i])) continue;
      segment.channels |= uint64_t{1} << i;
      ++found;
    }
    if (found == 0) continue;
    if (found < wanted.size()) refuse_cut(row, "whose channels are not all in one file");
    if (const std::string_view type = source.text("type"); type != "file" && type != "url") {
      refuse_cut(row, fmt::format(R"(whose source is of the type "{}")", excerpt(type)));
    }
    path = source.text("source");
    if (found < channels.size()) return;
    segment.channels = 0;
    if (segment.offset == 0 && duration == row.number("recording.duration")) segment.offset = NAN;
    return;
  }
  fail<ConfigError>("line {} has the channel {}, which none of its sources has", row.line,
                    listed[0]);
}

}  // namespace feedline
