#include "sources/arrays.h"

#include "core/fail.h"
#include "core/text.h"
#include "core/threads/parallel.h"
#include "io/file.h"
#include "io/mapped_file.h"
#include "sources/fields.h"
#include "sources/npy_header.h"
#include "sources/registry.h"

namespace feedline {
namespace {

// The fingerprint hashes about this many bytes of a larger array.
constexpr int64_t kHashedBytes = 16'000'000;
// A remote array up to this size, such as labels, is kept in memory, to save a request a sample.
constexpr int64_t kKeptBytes = 64'000'000;
// For a row up to this size, a system call takes longer than the copying.
constexpr int64_t kSmallRowBytes = 4096;

Kind kind_of(std::string_view name, size_t axes) {
  const bool is_plane = axes == 2 || axes == 3;
  if (name == "image" && is_plane) return Kind::kImage;
  if ((name == "mask" && is_plane) || (name == "masks" && axes == 3)) return Kind::kMask;
  if (name == "audio" && axes >= 1 && axes <= 3) return Kind::kAudio;
  if (name == "boxes" || name == "bboxes") return Kind::kBoxes;
  return name == "keypoints" ? Kind::kKeypoints : Kind::kArray;
}

// Calls `copy` for the contiguous run of bytes at each index along these axes.
template <typename Copy>
void for_each_run(const char* in, std::span<const int64_t> sides, const int64_t* strides,
                  const Copy& copy) {
  if (sides.empty()) return copy(in);
  for (int64_t i = 0; i < sides[0]; ++i) {
    for_each_run(in + i * strides[0], sides.subspan(1), strides + 1, copy);
  }
}

/// The range of a strided array's bytes, relative to its first element.
struct ByteRange {
  ByteRange(std::span<const int64_t> sides, const int64_t* strides, int64_t run) : end(run) {
    for (size_t axis = 0; axis < sides.size(); ++axis) {
      (strides[axis] < 0 ? begin : end) += (sides[axis] - 1) * strides[axis];
    }
  }

  int64_t begin = 0;
  int64_t end;
};

class Column {
 public:
  Column(const std::string& name, ArrayColumn given) : given_(std::move(given)) {
    if (given_.strings) return;
    const Shape& shape = given_.array.shape();
    Shape dense(shape.size());
    auto bytes = static_cast<int64_t>(dtype_size(given_.array.dtype()));
    bool valid = !shape.empty();
    for (size_t axis = shape.size(); valid && axis-- > 0;) {
      dense[axis] = bytes;
      valid = shape[axis] >= 0 && !__builtin_mul_overflow(bytes, shape[axis], &bytes);
    }
    if (!valid || dense[0] > kMaxFileBytes) {
      fail<ConfigError>(
          "Arrays: {} must have a first axis that counts samples of up to 2 GiB, got the shape {}",
          name, brief(to_list(shape)));
    }
    if (given_.strides.empty()) given_.strides = dense;
    row_shape_.assign(shape.begin() + 1, shape.end());
    kind_ = kind_of(name, row_shape_.size());
    is_stack_ = kind_ == Kind::kMask && name == "masks";
    // The last axes often lie densely, and are copied in one run.
    scattered_axes_ = row_shape_.size();
    while (scattered_axes_ > 0 && given_.strides[scattered_axes_] == dense[scattered_axes_]) {
      --scattered_axes_;
    }
    run_ = dense[scattered_axes_];
    row_bytes_ = dense[0];
    if (!given_.array.memory() && bytes > 0) {
      open_file(name, bytes);
    } else if (bytes > 0) {
      const ByteRange range({shape.data(), scattered_axes_ + 1}, given_.strides.data(), run_);
      const char* data = given_.array.data<char>();
      mapped_ = MappedFile::behind(data + range.begin, data + range.end);
      if (mapped_ && row_bytes_ <= kSmallRowBytes) {
        mapped_->keep_in_memory(data + range.begin, data + range.end);
      }
      if (mapped_ && has_file()) stamp_ = mapped_->stamp_as(given_.path);
    } else if (has_file() && !is_url(given_.path)) {
      stamp_ = file_stamp({given_.path});
    }
  }

