#pragma once

#include "bindings/convert.h"
#include "core/memory.h"
#include "feedline/op.h"
#include "feedline/source.h"

namespace feedline {
class IndexFileWriter;
class ProcessExecutor;
class RemoteExecutor;
struct RemoteSplit;
namespace arrow {
class DatasetReader;
}  // namespace arrow
}  // namespace feedline

namespace feedline::python {

/// A source, as Python holds it.
struct SourceHandle {
  SourcePtr source;
};

struct DatasetReaderHandle {
  std::shared_ptr<const arrow::DatasetReader> reader;
};

struct BuffersHandle {
  std::shared_ptr<BufferPool> pool = std::make_shared<BufferPool>();
};

struct IndexWriterHandle {
  std::shared_ptr<IndexFileWriter> writer;
};

struct RemoteExecutorHandle {
  std::shared_ptr<RemoteExecutor> executor;
};

struct ProcessExecutorHandle {
  std::shared_ptr<ProcessExecutor> executor;
};

inline std::vector<Op> to_ops(const nb::list& natives) {
  std::vector<Op> ops;
  for (const nb::handle op : natives) ops.push_back(nb::cast<Op>(op));
  return ops;
}

/// Returns the spec of the split's place with the key "uses_gpu" added, or None.
nb::object describe_split(const std::optional<RemoteSplit>& split);

void bind_sources(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_batch_maker(nb::module_& module);
void bind_index_files(nb::module_& module);
void bind_prepare(nb::module_& module);
void bind_remote_workers(nb::module_& module);
void bind_processes(nb::module_& module);
void bind_pim(nb::module_& module);
void bind_storage(nb::module_& module);
void bind_diagnosis(nb::module_& module);

}  // namespace feedline::python
