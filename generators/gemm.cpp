#include <Halide.h>

#include <vector>

#include "ops/activations.h"
#include "ops/arguments.h"
#include "ops/matmul.h"

namespace weft {
namespace {

using Halide::Buffer;
using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::GeneratorInput;
using Halide::GeneratorOutput;
using Halide::Var;

/// What the GEMMs share. `a` is M×K or B×M×K, and `b` is K×N or B×K×N.
template <class Derived>
class Product : public Halide::Generator<Derived> {
 public:
  GeneratorInput<Buffer<void, 3>> a{"a"};
  GeneratorInput<Buffer<>> b{"b"};

  const Var n{"n"}, m{"m"}, batch{"batch"};
  const std::vector<int> estimates = {1024, 1024, 1};

  Func multiply() {
    ops::require_float(a, "a");
    ops::require(b.type() == a.type(), "a and b must have the same type");
    ops::require(b.dimensions() == 2 || b.dimensions() == 3, "b must have 2 or 3 dimensions");
    ops::start_at_zero(a, estimates);
    ops::set_shape(b, {Expr(), a.dim(0).extent(), a.dim(2).extent()}, estimates);
    const Halide::RDom k(0, a.dim(0).extent(), "k");
    return ops::contract("product", {n, m, batch}, a(k, m, batch), b.dimensions() == 2 ? b(n, k) : b(n, k, batch));
  }

  void write(GeneratorOutput<Buffer<void, 3>>& to, const Expr& value) {
    to(n, m, batch) = cast(a.type(), value);
    ops::set_shape(to, {b.dim(0).extent(), a.dim(1).extent(), a.dim(2).extent()}, estimates);
  }

 private:
  friend Derived;
  Product() = default;
};

class Gemm : public Product<Gemm> {
 public:
  Output<Buffer<void, 3>> output{"output"};

  void generate() { write(output, multiply()(n, m, batch)); }
};

class GemmRelu : public Product<GemmRelu> {
 public:
  Output<Buffer<void, 3>> output{"output"};

  void generate() { write(output, ops::relu(multiply()(n, m, batch))); }
};

/// Writes the value before the activation too, as training needs it.
class GemmBiasGelu : public Product<GemmBiasGelu> {
 public:
  Input<Buffer<void, 1>> bias{"bias"};
  Output<Buffer<void, 3>> output{"output"};
  Output<Buffer<void, 3>> pre{"pre"};

  void generate() {
    ops::require_float(bias, "bias");
    Func biased("biased");
    biased(n, m, batch) = multiply()(n, m, batch) + cast<float>(bias(n));
    write(pre, biased(n, m, batch));
    write(output, ops::gelu(biased(n, m, batch)));
    ops::set_shape(bias, {b.dim(0).extent()}, estimates);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Gemm, gemm)
HALIDE_REGISTER_GENERATOR(weft::GemmRelu, gemm_relu)
HALIDE_REGISTER_GENERATOR(weft::GemmBiasGelu, gemm_bias_gelu)