  int64_t size() const { return given_.strings ? given_.strings->size() : given_.array.shape()[0]; }

  bool has_file() const { return !given_.path.empty(); }

  // Returns a copy of one sample's value, since a later step may change it.
  Field read(int64_t index) const {
    if (given_.strings) {
      return {given_.is_text ? Kind::kText : Kind::kBytes,
              Array::from_bytes((*given_.strings)[index])};
    }
    const Array row(given_.array.dtype(), row_shape_);
    copy_rows(index, 1, row.data<char>());
    if (is_stack_) return {.kind = kind_, .array = row, .layout = Layout::kCHW, .ragged = true};
    return {.kind = kind_, .array = row, .layout = given_.layout, .uniform = true};
  }

  /// Hashes the file's stamp, from when it was opened, and the array's offset in it. Returns
  /// nothing for an array in memory, in a writable map, or in a map whose file has been replaced.
  std::optional<uint64_t> stamp() const {
    if (!stamp_) return std::nullopt;
    return hash(given_.path, mix_bits(*stamp_ + given_.offset) + static_cast<int>(given_.layout));
  }

  uint64_t fingerprint() const {
    if (remote_fingerprint_) return *remote_fingerprint_;
    if (given_.strings) return given_.strings->fingerprint();
    uint64_t result = hash(given_.array.shape(), hash(dtype_name(given_.array.dtype())));
    if (row_bytes_ == 0) return result;
    const int64_t affordable = kHashedBytes / row_bytes_;
    const int64_t runs = std::clamp<int64_t>(affordable, 3, 64);
    const auto fetch = [&](int64_t i) {
      const int64_t first = i * size() / runs;
      const int64_t count = std::min((i + 1) * size() / runs - first, affordable / runs + 1);
      std::string bytes(count * row_bytes_, '\0');
      copy_rows(first, count, bytes.data());
      return bytes;
    };
    std::vector<std::string> fetched(file_ && file_->is_remote() ? runs : 0);
    parallel_for(std::ssize(fetched), kRequestsInFlight, [&](int64_t i) { fetched[i] = fetch(i); });
    for (int64_t i = 0; i < runs; ++i) {
      result = hash(fetched.empty() ? fetch(i) : std::move(fetched[i]), result);
    }
    return result;
  }

  Value spec(const std::string& name) const {
    if (given_.path.empty()) {
      fail<ConfigError>(
          "spec: the array {} is in memory, which has no JSON form; use numpy.load(path, "
          "mmap_mode=\"r\"), or pickle the loader",
          name);
    }
    return Dict{{"path", given_.path},
                {"offset", given_.offset},
                {"dtype", std::string(dtype_name(given_.array.dtype()))},
                {"shape", to_list(given_.array.shape())},
                {"checksum", checksum()}};
  }

 private:
  std::string checksum() const { return fmt::format("{:016x}", fingerprint()); }

  void copy_rows(int64_t first, int64_t count, char* out) const {
    if (file_) return copy_rows_of_file(*file_, first, count, out);
    if (row_bytes_ == 0) return;
    const char* row = given_.array.data<char>() + first * given_.strides[0];
    if (!mapped_) {
      for (int64_t i = 0; i < count; ++i) gather(row + i * given_.strides[0], out + i * row_bytes_);
      return;
    }
    copy_mapped(row, count, out);
    mapped_->check();
  }

  void copy_rows_of_file(const InputFile& file, int64_t first, int64_t count, char* out) const {
    file.read_at(given_.offset + first * run_, out, count * run_);
    if (file.is_remote() || !change_check_->should_check()) return;
    change_check_->report(change_check_->has_changed(file), given_.path);
  }

  std::span<const int64_t> scattered_sides() const {
    return std::span(row_shape_).first(scattered_axes_);
  }

