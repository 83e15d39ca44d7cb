#include "sources/arrow/record_batches.h"

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/args.h"
#include "core/fail.h"
#include "sources/arrays.h"
#include "sources/parquet/item_bytes.h"

namespace feedline::arrow {
namespace {

// With these limits, no product of a position and a width overflows.
constexpr int64_t kMaxRows = int64_t{1} << 40;
constexpr int64_t kMaxPosition = int64_t{1} << 56;
constexpr int64_t kMaxItemsOfCell = int64_t{1} << 31;

[[noreturn]] void refuse_damaged_cell() {
  throw DataError("the cell is damaged: it points outside of its column");
}

int64_t bounded_product(int64_t position, int64_t width) {
  if (width != 0 && position > kMaxPosition / width) refuse_damaged_cell();
  return position * width;
}

// Touching a mapped page past the end of its file raises SIGBUS, but the kernel returns an error.
void copy_from_map(const char* from, char* out, int64_t count) {
  while (count > 0) {
    const iovec target{out, static_cast<size_t>(count)};
    const iovec origin{const_cast<char*>(from), static_cast<size_t>(count)};
    ssize_t copied = process_vm_readv(getpid(), &target, 1, &origin, 1, 0);
    if (copied < 0 && errno == EFAULT) {
      throw DataError("the Arrow file has been cut off since the dataset was opened");
    }
    if (copied < 0) std::memcpy(out, from, copied = count);  // A sandbox may forbid the call.
    from += copied;
    out += copied;
    count -= copied;
  }
}

void flatten_arrays(const CArray& parent, Buffer::Place place, std::vector<Node>& nodes,
                    std::vector<Buffer>& buffers) {
  for (const CArray* array : std::span(parent.children, parent.n_children)) {
    const bool has_bitmap = array->n_buffers > 0 && array->buffers[0] != nullptr;
    nodes.push_back({array->length, has_bitmap ? array->null_count : 0, array->offset});
    for (const void* buffer : std::span(array->buffers, array->n_buffers)) {
      // The interface does not give the sizes of buffers.
      buffers.push_back(
          {reinterpret_cast<intptr_t>(buffer), buffer != nullptr ? INT64_MAX : 0, place});
    }
    flatten_arrays(*array, place, nodes, buffers);
  }
}

}  // namespace

/// Follows one row from a column down to a leaf. At each level the row is a range of items.
class RecordBatches::Reader {
 public:
  Reader(const RecordBatches& batches, const InputFile* file, int64_t row, Strings strings)
      : batches_(batches), file_(file), strings_(strings), begin_(row) {}

  void descend(const Level& level, const Node& node, const Buffer* buffers) {
    if (items_.count > kMaxItemsOfCell || (items_.count > 0 && begin_ > node.length - items_.count))
      refuse_damaged_cell();
    begin_ += node.offset;
    if (node.null_count != 0 && level.type != Type::kNull) read_nulls(buffers[0]);
    switch (level.type) {
      case Type::kStruct:
        break;
      case Type::kList:
      case Type::kFixedList:
        cell_.lists.push_back(enter(level, buffers[1]));
        break;
      case Type::kString:
      case Type::kFixedString:
        read_strings(level, buffers);
        break;
      case Type::kNumber:
        cell_.values = read_numbers(level.dtype, buffers[1]);
        cell_.leaves = std::move(items_);
        break;
      case Type::kNull:
        items_.nulls.assign(items_.count, true);
        cell_.values = Array(DType::kFloat32, {0});
        cell_.leaves = std::move(items_);
        break;
    }
  }

  Cell finish() { return std::move(cell_); }

 private:
  Array fetch(const Buffer& buffer, int64_t at, DType dtype, int64_t count) const {
    const int64_t size = count * static_cast<int64_t>(dtype_size(dtype));
    if (size > 0 && at > buffer.size - size) refuse_damaged_cell();
    if (size > kMaxFileBytes) {
      fail<DataError>("the cell has {} bytes, over the limit of {}", size, kMaxFileBytes);
    }
    Array array(dtype, {count});
    if (size == 0) return array;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto address = [&] { return reinterpret_cast<const char*>(buffer.start + at); };
    switch (buffer.place) {
      case Buffer::Place::kFile:
        file_->read_at(buffer.start + at, array.data(), size);
        break;
      case Buffer::Place::kCopied:
        batches_.kept_.copy(array.data<char>(), size, buffer.start + at);
        break;
      case Buffer::Place::kMemory:
        std::memcpy(array.data(), address(), size);
        break;
      case Buffer::Place::kMapped:
        copy_from_map(address(), array.data<char>(), size);
        break;
    }
    return array;
  }

