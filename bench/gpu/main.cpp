#include <fmt/format.h>
#include <weft/device.h>

#include "bench/harness/harness.h"
#include "bench/harness/subject.h"

namespace weft::bench {
namespace {

/// A stencil must read and write each element once, so a copy's bandwidth is its ceiling.
void add_stencil(const std::string& pipeline, double share_of_copy) {
  add_contest(pipeline + "/8192x8192", [=] {
    const Subject subject(pipeline, {8192, 8192}, {.target = Target("cuda")});
    subject.check_against_reference();
    return Contest{subject.sampler(), {{"device copy", subject.plain_copy(), speed_at_least(share_of_copy)}}};
  });
}

std::string describe_gpu() {
  const GpuInfo& gpu = gpu_info();
  return fmt::format("{}, sm_{}, {} multiprocessors", gpu.name, gpu.compute_capability, gpu.multiprocessors);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;
  add_stencil("blur", 0.95);
  add_stencil("box_chain", 0.45);
  return run_benchmarks(argc, argv, describe_gpu);
}
