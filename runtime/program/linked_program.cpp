#include "runtime/program/linked_program.h"

#include <nlohmann/json.hpp>

#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/shape.h"

namespace weft {

using Json = nlohmann::json;

// nlohmann::json finds these by argument-dependent lookup. Each writer unpacks its value with a structured binding, so
// that adding a field breaks the build here.
// NOLINTBEGIN(misc-use-internal-linkage,misc-use-anonymous-namespace)

static void to_json(Json& json, const Dim& dim) { json = to_string(dim); }

static void from_json(const Json& json, Dim& dim) { dim = Dim(json.get<std::string>()); }

/// Writes a struct as a list of all its fields, and reads it back.
#define WEFT_AS_LIST(Type, ...)                                                                      \
  static void to_json(Json& json, const Type& value) {                                               \
    const auto& [__VA_ARGS__] = value;                                                               \
    json = std::tie(__VA_ARGS__);                                                                    \
  }                                                                                                  \
  static void from_json(const Json& json, Type& value) {                                             \
    auto& [__VA_ARGS__] = value;                                                                     \
    std::size_t i = 0;                                                                               \
    std::apply([&](auto&... fields) { (json.at(i++).get_to(fields), ...); }, std::tie(__VA_ARGS__)); \
  }

WEFT_AS_LIST(TensorType, type, shape)
WEFT_AS_LIST(ProgramPlan::View, buffer, offset, shape, strides)
WEFT_AS_LIST(ProgramPlan::StoreOffset, output, position, stride)
WEFT_AS_LIST(ProgramPlan::Check, step, indices, node, data, axis, rows)
WEFT_AS_LIST(LinkedProgram::Condition, size, reason)

static void to_json(Json& json, const ProgramPlan::Step& step) {
  const auto& [name, kernel, call, inputs, symbols, outputs, store_offsets, starts_early, may_be_zero, empty_variant,
               is_generator, scalars] = step;
  json = std::tie(name, inputs, symbols, outputs, store_offsets, starts_early, may_be_zero, is_generator, scalars);
}

static void from_json(const Json& json, ProgramPlan::Step& step) {
  step = {json.at(0), {},         {},         json.at(1), json.at(2), json.at(3),
          json.at(4), json.at(5), json.at(6), {},         json.at(7), json.at(8)};
}

// NOLINTEND(misc-use-internal-linkage,misc-use-anonymous-namespace)

namespace {

/// The signature has checked the shapes, so this only reads the symbols from them.
DimValues bind_symbols(const std::map<std::string, Dims>& shapes,
                       const std::vector<LinkedProgram::Condition>& conditions, const Tensors& inputs) {
  DimValues dims;
  for (const auto& [name, shape] : shapes) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (const auto symbol = shape[axis].symbol()) dims.try_emplace(*symbol, inputs.at(name).shape().at(axis));
    }
  }
  for (const auto& [size, reason] : conditions) {
    if (size.evaluate(dims) < 0) fail(Error::bad_tensor, "{} for these shapes", reason);
  }
  return dims;
}

}  // namespace

std::string write_program(const LinkedProgram& program, const std::function<std::size_t(const Tensor&)>& store) {
  const auto& [device, buffers, steps, outputs, checks, states, bind] = program.plan;
  Json json = {{"device", device},
               {"steps", steps},
               {"outputs", outputs},
               {"checks", checks},
               {"states", states},
               {"kernel_of_step", program.kernel_of_step},
               {"empty_variant_of_step", program.empty_variant_of_step},
               {"conditions", program.conditions}};
  for (const auto& [type, input, constant] : buffers) {
    json["buffers"].push_back({{"type", type}, {"input", input}});
    if (constant) json["buffers"].back()["offset"] = store(*constant);
  }
  for (const Manifest& kernel : program.kernels) json["kernels"].push_back(to_json(kernel));
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Kernel link_program(const std::string& text, const Manifest& manifest, const std::byte* constants,
                    const std::function<Kernel(const Manifest&)>& link_kernel) {
  Json json = Json::parse(text);
  ProgramPlan plan{json["device"], {}, json["steps"], json["outputs"], json["checks"], json["states"]};
  std::map<std::string, Dims> shapes;
  for (const Json& each : json["buffers"]) {
    auto& [type, input, constant] = plan.buffers.emplace_back(each.at("type"), each.at("input"));
    if (!input.empty()) shapes[input] = type.shape;
    if (!each.contains("offset")) continue;
    const Shape shape = evaluate(type.shape, {});
    constant = Tensor::wrap(const_cast<std::byte*>(constants) + each["offset"].get<std::size_t>(), type.type, shape,
                            dense_strides(shape));
  }
  std::vector<Kernel> kernels;
  for (const Json& each : json["kernels"]) kernels.push_back(link_kernel(parse_manifest(each)));
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    plan.steps[i].kernel = kernels.at(json["kernel_of_step"].at(i));
    const int variant = json["empty_variant_of_step"].at(i);
    if (variant >= 0) plan.steps[i].empty_variant = [kernel = kernels.at(variant)] { return kernel; };
  }
  plan.bind = std::bind_front(bind_symbols, shapes, json["conditions"].get<std::vector<LinkedProgram::Condition>>());

  return delegating_kernel(manifest,
                           [program = make_program(std::move(plan))](const CallBinding& binding, Stream stream) {
                             Tensors arguments;
                             for (const BoundArgument& bound : binding.arguments()) {
                               // A tensor of rank 2 may stand for one of rank 3.
                               Shape shape = bound.tensor->shape();
                               shape.insert(shape.begin(), bound.count() - bound.rank, 1);
                               arguments.emplace(bound.argument->name, bound.tensor->reshape(shape));
                             }
                             program.launch(arguments, stream);
                           });
}

}  // namespace weft