  Array read_numbers(DType dtype, const Buffer& buffer) const {
    const int64_t count = items_.count;
    if (dtype != DType::kBool || count == 0) {
      return fetch(buffer, begin_ * static_cast<int64_t>(dtype_size(dtype)), dtype, count);
    }
    const int64_t first_bit = begin_ % 8;
    const Array bits = fetch(buffer, begin_ / 8, DType::kUint8, (first_bit + count + 7) / 8);
    Array flags(DType::kBool, {count});
    for (int64_t bit = first_bit; bit < first_bit + count; ++bit) {
      flags.data<uint8_t>()[bit - first_bit] = bits.data<uint8_t>()[bit / 8] >> (bit % 8) & 1;
    }
    return flags;
  }

  // A struct's nulls stay in `items_`, and so pass to its member.
  void read_nulls(const Buffer& bitmap) {
    const Array is_valid = read_numbers(DType::kBool, bitmap);
    for (int64_t item = 0; item < items_.count; ++item) {
      if (is_valid.data<uint8_t>()[item] != 0) continue;
      items_.nulls.resize(items_.count);
      items_.nulls[item] = true;
    }
  }

  // Moves the range from lists or strings to their content, and returns them.
  Cell::Items enter(const Level& level, const Buffer& buffer) {
    Cell::Items outer = std::exchange(items_, {});
    if (level.type == Type::kFixedList || level.type == Type::kFixedString) {
      outer.width = level.width;
      begin_ = bounded_product(begin_, level.width);
    } else if (outer.count == 0) {
      outer.offsets = {0};
    } else {
      const bool is_large = level.width == 8;
      const Array stored = fetch(buffer, begin_ * level.width,
                                 is_large ? DType::kInt64 : DType::kInt32, outer.count + 1);
      if (is_large) {
        outer.offsets.assign(stored.data<int64_t>(), stored.data<int64_t>() + stored.size());
      } else {
        outer.offsets.assign(stored.data<int32_t>(), stored.data<int32_t>() + stored.size());
      }
      begin_ = outer.offsets.front();
      if (begin_ < 0 || outer.offsets.back() > kMaxPosition ||
          !std::ranges::is_sorted(outer.offsets))
        refuse_damaged_cell();
      for (int64_t& offset : outer.offsets) offset -= begin_;
    }
    items_.count = outer.start(outer.count);
    return outer;
  }

  void read_strings(const Level& level, const Buffer* buffers) {
    if (strings_ == Strings::kOnlyNulls) {
      cell_.leaves = std::move(items_);
      return;
    }
    Cell::Items& strings = cell_.leaves = enter(level, buffers[1]);
    const bool is_fixed = level.type == Type::kFixedString;
    cell_.values = fetch(buffers[is_fixed ? 1 : 2], begin_, DType::kUint8, items_.count);
    for (int64_t item = 0; is_fixed && item <= strings.count; ++item) {
      strings.offsets.push_back(item * level.width);
    }
  }

