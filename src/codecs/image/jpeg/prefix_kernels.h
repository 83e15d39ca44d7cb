#pragma once

#include "codecs/image/jpeg/huffman_tables.h"

namespace feedline::jpeg {

/// Fills `out` with the entries of `singles`, each joined to the symbols after it that the same
/// lookup resolves. `source` is the AC table's definition in the file.
void build_prefixed_table(Bytes source, const HuffmanTables::Table& singles,
                          HuffmanTables::Table& out);

}  // namespace feedline::jpeg
