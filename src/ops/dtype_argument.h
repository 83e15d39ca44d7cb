#pragma once

#include "core/args.h"
#include "feedline/array.h"

namespace feedline {

/// Reads an element type, given by NumPy's name for it.
inline DType read_dtype(const Args& args, std::string_view name) {
  using enum DType;
  return args.choice<DType>(name, {{"bool", kBool},
                                   {"uint8", kUint8},
                                   {"uint16", kUint16},
                                   {"uint32", kUint32},
                                   {"uint64", kUint64},
                                   {"int8", kInt8},
                                   {"int16", kInt16},
                                   {"int32", kInt32},
                                   {"int64", kInt64},
                                   {"float16", kFloat16},
                                   {"bfloat16", kBfloat16},
                                   {"float32", kFloat32},
                                   {"float64", kFloat64}});
}

}  // namespace feedline
