#pragma once

#include <HalideRuntime.h>
#include <weft/device.h>

#include <cstdint>

namespace weft::bench {

/// Calls `work(begin, end)` on one band of rows for each thread of the pool that Weft's kernels use.
template <class Work>
void for_each_band(int rows, const Work& work) {
  auto run_band = [&, bands = thread_count()](int band) { work(rows * band / bands, rows * (band + 1) / bands); };
  const auto task = [](void* /*context*/, int band, std::uint8_t* closure) {
    (*reinterpret_cast<decltype(run_band)*>(closure))(band);
    return 0;
  };
  halide_do_par_for(nullptr, task, 0, thread_count(), reinterpret_cast<std::uint8_t*>(&run_band));
}

}  // namespace weft::bench
