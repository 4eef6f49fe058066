// Runs a window's kernels on the CPU, with a fibre of the emulator for each lane.

#include <doctest/doctest.h>

#include "dsl/kernel/compile/reference.h"
#include "dsl/kernel/lower/floats/define_operations.h"
#include "dsl/kernel/lower/lower.h"
#include "dsl/kernel/window/launch.h"
#include "dsl/tools/measure/agreement.h"
#include "tests/emulator/threads.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/windows/cases.h"

namespace weft::test {
namespace {

struct Accesses {
  std::array<std::int64_t, 2> sizes;  ///< Of the input and the output, in bytes.
  std::int64_t stray = 0;
  std::int64_t wide_bytes = 0;
  std::int64_t bytes = 0;
  std::int64_t stored_bytes = 0;
} accesses;

extern "C" int emulated_shuffle(int value, int distance) {
  struct Operand {
    int value, result;
  } own{value, 0};
  emulator::with_warp(&own, [&](const std::array<void*, 32>& lanes) {
    for (int lane = 0; lane < 32; ++lane) {
      const int from = lane + distance >= 0 && lane + distance < 32 ? lane + distance : lane;
      static_cast<Operand*>(lanes[lane])->result = static_cast<Operand*>(lanes[from])->value;
    }
  });
  return own.result;
}

/// Returns the index, or 0 in place of one that is out of bounds.
extern "C" int emulated_access(int is_store, int index, int element_bytes, int lanes) {
  const int bytes = element_bytes * lanes;
  accesses.bytes += bytes;
  accesses.wide_bytes += bytes == 16 ? bytes : 0;
  accesses.stored_bytes += is_store * bytes;
  const bool is_inside = index >= 0 && index % lanes == 0 && index * element_bytes + bytes <= accesses.sizes[is_store];
  accesses.stray += is_inside ? 0 : 1;
  return is_inside ? index : 0;
}

/// Makes the kernels serial code for the lane that is an argument.
class ForOneLane : public ir::IRMutator {
  using ir::IRMutator::visit;

  static Expr checked(bool is_store, const Halide::Type& type, const Expr& index) {
    const auto* ramp = index.as<ir::Ramp>();
    const Expr first =
        ir::Call::make(Halide::Int(32), "emulated_access",
                       {is_store ? 1 : 0, ramp ? ramp->base : index, type.bytes(), type.lanes()}, ir::Call::Extern);
    return ramp ? ir::Ramp::make(first, 1, ramp->lanes) : first;
  }

  ir::Stmt visit(const ir::For* loop) override {
    const ir::Stmt body = mutate(loop->body);
    if (loop->for_type == ir::ForType::GPUThread) return ir::LetStmt::make(loop->name, window::variable("lane"), body);
    return ir::For::make(loop->name, loop->min, loop->extent, ir::ForType::Serial, Halide::Partition::Never,
                         Halide::DeviceAPI::None, body);
  }

  Expr visit(const ir::Call* call) override {
    if (!call->name.starts_with("llvm.nvvm.shfl")) return ir::IRMutator::visit(call);
    const Expr distance = call->name.find(".up.") == std::string::npos ? call->args[2] : -call->args[2];
    return ir::Call::make(call->type, "emulated_shuffle", {mutate(call->args[1]), distance}, ir::Call::Extern);
  }

  Expr visit(const ir::Load* load) override {
    if (load->image.defined()) {
      const Expr bits = ir::make_const(Halide::UInt(64), reinterpret_cast<std::uint64_t>(load->image.data()));
      return ir::Let::make(load->name, reinterpret(Halide::Handle(), bits), ir::IRMutator::visit(load));
    }
    if (!load->param.defined()) return ir::IRMutator::visit(load);
    return ir::Load::make(load->type, load->name, checked(false, load->type, mutate(load->index)), {}, {},
                          load->predicate, {});
  }

  ir::Stmt visit(const ir::Store* store) override {
    if (!store->param.defined()) return ir::IRMutator::visit(store);
    return ir::Store::make(store->name, mutate(store->value), checked(true, store->value.type(), mutate(store->index)),
                           {}, store->predicate, {});
  }