  const RecordBatches& batches_;
  const InputFile* file_;
  Strings strings_;
  int64_t begin_;
  Cell::Items items_;
  Cell cell_;
};

RecordBatches::RecordBatches(const Value& layout) {
  for (const Value& leaf : layout.as_list()) {
    const size_t first = levels_.size();
    for (const Value& level : leaf.as_list()) {
      const List& parts = level.as_list();
      const std::optional<DType> dtype = dtype_named(parts.at(0).as_string());
      const Type type = dtype ? Type::kNumber
                              : Args("Arrow", Dict{{"type", parts[0]}})
                                    .choice<Type>("type", {{"struct", Type::kStruct},
                                                           {"list", Type::kList},
                                                           {"fixed list", Type::kFixedList},
                                                           {"string", Type::kString},
                                                           {"fixed string", Type::kFixedString},
                                                           {"null", Type::kNull}});
      levels_.push_back({type, dtype.value_or(DType::kUint8), parts.at(1).as_int(),
                         parts.at(2).as_int(), parts.at(3).as_int()});
    }
    leaves_.push_back({first, levels_.size()});
  }
}

void RecordBatches::add_rows(int64_t rows) {
  if (rows < 0 || rows > kMaxRows - this->rows()) {
    fail<DataError>("it is damaged: it claims to have {} rows", rows);
  }
  starts_.push_back(this->rows() + rows);
}

void RecordBatches::add(int64_t rows, std::span<const Node> nodes,
                        std::span<const Buffer> buffers) {
  add_rows(rows);
  for (const Level& level : levels_) {
    const int64_t count = level.type == Type::kNull                                       ? 0
                          : level.type == Type::kStruct || level.type == Type::kFixedList ? 1
                          : level.type == Type::kString                                   ? 3
                                                                                          : 2;
    if (level.node >= std::ssize(nodes) || level.first_buffer + count > std::ssize(buffers) ||
        nodes[level.node].length < 0) {
      throw DataError("it is damaged: a record batch does not fit the schema");
    }
    nodes_.push_back(nodes[level.node]);
    std::ranges::copy(buffers.subspan(level.first_buffer, count), std::back_inserter(buffers_));
    buffers_.resize(nodes_.size() * kBuffersOfLevel);
    if (nodes_.back().null_count == 0) buffers_.end()[-ptrdiff_t{kBuffersOfLevel}] = {};
  }
}

void RecordBatches::add(const CArray& batch, Buffer::Place place) {
  std::vector<Node> nodes;
  std::vector<Buffer> buffers;
  flatten_arrays(batch, place, nodes, buffers);
  add(batch.length, nodes, buffers);
}

void RecordBatches::add_damaged(int64_t rows, std::string cause) {
  damage_.emplace_back(std::ssize(starts_) - 1, std::move(cause));
  add_rows(rows);
  nodes_.resize(nodes_.size() + levels_.size());
  buffers_.resize(nodes_.size() * kBuffersOfLevel);
}

std::span<Buffer> RecordBatches::last_buffers() {
  return std::span(buffers_).last(levels_.size() * kBuffersOfLevel);
}

void RecordBatches::keep(Buffer& buffer, std::string_view bytes) {
  buffer = {std::ssize(kept_), std::ssize(bytes), Buffer::Place::kCopied};
  kept_ += bytes;
}

void RecordBatches::shrink() {
  starts_.shrink_to_fit();
  nodes_.shrink_to_fit();
  buffers_.shrink_to_fit();
  kept_.shrink_to_fit();
  mark_leaves_that_need_file();
}

void RecordBatches::mark_leaves_that_need_file() {
  for (size_t first = 0; first < nodes_.size(); first += levels_.size()) {
    for (Leaf& leaf : leaves_) {
      for (size_t i = (first + leaf.first_level) * kBuffersOfLevel;
           i < (first + leaf.end_level) * kBuffersOfLevel; ++i) {
        leaf.needs_file |= buffers_[i].place == Buffer::Place::kFile && buffers_[i].size > 0;
      }
    }
  }
}

std::vector<std::string> RecordBatches::damage() const {
  std::vector<std::string> causes;
  causes.reserve(damage_.size());
  for (const auto& [batch, cause] : damage_) causes.push_back(cause);
  return causes;
}

bool RecordBatches::may_have_nulls(int64_t leaf) const {
  for (size_t first = 0; first < nodes_.size(); first += levels_.size()) {
    for (size_t level = leaves_[leaf].first_level; level < leaves_[leaf].end_level; ++level) {
      if (nodes_[first + level].null_count != 0) return true;
    }
  }
  return false;
}

Cell RecordBatches::read(int64_t leaf, int64_t row, const InputFile* file, Strings strings) const {
  const int64_t batch = std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
  const auto damage =
      std::ranges::lower_bound(damage_, batch, {}, &std::pair<int64_t, std::string>::first);
  if (damage != damage_.end() && damage->first == batch) throw DataError(damage->second);
  Reader reader(*this, file, row - starts_[batch], strings);
  for (size_t level = leaves_[leaf].first_level; level < leaves_[leaf].end_level; ++level) {
    const size_t node = batch * levels_.size() + level;
    reader.descend(levels_[level], nodes_[node], &buffers_[node * kBuffersOfLevel]);
  }
  return reader.finish();
}

void RecordBatches::pack(Packer& packer) const {
  packer.add_text(bytes_of_items(starts_));
  packer.add_text(bytes_of_items(nodes_));
  packer.add_text(bytes_of_items(buffers_));
  packer.add_text(kept_);
  packer.add_number(std::ssize(damage_));
  for (const auto& [batch, cause] : damage_) {
    packer.add_number(batch);
    packer.add_text(cause);
  }
}

void RecordBatches::unpack(Unpacker& unpacker) {
  starts_ = items_of_bytes<int64_t>(unpacker.text());
  nodes_ = items_of_bytes<Node>(unpacker.text());
  buffers_ = items_of_bytes<Buffer>(unpacker.text());
  kept_ = unpacker.text();
  damage_.resize(unpacker.count());
  for (auto& [batch, cause] : damage_) {
    batch = unpacker.number(0);
    cause = unpacker.text();
  }
  mark_leaves_that_need_file();
}

}  // namespace feedline::arrow
