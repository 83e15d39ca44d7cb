#include <attributes.h>

#include "executors/pim/dpu/job.h"

__host volatile FlLaunch launch;

int main(void) {
  while (launch.job_count != 0) {
  }
  return 0;
}
