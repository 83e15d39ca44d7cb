// Like the SDK's, these move words where alignment allows, and are not unrolled.

#include <stdint.h>
#include <string.h>

typedef uint32_t __attribute__((may_alias)) Word;

void* memcpy(void* to, const void* from, size_t bytes) {
  uint8_t* out = to;
  const uint8_t* in = from;
  const uint8_t* end = out + bytes;
  if ((((uintptr_t)out ^ (uintptr_t)in) & 3) == 0) {
    while (out != end && ((uintptr_t)out & 3) != 0) *out++ = *in++;
    for (; end - out >= 4; out += 4, in += 4) *(Word*)out = *(const Word*)in;
  }
  while (out != end) *out++ = *in++;
  return to;
}

void* memmove(void* to, const void* from, size_t bytes) {
  if ((uintptr_t)to - (uintptr_t)from >= bytes) return memcpy(to, from, bytes);
  while (bytes-- != 0) ((uint8_t*)to)[bytes] = ((const uint8_t*)from)[bytes];
  return to;
}

void* memset(void* to, int value, size_t bytes) {
  uint8_t* out = to;
  const uint8_t* end = out + bytes;
  uint32_t word = (uint8_t)value;
  word |= word << 8;
  word |= word << 16;
  while (out != end && ((uintptr_t)out & 3) != 0) *out++ = (uint8_t)value;
  for (; end - out >= 4; out += 4) *(Word*)out = word;
  while (out != end) *out++ = (uint8_t)value;
  return to;
}
