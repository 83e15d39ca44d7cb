#include "codecs/image/png/inflater.h"

#include <algorithm>
#include <cstring>
#include <new>

namespace feedline::png {
namespace {

constexpr size_t kHistoryBytes = 32768;
constexpr size_t kHeaderBytes = 2;
constexpr size_t kChecksumBytes = 4;
// Starting a block costs about as much as ISA-L gains on this many compressed bytes.
constexpr size_t kSmallBlockBytes = 2048;
constexpr size_t kBlocksToJudgeBy = 8;

// RFC 1950: deflate, a window of at most 32 KB, and no preset dictionary.
bool has_zlib_header(Bytes stream) {
  return stream.size() > kHeaderBytes && (stream[0] & 0x8F) == 8 && (stream[1] & 0x20) == 0 &&
         (stream[0] << 8 | stream[1]) % 31 == 0;
}

}  // namespace

Inflater::Inflater(Bytes stream, size_t capacity, bool verifies, Arena& arena)
    : stream_(has_zlib_header(stream) ? stream.subspan(kHeaderBytes) : stream.first(0)),
      verifies_(verifies),
      state_(arena.array<inflate_state>(1)[0]),
      piece_(arena.array<uint8_t>(kHistoryBytes + capacity).data() + kHistoryBytes),
      runs_to_end_(!verifies) {
  isal_inflate_init(&state_);
  state_.next_in = const_cast<uint8_t*>(stream_.data());
  state_.avail_in = stream_.size();
  state_.next_out = piece_;
  if (!verifies) return;
  if (inflateInit2(&zlib_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  state_.block_state = ISAL_BLOCK_FINISH;  // So that the first block is started like the others.
}

Inflater::~Inflater() {
  if (verifies_) inflateEnd(&zlib_);
}

const uint8_t* Inflater::read(size_t count) {
  if (!fill(count) || state_.avail_out != 0) return nullptr;
  if (verifies_) checksum_ = isal_adler32(checksum_, piece_, count);
  return piece_;
}

bool Inflater::finish() {
  if (!fill(1) || state_.avail_out == 0) return false;
  const size_t end = divide_up<size_t>(bit_position(), 8);
  return end + kChecksumBytes <= stream_.size() && big_endian32(&stream_[end]) == checksum_;
}

// Inflates until the piece has `count` bytes or the stream ends. Returns false for damage.
bool Inflater::fill(size_t count) {
  if (verifies_) {
    history_ = std::min(history_ + (state_.next_out - piece_), kHistoryBytes);
    std::memmove(piece_ - history_, state_.next_out - history_, history_);
  }
  state_.next_out = piece_;
  state_.avail_out = count;
  while (state_.avail_out != 0) {
    if (state_.block_state == ISAL_BLOCK_FINISH) {
      if (runs_to_end_) break;
      if (!start_block()) return false;
    }
    const uint32_t room = state_.avail_out;
    if (!advance()) return false;
    if (state_.avail_out == room && state_.block_state != ISAL_BLOCK_FINISH) return false;
  }
  return true;
}

bool Inflater::advance() {
  if (!uses_zlib_) return isal_inflate(&state_) == ISAL_DECOMP_OK;
  zlib_.next_out = state_.next_out;
  zlib_.avail_out = state_.avail_out;
  const int status = inflate(&zlib_, Z_NO_FLUSH);
  state_.next_out = zlib_.next_out;
  state_.avail_out = zlib_.avail_out;
  state_.avail_in = zlib_.avail_in;
  if (status == Z_STREAM_END) state_.block_state = ISAL_BLOCK_FINISH;
  return status == Z_OK || status == Z_STREAM_END;
}

// ISA-L stops only at the end of a stream, so each block becomes a stream of its own: it is marked
// as the last one, and the output so far is its dictionary.
bool Inflater::start_block() {
  const size_t position = bit_position();
  if (position / 8 >= stream_.size()) return false;
  const int skipped = static_cast<int>(position % 8);
  const int first_bits = stream_[position / 8] >> skipped;
  const Bytes rest = stream_.subspan(position / 8 + 1);
  const size_t reach = std::min(history_ + (state_.next_out - piece_), kHistoryBytes);
  uint8_t* const dictionary = state_.next_out - reach;
  ++blocks_;
  uses_zlib_ = blocks_ > kBlocksToJudgeBy && position / 8 < blocks_ * kSmallBlockBytes;
  runs_to_end_ = uses_zlib_ || (first_bits & 1) != 0;

  isal_inflate_reset(&state_);
  inflateReset(&zlib_);
  inflatePrime(&zlib_, 8 - skipped, first_bits);
  zlib_.next_in = const_cast<uint8_t*>(rest.data());
  zlib_.avail_in = rest.size();
  if (uses_zlib_) return inflateSetDictionary(&zlib_, dictionary, reach) == Z_OK;

  zlib_.next_out = piece_;
  zlib_.avail_out = 0;
  // A header that lies within the first bits gives Z_BUF_ERROR, so `data_type` is asked instead.
  constexpr int kAfterHeader = 256;
  inflate(&zlib_, Z_TREES);
  if ((zlib_.data_type & kAfterHeader) == 0) return false;

  if (isal_inflate_set_dict(&state_, dictionary, reach) != COMP_OK) return false;
  state_.read_in = first_bits | 1;
  state_.read_in_length = 8 - skipped;
  state_.next_in = const_cast<uint8_t*>(rest.data());
  state_.avail_in = rest.size();
  return true;
}

size_t Inflater::bit_position() const {
  return (stream_.size() - state_.avail_in) * 8 - state_.read_in_length;
}

}  // namespace feedline::png
