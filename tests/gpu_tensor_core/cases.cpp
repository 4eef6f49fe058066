#include "tests/gpu_tensor_core/cases.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>

#include <atomic>
#include <mutex>
#include <ranges>
#include <thread>

#include "dsl/compile/reference.h"
#include "runtime/kernel_state.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"

namespace weft::test {
namespace {

void check_case(const Case& each) {
  const Target target("cuda");
  static std::mutex generating;
  std::unique_lock lock(generating);
  const Algorithm algorithm(each.generator,
                            {.target = target, .ranks = each.ranks, .type = each.type, .params = each.params});
  lock.unlock();
  const Kernel kernel = compile(algorithm, ScheduleFile::parse(each.schedule), target);
  CHECK(kernel.device() == Device::cuda);
  for (const Extents& extents : each.sizes) {
    const std::string size = fmt::format("{}x{}x{}", extents.m, extents.n, extents.k);
    CAPTURE(size);
    const Tensors inputs = each.inputs(extents, each.type);
    Tensors on_host;
    for (const auto& [name, tensor] : inputs) on_host[name] = tensor.to(Device::cpu);
    const Tensors expected = is_product(each.generator) ? reference_outputs(each.generator, on_host)
                                                        : compile_reference(algorithm).run(on_host);
    check_run(kernel, inputs, expected, manifest_of(kernel).epsilon);
  }
  if (each.stays_fast) CHECK(!has_run_guarded(kernel));
}

}  // namespace

Tensors random_tensors(DType type, const std::map<std::string, Shape>& shapes) {
  Tensors tensors;
  for (const auto& [name, shape] : shapes) tensors.emplace(name, Tensor::random(type, shape, tensors.size() + 1));
  return tensors;
}

Tensors gemm_inputs(const Extents& size, DType type) {
  return random_tensors(type, {{"a", {size.m, size.k}}, {"b", {size.k, size.n}}});
}

void check_cases(const std::vector<Case>& cases) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < cases.size(); i = next++) {
      const std::string what = fmt::format("{} in {} with {}: {}", cases[i].generator, to_string(cases[i].type),
                                           fmt::join(cases[i].params | std::views::values, " "), cases[i].schedule);
      CAPTURE(what);
      try {
        check_case(cases[i]);
      } catch (const Error& error) {
        FAIL_CHECK(std::string(error.what()));
      }
    }
  };
  std::vector<std::jthread> others;
  while (!is_emulated() && others.size() + 1 < std::thread::hardware_concurrency()) others.emplace_back(work);
  work();
}

bool is_emulated() { return gpu_info().name.find("emulated") != std::string::npos; }

}  // namespace weft::test
