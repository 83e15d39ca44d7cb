#include <defs.h>
#include <mram.h>
#include <string.h>

#include "arithmetic.h"
#include "executors/pim/dpu/job.h"
#include "executors/pim/dpu/multiply.h"

typedef struct {
  FlJob places;
  uint32_t pairs;
  uint32_t unused;
} Job;

__host FlLaunch launch;

/// A checksum of 32 bytes, after moves and fills at places that depend on `a` and `b`.
static uint32_t move_bytes(uint32_t a, uint32_t b) {
  __dma_aligned uint8_t bytes[32];
  for (uint32_t i = 0; i < 32; ++i) bytes[i] = (uint8_t)(i + 1);
  memcpy(bytes + (a & 3), bytes + 16 + (b & 3), (a >> 2) & 11);
  memmove(bytes + (b & 7), bytes + (a & 7), (b >> 3) & 15);
  memset(bytes + 12 + (b & 3), (int)(a >> 8), (a >> 4) & 15);
  uint32_t sum = 0;
  for (uint32_t i = 0; i < 32; ++i) sum = sum * 31 + bytes[i];
  return sum;
}

static void use_helpers(uint32_t a, uint32_t b, uint32_t* out) {
  *out++ = mul8_uu(a, b);
  *out++ = mul8_u_hu(a, b);
  *out++ = mul8_hu_u(a, b);
  *out++ = mul8_hu_hu(a, b);
  *out++ = mul8_su(a, b);
  *out++ = mul8_s_hu(a, b);
  *out++ = mul8_hs_u(a, b);
  *out++ = mul8_hs_hu(a, b);
  *out++ = mul8_ss(a, b);
  *out++ = mul8_s_hs(a, b);
  *out++ = mul8_hs_s(a, b);
  *out++ = mul8_hs_hs(a, b);
  *out++ = mul16((int32_t)a, (int32_t)b);
  *out++ = leading_zeros(a);
  *out++ = a / opaque(3);
  *out = move_bytes(a, b);
}

int main(void) {
  __mram_ptr uint8_t* heap = DPU_MRAM_HEAP_POINTER;
  __dma_aligned Job job;
  mram_read(heap + launch.first_job, &job, sizeof job);
  for (uint32_t pair = me(); pair < job.pairs; pair += NR_TASKLETS) {
    __dma_aligned uint32_t in[2];
    __dma_aligned uint32_t out[kResults];
    mram_read(heap + job.places.input + pair * sizeof in, in, sizeof in);
    plain_arithmetic(in[0], in[1], out);
    use_helpers(in[0], in[1], out + kPlainResults);
    mram_write(out, heap + job.places.output + pair * sizeof out, sizeof out);
  }
  return 0;
}
