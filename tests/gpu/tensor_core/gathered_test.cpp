// Operands that no strides describe: windows, rows and matrices that data choose, and pages.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>

#include "runtime/kernel/kernel_state.h"
#include "tests/gpu/tensor_core/cases.h"
#include "tests/support/kernels/convolution.h"

namespace weft::test {
namespace {

const std::string on_wgmma = "tensor_core(64, 32, 32, Wgmma).pipeline(3)",
                  on_mma_sync = "tensor_core(32, 32, 32, MmaSync)";

/// All the calls must have the first one's parameters.
Job convolution_job(const std::string& directives, const std::vector<Convolution>& calls, bool stays_fast,
                    DType type = DType::f16) {
  return {directives, [=] {
            const Kernel kernel =
                cuda_kernel("conv2d", {.type = type, .params = calls[0].params()}, "product." + directives + ";");
            for (const Convolution& call : calls) call.check(kernel, type);
            CHECK(has_run_guarded(kernel) != stays_fast);
          }};
}

/// m counts the pixels along x, n the filters and k the channels.
Case windows_case(const std::string& form, int rank, const std::string& directives, std::vector<Extents> sizes,
                  bool stays_fast) {
  const auto inputs = [=](const Extents& size, DType type) {
    const auto laid = [&](std::int64_t outer, Shape place, std::int64_t channels) {
      place.erase(place.begin(), place.end() - rank);
      place.insert(form == "planar" ? place.begin() : place.end(), channels);
      place.insert(place.begin(), outer);
      return place;
    };
    Shape filter = laid(size.n, {2, 2, 3}, size.k);
    if (form == "outputs_first") std::rotate(filter.begin(), filter.begin() + 1, filter.end());
    Tensors all = random_tensors(type, {{"input", laid(2, {3, 4, size.m}, size.k)},
                                        {"filter", filter},
                                        {"residual", laid(2, {3, 4, size.m}, size.n)}});
    all["gain"] = Tensor::random(DType::f32, {2, size.n}, 7);
    return all;
  };
  return {.generator = "windows",
          .schedule = "product." + directives + ";",
          .inputs = inputs,
          .sizes = std::move(sizes),
          .params = {{"form", form}},
          .ranks = {{"input", rank + 2}, {"filter", rank + 2}, {"residual", rank + 2}},
          .stays_fast = stays_fast};
}

Case experts_case(const std::string& form, const std::string& directives, const std::vector<Extents>& sizes,
                  bool stays_fast) {
  const auto inputs = [](const Extents& size, DType type) {
    Tensors all =
        random_tensors(type, {{"a", {13, size.k}}, {"gate", {5, size.k, size.n}}, {"up", {5, size.k, size.n}}});
    std::mt19937 random(1);
    // Some indices lie outside, where the algorithm clamps them.
    all["token"] = integers({size.m}, [&](std::int64_t) { return static_cast<std::int64_t>(random() % 16) - 2; });
    all["expert"] = integers({(size.m + 23) / 24}, [&](std::int64_t) { return random() % 6; });
    return all;
  };
  return {"experts", "product." + directives + ";", inputs, sizes, DType::bf16, {{"form", form}}, {}, stays_fast};
}

/// m counts queries, n a head's elements and k keys.
Case sequences_case(const std::string& form, const std::string& directives, const std::vector<Extents>& sizes,
                    bool stays_fast) {
  const auto inputs = [=](const Extents& size, DType type) {
    const bool is_paged = form == "paged";
    const Shape cache = is_paged ? Shape{9, 2, 16, size.n} : Shape{2, 2, size.k, size.n};
    Tensors all = random_tensors(type, {{"q", {2, 4, size.m, size.n}}, {"k", cache}, {"v", cache}});
    std::mt19937 random(2);
    all["table"] = integers({2, (size.k + 15) / 16}, [&](std::int64_t) { return random() % 9; });
    std::int64_t start = 0;
    all["marks"] = is_paged
                       ? integers({2}, [&](std::int64_t batch) { return size.k / (1 + 2 * batch); })
                       : integers({size.k}, [&](std::int64_t i) { return start = random() % 70 == 0 ? i : start; });
    return all;
  };
  return {"sequences", "weighted." + directives + ";", inputs, sizes, DType::f16, {{"form", form}}, {}, stays_fast};
}

TEST_SUITE("gathered") {
  TEST_CASE("conv2d with strides, borders, dilation and groups") {
    run_jobs({convolution_job(
                  on_wgmma,
                  {{{2, 9, 7, 24}, {40, 3, 2, 24}, 2, 1, 1, true}, {{1, 1, 1, 8}, {8, 3, 3, 8}, 2, 1, 1, true}}, true),
              convolution_job(on_mma_sync, {{{2, 7, 8, 48}, {72, 2, 3, 16}, 1, 2, 2}}, true, DType::bf16)});
  }

  TEST_CASE("conv2d with channels that fill no 16 bytes") {
    run_jobs({convolution_job(on_wgmma, {{{2, 12, 11, 3}, {16, 5, 5, 3}, 2, 2}, {{1, 5, 6, 8}, {5, 3, 3, 8}, 2, 2}},
                              false)});
  }

  TEST_CASE("rows and matrices that data choose") {
    check_cases({experts_case("blocks", on_wgmma, {{72, 40, 104}}, true),
                 experts_case("rows", on_mma_sync, {{83, 40, 40}, {20, 8, 8}}, true)});
  }

  TEST_CASE("keys in pages, and masks that are read from data") {
    check_cases({sequences_case("paged", "flash_attention(16, 32, MmaSync).warps(2, FullCol)", {{3, 24, 150}}, true),
                 sequences_case("starts", "flash_attention(64, 32, Wgmma)", {{200, 16, 200}}, true)});
  }
}

TEST_SUITE("full") {
  TEST_CASE("convolutions in each spelling") {
    const std::vector<Extents> aligned = {{9, 24, 16}}, any = {{9, 24, 16}, {5, 7, 3}};
    check_cases(
        {windows_case("zeros", 1, on_wgmma, aligned, true), windows_case("zeros", 3, on_mma_sync, any, false),
         windows_case("edge", 2, on_wgmma, aligned, true), windows_case("mirror", 2, on_mma_sync, aligned, true),
         windows_case("outputs_first", 2, on_wgmma, aligned, true), windows_case("flat", 2, on_wgmma, aligned, true),
         windows_case("upsampled", 2, on_wgmma, aligned, true), windows_case("planar", 2, on_mma_sync, any, false)});
  }

  TEST_CASE("a convolution of parts of larger tensors") {
    Case each = windows_case("edge", 2, on_wgmma, {{9, 24, 16}}, false);
    each.inputs = [whole = each.inputs](const Extents& size, DType type) {
      Tensors inputs = whole({size.m + 2, size.n, size.k}, type);
      for (const char* name : {"input", "residual"}) inputs[name] = inputs[name].to(Device::cuda).slice(2, 1, size.m);
      return inputs;
    };
    check_cases({each});
  }

  TEST_CASE("a gathered operand under each setting") {
    std::vector<Job> jobs;
    for (const char* directives :
         {"tensor_core(128, 64, 64).warp_specialize(PingPong).cluster(2, 1)",
          "tensor_core(192, 24, 48).swizzle(input, None)", "tensor_core(64, 64, 16).split_k(3)",
          "tensor_core(64, 32, 128).pipeline(1).cluster(1, 2)",
          "tensor_core(48, 16, 48, MmaSync).warps(3).pipeline({0, 1, 2}, {2, 0, 1})"}) {
      jobs.push_back(convolution_job(directives, {{{3, 11, 9, 24}, {72, 3, 3, 24}, 1, 1}}, true));
    }
    jobs.push_back(
        convolution_job("fast_math()." + on_mma_sync, {{{1, 5, 6, 4}, {4, 3, 3, 4}, 1, 1}}, true, DType::f32));
    run_jobs(jobs);
  }

  TEST_CASE("experts in each spelling") {
    const std::vector<Extents> any = {{83, 40, 40}, {50, 13, 16}, {50, 16, 9}};
    check_cases({experts_case("rows", on_wgmma, any, false), experts_case("gated", on_wgmma, any, false),
                 experts_case("blocks", on_mma_sync, any, false), experts_case("columns", on_wgmma, any, false)});
  }

  TEST_CASE("sequences in each spelling") {
    check_cases({sequences_case("paged", "flash_attention()", {{1, 32, 2100}, {70, 16, 90}, {2, 13, 40}}, false),
                 sequences_case("segments", "flash_attention(64, 32, Wgmma)", {{200, 16, 200}}, true),
                 sequences_case("segments", "flash_attention(32, 32, MmaSync).warps(4)", {{150, 16, 150}}, true),
                 sequences_case("starts", "flash_attention(32, 32, MmaSync).warps(4)", {{150, 16, 150}}, true)});
  }
}

TEST_SUITE("device") {
  TEST_CASE("a bare tensor_core on convolutions and experts of many tiles") {
    run_jobs(
        {convolution_job("tensor_core()",
                         {{{16, 57, 55, 64}, {64, 3, 3, 64}, 1, 1},
                          {{1, 7, 7, 512}, {512, 3, 3, 512}, 1, 1},
                          {{9, 29, 28, 72}, {264, 3, 3, 72}, 1, 1},
                          {{4, 14, 14, 256}, {136, 3, 3, 256}, 1, 1}},
                         true),
         convolution_job("tensor_core()",
                         {{{3, 99, 101, 3}, {64, 7, 7, 3}, 2, 3}, {{3, 40, 41, 32}, {77, 3, 3, 32}, 2, 3}}, false)});
    check_cases({experts_case("blocks", "tensor_core()", {{2400, 776, 520}, {48, 264, 4104}}, true),
                 sequences_case("paged", "flash_attention()", {{1, 128, 9000}, {300, 64, 700}}, true),
                 sequences_case("segments", "flash_attention()", {{1500, 64, 1500}}, true)});
  }
}

}  // namespace
}  // namespace weft::test
