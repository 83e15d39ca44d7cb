#include "sources/tables/column_names.h"

#include <array>

#include "core/text.h"

namespace feedline {
namespace {

// These are whole names, as `normalize_name` returns them.
constexpr std::array kPathNames{
    "path",  "paths",     "filepath",  "file",      "files", "filename", "fname",   "relpath", "id",
    "image", "imagepath", "imagename", "imagefile", "img",   "imgpath",  "imageid", "name"};
constexpr std::array kLabelNames{"label", "labels",    "labelid",  "labelname",
                                 "class", "classid",   "classidx", "classindex",
                                 "y",     "classname", "target",   "category"};
constexpr std::array kStartNames{"offset", "start", "starttime", "begin", "begintime"};
constexpr std::array kEndNames{"end", "endtime"};
constexpr std::array kIdNames{
    "no",     "nr",      "n",        "i",      "x",        "key",        "imgid",
    "fileid", "photoid", "sampleid", "clipid", "recordid", "level0",     "w",
    "h",      "sr",      "fs",       "sno",    "srno",     "samplerate", "sampleweight"};

// These are words within a name.
constexpr std::array kLabelWords{"label", "labels", "class", "classes", "target", "category"};
constexpr std::array kClassWords{"class",    "classes", "classid", "classname",
                                 "category", "code",    "id",      "name"};
constexpr std::array kPluralWords{"labels", "tags",       "classes",  "categories", "targets",
                                  "genres", "attributes", "findings", "keywords"};
constexpr std::array kTextWords{"text",     "transcript", "transcription", "sentence", "caption",
                                "captions", "prompt",     "description",   "utterance"};
constexpr std::array kQuantityWords{"score", "target", "value", "rating", "age"};
constexpr std::array kRowNumberWords{"unnamed", "index", "idx", "row", "rowid"};
// As a name's last word, these say that it holds no labels.
constexpr std::array kFactWords{
    "uid",   "uuid",     "guid",  "md5",      "sha",       "sha1",     "sha256",     "hash",
    "phash", "checksum", "width", "height",   "w",         "h",        "filesize",   "bytes",
    "fps",   "bitrate",  "split", "fold",     "kfold",     "holdout",  "shard",      "url",
    "uri",   "no",       "nr",    "datetime", "timestamp", "duration", "resolution", "channels"};
// These mean no labels only on their own, or beside `kQualifiers`: "dress_size" and "covid_test"
// are labels.
constexpr std::array kWeakFactWords{
    "size",   "aspect",  "format",   "ext",       "extension",    "length",     "seconds",
    "frames", "samples", "sampling", "set",       "subset",       "dataset",    "partition",
    "usage",  "train",   "training", "val",       "valid",        "validation", "test",
    "link",   "license", "licence",  "copyright", "photographer", "annotator",  "date",
    "time",   "created", "modified", "notes",     "comment",      "comments"};
constexpr std::array kQualifiers{"image", "img",   "file", "photo", "audio", "clip", "original",
                                 "orig",  "is",    "num",  "n",     "px",    "id",   "taken",
                                 "rate",  "ratio", "data", "text",  "at",    "in",   "ms"};

// Splits at whatever is no letter or digit, and where a capital follows a small letter. Unlike
// `NameWords`, it keeps digits and non-ASCII letters within words, as "md5" and "sha256" need.
std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words(1);
  char before = ' ';
  for (const char c : name.substr(0, 200)) {
    const bool is_in_word =
        is_ascii_lower(c) || is_ascii_upper(c) || is_ascii_digit(c) || (c & 0x80) != 0;
    if (!is_in_word || (is_ascii_upper(c) && is_ascii_lower(before))) words.emplace_back();
    if (is_in_word) words.back() += lower_case({&c, 1});
    before = c;
  }
  return words;
}

bool has_word(std::string_view name, std::span<const char* const> words) {
  return std::ranges::any_of(words_in(name),
                             [&](const auto& word) { return is_one_of(word, words); });
}

}  // namespace

std::string normalize_name(std::string_view name) {
  std::string simple = lower_case(name);
  std::erase_if(simple, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '#'; });
  return simple;
}

bool names_paths(std::string_view name) { return is_one_of(normalize_name(name), kPathNames); }

bool names_labels(std::string_view name) { return is_one_of(normalize_name(name), kLabelNames); }

bool names_start(std::string_view name) { return is_one_of(normalize_name(name), kStartNames); }

bool names_end(std::string_view name) { return is_one_of(normalize_name(name), kEndNames); }

bool names_classes(std::string_view name) { return has_word(name, kClassWords); }

bool names_several_labels(std::string_view name) { return has_word(name, kPluralWords); }

bool names_text(std::string_view name) {
  // Only the last word counts, since "text_length" and "sentence_id" hold numbers.
  const std::vector<std::string> words = words_in(name);
  return is_one_of(words.back(), kTextWords) && !has_word(name, kLabelWords) && words[0] != "has";
}

bool names_quantity(std::string_view name) { return has_word(name, kQuantityWords); }

bool names_row_numbers(std::string_view name) {
  return normalize_name(name).empty() ||
         (has_word(name, kRowNumberWords) && !has_word(name, kLabelWords));
}

bool names_other_facts(std::string_view name) {
  if (has_word(name, kLabelWords)) return false;
  const std::string simple = normalize_name(name);
  if (names_row_numbers(name) || names_text(name) || is_one_of(simple, kIdNames) ||
      simple.ends_with("width") || simple.ends_with("height")) {
    return true;
  }
  std::vector<std::string> words = words_in(name);
  std::erase_if(words,
                [](const auto& word) { return word.empty() || is_one_of(word, kQualifiers); });
  const auto is_weak = [](const std::string& word) { return is_one_of(word, kWeakFactWords); };
  return !words.empty() &&
         (is_one_of(words.back(), kFactWords) || std::ranges::all_of(words, is_weak));
}

}  // namespace feedline
