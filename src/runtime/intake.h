#pragma once

#include <cstdint>
#include <memory>

namespace feedline {

class Job;

/// Decides who starts on a job's samples: workers, fetchers or other machines.
class Intake {
 public:
  virtual ~Intake() = default;

  virtual void open(const std::shared_ptr<Job>& job) = 0;
  /// How many more samples must be due for them all to have work, at `bytes_each` when finished.
  virtual int64_t samples_ahead(int64_t bytes_each) const = 0;
};

}  // namespace feedline
