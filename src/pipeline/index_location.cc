#include "pipeline/index_location.h"

#include <set>

#include "io/file.h"
#include "pipeline/source_identity.h"
#include "sources/stream.h"

namespace feedline {

IndexStore::Location index_location(const Source& source, const std::string& index_file) {
  IndexStore::Location location = IndexStore::Location::from_environment();
  location.name_file("Loader: index_file", index_file);
  std::set<std::string> folders;
  for (const Source* leaf : leaves_of(source)) folders.insert(leaf->index_folder());
  folders.erase("");
  location.dataset_folders.assign(folders.begin(), folders.end());
  if (as_stream(source) == nullptr) location.samples = source.size();
  return location;
}

}  // namespace feedline
