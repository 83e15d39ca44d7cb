#include "executors/pim/simulator/image.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "executors/pim/simulator/chip.h"
#include "executors/pim/simulator/costs.h"

namespace feedline::pim {
namespace {

class ElfFile {
 public:
  ElfFile(std::string_view name, std::span<const uint8_t> bytes)
      : name_(name), bytes_(bytes), header_(array<Elf32_Ehdr>(0, 1)[0]) {
    if (std::memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0 ||
        header_.e_ident[EI_CLASS] != ELFCLASS32 || header_.e_machine != EM_RISCV) {
      fail_malformed();
    }
    sections_ = array<Elf32_Shdr>(header_.e_shoff, header_.e_shnum);
  }

  [[noreturn]] void fail_malformed() const {
    fail<DeviceError>("Pim: the program {} is not an ELF file for the simulator", name_);
  }

  uint32_t entry() const { return header_.e_entry; }
  const std::vector<Elf32_Shdr>& sections() const { return sections_; }

  template <typename T>
  std::vector<T> content(const Elf32_Shdr& section) const {
    return array<T>(section.sh_offset, section.sh_size / sizeof(T));
  }

  std::string text(size_t table, size_t offset) const {
    if (table >= sections_.size() || offset >= sections_[table].sh_size) fail_malformed();
    const auto letters = content<char>(sections_[table]);
    const auto first = letters.begin() + static_cast<int64_t>(offset);
    return {first, std::find(first, letters.end(), '\0')};
  }

  /// Returns a section's name, or an empty string if there is no section of that number.
  std::string section_name(size_t number) const {
    return number < sections_.size() ? text(header_.e_shstrndx, sections_[number].sh_name) : "";
  }

 private:
  template <typename T>
  std::vector<T> array(size_t offset, size_t count) const {
    if (offset + count * sizeof(T) > bytes_.size()) fail_malformed();
    std::vector<T> values(count);
    if (count != 0) std::memcpy(values.data(), bytes_.data() + offset, count * sizeof(T));
    return values;
  }

  std::string_view name_;
  std::span<const uint8_t> bytes_;
  Elf32_Ehdr header_;
  std::vector<Elf32_Shdr> sections_;
};

[[noreturn]] void fail_wram_overflow(const Image& image, uint64_t bytes) {
  fail<DeviceError>("Pim: the data and stacks of the program {} take {} bytes, and WRAM has {}",
                    image.name, bytes, kWramBytes);
}

void read_data(const ElfFile& file, const Elf32_Shdr& section, Image& image) {
  const auto end = static_cast<uint64_t>(mram_aligned(int64_t{section.sh_addr} + section.sh_size));
  if (end > kWramBytes) fail_wram_overflow(image, end);
  // RISC-V wants the stacks, which follow, at multiples of 16.
  image.data.resize(std::max<size_t>(image.data.size(), (end + 15) / 16 * 16));
  if (section.sh_type == SHT_NOBITS) return;
  std::ranges::copy(file.content<uint8_t>(section), image.data.begin() + section.sh_addr);
}

void read_symbols(const ElfFile& file, const Elf32_Shdr& table, Image& image) {
  for (const Elf32_Sym& entry : file.content<Elf32_Sym>(table)) {
    const Symbol symbol{file.text(table.sh_link, entry.st_name), entry.st_value, entry.st_size};
    const int type = ELF32_ST_TYPE(entry.st_info);
    if (symbol.name == "fl_stack_bytes") image.stack_bytes = symbol.address;
    if (type == STT_FUNC) image.functions.push_back(symbol);
    if (type == STT_OBJECT && file.section_name(entry.st_shndx) == ".dpu_host") {
      if (uint64_t{symbol.address} + symbol.bytes > kWramBytes) file.fail_malformed();
      image.host_variables.push_back(symbol);
    }
  }
}

void check_limits(const Image& image) {
  for (uint32_t number = 0; number < image.code.size(); ++number) {
    if (image.code[number].opcode != Opcode::kMultiplyHigh) continue;
    fail<DeviceError>(
        "Pim: {} needs the high half of a product, which a DPU cannot compute. Avoid 64-bit "
        "products, and write a division by a constant as x / opaque(3)",
        image.locate(number));
  }
  if (image.iram_instructions > iram_budget()) {
    fail<DeviceError>(
        "Pim: the program {} takes about {} instructions, and {} of IRAM's {} may be used",
        image.name, image.iram_instructions, iram_budget(), kIramInstructions);
  }
  const uint64_t wram = image.data.size() + uint64_t{image.stack_bytes} * kTasklets;
  if (wram > kWramBytes) fail_wram_overflow(image, wram);
  if (image.stack_bytes == 0 || image.stack_bytes % 16 != 0) {
    fail<DeviceError>("Pim: the program {} has stacks of {} bytes. Use a multiple of 16",
                      image.name, image.stack_bytes);
  }
  if (image.mutexes > kMutexes) {
    fail<DeviceError>("Pim: the program {} has {} mutexes and barriers, and a DPU has {}",
                      image.name, image.mutexes, kMutexes);
  }
}

}  // namespace

Image::Image(std::string_view name, std::span<const uint8_t> elf)
    : name(name), data(kFirstWramAddress) {
  const ElfFile file(name, elf);
  for (size_t number = 0; number < file.sections().size(); ++number) {
    const Elf32_Shdr& section = file.sections()[number];
    if (section.sh_type == SHT_SYMTAB) read_symbols(file, section, *this);
    if ((section.sh_flags & SHF_ALLOC) == 0) continue;
    if (section.sh_addr == kCodeBase) {
      code = decode(file.content<uint32_t>(section));
    } else {
      read_data(file, section, *this);
    }
    if (file.section_name(number) == ".atomic") mutexes = static_cast<int>(section.sh_size);
  }
  entry = (file.entry() - kCodeBase) / 4;
  if (entry >= code.size()) file.fail_malformed();
  for (const Symbol& function : functions) {
    const uint32_t first = (function.address - kCodeBase) / 4;
    if (first + function.bytes / 4 > code.size()) file.fail_malformed();
    find_multiply_chains(code, first, first + function.bytes / 4);
  }
  iram_instructions = cost::kRuntimeSize;
  for (const Instruction& instruction : code) iram_instructions += iram_size(instruction);
  check_limits(*this);
}

std::string Image::locate(uint32_t number) const {
  const uint32_t address = kCodeBase + 4 * number;
  const auto function = std::ranges::find_if(
      functions, [&](const Symbol& symbol) { return address - symbol.address < symbol.bytes; });
  return fmt::format("the program {} at {:#x} ({})", name, address,
                     function != functions.end() ? function->name : "no function");
}

uint32_t Image::heap_start() const { return stacks_start() + stack_bytes * kTasklets; }

int iram_budget() { return kIramInstructions * (100 - cost::kSparePercent) / 100; }

}  // namespace feedline::pim
