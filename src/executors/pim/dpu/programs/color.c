// Makes RGB gray, or changes its saturation or its hue.
// FL_STACK_BYTES 512

#include "executors/pim/dpu/parameters/color.h"

#include "executors/pim/dpu/pixels.h"

/// A tasklet's three rows lie this far apart, so that one pointer reaches a whole pixel.
enum { CHUNK = 512, RED = 0, GREEN = CHUNK, BLUE = 2 * CHUNK };

static FlColor color;
static FlBlendTable table;
/// The hue shift for each chroma, in units in which the full circle is 6 times that chroma.
static int16_t turns[256];
static __dma_aligned uint8_t buffers[NR_TASKLETS][3 * CHUNK];

FL_INLINE void make_gray(uint8_t* pixel) {
  pixel[0] = (uint8_t)fl_luma(pixel[RED], pixel[GREEN], pixel[BLUE]);
}

FL_INLINE void saturate(uint8_t* pixel) {
  const int32_t red = pixel[RED];
  const int32_t green = pixel[GREEN];
  const int32_t blue = pixel[BLUE];
  const int32_t gray = fl_luma(red, green, blue);
  pixel[RED] = fl_blend(&table, gray, red);
  pixel[GREEN] = fl_blend(&table, gray, green);
  pixel[BLUE] = fl_blend(&table, gray, blue);
}

/// Sets a pixel to the hue that is `angle` past the primary `from`, on the way to the primary `to`.
FL_INLINE void set_hue(uint8_t* from, uint8_t* to, uint8_t* third, int32_t angle, int32_t low,
                       int32_t chroma) {
  *third = (uint8_t)low;
  *from = (uint8_t)(angle < chroma ? low + chroma : low + 2 * chroma - angle);
  *to = (uint8_t)(angle < chroma ? low + angle : low + chroma);
}

FL_INLINE void turn_hue(uint8_t* pixel) {
  const int32_t red = pixel[RED];
  const int32_t green = pixel[GREEN];
  const int32_t blue = pixel[BLUE];
  const int32_t top = fl_max(red, fl_max(green, blue));
  const int32_t low = fl_min(red, fl_min(green, blue));
  const int32_t chroma = top - low;
  const int32_t third = 2 * chroma;
  int32_t angle = turns[chroma];
  if (top == red) {
    angle += green - blue;
  } else if (top == green) {
    angle += third + blue - red;
  } else {
    angle += 2 * third + red - green;
  }
  if (angle < 0) {
    angle += 3 * third;
  } else if (angle >= 3 * third) {
    angle -= 3 * third;
  }
  if (angle < third) {
    set_hue(pixel + RED, pixel + GREEN, pixel + BLUE, angle, low, chroma);
  } else if (angle < 2 * third) {
    set_hue(pixel + GREEN, pixel + BLUE, pixel + RED, angle - third, low, chroma);
  } else {
    set_hue(pixel + BLUE, pixel + RED, pixel + GREEN, angle - 2 * third, low, chroma);
  }
}

/// Calls `change` for each pixel. It rounds `count` up to a multiple of 4.
FL_INLINE void for_pixels(uint8_t* pixel, int32_t count, void (*change)(uint8_t*)) {
  for (const uint8_t* end = pixel + count; pixel < end; pixel += 4) {
#pragma GCC unroll 4
    for (int32_t i = 0; i < 4; ++i) change(pixel + i);
  }
}

FL_OUT_OF_LINE void change_row(uint8_t* pixels, int32_t count) {
  if (color.change == FL_COLOR_GRAY) {
    for_pixels(pixels, count, make_gray);
  } else if (color.change == FL_COLOR_SATURATION) {
    for_pixels(pixels, count, saturate);
  } else {
    for_pixels(pixels, count, turn_hue);
  }
}

static void make(const FlPiece* piece) {
  const uint32_t plane_bytes = fl_length(color.windows.y.in) * piece->pitch;
  const int32_t count = fl_length(piece->x);
  uint8_t* pixels = buffers[me()];
  uint32_t place = fl_place_of(piece, piece->y, piece->x.begin);
  for (int32_t c = 0; c < 3; ++c, place += plane_bytes) fl_read(place, pixels + c * CHUNK, count);
  change_row(pixels, count);
  const bool is_gray = color.change == FL_COLOR_GRAY;
  place = piece->to;
  for (int32_t c = 0; c < (is_gray ? color.amount : 3); ++c, place += plane_bytes) {
    fl_write(is_gray ? pixels : pixels + c * CHUNK, place, count);
  }
}

static void run(void) {
  if (color.change == FL_COLOR_SATURATION) fl_fill_blend_table(&table, color.amount);
  if (color.change == FL_COLOR_HUE) {
    for (int32_t chroma = (int32_t)me(); chroma < 256; chroma += NR_TASKLETS) {
      const int32_t turn = fl_times_fraction(6 * chroma, color.amount);
      turns[chroma] = (int16_t)(turn < 0 ? turn + 6 * chroma : turn);
    }
  }
  fl_wait_for_all();
  fl_for_pieces(&color.windows, 1, CHUNK, make);
}

int main(void) { return fl_run_jobs(&color, sizeof color, run); }
