#include "sources/folders/captions.h"

#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "core/text.h"
#include "sources/tables/rows.h"

namespace feedline {

Captions::Captions(std::string owner, const std::vector<std::string>& endings,
                   const std::string& root)
    : owner_(std::move(owner)), files_(root) {
  for (const std::string& ending : endings) {
    if (ending.empty() || ending.find_first_of("/*") != std::string::npos) {
      fail<ConfigError>(R"({}: captions must be True or an extension such as ".txt", got "{}")",
                        owner_, ending);
    }
    const bool has_dot = ending.find('.') != std::string::npos;
    endings_.push_back(fmt::format("{}{}", has_dot ? "" : ".", lower_case(ending)));
  }
}

int64_t Captions::match(const std::string& prefix, std::vector<FolderTree::Entry>& files,
                        const std::vector<FolderTree::Entry>& others) {
  std::unordered_map<std::string_view, std::vector<const FolderTree::Entry*>> by_stem;
  for (const FolderTree::Entry& other : others) {
    const std::string lower = lower_case(other.name);
    const auto ending =
        std::ranges::find_if(endings_, [&](const auto& each) { return lower.ends_with(each); });
    if (ending == endings_.end()) continue;
    by_stem[std::string_view(other.name).substr(0, lower.size() - ending->size())].push_back(
        &other);
  }
  std::unordered_set<const FolderTree::Entry*> used;
  std::vector<FolderTree::Entry> captioned;
  for (FolderTree::Entry& file : files) {
    const std::string_view name = file.name;
    std::vector<const FolderTree::Entry*> captions;
    for (const std::string_view stem : {name, name.substr(0, name.rfind('.'))}) {
      const auto found = by_stem.find(stem);
      if (found != by_stem.end()) std::ranges::copy(found->second, std::back_inserter(captions));
    }
    if (captions.empty()) {
      uncaptioned_.push_back(prefix + file.name);
      continue;
    }
    if (captions.size() > 1) {
      const auto [one, other] = std::minmax(captions[0]->name, captions[1]->name);
      fail<ConfigError>(
          R"({}: {}{}{} has the captions {} and {}; choose an extension, as in captions=".txt", or )"
          "remove one",
          owner_, files_.root(), prefix, name, one, other);
    }
    files_.add(prefix, captions[0]->name, captions[0]->listed);
    used.insert(captions[0]);
    captioned.push_back(std::move(file));
  }
  files = std::move(captioned);
  return std::ssize(used);
}

std::string Captions::read(int64_t index) const {
  std::string text;
  try {
    text = decode_text(as_text(read_file(files_.path(index))), "utf-8", "text");
  } catch (const DataError& error) {
    fail<DataError>("its caption {}: {}", files_.names()[index], error.reason());
  } catch (const ConfigError&) {
    fail<DataError>("its caption {} is not text in UTF-8; save it so", files_.names()[index]);
  }
  text = fmt::to_string(fmt::join(split_at(trim(text), "\r\n"), "\n"));
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace feedline
