#pragma once

#include "executors/pim/dpu/parameters/windows.h"

/// How far a filter may reach to either side.
#define FL_MAX_REACH 64

/// The parameters of blur.c. The weights follow them as int16_t: `down` vertical ones, and then
/// `across` horizontal ones.
typedef struct FL_DMA_ALIGNED {
  FlWindows windows;
  int32_t down;
  int32_t across;
} FlBlur;

typedef struct FL_DMA_ALIGNED {
  FlWindows windows;
  int32_t height;
  int32_t width;
  uint32_t largest;
} FlMorphology;

typedef struct FL_DMA_ALIGNED {
  FlWindows windows;
  int32_t factor;
} FlSharpen;
