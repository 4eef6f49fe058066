#include "dsl/algorithm/algorithm_state.h"
#include "dsl/algorithm/fingerprint.h"
#include "dsl/algorithm/generator.h"
#include "dsl/algorithm/names.h"
#include "dsl/algorithm/recognise_erf.h"
#include "dsl/algorithm/registry.h"
#include "dsl/algorithm/signature_of.h"
#include "runtime/cache.h"

namespace weft {

Algorithm::Algorithm(const std::string& generator, const GeneratorOptions& options) {
  const GeneratorRun run = run_generator(generator, options, /*expect_autoscheduler=*/true);
  auto state = std::make_shared<State>();
  state->name = generator_name(generator);
  state->generator = generator;
  state->options = options;
  state->params = run.params;
  state->graph = copy_unscheduled(run.graph, stable_names(run.graph, run.output_names));
  for (const auto& [func, name] : run.output_names) {
    const std::string stem = stem_of(func);
    if (!stem.empty() && !state->graph.find(stem)) state->aliases.emplace(stem, name);
  }
  recognise_erf(state->graph);
  state->signature = signature_of(state->graph);
  state->fingerprint = content_hash(definitions_text(state->graph) + arguments_text(state->graph));
  state_ = std::move(state);
}

const std::string& Algorithm::name() const { return state_->name; }

}  // namespace weft
