#pragma once

// The part of libdpu's interface that feedline uses, on top of the simulator. It shows that the
// calls make sense as we understand them. `./run check-sdk` checks them against the real header.

#include <stddef.h>
#include <stdint.h>

typedef enum { DPU_OK, DPU_ERR_ALLOCATION, DPU_ERR_DRIVER, DPU_ERR_DPU_FAULT } dpu_error_t;
typedef enum { DPU_XFER_TO_DPU, DPU_XFER_FROM_DPU } dpu_xfer_t;
typedef enum { DPU_XFER_DEFAULT } dpu_xfer_flags_t;
typedef enum { DPU_SYNCHRONOUS } dpu_launch_policy_t;

/// -1 stands for all.
struct dpu_set_t {  // NOLINT(readability-identifier-naming)
  int rank;
  int dpu;
};

#define DPU_ALLOCATE_ALL UINT32_MAX
#define DPU_RANK_FOREACH(set, each) \
  for ((each) = {0, -1}; (each).rank < stand_in_count(set); ++(each).rank)
#define DPU_FOREACH(set, each) \
  for ((each) = {(set).rank, 0}; (each).dpu < stand_in_count(set); ++(each).dpu)

int stand_in_count(struct dpu_set_t set);
const char* dpu_error_to_string(dpu_error_t status);
dpu_error_t dpu_alloc(uint32_t dpus, const char* profile, struct dpu_set_t* set);
dpu_error_t dpu_free(struct dpu_set_t set);
dpu_error_t dpu_load_from_memory(struct dpu_set_t set, uint8_t* elf, size_t bytes, void* program);
dpu_error_t dpu_prepare_xfer(struct dpu_set_t set, void* buffer);
dpu_error_t dpu_push_xfer(struct dpu_set_t set, dpu_xfer_t way, const char* symbol, uint32_t offset,
                          size_t length, dpu_xfer_flags_t flags);
dpu_error_t dpu_launch(struct dpu_set_t set, dpu_launch_policy_t policy);
dpu_error_t dpu_status(struct dpu_set_t set, bool* done, bool* fault);
