// What fl.DataLoader and fl.Dataset need of the engine: batches of listed samples, and single
// images.

#include <nanobind/ndarray.h>

#include <limits>

#include "backends/cpu/cpu_backend.h"
#include "bindings/bind.h"
#include "bindings/gil.h"
#include "core/fail.h"
#include "core/rows.h"
#include "loader/batch_maker.h"

namespace feedline::python {
namespace {

/// `allocate` is a Python function from a size to a uint8 NumPy array.
BufferPool::Allocator python_allocator(nb::handle allocate) {
  return [function = share_reference(allocate)](size_t bytes) -> std::shared_ptr<void> {
    const HoldGil held;
    try {
      const nb::object block =
          surviving_shutdown([&] { return nb::handle(function.get())(bytes); });
      const auto view = nb::cast<nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig>>(block, false);
      if (view.size() < bytes) throw Error("the buffer for a batch is too small");
      return {share_reference(block), view.data()};
    } catch (const nb::python_error& error) {
      fail<Error>("cannot allocate {} bytes for a batch: {}", bytes,
                  to_string(nb::str(error.value())));
    }
  };
}

// Keeps `object` alive for ever in a forked child, where its threads and the holders of its locks
// do not exist. Otherwise it drops it without the GIL, which those threads may be waiting for.
template <typename T>
void drop(std::shared_ptr<T>& object, const ForkDetector& process) {
  if (process.forked()) {
    std::construct_at(&object);
  } else {
    without_gil([&] { object.reset(); });
  }
}

class PendingBatch {
 public:
  PendingBatch(std::shared_ptr<BatchMaker> maker, std::shared_ptr<BatchJob> job)
      : maker_(std::move(maker)), job_(std::move(job)) {}
  PendingBatch(PendingBatch&&) = default;
  ~PendingBatch() {
    if (!job_) return;
    if (!process_.forked()) job_->cancel();
    drop(job_, process_);
    drop(maker_, process_);
  }

  /// Returns whether the batch is done within `seconds`.
  bool wait(double seconds) const {
    if (process_.forked()) throw Error("a forked child cannot continue its parent's loop");
    const Clock::time_point start = Clock::now();
    while (!job_->done() &&
           !without_gil([&] { return maker_->wait(*job_, std::chrono::milliseconds(20)); })) {
      check_signals();
      if (Clock::now() - start >= std::chrono::duration<double>(seconds)) return false;
    }
    return true;
  }

  /// Waits for the batch, and returns it or throws what it failed with.
  nb::dict result() const {
    wait(std::numeric_limits<double>::infinity());
    return to_python(job_->result(), true);
  }

 private:
  ForkDetector process_;
  std::shared_ptr<BatchMaker> maker_;
  std::shared_ptr<BatchJob> job_;
};

class BatchMakerHandle {
 public:
  BatchMakerHandle(const SourceHandle* source, const nb::list& natives, int threads,
                   const nb::list& folders)
      : source_(source != nullptr ? source->source : nullptr) {
    const std::vector<Op> ops = to_ops(natives);
    std::vector<std::string> roots;
    for (const nb::handle folder : folders) roots.push_back(to_string(folder));
    without_gil([&] { maker_ = std::make_shared<BatchMaker>(source_, ops, threads, roots); });
  }
  BatchMakerHandle(const BatchMakerHandle&) = delete;
  BatchMakerHandle& operator=(const BatchMakerHandle&) = delete;
  ~BatchMakerHandle() { drop(maker_, process_); }

  /// With a source, `inputs` is a list of its indices. Otherwise it is a list of the paths of image
  /// files, or a uint8 array of HWC images.
  PendingBatch start(nb::handle inputs, const nb::list& seeds, const BuffersHandle* buffers) const {
    std::vector<WorkItem> items(seeds.size());
    if (nb::len(inputs) != items.size()) throw Error("each input needs a seed");
    const bool is_list = nb::isinstance<nb::list>(inputs);
    const Array images = is_list ? Array() : to_array(inputs, DType::kUint8);
    for (size_t slot = 0; slot < items.size(); ++slot) {
      WorkItem& item = items[slot];
      item.key.seed = nb::cast<uint64_t>(seeds[slot]);
      if (source_) {
        item.index = nb::cast<int64_t>(inputs[slot]);
        if (item.index < 0 || item.index >= source_->size())
          throw nb::index_error("no such sample");
      } else if (is_list) {
        item.payload = [path = to_string(inputs[slot])] {
          return PartialSample{make_lazy(read_image_like_pillow(path))};
        };
      } else {
        item.payload = [image = row_of(images, static_cast<int64_t>(slot))] {
          return PartialSample{
              make_lazy({{"image", {.kind = Kind::kImage, .array = image, .uniform = true}}})};
        };
      }
    }
    const auto pool = buffers != nullptr ? buffers->pool : nullptr;
    return {maker_, without_gil([&] { return maker_->start(std::move(items), pool); })};
  }

