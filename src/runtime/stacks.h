#pragma once

#include <functional>

#include "plan/lazy_field.h"

namespace feedline {

/// The buffers of a batch's stacked fields, each with a row for every slot. They are made for the
/// fields of one sample. Several threads may use them at once, for different slots.
class Stacks {
 public:
  /// Returns memory for a row of `item_bytes` for each slot.
  using Allocator = std::function<std::shared_ptr<void>(std::string_view field, size_t item_bytes)>;

  Stacks() = default;
  Stacks(const LazySample& model, const Allocator& allocate);

  /// Computes a sample's fields, in their rows where they fit, and returns their size in bytes. If
  /// the stacks hold the whole sample, it is left without fields, and `restore` can bring them
  /// back.
  int64_t store(int64_t slot, LazySample& sample, Backend& backend) const;
  /// Returns the fields that `store` took from a sample, as views of their rows.
  LazySample restore(int64_t slot) const;

  /// Returns the memory of a field's stack if its rows have the type and shape of `item`, or null.
  std::shared_ptr<void> find(std::string_view field, const Array& item) const;
  /// Returns the batch, given that the stacks hold the whole samples of all `slots`.
  Batch to_batch(int64_t slots) const;

 private:
  struct Stack {
    /// The field of the model. Its array has only a type and a shape.
    LazyField model;
    size_t item_bytes;
    std::shared_ptr<void> memory;

    bool fits(const LazyField& field) const;
    char* row(int64_t slot) const { return static_cast<char*>(memory.get()) + slot * item_bytes; }
  };

  bool holds_all_of(const LazySample& sample) const;

  Named<Stack> stacks_;
};

/// Returns an array of `count` rows like `item`, over `memory`.
Array stack_of(const Array& item, int64_t count, std::shared_ptr<void> memory);

}  // namespace feedline
