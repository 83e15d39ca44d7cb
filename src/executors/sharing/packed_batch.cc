#include "executors/sharing/packed_batch.h"

namespace feedline {

Packer pack_batch(const AssembledBatch& assembled, std::string_view begun) {
  Packer packer(begun);
  packer.add_number(std::ssize(assembled.batch));
  for (const auto& [name, field] : assembled.batch) {
    packer.add_text(name);
    packer.add_number(static_cast<int64_t>(field.kind));
    packer.add_number(static_cast<int64_t>(field.layout));
    packer.add_number(field.stacked ? 1 : 0);
    if (field.stacked) packer.add_array(field.array);
    packer.add_number(std::ssize(field.items));
    for (const Array& item : field.items) packer.add_array(item);
  }
  packer.add_number(std::ssize(assembled.bad_samples));
  for (const DataError& error : assembled.bad_samples) {
    packer.add_number(error.index());
    packer.add_text(error.sample());
    packer.add_text(error.reason());
  }
  return packer;
}

AssembledBatch unpack_batch(Array block) {
  Unpacker unpacker(std::move(block));
  AssembledBatch assembled;
  for (int64_t left = unpacker.count(); left > 0; --left) {
    const std::string_view name = unpacker.text();
    BatchField field;
    field.kind = unpacker.choice(Kind::kTextList);
    field.layout = unpacker.choice(Layout::kCHW);
    field.stacked = unpacker.number(0, 1) == 1;
    if (field.stacked) field.array = unpacker.array();
    field.items.resize(unpacker.count());
    for (Array& item : field.items) item = unpacker.array();
    assembled.batch.set(name, std::move(field));
  }
  for (int64_t left = unpacker.count(); left > 0; --left) {
    const int64_t index = unpacker.number();
    const std::string sample(unpacker.text());
    assembled.bad_samples.emplace_back(index, sample, std::string(unpacker.text()));
  }
  return assembled;
}

}  // namespace feedline
