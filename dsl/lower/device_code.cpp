#include "dsl/lower/device_code.h"

#include <fmt/format.h>

#include <cstring>
#include <regex>
#include <sstream>

#include "dsl/apply/limits.h"
#include "dsl/lower/cuda_accesses.h"
#include "dsl/lower/kernel_assertions.h"

namespace weft {
namespace {

using Halide::Type;

/// Rewrites every bf16 value to be its bits. Arithmetic goes through f32, and is rounded back.
class BfloatToBits : public ir::IRMutator {
 public:
  using ir::IRMutator::mutate;

  Expr mutate(const Expr& expr) override {
    if (!expr.defined()) return expr;
    if (const auto* cast = expr.as<ir::Cast>(); cast && cast->value.type().is_bfloat()) {
      return Halide::cast(cast->type, widen(mutate(cast->value)));
    }
    if (!expr.type().is_bfloat()) return ir::IRMutator::mutate(expr);
    const Type bits = bits_of(expr.type());
    if (const auto* constant = expr.as<ir::FloatImm>()) {
      return ir::make_const(bits, Halide::bfloat16_t(constant->value).to_bits());
    }
    if (const auto* variable = expr.as<ir::Variable>()) return ir::Variable::make(bits, variable->name);
    if (const auto* cast = expr.as<ir::Cast>()) return narrow(Halide::cast(floats_of(bits), mutate(cast->value)));
    if (const auto* view = expr.as<ir::Reinterpret>()) return Halide::reinterpret(bits, mutate(view->value));
    if (const auto* load = expr.as<ir::Load>()) {
      return ir::Load::make(bits, load->name, mutate(load->index), load->image, load->param, mutate(load->predicate),
                            load->alignment);
    }
    return ir::IRMutator::mutate(expr);
  }

 private:
  using ir::IRMutator::visit;

  static Type bits_of(const Type& type) { return Halide::UInt(16, type.lanes()); }
  static Type floats_of(const Type& type) { return Halide::Float(32, type.lanes()); }

  static Expr widen(const Expr& bits) {
    const Expr word = Halide::cast(Halide::UInt(32, bits.type().lanes()), bits);
    return Halide::reinterpret(floats_of(bits.type()), word << 16);
  }

  /// To nearest, ties to even. A NaN must not carry into the sign.
  static Expr narrow(const Expr& value) {
    const Type words = Halide::UInt(32, value.type().lanes());
    const std::string name = ir::unique_name('t');
    const Expr word = ir::Variable::make(words, name);
    const Expr is_nan = (word & 0x7FFFFFFF) > 0x7F800000;
    const Expr rounded = Halide::select(is_nan, ir::make_const(words, 0x7FC00000), word + 0x7FFF + ((word >> 16) & 1));
    return ir::Let::make(name, Halide::reinterpret(words, value), Halide::cast(bits_of(words), rounded >> 16));
  }

  template <class Node>
  Expr through_f32(const Node* node) {
    if (!node->a.type().is_bfloat()) return ir::IRMutator::visit(node);
    const Expr result = Node::make(widen(mutate(node->a)), widen(mutate(node->b)));
    return node->type.is_bool() ? result : narrow(result);
  }

  Expr visit(const ir::Add* node) override { return through_f32(node); }
  Expr visit(const ir::Sub* node) override { return through_f32(node); }
  Expr visit(const ir::Mul* node) override { return through_f32(node); }
  Expr visit(const ir::Div* node) override { return through_f32(node); }

  /// Comparisons, min and max are calls by now, as is all exact arithmetic.
  Expr visit(const ir::Call* call) override {
    const auto is_bfloat = [](const Expr& arg) { return arg.type().is_bfloat(); };
    if (std::ranges::none_of(call->args, is_bfloat)) return ir::IRMutator::visit(call);
    std::vector<Expr> args;
    args.reserve(call->args.size());
    for (const Expr& arg : call->args) args.push_back(is_bfloat(arg) ? widen(mutate(arg)) : mutate(arg));
    if (!call->type.is_bfloat()) return ir::Call::make(call->type, call->name, args, call->call_type);
    return narrow(ir::Call::make(floats_of(call->type), call->name, args, call->call_type));
  }

  ir::Stmt visit(const ir::Allocate* node) override {
    return ir::Allocate::make(node->name, node->type.is_bfloat() ? bits_of(node->type) : node->type, node->memory_type,
                              node->extents, node->condition, mutate(node->body), node->new_expr, node->free_function,
                              node->padding);
  }
};

/// Halide's OpenCL back end fails on vectors of exact comparisons. Nothing rewrites plain ones this late.
Expr as_plain_comparison(const Expr& expr) {
  using ir::Call;
  if (const Call* call = Call::as_intrinsic(expr, {Call::strict_lt, Call::strict_le, Call::strict_eq})) {
    return ir::unstrictify_float(call);
  }
  const Call* call = Call::as_intrinsic(expr, {Call::strict_min, Call::strict_max});
  if (!call) return {};
  // OpenCL's own min and max treat a NaN differently.
  const Expr a = ir::Variable::make(call->type, ir::unique_name('t'));
  const Expr b = ir::Variable::make(call->type, ir::unique_name('t'));
  const Expr choice = Halide::select(call->is_intrinsic(Call::strict_min) ? a < b : b < a, a, b);
  return ir::Let::make(a.as<ir::Variable>()->name, call->args[0],
                       ir::Let::make(b.as<ir::Variable>()->name, call->args[1], choice));
}

/// The OpenCL back end can take a lane of a comparison, but not of a variable that holds one.
class InlineMasks : public ir::IRMutator {
  using ir::IRMutator::visit;

  template <class Let>
  auto inline_mask(const Let* let) -> decltype(let->body) {
    if (!let->value.type().is_bool() || !let->value.type().is_vector() || !ir::is_pure(let->value)) {
      return ir::IRMutator::visit(let);
    }
    return mutate(ir::substitute(let->name, let->value, let->body));
  }

  Expr visit(const ir::Let* let) override { return inline_mask(let); }
  ir::Stmt visit(const ir::LetStmt* let) override { return inline_mask(let); }
};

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
      const ir::Stmt kernel = BfloatToBits().mutate(ir::Stmt(loop));
      return cuda ? resize_cuda_accesses(kernel) : Rewriter(as_plain_comparison).mutate(InlineMasks().mutate(kernel));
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
