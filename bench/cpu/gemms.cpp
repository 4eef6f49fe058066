#include <cblas.h>
#include <fmt/format.h>

#include "bench/cpu/bands.h"
#include "bench/cpu/cases.h"
#include "bench/cpu/epilogue.h"
#include "bench/harness/harness.h"
#include "bench/harness/subject.h"

namespace weft::bench {
namespace {

/// Two orders of summing a few thousand f32 products differ by far less.
constexpr double epsilon = 1e-4;

struct Problem {
  int m, n, k;
  Size size() const { return {m, n, k}; }
};

void sgemm(const Subject& subject, const Problem& problem, const Tensor& product) {
  const auto [m, n, k] = problem;
  scipy_cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, subject["a"].data<float>(), k,
                    subject["b"].data<float>(), n, 0, product.data<float>(), n);
}

Contest gemm(const Problem& problem) {
  const Subject subject("gemm", problem.size());
  const Tensor output(DType::f32, subject["output"].shape());
  const auto peer = [=] { sgemm(subject, problem, output); };
  peer();
  check_against("OpenBLAS", subject["output"], output, epsilon);
  return {subject.sampler(), {{"OpenBLAS", host_sampler(peer), speed_at_least(1)}}, subject.flops()};
}

Contest gemm_bias_gelu(const Problem& problem) {
  const Subject subject("gemm_bias_gelu", problem.size());
  const Tensor pre(DType::f32, subject["pre"].shape());
  const Tensor output(DType::f32, subject["output"].shape());
  const auto peer = [=] {
    sgemm(subject, problem, pre);
    const float* bias = subject["bias"].data<float>();
    for_each_band(problem.m, [&](int begin, int end) {
      for (int row = begin; row < end; ++row) {
        add_bias_and_gelu(pre.data<float>() + row * problem.n, bias, output.data<float>() + row * problem.n, problem.n);
      }
    });
  };
  peer();
  check_against("OpenBLAS and the bias", subject["pre"], pre, epsilon);
  check_against("OpenBLAS and the epilogue", subject["output"], output, epsilon);
  return {subject.sampler(), {{"OpenBLAS + epilogue", host_sampler(peer), speed_at_least(1)}}, subject.flops()};
}

}  // namespace

void add_gemm_cases() {
  scipy_openblas_set_num_threads(thread_count());
  const Problem problems[] = {{1024, 1024, 1024}, {2048, 2048, 2048}, {1000, 1100, 900}};
  for (const Problem& problem : problems)
    add_contest("gemm/" + format_size(problem.size()), [=] { return gemm(problem); });
  for (const Problem& problem : problems) {
    add_contest("gemm_bias_gelu/" + format_size(problem.size()), [=] { return gemm_bias_gelu(problem); });
  }
}

std::string describe_openblas() {
  std::string_view version = OPENBLAS_VERSION;
  version = version.substr(1, version.size() - 2);  // It has a space at each end.
  return fmt::format("{} with its {} kernels on {} threads", version, scipy_openblas_get_corename(),
                     scipy_openblas_get_num_threads());
}

}  // namespace weft::bench
