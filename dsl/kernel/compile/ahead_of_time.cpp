#include <weft/ahead_of_time.h>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/apply/plain_variant.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/compile/module_output.h"
#include "dsl/kernel/lower/lower.h"
#include "runtime/bundle/bundle.h"
#include "runtime/io/outputs.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

Expr user_context_variable() { return ir::Variable::make(Halide::type_of<void*>(), "__user_context"); }

Expr buffer_variable(const Argument& argument) {
  return ir::Variable::make(Halide::type_of<halide_buffer_t*>(), argument.name + ".buffer");
}

Expr call_with_own_arguments(const std::string& function, const Signature& signature, const Halide::Target& target) {
  std::vector<Expr> arguments;
  if (target.has_feature(Halide::Target::UserContext)) arguments.push_back(user_context_variable());
  for (const Argument& argument : signature) {
    arguments.push_back(argument.kind == Argument::Kind::scalar
                            ? ir::Variable::make(halide_type(argument.type), argument.name)
                            : buffer_variable(argument));
  }
  return ir::Call::make(Halide::Int(32), function, arguments, ir::Call::Extern);
}

/// Makes a pipeline's function first refuse an output that overlaps another buffer, as `Kernel::launch` does.
Halide::Module with_overlap_check(Halide::Module module, const Signature& signature) {
  std::vector<Expr> names, buffers;
  int inputs = 0;
  for (const Argument& argument : signature) {
    if (argument.kind == Argument::Kind::scalar) continue;
    names.emplace_back(argument.name);
    buffers.push_back(buffer_variable(argument));
    inputs += argument.kind == Argument::Kind::input ? 1 : 0;
  }
  const auto array_of = [](const std::vector<Expr>& items) {
    return ir::Call::make(Halide::type_of<void*>(), ir::Call::make_struct, items, ir::Call::Intrinsic);
  };
  const Expr context = module.target().has_feature(Halide::Target::UserContext) ? user_context_variable()
                                                                                : ir::make_zero(Halide::Handle());
  const Expr check = ir::Call::make(
      Halide::Int(32), "weft_check_no_overlap",
      {context, static_cast<int>(buffers.size()), inputs, array_of(names), array_of(buffers)}, ir::Call::Extern);
  const std::string name = ir::unique_name("overlap");
  const Expr code = ir::Variable::make(Halide::Int(32), name);
  ir::Stmt& body = module.functions().back().body;
  body = ir::Block::make(ir::LetStmt::make(name, check, ir::AssertStmt::make(code == 0, code)), body);
  return module;
}

std::string guarded_name(const std::string& name) { return name + "_guarded"; }

void write_variant(const Algorithm& algorithm, const Schedule& schedule, const Target& target, const std::string& name,
                   const std::filesystem::path& folder, Tails tails) {
  using Halide::OutputFileType;
  const Halide::Target halide = halide_target(target).with_feature(Halide::Target::NoRuntime);
  const std::string guarded = guarded_name(name);
  const ScheduledGraph scheduled = apply_schedule(algorithm, schedule, target, tails);
  // Halide makes the header's include guard from its path, which must not vary. Only the worker changes its folder.
  std::filesystem::current_path(folder);
  if (tails != Tails::fast)
    return write_file(guarded + ".o", module_output(lower(scheduled, {guarded, halide, {}}), OutputFileType::object));
  const Signature& signature = algorithm.state().signature;
  const Expr fall_back = call_with_own_arguments(guarded, signature, halide);
  const Halide::Module fast = with_overlap_check(lower(scheduled, {name, halide, fall_back}), signature);
  write_file(name + ".o", module_output(fast, OutputFileType::object));
  fast.compile({{OutputFileType::c_header, name + ".h"}});
}

}  // namespace

void compile_ahead_of_time(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                           const std::string& name, const std::filesystem::path& folder) {
  if (!is_c_identifier(name)) fail("'{}' cannot name a C function", name);
  // Each file that Halide makes names the `_argv` form of its function.
  const OutputFolder files(
      folder, {name + ".o", guarded_name(name) + ".o", name + ".h"}, [](const std::filesystem::path& file) {
        return read_existing_output(file).find(file.stem().string() + "_argv") != std::string::npos;
      });
  const auto build = [&](Tails tails) {
    run_compile_job<write_variant>(algorithm, schedule, target, name, files.staging(), tails);
  };
  build(Tails::fast);
  build_guarded_variant(build);
  // An unchanged header keeps its date, so that a new schedule rebuilds nothing that includes it.
  files.commit({name + ".h"});
}

}  // namespace weft
