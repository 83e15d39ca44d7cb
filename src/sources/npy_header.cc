#include "sources/npy_header.h"

#include <cstring>

#include "core/fail.h"
#include "core/text.h"
#include "sources/arrays.h"

namespace feedline {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMaxHeaderBytes = 10'240;  // NumPy itself refuses more.

// The header is a Python dict, as in {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }.
std::string_view entry(std::string_view header, std::string_view start, char end) {
  const size_t found = header.find(start);
  if (found == header.npos) throw DataError("it does not hold an array of plain numbers");
  header.remove_prefix(found + start.size());
  return header.substr(0, header.find(end));
}

DType dtype_of(std::string_view code) {
  std::optional<DType> dtype;
  if (code == "|b1") {
    dtype = dtype_named("bool");
  } else if (code.size() == 3 && code[0] != '>') {
    const char kind = code[1];
    const std::string_view name = kind == 'f' ? "float" : kind == 'i' ? "int" : "uint";
    if (std::string_view("fiu").find(kind) != std::string_view::npos) {
      dtype = dtype_named(fmt::format("{}{}", name, 8 * (code[2] - '0')));
    }
  }
  if (!dtype) fail<DataError>("it has the dtype {}; save little-endian numbers", code);
  return *dtype;
}

}  // namespace

NpyHeader::NpyHeader(const InputFile& file) {
  std::string head(std::min(file.size, kMaxHeaderBytes), '\0');
  file.read_at(0, head.data(), std::ssize(head));
  if (head.size() < 12 || !head.starts_with(kMagic)) throw DataError("it is not a .npy file");
  const size_t length_bytes = head[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &head[8], length_bytes);
  offset = static_cast<int64_t>(8 + length_bytes + length);
  const std::string_view header = std::string_view(head).substr(8 + length_bytes, length);

  dtype = dtype_of(entry(header, "'descr': '", '\''));
  if (entry(header, "'fortran_order': ", ',') != "False") {
    throw DataError("it is in Fortran order; save numpy.ascontiguousarray(array)");
  }
  for (std::string_view sides = entry(header, "'shape': (", ')'); !trim(sides).empty();) {
    const std::string_view text = sides.substr(0, sides.find(','));
    const auto side = parse_number<int64_t>(trim(text));
    if (!side) throw DataError("its header is damaged");
    shape.push_back(*side);
    sides.remove_prefix(std::min(text.size() + 1, sides.size()));
  }
}

}  // namespace feedline
