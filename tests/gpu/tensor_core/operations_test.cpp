#include "tests/support/operations/operations.h"

#include <doctest/doctest.h>
#include <weft/compile.h>

#include <cstring>

#include "dsl/kernel/algorithm/float_bits.h"

namespace weft::test {
namespace {

/// Those that C++ leaves undefined for some operands.
std::vector<Operation> undefined_in_cpp(DType type) {
  std::vector<Operation> operations = operations_on(type);
  std::erase_if(operations, [](const Operation& operation) {
    const std::string& name = operation.name;
    return !name.starts_with("cast") && name != "<<" && name != ">>" && name != "div_round_to_zero" &&
           name != "mod_round_to_zero";
  });
  return operations;
}

/// Row m of the output holds the bits of operation m, in the epilogue of a product that changes nothing.
class OperationsInEpilogue : public Halide::Generator<OperationsInEpilogue> {
 public:
  Input<Buffer<Halide::float16_t, 2>> left{"left"}, right{"right"};
  Input<Buffer<void, 1>> a{"a"}, b{"b"};
  Output<Buffer<std::uint64_t, 2>> output{"output"};

  void generate() {
    const Var n("n"), m("m");
    const RDom k(0, left.width(), "k");
    Func product("product");
    product(n, m) += cast<float>(left(k, m)) * cast<float>(right(k, n));
    std::vector<Expr> rows;
    for (const Operation& operation : undefined_in_cpp(*dtype_of(a.type()))) {
      const Expr result = operation.define(a(n), b(n));
      rows.push_back(cast<std::uint64_t>(result.type().is_bool() ? result : bits_of(result)));
    }
    output(n, m) = select(product(n, m) < 1e9F, mux(m, rows), 0);
    output.dim(0).set_bounds(0, right.height()).dim(1).set_bounds(0, left.height());
  }
};

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::OperationsInEpilogue, operations_in_epilogue)

namespace weft::test {
namespace {

TEST_SUITE("pipelines") {
  TEST_CASE("casts, shifts and divisions have their one meaning in an epilogue") {
    for (const DType type : {DType::f64, DType::i32}) {
      const std::vector<Operation> operations = undefined_in_cpp(type);
      Tensors inputs = edge_operands(type);
      const std::int64_t count = inputs.at("a").size();
      inputs["left"] = Tensor::random(DType::f16, {std::ssize(operations), 16}, 1);
      inputs["right"] = Tensor::random(DType::f16, {count, 16}, 2);
      const Kernel kernel = compile(Algorithm("operations_in_epilogue", {.type = type}),
                                    ScheduleFile::parse("product.tensor_core(32, 32, 32, MmaSync);"), Target("cuda"));
      const Tensor output = kernel.run(inputs).at("output").to(Device::cpu).dense();
      const Expr operand = ir::Variable::make(halide_type(type), "operand");
      for (std::int64_t m = 0; m < std::ssize(operations); ++m) {
        const Tensor row(*dtype_of(operations[m].define(operand, operand).type()), {count});
        const std::size_t width = size_of(row.type());
        for (std::int64_t n = 0; n < count; ++n)
          std::memcpy(row.data<char>() + n * width, output.data<std::uint64_t>() + m * count + n, width);
        check_result(operations[m], inputs, row);
      }
    }
  }
}

}  // namespace
}  // namespace weft::test
