#include "scan_scripts.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <vector>

#include "codecs/image/jpeg/libjpeg.h"

namespace feedline::test {
namespace {

using Scans = std::deque<jpeg_scan_info>;

// Returns the scans that give one band, from its highest bits to its lowest.
Scans band_scans(Dice& dice, const std::vector<int>& components, int first, int last) {
  jpeg_scan_info scan{
      static_cast<int>(components.size()), {}, first, last, 0, dice.pick({0, 1, 2, 3})};
  std::ranges::copy(components, scan.component_index);
  Scans scans{scan};
  while (scan.Al > 0) {
    scan.Ah = scan.Al--;
    scans.push_back(scan);
  }
  return scans;
}

std::vector<jpeg_scan_info> random_script(Dice& dice, int components) {
  std::vector<jpeg_scan_info> script;
  std::vector<Scans> pending;
  std::array<std::vector<int>, 3> groups;
  const int last_group = dice.between(0, 2);
  for (int c = 0; c < components; ++c) groups[dice.between(0, last_group)].push_back(c);
  for (const std::vector<int>& group : groups) {
    if (group.empty()) continue;
    // A component's first DC scan must come before all its other scans.
    Scans& scans = pending.emplace_back(band_scans(dice, group, 0, 0));
    script.push_back(scans.front());
    scans.pop_front();
  }
  for (int c = 0; c < components; ++c) {
    for (int first = 1, bands = dice.between(1, 3); first < 64; --bands) {
      const int last = bands == 1 ? 63 : dice.between(first, 63);
      pending.push_back(band_scans(dice, {c}, first, last));
      first = last + 1;
    }
  }
  while (std::erase_if(pending, [](const Scans& scans) { return scans.empty(); }),
         !pending.empty()) {
    Scans& scans = pending[dice.between(0, static_cast<int>(pending.size()) - 1)];
    script.push_back(scans.front());
    scans.pop_front();
  }
  return script;
}

}  // namespace

// libjpeg's default handler ends the test if anything here fails.
Array with_random_scans(Dice& dice, const Array& file) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct in{};
  jpeg_compress_struct out{};
  in.err = out.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&in);
  jpeg_create_compress(&out);
  jpeg_mem_src(&in, file.data<uint8_t>(), file.byte_size());
  jpeg_read_header(&in, TRUE);
  jvirt_barray_ptr* coefficients = jpeg_read_coefficients(&in);

  uint8_t* bytes = nullptr;
  unsigned long size = 0;  // NOLINT(google-runtime-int): libjpeg's type
  jpeg_mem_dest(&out, &bytes, &size);
  jpeg_copy_critical_parameters(&in, &out);
  const std::vector<jpeg_scan_info> script = random_script(dice, in.num_components);
  out.scan_info = script.data();
  out.num_scans = static_cast<int>(script.size());
  out.restart_interval = dice.pick({0, 0, 0, 1, 3, 50});
  out.restart_in_rows = dice.pick({0, 0, 0, 1});  // This gives each scan its own interval.
  jpeg_write_coefficients(&out, coefficients);
  jpeg_finish_compress(&out);
  jpeg_destroy_compress(&out);
  jpeg_destroy_decompress(&in);
  Array result = Array::from_bytes({reinterpret_cast<const char*>(bytes), size});
  std::free(bytes);
  return result;
}

}  // namespace feedline::test
