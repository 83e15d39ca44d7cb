#include "sources/records/example.h"

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "feedline/error.h"

namespace feedline::example {
namespace {

using Wire = protozero::pbf_wire_type;

[[noreturn]] void refuse() { throw DataError("the record is not an Example or a SequenceExample"); }

// Calls `visit(reader)` at each field, which it must take or skip.
template <typename Visit>
void for_each_field(std::string_view message, Visit visit) {
  try {
    for (protozero::pbf_reader reader(message.begin(), message.size()); reader.next();) {
      visit(reader);
    }
  } catch (const protozero::exception&) {
    refuse();
  }
}

std::string_view take_bytes(protozero::pbf_reader& reader) {
  if (reader.wire_type() != Wire::length_delimited) refuse();
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

// Calls `visit(number, bytes)` for the fields from 1 to `last`, which are strings or messages.
template <typename Visit>
void for_each_part(std::string_view message, uint32_t last, Visit visit) {
  for_each_field(message, [&](protozero::pbf_reader& reader) {
    const uint32_t number = reader.tag();
    if (number > last) return reader.skip();
    visit(number, take_bytes(reader));
  });
}

template <typename Visit>
void for_each_step(const Entry& entry, Visit visit) {
  if (!entry.is_sequence) return visit(entry.message);
  for_each_part(entry.message, 1, [&](uint32_t, std::string_view step) { visit(step); });
}

// Calls `visit(type, bytes)` for each string, and for each run of numbers as they are stored.
template <typename Visit>
void for_each_run(std::string_view feature, Visit visit) {
  for_each_part(feature, 3, [&](uint32_t number, std::string_view list) {
    const auto type = static_cast<Type>(number);
    if (type != Type::kBytes) visit(type, list.substr(0, 0));  // An empty list has a type too.
    const Wire single = type == Type::kFloat ? Wire::fixed32 : Wire::varint;
    for_each_field(list, [&](protozero::pbf_reader& reader) {
      if (reader.tag() != 1) return reader.skip();
      if (type == Type::kBytes || reader.wire_type() != single) {
        return visit(type, take_bytes(reader));
      }
      const char* start = reader.data().data();
      reader.skip();
      visit(type, std::string_view(start, reader.data().data()));
    });
  });
}

int64_t count_values(Type type, std::string_view run) {
  if (type == Type::kBytes) return 1;
  if (type == Type::kFloat) {
    if (run.size() % sizeof(float) != 0) refuse();
    return std::ssize(run) / static_cast<int64_t>(sizeof(float));
  }
  const auto ends_a_number = [](char byte) { return (byte & 0x80) == 0; };
  if (!run.empty() && !ends_a_number(run.back())) refuse();
  return std::ranges::count_if(run, ends_a_number);
}

}  // namespace

void for_each_entry(std::string_view record, const std::function<void(const Entry&)>& visit) {
  for_each_part(record, 2, [&](uint32_t section, std::string_view map) {
    for_each_part(map, 1, [&](uint32_t, std::string_view pair) {
      Entry entry{"", "", section == 2};
      for_each_part(pair, 2, [&](uint32_t number, std::string_view part) {
        (number == 1 ? entry.key : entry.message) = part;
      });
      visit(entry);
    });
  });
}

Contents inspect(const Entry& entry) {
  Contents contents;
  bool is_first = true;
  for_each_step(entry, [&](std::string_view step) {
    int64_t count = 0;
    for_each_run(step, [&](Type type, std::string_view run) {
      if (contents.type != Type::kNone && contents.type != type) refuse();
      contents.type = type;
      contents.last_string = run;
      count += count_values(type, run);
    });
    contents.count += count;
    contents.step_size = std::exchange(is_first, false) || count == contents.step_size ? count : -1;
  });
  return contents;
}

void copy_numbers(const Entry& entry, void* out) {
  char* next = static_cast<char*>(out);
  for_each_step(entry, [&](std::string_view step) {
    for_each_run(step, [&](Type type, std::string_view run) {
      if (type == Type::kFloat) {
        next = std::ranges::copy(run, next).out;
        return;
      }
      for (const char* at = run.begin(); at != run.end(); next += sizeof(uint64_t)) {
        const uint64_t value = protozero::decode_varint(&at, run.end());
        std::memcpy(next, &value, sizeof value);
      }
    });
  });
}

std::vector<std::string_view> strings_of(const Entry& entry) {
  std::vector<std::string_view> strings;
  for_each_step(entry, [&](std::string_view step) {
    for_each_run(step, [&](Type, std::string_view string) { strings.push_back(string); });
  });
  return strings;
}

}  // namespace feedline::example
