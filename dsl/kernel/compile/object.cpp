#include "dsl/kernel/compile/object.h"

#include <weft/progress.h>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/signature_of.h"
#include "dsl/kernel/apply/legality.h"
#include "dsl/kernel/apply/plain_variant.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/compile/module_output.h"
#include "dsl/kernel/lower/floats/settle_floats.h"
#include "dsl/kernel/lower/gpu/device_code.h"
#include "dsl/kernel/lower/lower.h"
#include "runtime/io/file.h"
#include "runtime/kernel/kernel_state.h"

namespace weft {

WEFT_WIRE_FIELDS(ObjectOptions, entry, tails, answers_bounds_queries, takes_long_sums)

namespace {

/// Returns the manifest's text.
std::string write_object(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                         const ObjectOptions& options, const std::filesystem::path& path) {
  const ScheduledGraph scheduled = apply_schedule(algorithm, schedule, target, options.tails);
  Halide::Target halide = halide_target(target);
  halide.set_features({Halide::Target::NoRuntime, Halide::Target::UserContext});
  // The names of extern functions belong to the algorithm, whatever target its reference is compiled for.
  if (halide_target(algorithm.state().options.target).has_feature(Halide::Target::CPlusPlusMangling))
    halide.set_feature(Halide::Target::CPlusPlusMangling);
  if (!options.answers_bounds_queries) halide.set_feature(Halide::Target::NoBoundsQuery);
  Manifest manifest{.pipeline = algorithm.name(),
                    .target = halide.to_string(),
                    .entry = options.entry,
                    .signature = with_constraints(algorithm.state().signature, scheduled.graph),
                    .epsilon = rounding_epsilon(scheduled)};
  const Expr fall_back = options.tails == Tails::fast ? Expr(needs_guarded_variant) : Expr();
  const Expr if_long = options.takes_long_sums ? Expr() : Expr(needs_long_variant);
  const Halide::Module module = lower(scheduled, {manifest.entry, halide, fall_back, if_long});
  const bool on_device = target.api() == Target::Api::cuda && !computes_on_host(module.get_conceptual_stmt());
  manifest.device = on_device ? Device::cuda : Device::cpu;
  try {
    write_file(path, module_output(module, Halide::OutputFileType::object));
  } catch (const Halide::Error& error) {
    explain_halide_error(scheduled, message_of(error));
  }
  return to_json(manifest);
}

}  // namespace

Manifest compile_object(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                        const ObjectOptions& options, const std::filesystem::path& path) {
  const ProgressStep step("compiling " + algorithm.name());
  const auto build = [&](Tails tails) {
    ObjectOptions variant = options;
    variant.tails = tails;
    return parse_manifest(run_compile_job<write_object>(algorithm, schedule, target, variant, path));
  };
  return options.tails == Tails::guarded ? build_guarded_variant(build) : build(options.tails);
}

}  // namespace weft
