#include "loader/batch_maker.h"

#include "codecs/image/image.h"
#include "io/file.h"
#include "pipeline/index_location.h"
#include "sources/mix.h"

namespace feedline {
namespace {

/// Stands in for the source of items that bring their own payloads.
class PayloadSource final : public Source {
 public:
  int64_t size() const override { return INT64_MAX; }
  Sample read(int64_t /*index*/) const override { throw Error("a work item has no payload"); }
  bool reads_storage() const override { return true; }
};

class ListedBatchJob final : public BatchJob {
 public:
  ListedBatchJob(std::shared_ptr<const PipelineContext> context, std::vector<WorkItem> items,
                 std::shared_ptr<BufferPool> buffers)
      : BatchJob(std::move(context), {.samples = std::ssize(items), .buffers = std::move(buffers)}),
        items_(std::move(items)) {}

  WorkItem item(int64_t slot) const override { return items_[slot]; }

 private:
  WorkItem substitute_item(int64_t /*slot*/, int /*attempt*/) const override {
    throw Error("a listed batch has no substitutes");
  }

  std::vector<WorkItem> items_;
};

std::shared_ptr<IndexStore> open_index(const Source* source,
                                       const std::vector<std::string>& folders) {
  IndexStore::Location location =
      source != nullptr ? index_location(*source) : IndexStore::Location::from_environment();
  std::ranges::copy(folders, std::back_inserter(location.dataset_folders));
  return std::make_shared<IndexStore>(std::move(location));
}

// Returns whether an end-of-image marker follows the last start-of-scan marker.
bool has_jpeg_end(Bytes file) {
  for (size_t i = file.size(); i-- > 1;) {
    if (file[i - 1] == 0xFF && (file[i] == 0xD9 || file[i] == 0xDA)) return file[i] == 0xD9;
  }
  return false;
}

}  // namespace

BatchMaker::BatchMaker(const SourcePtr& source, std::vector<Op> ops, int threads,
                       const std::vector<std::string>& folders)
    : indexes_(open_index(source.get(), folders)),
      runtime_(Pipeline(source ? source : std::make_shared<PayloadSource>(), std::move(ops)), {},
               {.indexes = indexes_}) {
  if (source) require_numbered("Dataset", *source);
  runtime_.start(threads);
}

// A Python step that is stuck must not keep the program from ending.
BatchMaker::~BatchMaker() { runtime_.stop(std::chrono::seconds(1)); }

std::shared_ptr<BatchJob> BatchMaker::start(std::vector<WorkItem> items,
                                            std::shared_ptr<BufferPool> buffers) {
  if (items.empty()) throw Error("a batch needs a sample");
  auto job = std::make_shared<ListedBatchJob>(runtime_.context(), std::move(items),
                                              buffers ? std::move(buffers) : buffers_);
  runtime_.submit(job);
  return job;
}

bool BatchMaker::wait(const BatchJob& job, Clock::duration timeout) const {
  if (!job.done()) runtime_.scheduler()->wait(job, false, timeout);
  return job.done();
}

Sample read_image_like_pillow(const std::string& path) {
  Array file = read_file(InputFile(path));
  const Bytes bytes = file.bytes();
  if (kJpegCodec.recognizes(bytes) ? !has_jpeg_end(bytes)
                                   : read_image_header(bytes).dtype != DType::kUint8) {
    throw DataError("Pillow may decode it differently");
  }
  return {{"image", {Kind::kBytes, std::move(file)}}};
}

}  // namespace feedline
