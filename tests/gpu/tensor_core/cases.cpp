#include "tests/gpu/tensor_core/cases.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/error.h>

#include <atomic>
#include <mutex>
#include <ranges>
#include <thread>

#include "dsl/kernel/compile/reference.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"

namespace weft::test {
namespace {

Algorithm generate(const std::string& generator, GeneratorOptions options) {
  static std::mutex generating;
  const std::lock_guard lock(generating);
  options.target = Target("cuda");
  return Algorithm(generator, options);
}

void check_case(const Case& each) {
  const Algorithm algorithm =
      generate(each.generator, {.types = each.types, .ranks = each.ranks, .type = each.type, .params = each.params});
  const Kernel kernel = compile(algorithm, ScheduleFile::parse(each.schedule), Target("cuda"));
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

Tensor integers(const Shape& shape, const std::function<std::int64_t(std::int64_t)>& at) {
  const Tensor tensor(DType::i32, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.data<std::int32_t>()[i] = static_cast<std::int32_t>(at(i));
  return tensor;
}

Tensors gemm_inputs(const Extents& size, DType type) {
  return random_tensors(type, {{"a", {size.m, size.k}}, {"b", {size.k, size.n}}});
}

Kernel cuda_kernel(const std::string& generator, GeneratorOptions options, const std::string& schedule) {
  return compile(generate(generator, std::move(options)), ScheduleFile::parse(schedule), Target("cuda"));
}

void run_jobs(const std::vector<Job>& jobs) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < jobs.size(); i = next++) {
      INFO(jobs[i].what);
      try {
        jobs[i].check();
      } catch (const Error& error) {
        FAIL_CHECK(std::string(error.what()));
      }
    }
  };
  std::vector<std::jthread> others;
  while (!is_emulated() && others.size() + 1 < std::thread::hardware_concurrency()) others.emplace_back(work);
  work();
}

void check_cases(const std::vector<Case>& cases) {
  std::vector<Job> jobs;
  jobs.reserve(cases.size());
  for (const Case& each : cases) {
    jobs.push_back({fmt::format("{} in {} with {}: {}", each.generator, to_string(each.type),
                                fmt::join(each.params | std::views::values, " "), each.schedule),
                    [&] { check_case(each); }});
  }
  run_jobs(jobs);
}

bool is_emulated() { return gpu_info().name.find("emulated") != std::string::npos; }

}  // namespace weft::test
