#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/compile.h>

#include <cmath>

#include "dsl/kernel/algorithm/float_bits.h"
#include "dsl/tools/measure/agreement.h"
#include "tests/support/operations/operations.h"

namespace weft::test {
namespace {

bool is_right(Number actual, Number exact, DType type, double ulps) {
  if (!is_float(type)) return actual == exact;
  const Number nearest = rounded(exact, type);
  if (std::isnan(nearest)) return std::isnan(actual);
  if (std::isnan(actual) || std::signbit(actual) != std::signbit(nearest)) return false;
  if (actual == nearest || ulps == 0) return actual == nearest;
  const int fraction = fraction_bits(halide_type(type)), bias = exponent_bias(halide_type(type));
  const Number end = std::ldexp(1.0L, bias + 1), size = std::min(std::abs(exact), end);
  const Number unit = std::ldexp(1.0L, std::clamp(std::ilogb(size), 1 - bias, bias) - fraction);
  return std::abs(std::min(std::abs(actual), end) - size) <= ulps * unit;
}

Tensors run(DType type, const Target& target, int lanes) {
  std::string text = lanes == 1 ? "" : fmt::format("out.vectorize(x, {});", lanes);
  if (target.api() != Target::Api::cpu) text += "out.gpu_tile(x, block, thread, 32);";
  const Algorithm algorithm("operations", {.target = target, .type = type});
  return compile(algorithm, ScheduleFile::parse(text), target).run(edge_operands(type));
}

}  // namespace

void check_result(const Operation& operation, const Tensors& operands, const Tensor& result) {
  const Tensor &first = operands.at("a"), &second = operands.at("b");
  std::vector<std::string> faults;
  for (std::int64_t i = 0; i < result.size() && faults.size() < 4; ++i) {
    const Number a = element(first, i), b = element(second, i), actual = element(result, i);
    const Number exact = operation.reference(a, b);
    if (!is_right(actual, exact, result.type(), operation.ulps)) {
      faults.push_back(fmt::format("({:.20g}, {:.20g}) gives {:.20g}, not {:.20g}", a, b, actual, exact));
    }
  }
  CHECK_MESSAGE(faults.empty(),
                fmt::format("{} of {}: {}", operation.name, to_string(first.type()), fmt::join(faults, "; ")));
}

void check_operations(DType type, const Target& target, int lanes) {
  INFO(target.halide(), " in ", lanes, " lanes");
  const Tensors operands = edge_operands(type), results = run(type, target, lanes);
  const Tensors on_host = is_float(type) ? run(type, Target(), 1) : Tensors();
  const std::vector<Operation> operations = operations_on(type);
  for (std::size_t i = 0; i < operations.size(); ++i) {
    const std::string name = fmt::format("out.{}", i);
    const Tensor result = results.at(name).to(Device::cpu);
    check_result(operations[i], operands, result);
    if (operations[i].ulps == 0) continue;
    CHECK_MESSAGE(!compare_tensors(result, on_host.at(name), 0).mismatch, operations[i].name, " of ", to_string(type),
                  " has other bits");
  }
}

}  // namespace weft::test
