#include "tests/support/kernels/shipped.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/catalog.h>
#include <weft/error.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

#include "dsl/kernel/tensor_core/settings.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"

namespace weft::test {
namespace {

struct Extents {
  std::int64_t width;
  std::int64_t height;
  std::int64_t depth;       ///< A product's K.
  std::int64_t planes = 0;  ///< Channels or batches. With 0 there is no such axis.
};

Tensors seeded_inputs(const Variant& variant, const Extents& size) {
  const std::string& pipeline = variant.algorithm.name();
  const auto random = [&](Shape shape, std::uint64_t seed) {
    std::erase(shape, 0);
    return Tensor::random(variant.selection.type, shape, seed);
  };
  const int channels = variant.selection.interleaved_channels;
  if (!is_product(pipeline))
    return {{"input", random({size.height, size.width, channels > 0 ? channels : size.planes}, 1)}};
  const bool batched_b = variant.selection.batched_b;
  const std::int64_t batches = batched_b ? std::max<std::int64_t>(size.planes, 1) : size.planes;
  Tensors inputs = {{"a", random({batches, size.height, size.depth}, 2)},
                    {"b", random({batched_b ? batches : 0, size.depth, size.width}, 3)}};
  if (pipeline == "gemm_bias_gelu") inputs["bias"] = random({size.width}, 4);
  return inputs;
}

/// Far enough apart that most outputs stay finite, but for one pair of infinities that meet.
Tensors with_special_values(Tensors inputs) {
  const Tensor& first = inputs.begin()->second;
  const Tensor flat = first.reshape({first.size()});
  const std::int64_t row = first.shape().back();
  flat.set({0}, NAN);
  flat.set({first.size() / 3}, INFINITY);
  flat.set({first.size() - 1}, -INFINITY);
  flat.set({row * 20 + 1}, INFINITY);
  flat.set({row * 20 + 2}, -INFINITY);
  return inputs;
}

std::vector<Variant> variants_of(const Selection& selection) {
  std::vector<Variant> variants;
  for (const std::string& pipeline : generator_names()) {
    if (!pipeline.starts_with(selection.prefix) || shipped_schedules(pipeline).empty()) continue;
    const Algorithm algorithm(pipeline, {.target = selection.target,
                                         .ranks = {{"b", selection.batched_b ? 3 : 2}},
                                         .type = selection.type,
                                         .params = selection.params});
    const ScheduleContext context = schedule_context(algorithm, selection.target, {}, selection.interleaved_channels);
    for (const auto& [name, file] : applicable_schedules(pipeline, context)) {
      const Schedule schedule = file.evaluate(context);
      if (std::ranges::any_of(schedule.directives, tensor_core::starts_kernel) != selection.tensor_cores) continue;
      variants.push_back({name, selection, algorithm, schedule});
      if (selection.defaults_only) break;
    }
  }
  return variants;
}

}  // namespace

void for_each_variant(const Selection& selection, const std::function<void(const Variant&)>& check) {
  for_each_variant_of({selection}, check);
}

void for_each_variant_of(const std::vector<Selection>& selections, const std::function<void(const Variant&)>& check) {
  std::vector<Variant> variants;
  for (const Selection& selection : selections) {
    const std::vector<Variant> chosen = variants_of(selection);
    REQUIRE(!chosen.empty());
    variants.insert(variants.end(), chosen.begin(), chosen.end());
  }
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < variants.size(); i = next++) {
      const Selection& selection = variants[i].selection;
      const std::string variant = fmt::format("{}/{} in {} for {}", variants[i].algorithm.name(), variants[i].name,
                                              to_string(selection.type), selection.target.halide());
      CAPTURE(variant);
      try {
        check(variants[i]);
      } catch (const Error& error) {
        FAIL_CHECK(std::string(error.what()));
      }
    }
  };
  std::vector<std::jthread> others;
  if (selections[0].target.api() == Target::Api::cuda) {
    while (others.size() + 1 < std::thread::hardware_concurrency()) others.emplace_back(work);
  }
  work();
}

void check_compiles_for_the_device(const Variant& variant) {
  CHECK(compile(variant.algorithm, variant.schedule, variant.selection.target).device() == Device::cuda);
}

void check_variant(const Variant& variant) {
  const std::string& pipeline = variant.algorithm.name();
  const Target& target = variant.selection.target;
  const Kernel kernel = compile(variant.algorithm, variant.schedule, target);
  if (target.api() == Target::Api::cuda) CHECK(kernel.device() == Device::cuda);
  if (is_stage(pipeline)) return check_stage(variant, kernel);
  const bool exact = target.api() == Target::Api::cpu && (pipeline == "blur" || pipeline == "box_chain") &&
                     std::ranges::count(variant.schedule.directives, "fast_math", &Directive::name) == 0;
  const auto check = [&](const Tensors& inputs) {
    const std::string size = describe(inputs.begin()->second);
    CAPTURE(size);
    check_run(kernel, inputs, reference_outputs(pipeline, inputs), exact ? 0 : inexact);
  };

  // Odd extents reach the tails, and round ones any case that is specialized for alignment.
  const bool product = is_product(pipeline);
  const Extents large = product ? Extents{275, 263, 523} : Extents{1091, 277, 0};
  check(seeded_inputs(variant, large));
  check(seeded_inputs(variant, product ? Extents{384, 384, 64, 2} : Extents{1152, 320, 0, 2}));
  CHECK_MESSAGE(!has_run_guarded(kernel),
                "the large sizes are below this schedule's tiles, so they miss its fast code");
  if (is_float(variant.selection.type)) check(with_special_values(seeded_inputs(variant, large)));
  for (const Extents& size : {Extents{1, 1, 1}, {5, 3, 2}, {31, 7, 13}, {31, 7, 5, 3}, {1, 9, 1, 5}, {131, 2, 67}}) {
    check(seeded_inputs(variant, size));
  }
}

}  // namespace weft::test
