#include <fmt/format.h>
#include <weft/device.h>

#include "bench/harness/harness.h"
#include "bench/harness/subject.h"

namespace weft::bench {
namespace {

/// A stencil must read and write each element once, so a copy's bandwidth is its ceiling.
void add_stencil(const std::string& pipeline, const Size& size, const Goal& goal, DType type = DType::f32,
                 Layout layout = Layout::planar) {
  const std::string name = fmt::format("{}/{}/{}{}", pipeline, format_size(size), to_string(type),
                                       layout == Layout::interleaved ? "/interleaved" : "");
  add_contest(name, [=] {
    const Subject subject(pipeline, size, {.target = Target("cuda"), .type = type}, layout);
    subject.check_against_reference();
    return Contest{subject.sampler(), {{"device copy", subject.plain_copy(), goal}}};
  });
}

void add_stencils() {
  add_stencil("blur", {8192, 8192}, speed_at_least(0.95));
  add_stencil("blur", {8191, 8000}, speed_at_least(0.9));
  add_stencil("box_chain", {8192, 8192}, speed_at_least(0.85));
  add_stencil("box_chain", {8191, 8000}, speed_at_least(0.7));
  for (const Layout layout : {Layout::planar, Layout::interleaved}) {
    add_stencil("blur", {6000, 4000, 3}, time_at_most(1.45), DType::u8, layout);
    add_stencil("box_chain", {6000, 4000, 3}, time_at_most(5.4), DType::u8, layout);
  }
}

std::string describe_gpu() {
  const GpuInfo& gpu = gpu_info();
  return fmt::format("{}, sm_{}, {} multiprocessors", gpu.name, gpu.compute_capability, gpu.multiprocessors);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;
  add_stencils();
  return run_benchmarks(argc, argv, describe_gpu);
}
