#pragma once

#include "executors/pim/dpu/parameters/base.h"

// The input is an array of FlAnchorBlock. For each block, the output has an int16_t for each anchor
// (its box, FL_NO_BOX or FL_UNSURE), and then an FlShareRange for each box, padded to 8 bytes.
//
// A `share` is an overlap ratio: the intersection over the sum of the two areas. It rises with the
// intersection over the union, and its error is easier to bound.

#define FL_BLOCK_ANCHORS 32
#define FL_MAX_BOXES 256
#define FL_SHARE_BITS 14
/// Before they are transformed, boxes have this many more bits than anchors.
#define FL_BOX_FINE_BITS 4
#define FL_BOX_SCALE_BITS 20
#define FL_NO_BOX (-1)
#define FL_UNSURE (-2)

typedef struct {
  FlSpan x;
  FlSpan y;
} FlBox;

typedef struct {
  FlBox box;  ///< Its sides fit 15 bits.
  uint32_t area;
  /// The error of every overlap ratio that is computed for this anchor is less than this.
  int32_t margin;
} FlAnchor;

typedef struct FL_DMA_ALIGNED {
  FlBox hull;
  FlAnchor anchors[FL_BLOCK_ANCHORS];
} FlAnchorBlock;

/// Bounds on a box's highest overlap ratio in a block. Both are 0 if it surely meets no anchor
/// there.
typedef struct {
  int16_t least;
  int16_t most;
} FlShareRange;

typedef struct {
  int32_t scale;
  int32_t shift;
  FlSpan clip;
} FlBoxAxis;

/// The parameters of anchors.c. `boxes` FlBox values follow them.
typedef struct FL_DMA_ALIGNED {
  FlBoxAxis x;
  FlBoxAxis y;
  uint32_t blocks;
  uint32_t boxes;
  int32_t threshold;  ///< The threshold, converted to an overlap ratio.
} FlAnchorMatch;
