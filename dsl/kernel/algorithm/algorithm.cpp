#include <fmt/format.h>
#include <weft/error.h>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/correspondence.h"
#include "dsl/kernel/algorithm/fingerprint.h"
#include "dsl/kernel/algorithm/fix_expansions.h"
#include "dsl/kernel/algorithm/generator.h"
#include "dsl/kernel/algorithm/infer_extents.h"
#include "dsl/kernel/algorithm/names.h"
#include "dsl/kernel/algorithm/registry.h"
#include "dsl/kernel/algorithm/signature_of.h"
#include "dsl/kernel/algorithm/undefined_values.h"
#include "runtime/cache/cache.h"

namespace weft {
namespace {

FuncGraph unscheduled(const GeneratorRun& run) {
  return copy_unscheduled(run.graph, stable_names(run.graph, run.output_names));
}

/// Whether `scheduled` could be the result of applying some schedule to `bare`.
bool is_schedule_of(const GeneratorRun& scheduled, const GeneratorRun& bare) {
  const FuncGraph algorithm = unscheduled(bare);
  const std::optional<Correspondence> match = correspond(scheduled.graph, algorithm);
  return match &&
         (!match->factorings.empty() || definitions_text(unscheduled(scheduled)) == definitions_text(algorithm));
}

void copy_estimates(const Halide::Parameter& from, Halide::Parameter to) {
  if (from.is_buffer() != to.is_buffer() || from.dimensions() != to.dimensions() || from.type() != to.type()) return;
  if (!to.is_buffer() && !to.estimate().defined()) to.set_estimate(from.estimate());
  for (int d = 0; d < to.dimensions(); ++d) {
    if (to.extent_constraint_estimate(d).defined()) continue;
    to.set_min_constraint_estimate(d, from.min_constraint_estimate(d));
    to.set_extent_constraint_estimate(d, from.extent_constraint_estimate(d));
  }
}

std::optional<GeneratorRun> try_run(const std::string& generator, const GeneratorOptions& options,
                                    bool expect_autoscheduler) {
  try {
    return run_generator(generator, options, expect_autoscheduler);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Chooses the run of the generator that defines the algorithm. A generator that expects an autoscheduler skips its own
/// schedule, including rfactors and constraints that could not be stripped afterwards, so that run is preferred. If it
/// fails or defines something else, the plain run is used. `bounds` receives the plain run's output bounds.
GeneratorRun run_for_algorithm(const std::string& generator, const GeneratorOptions& options, BoundExtents& bounds) {
  const std::optional<GeneratorRun> bare = try_run(generator, options, /*expect_autoscheduler=*/true);
  if (!bare) return run_generator(generator, options, /*expect_autoscheduler=*/false);
  const std::optional<GeneratorRun> plain = try_run(generator, options, /*expect_autoscheduler=*/false);
  if (plain) bounds = bound_extents(plain->graph);
  if (!plain || is_schedule_of(*plain, *bare)) return *bare;
  for (const auto& [from, to] :
       {std::pair{bare->graph.inputs, plain->graph.inputs}, {bare->graph.buffers(), plain->graph.buffers()}}) {
    for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) copy_estimates(from[i], to[i]);
  }
  return *plain;
}

/// Halide and a worker's messages both identify Buffers and Params by name, so two of one name would be taken for one.
void check_unique_names(const FuncGraph& graph, const std::string& generator) {
  std::map<std::string, Halide::Buffer<>> buffers;
  const auto check = [&](const Halide::Buffer<>& buffer, const Halide::Parameter& parameter) {
    const auto is_twin = [&](const Halide::Parameter& input) {
      return parameter.defined() && input.name() == parameter.name() && !input.same_as(parameter);
    };
    const bool has_twin = buffer.defined() ? !buffers.emplace(buffer.name(), buffer).first->second.same_as(buffer)
                                           : std::ranges::any_of(graph.inputs, is_twin);
    if (!has_twin) return;
    throw Error(Error::bad_generator,
                fmt::format("{}: two of its Buffers or Params are called '{}'", generator,
                            buffer.defined() ? buffer.name() : parameter.name()),
                "give each a name of its own");
  };
  const auto check_under = [&](const auto& root) {
    for_each_node<ir::Call>(root, [&](const ir::Call* call) { check(call->image, call->param); });
    for_each_node<ir::Variable>(root, [&](const ir::Variable* variable) { check(variable->image, variable->param); });
  };
  for (const ir::Function& func : graph.funcs) {
    for (const ir::Definition& stage : stages_of(func)) check_under(stage);
    for (const Halide::ExternFuncArgument& argument : func.extern_arguments()) {
      check(argument.buffer, argument.image_param);
      if (argument.is_expr()) check_under(*argument.expr.get());
    }
  }
  for (const ir::Stmt& requirement : graph.requirements) check_under(*requirement.get());
}

/// The Funcs' names as `Pipeline::get_func` numbers them.
std::vector<std::string> halides_order(const FuncGraph& graph) {
  std::map<std::string, ir::Function> all;
  for (const ir::Function& output : graph.outputs) all.merge(ir::find_transitive_calls(output));
  return ir::topological_order(graph.outputs, all);
}

std::string fingerprint_of(const FuncGraph& graph) {
  return content_hash(definitions_text(graph) + arguments_text(graph));
}

}  // namespace

Algorithm algorithm_of(const std::string& name, const FuncGraph& funcs,
                       const std::map<std::string, std::string>& output_names) {
  auto state = std::make_shared<Algorithm::State>();
  state->name = name;
  state->graph = copy_unscheduled(funcs, stable_names(funcs, output_names));
  fix_expansions(state->graph);
  state->signature = signature_of(state->graph);
  for (Argument& argument : state->signature) argument.is_image = false;
  state->fingerprint = fingerprint_of(state->graph);
  return Algorithm(std::move(state));
}

Algorithm::Algorithm(const std::string& generator, const GeneratorOptions& options) {
  BoundExtents bounds;
  const GeneratorRun run = run_for_algorithm(generator, options, bounds);
  check_factorings(run.graph);
  bounds.merge(bound_extents(run.graph));
  auto state = std::make_shared<State>();
  state->name = generator_name(generator);
  state->generator = generator;
  state->options = options;
  state->params = run.params;
  state->graph = unscheduled(run);
  check_unique_names(state->graph, state->name);
  for (const auto& [func, name] : run.output_names) {
    const std::string stem = stem_of(func);
    if (!stem.empty() && !state->graph.find(stem)) state->aliases.emplace(stem, name);
  }
  const std::vector<std::string> order = halides_order(run.graph);
  for (std::size_t i = 0; i < run.graph.funcs.size(); ++i) {
    const ir::Function& func = state->graph.funcs[i];
    state->indices[func.name()] = static_cast<int>(std::ranges::find(order, run.graph.funcs[i].name()) - order.begin());
    const std::string stem = stem_of(run.graph.funcs[i].name());
    if (stem != func.name() && !state->graph.is_output(func)) state->stems[func.name()] = stem;
  }
  fix_expansions(state->graph);
  check_undefined_values(state->graph);
  state->signature = infer_extents(signature_of(state->graph), state->graph, bounds);
  // A kernel's manifest holds the signature, so the bounds that shaped it are part of the kernel's identity.
  state->fingerprint = fingerprint_of(state->graph);
  for (const auto& [axis, bound] : bounds)
    state->fingerprint +=
        fmt::format(" {}.{}={}{}{}", axis.first, axis.second, bound.min, bound.is_multiple ? '*' : '+', bound.extent);
  state_ = std::move(state);
}

const std::string& Algorithm::name() const { return state_->name; }

}  // namespace weft