  nb::object index_problem() const {
    const std::string problem = without_gil([&] { return maker_->index_problem(); });
    return to_python(std::string_view(problem));
  }

 private:
  static Array row_of(const Array& stack, int64_t row) {
    return {stack.dtype(), Shape(stack.shape().begin() + 1, stack.shape().end()),
            slice_rows(stack, row, 1).memory()};
  }

  ForkDetector process_;
  SourcePtr source_;
  std::shared_ptr<BatchMaker> maker_;
};

/// Takes one image through steps on the calling thread. Only one thread may use it.
class ImageRunner {
 public:
  /// `image` is a uint8 array: either an HWC image, or the bytes of a file. The result is a
  /// DLPack object.
  nb::object run(nb::handle image, const nb::list& natives) {
    const auto view = nb::cast<nb::ndarray<const uint8_t, nb::c_contig>>(image, false);
    const Array borrowed(DType::kUint8, Shape(view.shape_ptr(), view.shape_ptr() + view.ndim()),
                         {std::shared_ptr<void>(), const_cast<uint8_t*>(view.data())});
    const Sequence steps(to_ops(natives));
    return to_dlpack(without_gil([&] {
      const Kind kind = borrowed.shape().size() == 1 ? Kind::kBytes : Kind::kImage;
      SampleRunner sample(steps, {make_lazy({{"image", {kind, borrowed}}})});
      LazyField& field = sample.run(backend_).fields()["image"];
      if (!field.is_pending()) return field.field.array.clone();
      field.compute(backend_, buffer_for(Array(field.dtype(), field.shape(), nullptr).byte_size()));
      return field.field.array;
    }));
  }

 private:
  // A batch's images are freed together, after which malloc returns their pages to the system.
  // Touching new ones takes half as long as making the image, so images of one size are recycled.
  std::shared_ptr<void> buffer_for(size_t bytes) {
    constexpr ptrdiff_t kSpares = 256;
    if (std::exchange(latest_bytes_, bytes) != bytes)
      buffers_ = std::make_shared<BufferPool>(kSpares);
    return buffers_->acquire(bytes);
  }

  cpu::CpuBackend backend_{std::make_shared<IndexStore>(IndexStore::Location::from_environment())};
  std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>();
  size_t latest_bytes_ = 0;
};

bool decodes_like_pillow(nb::handle path) {
  const std::string name = to_string(path);
  try {
    without_gil([&] { read_image_header(read_image_like_pillow(name)["image"].array.bytes()); });
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void bind_batch_maker(nb::module_& module) {
  nb::class_<BuffersHandle>(module, "Buffers")
      .def(nb::init<>())
      .def("__init__", [](BuffersHandle* self, nb::handle allocate) {
        std::construct_at(self, std::make_shared<BufferPool>(0, python_allocator(allocate)));
      });
  nb::class_<PendingBatch>(module, "PendingBatch")
      .def("wait", &PendingBatch::wait)
      .def("result", &PendingBatch::result);
  module.def("decodes_like_pillow", decodes_like_pillow);
  module.def("field_names", [](const SourceHandle& source, const nb::list& natives) {
    const std::vector<Op> ops = to_ops(natives);
    return to_python(without_gil([&] { return Pipeline(source.source, ops).field_names(); }));
  });
  nb::class_<BatchMakerHandle>(module, "BatchMaker")
      .def(nb::init<const SourceHandle*, const nb::list&, int, const nb::list&>(), nb::arg().none(),
           nb::arg(), nb::arg(), nb::arg())
      .def("start", &BatchMakerHandle::start, nb::arg(), nb::arg(), nb::arg().none())
      .def("index_problem", &BatchMakerHandle::index_problem);
  nb::class_<ImageRunner>(module, "ImageRunner").def(nb::init<>()).def("run", &ImageRunner::run);
}

}  // namespace feedline::python