  Expr visit(const ir::Variable* variable) override {
    if (!variable->image.defined()) return variable;
    return reinterpret(variable->type,
                       ir::make_const(Halide::UInt(64), reinterpret_cast<std::uint64_t>(variable->image.raw_buffer())));
  }
};

Halide::Buffer<> as_buffer(const Tensor& image, int min) {
  const auto dimension = [&](int axis, int first) {
    return halide_dimension_t(first, static_cast<int>(image.shape()[axis]), static_cast<int>(image.strides()[axis]));
  };
  const std::array shape = {dimension(1, min), dimension(0, min), dimension(2, 0)};
  return Halide::Buffer<>(halide_type(image.type()), image.data(), 3, shape.data());
}

void check_emulated(const WindowCase& tried) {
  INFO(tried.name());
  const Algorithm algorithm = tried.algorithm();
  ScheduledGraph scheduled = apply_schedule(algorithm, tried.schedule(), Target("cuda", "sm_90"));
  settle_work(scheduled);
  const window::Plan plan(scheduled.windows[0], scheduled.graph);
  const std::string& name = plan.request.func;
  ir::Stmt body = define_operations(ForOneLane().mutate(window::launch(plan, scheduled.graph, Halide::Int(32), 1)),
                                    scheduled.graph);
  std::vector<ir::LoweredArgument> arguments = {{"lane", Halide::Argument::InputScalar, Halide::Int(32), 0, {}}};
  for (const Halide::Parameter& buffer : scheduled.graph.buffers()) {
    arguments.emplace_back(buffer.name(), Halide::Argument::InputBuffer, buffer.type(), 3, Halide::ArgumentEstimates());
    const Expr whole = ir::Variable::make(Halide::type_of<halide_buffer_t*>(), buffer.name() + ".buffer");
    body = ir::LetStmt::make(
        buffer.name(), ir::Call::make(Halide::Handle(), ir::Call::buffer_get_host, {whole}, ir::Call::Extern), body);
  }
  for (const Halide::Parameter& input : scheduled.graph.inputs) {
    if (!input.is_buffer()) body = ir::LetStmt::make(input.name(), input.default_value(), body);
  }
  Halide::Module module("emulated", Halide::get_host_target().with_feature(Halide::Target::JIT));
  module.set_any_strict_float(true);
  module.append(ir::LoweredFunc("emulated", arguments, body, Halide::LinkageType::ExternalPlusMetadata));
  const ir::JITModule compiled(module, module.functions()[0]);

  const Kernel reference = compile_reference(algorithm);
  for (const Tensor& input : tried.inputs()) {
    INFO(describe(input));
    const Tensor expected = reference.run({{"input", input}}).at(name);
    const Shape& shape = expected.shape();
    const Tensor output = tried.channels > 0
                              ? Tensor(expected.type(), shape)
                              : Tensor(expected.type(), {shape[2], shape[0], shape[1]}).permute({1, 2, 0});
    poison(output);
    Halide::Buffer<> from = as_buffer(input, 0), to = as_buffer(output, tried.generator == "cropped_step" ? 2 : 0);
    accesses = {{static_cast<std::int64_t>(from.size_in_bytes()), static_cast<std::int64_t>(to.size_in_bytes())}};
    int misfits = 0;
    emulator::run_grid({1, 32, 0, 1}, [&] {
      const int lane = emulator::thread_index();
      const std::array<const void*, 3> values = {&lane, from.raw_buffer(), to.raw_buffer()};
      misfits += compiled.argv_function()(values.data());
    });
    CHECK(misfits == 0);
    CHECK(difference({{name, output}}, {{name, expected}}) == "");  // NOLINT(readability-container-size-empty)
    CHECK(accesses.stray == 0);
    CHECK(accesses.stored_bytes == accesses.sizes[1]);
    if (tried.generator == "blur" && shape[1] > 100) CHECK(accesses.wide_bytes > accesses.bytes * 0.8);
  }
}

TEST_SUITE("emulated") {
  TEST_CASE("a window gives the reference's bits, stores each point once and stays inside its buffers") {
    for (const WindowCase& tried : window_cases()) check_emulated(tried);
  }
}

TEST_SUITE("full") {
  TEST_CASE("so it does with every border, type and number of columns") {
    for (const WindowCase& tried : more_window_cases()) check_emulated(tried);
  }
}

}  // namespace
}  // namespace weft::test
