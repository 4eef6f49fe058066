#include "dsl/kernel/lower/gpu/device_code.h"

#include <fmt/format.h>

#include <cstring>

#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/lower/checks/check_resources.h"
#include "dsl/kernel/lower/gpu/kernel_assertions.h"
#include "dsl/kernel/tensor_core/support.h"

namespace weft {
namespace {

/// Halide's name for the buffer that holds the PTX, with a NUL at its end.
constexpr std::string_view ptx_buffer = "cuda_gpu_source_kernels";

}  // namespace

ir::Stmt rewrite_kernels(const ir::Stmt& stmt, const std::function<ir::Stmt(const ir::Stmt& kernel)>& rewrite) {
  struct InKernels : ir::IRMutator {
    std::function<ir::Stmt(const ir::Stmt&)> rewrite;
    using ir::IRMutator::visit;
    ir::Stmt visit(const ir::For* loop) override {
      return is_gpu_loop(loop->for_type) ? rewrite(loop) : ir::IRMutator::visit(loop);
    }
  } mutator;
  mutator.rewrite = rewrite;
  return mutator.mutate(stmt);
}

ir::Stmt use_libm_on_host(const ir::Stmt& stmt) {
  struct OnHost : ir::IRMutator {
    using ir::IRMutator::visit;
    Expr visit(const ir::Call* call) override {
      Expr expr = ir::IRMutator::visit(call);
      if (!call->name.starts_with("__nv_")) return expr;
      const std::vector<Expr>& args = expr.as<ir::Call>()->args;
      if (call->name == "__nv_fast_fdividef") return args[0] / args[1];
      return ir::Call::make(call->type, call->name.substr(call->name.rfind('_') + 1), args, call->call_type);
    }
    ir::Stmt visit(const ir::For* loop) override {
      return is_gpu_loop(loop->for_type) ? loop : ir::IRMutator::visit(loop);
    }
  };
  return OnHost().mutate(stmt);
}

std::string declare_block_sizes(std::string ptx, const ir::Stmt& host_code) {
  std::map<std::string, std::string> declarations;
  for_each_node<ir::Call>(host_code, [&](const ir::Call* call) {
    if (call->name != "halide_cuda_run") return;
    const auto count = [&](int first) {
      return ir::as_const_int(ir::simplify(call->args[first] * call->args[first + 1] * call->args[first + 2]));
    };
    const std::int64_t threads = count(5).value_or(limits::gpu_threads);
    std::string& text = declarations[call->args[1].as<ir::StringImm>()->value] = fmt::format(".maxntid {}\n", threads);
    // ptxas saves registers for blocks that a small grid does not have, and so keeps few loads in flight.
    constexpr int multiprocessors = tensor_core::usual_multiprocessors, most_threads = 512;
    const std::int64_t resident = (count(2).value_or(1 << 30) + multiprocessors - 1) / multiprocessors;
    if (resident == 1 || (resident > 1 && resident * threads <= most_threads))
      text += fmt::format(".minnctapersm {}\n", resident);
  });
  for (const auto& [kernel, text] : declarations) ptx.insert(ptx.find('{', ptx.find(".entry " + kernel + "(")), text);
  return ptx;
}

std::string ptx_of(const Halide::Module& module) {
  for (const Halide::Buffer<>& buffer : module.buffers()) {
    if (buffer.name() == ptx_buffer) return static_cast<const char*>(buffer.data());
  }
  return "";
}

Halide::Module with_ptx(const Halide::Module& module, const std::string& ptx) {
  Halide::Buffer<std::uint8_t> replacement(static_cast<int>(ptx.size() + 1), std::string(ptx_buffer));
  std::memcpy(replacement.data(), ptx.c_str(), ptx.size() + 1);
  Halide::Module result(module.name(), module.target());
  result.set_any_strict_float(module.any_strict_float());
  result.set_conceptual_code_stmt(module.get_conceptual_stmt());
  for (const ir::LoweredFunc& function : module.functions()) result.append(function);
  for (const Halide::Buffer<>& buffer : module.buffers()) {
    result.append(buffer.name() == ptx_buffer ? Halide::Buffer<>(replacement) : buffer);
  }
  return result;
}

bool computes_on_host(const ir::Stmt& stmt) {
  struct Finder : ir::IRVisitor {
    bool found = false;
    using ir::IRVisitor::visit;
    void visit(const ir::For* loop) override {
      if (!is_gpu_loop(loop->for_type)) ir::IRVisitor::visit(loop);
    }
    void visit(const ir::Load* load) override { found |= load->param.defined(); }
    void visit(const ir::Store* store) override {
      found |= !store->name.ends_with(measured_shared_size) && !store->name.starts_with("profiler_func_") &&
               !is_fold_counter(store->name);
    }
    void visit(const ir::Call* call) override {
      found |= call->name == "halide_copy_to_host" || call->name == "halide_error_host_is_null";
      ir::IRVisitor::visit(call);
    }
  } finder;
  stmt.accept(&finder);
  return finder.found;
}

}  // namespace weft
