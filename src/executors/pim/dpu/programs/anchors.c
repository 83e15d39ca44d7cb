// Transforms boxes and matches them to anchors. Cases that are too close are left to the host.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/anchors.h"

#include "executors/pim/dpu/frame.h"
#include "executors/pim/dpu/multiply.h"

/// The rounding error of every length is less than this.
enum { SLACK = 2 };

/// An anchor's two highest overlap ratios, and the box with the highest.
typedef struct {
  int16_t best;
  int16_t second;
  int16_t box;
} Standing;

typedef struct FL_DMA_ALIGNED {
  FlAnchorBlock block;
  Standing standings[FL_BLOCK_ANCHORS];
  int16_t matches[FL_BLOCK_ANCHORS];
  FlShareRange ranges[FL_MAX_BOXES];
} Buffers;

static FlAnchorMatch match;
static __dma_aligned FlBox boxes[FL_MAX_BOXES];
static uint32_t areas[FL_MAX_BOXES];
static Buffers buffers[NR_TASKLETS];

/// Scales, shifts and clips an edge. The product has up to 44 bits, so it is computed in parts,
/// which together lose under 3 units in the last place.
FL_SELDOM int32_t move_edge(int32_t edge, const FlBoxAxis* axis) {
  const int32_t high = edge >> 10;
  const int32_t low = edge & 1023;
  const int32_t scale_high = axis->scale >> (FL_BOX_SCALE_BITS - 10);
  const int32_t scale_low = axis->scale & 1023;
  const int32_t moved = mul16(high, scale_high) +
                        ((mul16(high, scale_low) + mul16(low, scale_high)) >> 10) +
                        (mul16(low, scale_low) >> FL_BOX_SCALE_BITS) + axis->shift;
  const int32_t clipped = fl_min(fl_max(moved, axis->clip.begin), axis->clip.end);
  return (clipped + (1 << (FL_BOX_FINE_BITS - 1))) >> FL_BOX_FINE_BITS;
}

static FlSpan move_span(FlSpan span, const FlBoxAxis* axis) {
  const int32_t begin = move_edge(span.begin, axis);
  const int32_t end = move_edge(span.end, axis);
  return (FlSpan){fl_min(begin, end), fl_max(begin, end)};
}

FL_INLINE bool are_apart(FlSpan a, FlSpan b) {
  return a.end <= b.begin - SLACK || a.begin >= b.end + SLACK;
}

FL_INLINE int32_t common_length(FlSpan a, FlSpan b) {
  return fl_max(fl_min(a.end, b.end) - fl_max(a.begin, b.begin), 0);
}

FL_OUT_OF_LINE FlShareRange compare(Buffers* own, uint32_t number) {
  const FlBox box = boxes[number];
  const uint32_t area = areas[number];
  int32_t least = 0;
  int32_t most = 0;
  Standing* standing = own->standings;
  const FlAnchor* end = own->block.anchors + FL_BLOCK_ANCHORS;
  for (const FlAnchor* anchor = own->block.anchors; anchor != end; ++anchor, ++standing) {
    if (are_apart(anchor->box.x, box.x) || are_apart(anchor->box.y, box.y)) continue;
    const uint32_t both =
        (uint32_t)mul16(common_length(anchor->box.x, box.x), common_length(anchor->box.y, box.y));
    const uint32_t sum = anchor->area + area;
    const uint32_t room = leading_zeros(sum);
    const int32_t share = (int32_t)((both << room) / (sum << room >> FL_SHARE_BITS));
    least = fl_max(least, share - anchor->margin);
    most = fl_max(most, share + anchor->margin);
    if (share > standing->best) {
      *standing = (Standing){(int16_t)share, standing->best, (int16_t)number};
    } else if (share > standing->second) {
      standing->second = (int16_t)share;
    }
  }
  return (FlShareRange){(int16_t)least, (int16_t)most};
}

FL_INLINE int16_t decide(Standing standing, int32_t margin) {
  if (standing.best + margin < match.threshold) return FL_NO_BOX;
  const bool is_clear =
      standing.best - margin > match.threshold && standing.best - standing.second > 2 * margin;
  return (int16_t)(is_clear ? standing.box : FL_UNSURE);
}

static void match_block(Buffers* own) {
  const FlBox hull = own->block.hull;
#pragma GCC unroll 8
  for (uint32_t i = 0; i < FL_BLOCK_ANCHORS; ++i) {
    own->standings[i].best = 0;
    own->standings[i].second = 0;
  }
  for (uint32_t i = 0; i < match.boxes; ++i) {
    const bool misses = are_apart(hull.y, boxes[i].y) || are_apart(hull.x, boxes[i].x);
    own->ranges[i] = misses ? (FlShareRange){0, 0} : compare(own, i);
  }
#pragma GCC unroll 8
  for (uint32_t i = 0; i < FL_BLOCK_ANCHORS; ++i) {
    own->matches[i] = decide(own->standings[i], own->block.anchors[i].margin);
  }
}

static void run(void) {
  for (uint32_t i = me(); i < match.boxes; i += NR_TASKLETS) {
    FlBox* box = &boxes[i];
    fl_read(fl_parameters_place + sizeof match + i * sizeof *box, box, sizeof *box);
    *box = (FlBox){move_span(box->x, &match.x), move_span(box->y, &match.y)};
    areas[i] = (uint32_t)fl_length(box->x) * (uint32_t)fl_length(box->y);
  }
  fl_wait_for_all();

  Buffers* own = &buffers[me()];
  const uint32_t bytes = fl_row_pitch(sizeof own->matches + match.boxes * sizeof(FlShareRange));
  for (uint32_t i = me(); i < match.blocks; i += NR_TASKLETS) {
    fl_read(fl_job.input + i * sizeof own->block, &own->block, sizeof own->block);
    match_block(own);
    fl_write(own->matches, fl_job.output + i * bytes, bytes);
  }
}

int main(void) { return fl_run_jobs(&match, sizeof match, run); }