  void gather(const char* row, char* out) const {
    for_each_run(row, scattered_sides(), given_.strides.data() + 1,
                 [&](const char* run) { out = std::copy_n(run, run_, out); });
  }

  void copy_mapped(const char* row, int64_t count, char* out) const {
    const int64_t stride = given_.strides[0];
    if (scattered_axes_ == 0 && stride == run_) return mapped_->copy(row, out, count * run_);
    const ByteRange range(scattered_sides(), given_.strides.data() + 1, run_);
    // One read takes as long as copying a few kilobytes.
    const int64_t extent = range.end - range.begin;
    const bool is_compact = scattered_axes_ > 0 && extent / 4096 < row_bytes_ / run_ &&
                            extent <= std::max<int64_t>(1 << 22, 16 * row_bytes_);
    std::string around(is_compact ? extent : 0, '\0');
    for (int64_t i = 0; i < count; ++i, row += stride) {
      if (is_compact) {
        mapped_->copy(row + range.begin, around.data(), std::ssize(around));
        gather(around.data() - range.begin, std::exchange(out, out + row_bytes_));
      } else {
        std::vector<const char*> runs;
        for_each_run(row, scattered_sides(), given_.strides.data() + 1,
                     [&](const char* run) { runs.push_back(run); });
        mapped_->gather(runs, std::exchange(out, out + row_bytes_), run_);
      }
    }
  }

  void open_file(const std::string& name, int64_t bytes) {
    try {
      InputFile file(given_.path);
      if (file.size - given_.offset < bytes) {
        fail<DataError>("it has {} bytes, too few for {} from offset {}", file.size, bytes,
                        given_.offset);
      }
      stamp_ = file.stamp();
      if (file.is_remote() && bytes <= kKeptBytes) {
        given_.array = Array(given_.array.dtype(), given_.array.shape());
        file.read_at(given_.offset, given_.array.data(), bytes);
      } else {
        file_ = std::move(file);
        if (!file_->is_remote()) change_check_ = std::make_unique<ThrottledChangeCheck>(*file_);
      }
      if (is_url(given_.path)) remote_fingerprint_ = fingerprint();
      if (!given_.checksum.empty() && given_.checksum != checksum()) {
        throw DataError("it has changed since it was mapped; make the spec anew");
      }
    } catch (const DataError& error) {
      fail<ConfigError>("Arrays: cannot read {} from \"{}\": {}", name, given_.path, error.what());
    }
  }

  ArrayColumn given_;
  Shape row_shape_;
  Kind kind_ = Kind::kArray;
  bool is_stack_ = false;  // Whether a row holds one mask for each object.
  size_t scattered_axes_ = 0;
  int64_t run_ = 0;
  int64_t row_bytes_ = 0;
  std::optional<InputFile> file_;
  std::unique_ptr<ThrottledChangeCheck> change_check_;  // Checks `file_`.
  std::unique_ptr<MappedFile> mapped_;
  std::optional<uint64_t> stamp_;
  std::optional<uint64_t> remote_fingerprint_;
};

class Arrays final : public Source {
 public:
  explicit Arrays(Named<ArrayColumn> columns) {
    if (columns.size() == 0) {
      throw ConfigError("Arrays: give at least one array by name, as in Arrays(image=x, label=y)");
    }
    for (auto& [name, column] : columns) {
      columns_.set(field_name(name), Column(name, std::move(column)));
    }
    const auto& [first_name, first] = *columns_.begin();
    size_ = first.size();
    for (const auto& [name, column] : columns_) {
      if (column.size() == size_) continue;
      fail<ConfigError>("Arrays: {} has {} samples but {} has {}; they must be equally long",
                        first_name, size_, name, column.size());
    }
    if (size_ > 0) outline_ = read(0);
    // The hashes are summed, so that the fields' order does not matter.
    for (const auto& [name, column] : columns_) fingerprint_ += hash(name, column.fingerprint());
    stamp_ = fingerprint_;
    for (const auto& [name, column] : columns_) {
      const std::optional<uint64_t> own = column.stamp();
      stamp_ = stamp_ && own ? std::optional(hash(name, *stamp_ + *own)) : std::nullopt;
      reads_storage_ = reads_storage_ || column.has_file();
    }
  }

