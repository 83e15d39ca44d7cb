#include "sources/tables/label_lists.h"

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/text.h"

namespace feedline {
namespace {

using Cells = std::vector<std::string_view>;

bool is_enclosed(std::string_view text, char open, char close) {
  return text.size() >= 2 && text.front() == open && text.back() == close;
}

std::optional<size_t> find_list(const Cells& cells, std::string_view separator, bool is_plural) {
  std::vector<std::pair<size_t, Cells>> compounds;
  std::unordered_map<std::string_view, int64_t> uses;
  std::unordered_set<std::string_view> alone;
  std::unordered_map<std::string_view, size_t> first_places;
  std::unordered_set<std::string_view> moving;
  for (size_t i = 0; i < cells.size(); ++i) {
    Cells parts = split_labels(cells[i], separator);
    for (size_t place = 0; place < parts.size(); ++place) {
      if (first_places.emplace(parts[place], place).first->second != place)
        moving.insert(parts[place]);
    }
    std::ranges::sort(parts);
    // Clang 14, which builds the fuzzers, cannot compile libstdc++'s ranges::unique.
    parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
    for (const std::string_view part : parts) ++uses[part];
    if (parts.size() == 1) alone.insert(parts[0]);
    if (parts.size() > 1) compounds.emplace_back(i, std::move(parts));
  }

  // Names often have a word in common, like "sea lion" and "lion", but seldom have other
  // separators.
  const bool is_usual_in_names = separator == " " || separator == "/" || separator == "+";
  // Under "tags", it is enough that the cells vary in length, and outnumber their words.
  const auto differ = [](const auto& a, const auto& b) {
    return a.second.size() != b.second.size();
  };
  const bool lengths_vary =
      !alone.empty() || std::ranges::adjacent_find(compounds, differ) != compounds.end();
  const bool has_few_parts = is_plural && lengths_vary && cells.size() > uses.size();
  const auto is_alone = [&](std::string_view part) { return alone.contains(part); };
  // The parts of "Paris, France" or "Aves;Corvidae" recur too, but always in the same position.
  const auto is_shared = [&](std::string_view part) {
    return alone.contains(part) || moving.contains(part);
  };
  std::vector<size_t> lists;
  for (const auto& [cell, parts] : compounds) {
    const bool is_list = is_usual_in_names ? has_few_parts || std::ranges::all_of(parts, is_alone)
                                           : (is_plural && separator != ",") ||
                                                 std::ranges::any_of(parts, is_shared);
    if (is_list) lists.push_back(cell);
  }
  // One "ski mask" among a thousand classes that include "ski" and "mask" proves nothing.
  if (!lists.empty() && 2 * lists.size() >= compounds.size()) return lists.front();

  // One "race horse" beside "horse race" proves nothing either.
  std::set<Cells> seen;
  size_t example = 0;
  for (const auto& [cell, parts] : compounds) {
    if (!seen.insert(parts).second) example = cell;
  }
  const size_t reordered = compounds.size() - seen.size();
  if (reordered > 0 && 10 * reordered >= compounds.size()) return example;
  return std::nullopt;
}

}  // namespace

Cells split_labels(std::string_view cell, std::string_view separator) {
  const bool has_brackets = is_enclosed(cell, '[', ']');
  if (has_brackets) cell = cell.substr(1, cell.size() - 2);
  Cells labels;
  while (!(cell = trim(cell)).empty()) {
    // Python quotes the names in a list, and they may hold the separator.
    const bool is_quoted = has_brackets && (cell[0] == '\'' || cell[0] == '"');
    const size_t close = is_quoted ? cell.find(cell[0], 1) : cell.npos;
    const size_t end = close != cell.npos ? close + 1 : std::min(cell.find(separator), cell.size());
    const std::string_view label =
        close != cell.npos ? cell.substr(1, close - 1) : trim(cell.substr(0, end));
    if (!label.empty()) labels.push_back(label);
    cell.remove_prefix(end);
    if (cell.starts_with(separator)) cell.remove_prefix(separator.size());
  }
  return labels;
}

std::optional<ListEvidence> find_label_lists(const Cells& cells, bool is_plural) {
  const auto has_brackets = [](std::string_view cell) { return is_enclosed(cell, '[', ']'); };
  const bool all_have_brackets = std::ranges::all_of(cells, has_brackets);
  for (const std::string_view separator : {"|", ";", ",", "+", "/", " "}) {
    const auto has_it = [&](std::string_view cell) { return cell.find(separator) != cell.npos; };
    const auto first = std::ranges::find_if(cells, has_it);
    if (first == cells.end()) continue;
    if (all_have_brackets)
      return ListEvidence{separator, static_cast<size_t>(first - cells.begin())};
    if (const auto cell = find_list(cells, separator, is_plural))
      return ListEvidence{separator, *cell};
  }
  return std::nullopt;
}

}  // namespace feedline
