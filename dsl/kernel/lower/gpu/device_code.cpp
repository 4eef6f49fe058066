#include "dsl/kernel/lower/gpu/device_code.h"

#include <fmt/format.h>

#include <cstring>
#include <regex>
#include <sstream>

#include "dsl/kernel/apply/limits.h"
#include "dsl/kernel/lower/floats/narrow_floats.h"
#include "dsl/kernel/lower/gpu/cuda_accesses.h"
#include "dsl/kernel/lower/gpu/kernel_assertions.h"
#include "dsl/kernel/lower/workarounds/device_operations.h"

namespace weft {
namespace {

/// LLVM keeps two floats in a 64-bit register. Where a branch replaces one of them by `mov.b64 pair, {kept, new}`,
/// ptxas 13.0 can lose the other. It compiles the same packing rightly, and to the same code, when that is arithmetic.
std::string with_arithmetic_packing(const std::string& ptx) {
  static const std::regex packing(R"(\s*mov\.b64\s+(%rd\d+), \{(%r\d+), (%r\d+)\};)");
  std::string result;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line);) {
    std::smatch match;
    if (line.find("mov.b64") != std::string::npos && std::regex_match(line, match, packing)) {
      line =
          match.format("\t{.reg .b64 l, h; cvt.u64.u32 l, $2; cvt.u64.u32 h, $3; shl.b64 h, h, 32; or.b64 $1, l, h;}");
    }
    result += line + (lines.eof() ? "" : "\n");
  }
  return result;
}

}  // namespace

ir::Stmt lower_kernels(const ir::Stmt& stmt, Target::Api api) {
  struct InKernels : ir::IRMutator {
    bool cuda = false;
    using ir::IRMutator::visit;
    /// What is the same for every thread is lifted out to the host, which has libm in place of CUDA's library.
    Expr visit(const ir::Call* call) override {
      Expr expr = ir::IRMutator::visit(call);
      if (!call->name.starts_with("__nv_")) return expr;
      const std::vector<Expr>& args = expr.as<ir::Call>()->args;
      if (call->name == "__nv_fast_fdividef") return args[0] / args[1];
      return ir::Call::make(call->type, call->name.substr(call->name.rfind('_') + 1), args, call->call_type);
    }
    ir::Stmt visit(const ir::For* loop) override {
      if (!is_gpu_loop(loop->for_type)) return ir::IRMutator::visit(loop);
      const ir::Stmt kernel = hold_narrow_floats_as_bits(loop, /*f16_too=*/!cuda);
      return cuda ? resize_cuda_accesses(mend_cuda_operations(kernel)) : mend_opencl_operations(kernel);
    }
  } mutator;
  mutator.cuda = api == Target::Api::cuda;
  return mutator.mutate(stmt);
}

Halide::Module with_patched_ptx(const Halide::Module& module) {
  std::map<std::string, std::int64_t> threads;
  for (const ir::LoweredFunc& function : module.functions()) {
    for_each_node<ir::Call>(function.body, [&](const ir::Call* call) {
      if (call->name != "halide_cuda_run") return;
      const auto count = ir::as_const_int(ir::simplify(call->args[5] * call->args[6] * call->args[7]));
      threads[call->args[1].as<ir::StringImm>()->value] = count.value_or(limits::gpu_threads);
    });
  }
  Halide::Module result(module.name(), module.target());
  result.set_any_strict_float(module.any_strict_float());
  result.set_conceptual_code_stmt(module.get_conceptual_stmt());
  for (const ir::LoweredFunc& function : module.functions()) result.append(function);
  for (const Halide::Buffer<>& buffer : module.buffers()) {
    if (buffer.name() != "cuda_gpu_source_kernels") {
      result.append(buffer);
      continue;
    }
    std::string ptx(static_cast<const char*>(buffer.data()), buffer.size_in_bytes());
    for (const auto& [kernel, count] : threads) {
      const std::size_t body = ptx.find('{', ptx.find(".entry " + kernel + "("));
      ptx.insert(body, fmt::format(".maxntid {}\n", count));
    }
    ptx = with_arithmetic_packing(ptx);
    Halide::Buffer<std::uint8_t> patched(static_cast<int>(ptx.size()), buffer.name());
    std::memcpy(patched.data(), ptx.data(), ptx.size());
    result.append(patched);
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
