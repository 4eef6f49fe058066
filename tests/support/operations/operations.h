#pragma once

// Every scalar operation of Halide's beside what it must give, for a test across targets and vector widths.

#include <weft/kernel.h>
#include <weft/target.h>
#include <weft/tensor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace Halide {
struct Expr;
}

namespace weft::test {

/// Holds every value of every element type exactly.
using Number = long double;

struct Operation {
  std::string name;
  std::function<Halide::Expr(const Halide::Expr& a, const Halide::Expr& b)> define;
  /// Before it is rounded to a float result's type, or wrapped to an integer one.
  std::function<Number(Number a, Number b)> reference;
  /// How many units in the last place a result may be from the true one. With 0 it is rounded correctly.
  double ulps = 0;
};

inline const std::vector<DType> all_types = {DType::boolean, DType::u8,  DType::u16, DType::u32, DType::u64,
                                             DType::i8,      DType::i16, DType::i32, DType::i64, DType::f16,
                                             DType::bf16,    DType::f32, DType::f64};

std::vector<Operation> operations_on(DType type);

/// The nearest value of a float type, with ties to even.
Number rounded(Number value, DType type);

/// Tensors `a` and `b`: every pair of the type's edge values, and then seeded random ones.
Tensors edge_operands(DType type);

Number element(const Tensor& vector, std::int64_t index);

/// Holds each element of `result` to the operation's reference.
void check_result(const Operation& operation, const Tensors& operands, const Tensor& result);

/// Compiles every operation on a type, in vectors of `lanes`, and holds the results to their references. Those of the
/// math functions must also have the bits that scalar code gives on the host.
void check_operations(DType type, const Target& target, int lanes);

/// The same for the pointwise ops of graphs, as kernels, or with no target in the interpreter.
void check_graph_ops(DType type, const std::optional<Target>& target);

}  // namespace weft::test
