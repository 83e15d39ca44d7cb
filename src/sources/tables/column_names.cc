#include "sources/tables/column_names.h"

#include <array>

#include "sources/text.h"

namespace feedline {
namespace {

// Whole names, as `simplify` gives them.
constexpr std::array kPathNames{
    "path",  "paths",     "filepath",  "file",      "files", "filename", "fname",   "relpath", "id",
    "image", "imagepath", "imagename", "imagefile", "img",   "imgpath",  "imageid", "name"};
constexpr std::array kLabelNames{"label", "labels",    "labelid",  "labelname",
                                 "class", "classid",   "classidx", "classindex",
                                 "y",     "classname", "target",   "category"};
constexpr std::array kIdNames{
    "no",     "nr",      "n",        "i",      "x",        "key",        "imgid",
    "fileid", "photoid", "sampleid", "clipid", "recordid", "level0",     "w",
    "h",      "sr",      "fs",       "sno",    "srno",     "samplerate", "sampleweight"};

// Words within a name.
constexpr std::array kLabelWords{"label", "labels", "class", "classes", "target", "category"};
constexpr std::array kClassWords{"class",    "classes", "classid", "classname",
                                 "category", "code",    "id",      "name"};
constexpr std::array kPluralWords{"labels", "tags",       "classes",  "categories", "targets",
                                  "genres", "attributes", "findings", "keywords"};
constexpr std::array kTextWords{"text",     "transcript", "transcription", "sentence", "caption",
                                "captions", "prompt",     "description",   "utterance"};
constexpr std::array kOtherWords{
    // Row numbers and identifiers.
    "unnamed", "index", "idx", "row", "rowid", "uid", "uuid", "guid", "md5", "sha", "sha1",
    "sha256", "hash", "phash", "checksum",
    // Facts about the file.
    "width", "height", "size", "filesize", "bytes", "shape", "resolution", "aspect", "channels",
    "format", "ext", "extension", "duration", "length", "seconds", "frames", "samples", "fps",
    "sampling", "bitrate",
    // How it is used.
    "split", "fold", "kfold", "set", "subset", "dataset", "partition", "phase", "usage", "train",
    "training", "val", "valid", "validation", "test", "holdout", "shard",
    // Where it comes from.
    "url", "uri", "link", "source", "license", "licence", "copyright", "photographer", "annotator",
    "date", "time", "datetime", "timestamp", "created", "modified", "note", "notes", "comment",
    "comments"};

// Splits at whatever is no letter or digit, and where a capital follows a small letter.
std::vector<std::string> words_in(std::string_view name) {
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  std::vector<std::string> words(1);
  char before = ' ';
  for (const char c : name.substr(0, 200)) {
    const bool is_in_word =
        is_small(c) || is_capital(c) || (c >= '0' && c <= '9') || (c & 0x80) != 0;
    if (!is_in_word || (is_capital(c) && is_small(before))) words.emplace_back();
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

std::string simplify(std::string_view name) {
  std::string simple = lower_case(name);
  std::erase_if(simple, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '#'; });
  return simple;
}

bool names_paths(std::string_view name) { return is_one_of(simplify(name), kPathNames); }

bool names_labels(std::string_view name) { return is_one_of(simplify(name), kLabelNames); }

bool names_classes(std::string_view name) { return has_word(name, kClassWords); }

bool names_several_labels(std::string_view name) { return has_word(name, kPluralWords); }

bool names_text(std::string_view name) {
  // Only the last word counts, since "text_length" and "sentence_id" hold numbers.
  const std::vector<std::string> words = words_in(name);
  return is_one_of(words.back(), kTextWords) && !has_word(name, kLabelWords);
}

bool names_other_facts(std::string_view name) {
  if (has_word(name, kLabelWords)) return false;
  const std::string simple = simplify(name);
  return simple.empty() || is_one_of(simple, kIdNames) || has_word(name, kTextWords) ||
         has_word(name, kOtherWords);
}

}  // namespace feedline
