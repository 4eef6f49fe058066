#include "dsl/compile/ahead_of_time.h"

#include "dsl/algorithm/algorithm_state.h"
#include "dsl/compile/process.h"
#include "dsl/lower/lower.h"
#include "runtime/bundle.h"
#include "runtime/fail.h"
#include "runtime/io/file.h"

namespace weft {
namespace {

Expr call_with_own_arguments(const std::string& function, const Signature& signature, const Halide::Target& target) {
  std::vector<Expr> arguments;
  if (target.has_feature(Halide::Target::UserContext)) {
    arguments.push_back(ir::Variable::make(Halide::type_of<void*>(), "__user_context"));
  }
  for (const Argument& argument : signature) {
    arguments.push_back(argument.kind == Argument::Kind::scalar
                            ? ir::Variable::make(halide_type(argument.type), argument.name)
                            : ir::Variable::make(Halide::type_of<halide_buffer_t*>(), argument.name + ".buffer"));
  }
  return ir::Call::make(Halide::Int(32), function, arguments, ir::Call::Extern);
}

}  // namespace

void compile_ahead_of_time(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                           const std::string& name, const std::filesystem::path& folder) {
  using Halide::OutputFileType;
  if (!is_c_identifier(name)) fail("'{}' cannot name a C function", name);
  const Halide::Target halide = halide_target(target).with_feature(Halide::Target::NoRuntime);
  const std::string guarded = name + "_guarded";
  const TempDir staging(folder);
  run_isolated(
      [&] {
        const Expr fall_back = call_with_own_arguments(guarded, algorithm.state().signature, halide);
        // Halide makes the header's include guard from its path, which must not vary. Only this child moves.
        std::filesystem::current_path(staging.path());
        lower(apply_schedule(algorithm, schedule, target, Tails::fast), {name, halide, fall_back})
            .compile({{OutputFileType::object, name + ".o"}, {OutputFileType::c_header, name + ".h"}});
        lower(apply_schedule(algorithm, schedule, target, Tails::guarded), {guarded, halide, {}})
            .compile({{OutputFileType::object, guarded + ".o"}});
        return "";
      },
      schedule.directives.empty() ? Span() : schedule.directives.front().span);
  for (const std::string& file : {name + ".o", guarded + ".o", name + ".h"}) {
    // An unchanged header keeps its date, so that a new schedule rebuilds nothing that includes it.
    constexpr std::size_t limit = 1 << 24;
    const bool same_header = file.ends_with(".h") && exists(folder / file) &&
                             read_file(folder / file, limit) == read_file(staging.path() / file, limit);
    if (!same_header) rename(staging.path() / file, folder / file);
  }
}

}  // namespace weft
