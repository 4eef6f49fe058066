#include <HalideRuntime.h>
#include <weft/progress.h>
#include <weft/timing.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <memory>

#include "runtime/cuda/graph.h"
#include "runtime/kernel/entry_call.h"
#include "runtime/kernel/kernel_state.h"

namespace weft {
namespace {

/// The target length of a sample, which makes the clock's overhead and a CUDA graph's launch negligible.
constexpr double sample_seconds = 5e-4;

double seconds_taken(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int repeats_for(double seconds, int most) {
  return static_cast<int>(std::clamp(sample_seconds / seconds, 1.0, 1.0 * most));
}

void threaded_copy(const Tensor& to, const Tensor& from) {
  struct Job {
    char* to;
    const char* from;
    std::size_t bytes;
    std::size_t parts;
  } job{to.data<char>(), from.data<char>(), from.bytes(), from.bytes() < (1 << 16) ? 1U : thread_count()};
  const auto copy_part = [](void* /*context*/, int part, std::uint8_t* closure) {
    const Job& job = *reinterpret_cast<Job*>(closure);
    const std::size_t begin = job.bytes * part / job.parts;
    std::memcpy(job.to + begin, job.from + begin, job.bytes * (part + 1) / job.parts - begin);
    return 0;
  };
  halide_do_par_for(nullptr, copy_part, 0, static_cast<int>(job.parts), reinterpret_cast<std::uint8_t*>(&job));
}

}  // namespace

Sampler host_sampler(std::function<void()> work) {
  return [work = std::move(work), repeats = 1]() mutable {
    const double seconds = seconds_taken([&] {
                             for (int i = 0; i < repeats; ++i) work();
                           }) /
                           repeats;
    repeats = repeats_for(seconds, 10000);
    return seconds;
  };
}

Sampler graph_sampler(const std::function<void(Stream)>& work) {
  const int repeats = repeats_for(cuda::GraphTimer(work, 1).seconds() / 4, 200);
  return [timer = std::make_shared<cuda::GraphTimer>(work, repeats)] { return timer->seconds(); };
}

Sampler kernel_sampler(const Kernel& kernel, const Tensors& arguments) {
  if (kernel.device() == Device::cpu) return host_sampler([=] { kernel.launch(arguments); });
  const Sampler replay = graph_sampler([&](Stream stream) { kernel.launch(arguments, stream); });
  return [replay, keep_alive = std::pair(kernel, arguments)] { return replay(); };
}

Sampler copy_sampler(std::size_t bytes, Device device) {
  const Tensor random = Tensor::random(DType::u64, {static_cast<std::int64_t>(bytes / 32 + 1), 2}, 1);
  const Tensor from = random.to(device);
  const Tensor to(from.type(), from.shape(), device);
  if (device == Device::cpu) {
    threaded_copy(to, from);
    return host_sampler([=] { threaded_copy(to, from); });
  }
  const Sampler replay =
      graph_sampler([&](Stream stream) { cuda::copy_by_kernel(to.data(), from.data(), from.bytes(), stream); });
  return [replay, keep_alive = std::pair(to, from)] { return replay(); };
}

Timing summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto quantile = [&](double q) {
    const double position = q * static_cast<double>(samples.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)], position - below);
  };
  return {quantile(0.5), (quantile(0.75) - quantile(0.25)) / quantile(0.5), static_cast<int>(samples.size())};
}

std::vector<Timing> time_interleaved(const std::vector<Sampler>& samplers, double seconds_each) {
  constexpr std::size_t wanted_samples = 5;
  constexpr double patience = 10;  // The multiple of its time that a slow sampler may use to get that many.
  std::vector<std::vector<double>> samples(samplers.size());
  std::vector<double> spent(samplers.size(), 0);
  for (bool any = true; any;) {
    any = false;
    for (std::size_t i = 0; i < samplers.size(); ++i) {
      if (spent[i] >= seconds_each * (samples[i].size() < wanted_samples ? patience : 1)) continue;
      Interruption::check();
      spent[i] += seconds_taken([&] { samples[i].push_back(samplers[i]()); });
      any = true;
    }
  }
  std::vector<Timing> timings;
  std::ranges::transform(samples, std::back_inserter(timings), summarise);
  return timings;
}

double time_run(const Kernel& kernel, const Tensors& arguments, const std::function<void()>& take_outputs) {
  constexpr double slow = 1;
  const double first = host_sampler([&] {
    kernel.launch(arguments);
    if (kernel.device() == Device::cuda) synchronize();
  })();
  take_outputs();
  // A GPU's driver also compiles on the first launch.
  const bool compiled_more = has_run_variant(kernel) || gpu_api_of(manifest_of(kernel).target) != GpuApi::none;
  if (first > slow && !compiled_more) return first;
  return time_interleaved({kernel_sampler(kernel, arguments)}, 0.03)[0].seconds;
}

double time_run(const Program& program, const Tensors& arguments, const std::function<void()>& take_outputs) {
  const auto launch = [&](Stream stream) { program.launch(arguments, stream); };
  const auto launch_and_wait = [&] {
    launch(nullptr);
    if (program.device() == Device::cuda) synchronize();
  };
  launch_and_wait();
  take_outputs();
  const bool replays = program.device() == Device::cuda && program.kernel_count() > 0;
  return time_interleaved({replays ? graph_sampler(launch) : host_sampler(launch_and_wait)}, 0.01)[0].seconds;
}

}  // namespace weft