  int64_t size() const override { return size_; }

  Sample read(int64_t index) const override {
    Sample sample;
    sample.reserve(columns_.size());
    for (const auto& [name, column] : columns_) sample.set(name, column.read(index));
    return sample;
  }

  std::string name(int64_t index) const override { return fmt::format("Arrays[{}]", index); }

  // All rows have one shape, so the outline can answer for a size or a length.
  Value cell(std::string_view column, int64_t index) const override {
    Sample sample = outline_.value_or(Sample());
    const std::string name(field_for_column(sample, column));
    const Field* field = sample.find(name);
    if (field != nullptr && field->array.shape().size() < 2) {
      sample.set(name, columns_[name].read(index));
    }
    return cell_of(sample, column, "Arrays");
  }

  uint64_t fingerprint() const override { return fingerprint_; }

  std::optional<uint64_t> stamp(int64_t index) const override {
    return stamp_ ? std::optional(mix_bits(*stamp_ + index)) : std::nullopt;
  }

  bool reads_storage() const override { return reads_storage_; }

  std::optional<Sample> outline() const override { return outline_; }

  Value spec() const override {
    Dict fields;
    for (const auto& [name, column] : columns_) fields.emplace_back(name, column.spec(name));
    return Dict{{"type", "Arrays"}, {"fields", std::move(fields)}};
  }

 private:
  Named<Column> columns_;
  int64_t size_ = 0;
  std::optional<Sample> outline_;
  uint64_t fingerprint_ = 0;
  std::optional<uint64_t> stamp_;
  bool reads_storage_ = false;
};

ArrayColumn column_of_npy(const std::string& name, const std::string& path) {
  try {
    const NpyHeader header{InputFile(path)};
    return {
        .array = Array(header.dtype, header.shape, nullptr), .path = path, .offset = header.offset};
  } catch (const DataError& error) {
    fail<ConfigError>("Arrays: cannot read {} from \"{}\": {}", name, path, error.what());
  }
}

SourcePtr arrays_from_spec(const Args& spec) {
  spec.allow({"type", "fields"});
  if (!spec["fields"].is_dict()) spec.reject("fields", "a dict of arrays in files");
  Named<ArrayColumn> columns;
  for (const auto& [name, value] : spec["fields"].as_dict()) {
    if (value.is_string()) {
      columns.set(name, column_of_npy(name, absolute_path("Arrays", value.as_string())));
      continue;
    }
    const Args args("Arrays: " + name, value);
    args.allow({"path", "offset", "dtype", "shape", "checksum"});
    const auto dtype = dtype_named(args.text("dtype"));
    if (!dtype) args.reject("dtype", R"(a name such as "uint8" or "float32")");
    columns.set(name, {.array = Array(*dtype, args.integers("shape"), nullptr),
                       .path = absolute_path("Arrays", args.text("path")),
                       .offset = args.has("offset") ? args.integer("offset", 0) : 0,
                       .checksum = args.has("checksum") ? args.text("checksum") : ""});
  }
  return arrays_of_columns(std::move(columns));
}

const SourceRegistration kRegistration("Arrays", arrays_from_spec);

}  // namespace

std::optional<DType> dtype_named(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    if (dtype_name(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

SourcePtr arrays_of_columns(Named<ArrayColumn> columns) {
  return std::make_shared<Arrays>(std::move(columns));
}

bool is_arrays(const Source& source) { return dynamic_cast<const Arrays*>(&source) != nullptr; }

SourcePtr arrays(const Named<Array>& fields) {
  Named<ArrayColumn> columns;
  for (const auto& [name, array] : fields) columns.set(name, {array});
  return arrays_of_columns(std::move(columns));
}

}  // namespace feedline
