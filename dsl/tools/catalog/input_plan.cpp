#include "dsl/tools/catalog/input_plan.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/tools/catalog/arguments.h"
#include "runtime/kernel/argument_checks.h"
#include "runtime/support/diagnostic.h"
#include "runtime/tensor/shape.h"

namespace weft {

InputPlan::InputPlan(PipelineInterface pipeline, const WorkloadOptions& options, const Tensors& buffers)
    : pipeline_(std::move(pipeline)),
      options_(options),
      buffers_(buffers),
      scalars_(given_scalars(options, pipeline_.signature)),
      requested_outputs_(requested_outputs(options, pipeline_.signature)) {
  check_names(pipeline_.signature, buffers);
  const SizeRequest sizes = request();
  check_one_reading(pipeline_, sizes);
  chosen_ = choose_shapes(pipeline_, sizes);
  // Estimates may be far from the size of real data, so beside any they size no output.
  if (!buffers.empty())
    std::erase_if(chosen_.shapes, [&](const auto& item) { return needs_size(pipeline_[item.first]); });
  for (const auto& [name, shape] : requested_outputs_) chosen_.shapes[name] = shape;
  for (const auto& [name, tensor] : buffers) chosen_.shapes[name] = tensor.shape();
  check_complete();
}

SizeRequest InputPlan::request() const {
  const std::vector<std::string> inputs = argument_names(pipeline_.signature, Argument::Kind::input);
  SizeRequest request{options_.size, options_.input_sizes, scalars_};
  for (const auto& [name, size] : request.named) {
    if (buffers_.contains(name)) {
      throw Error(Error::bad_argument, fmt::format("--size makes {} random, so it cannot go with -i for it", name),
                  "give one or the other");
    }
    if (std::ranges::count(inputs, name) > 0) continue;
    const bool is_output = std::ranges::count(argument_names(pipeline_.signature, Argument::Kind::output), name) > 0;
    throw Error(Error::bad_argument, fmt::format("there is no input buffer called '{}'", name),
                is_output ? "--output-size sets an output's size" : suggest(name, inputs, "inputs"));
  }
  for (const std::string& name : inputs) {
    if (buffers_.contains(name)) request.named[name] = extents_of(pipeline_[name], buffers_.at(name).shape());
  }
  if (!request.size.empty() && !inputs.empty() && request.named.size() == inputs.size()) {
    throw Error(Error::bad_argument,
                fmt::format("--size {} has no input left to size, since each has a file or a size of its own",
                            format_size(request.size)),
                "leave it out");
  }
  return request;
}

void InputPlan::check_complete() const {
  std::vector<std::string> missing;
  for (const std::string& name : argument_names(pipeline_.signature, Argument::Kind::scalar)) {
    if (!pipeline_[name].default_value && !scalars_.contains(name)) missing.push_back(name);
  }
  if (!missing.empty()) {
    const bool is_one = missing.size() == 1;
    throw Error(Error::bad_argument,
                fmt::format("the scalar{} {} {} no default or estimate", is_one ? "" : "s", fmt::join(missing, ", "),
                            is_one ? "has" : "have"),
                fmt::format("give {} with -D {}=VALUE", is_one ? "it" : "them", fmt::join(missing, "=VALUE -D ")));
  }
  for (const Argument& output : pipeline_.signature) {
    if (!needs_size(output) || chosen_.shapes.contains(output.name)) continue;
    Size example;
    for (const Dimension& dimension : output.dimensions)
      example.push_back(dimension.estimate.value_or(example.size() < 2 ? 256 : 3));
    throw Error(
        Error::bad_argument,
        fmt::format("the output {} needs a size: no constraint, bound or index ties it to an input", output.name),
        fmt::format("give it, as in --output-size {}={}", output.name, format_size(example)));
  }
}

void InputPlan::make_notes() const {
  if (!options_.on_note) return;
  const bool is_sized = !options_.size.empty() || !options_.input_sizes.empty();
  const bool has_inputs = !argument_names(pipeline_.signature, Argument::Kind::input).empty();
  for (const auto& [name, shape] : chosen_.shapes) {
    if (buffers_.contains(name) || options_.input_sizes.contains(name) || requested_outputs_.contains(name)) continue;
    const bool is_output = pipeline_[name].kind == Argument::Kind::output;
    const std::string tensor = describe(pipeline_[name].type, shape);
    const std::string remedy = fmt::format("--{}size {}=SIZE sets another size", is_output ? "output-" : "", name);
    if (!buffers_.empty()) {
      options_.on_note(fmt::format("no -i gives {}, so it is a random {}", name, tensor));
    } else if (chosen_.guessed.contains(name)) {
      options_.on_note(fmt::format("{} has no estimate of its size, so it is {}; {}", name, tensor, remedy));
    } else if (is_output && is_sized && has_inputs) {
      options_.on_note(
          fmt::format("--size does not decide {}, so by its estimates it is {}; {}", name, tensor, remedy));
    }
  }
}

Tensors InputPlan::inputs() const {
  RandomOptions random{options_.seed, buffers_};
  random.given.insert(scalars_.begin(), scalars_.end());
  return random_tensors(pipeline_, chosen_.shapes, random);
}

}  // namespace weft
