#include "dsl/kernel/algorithm/func_graph.h"

namespace weft {
namespace {

using Halide::Parameter;

std::string renamed(const std::map<std::string, std::string>& names, const std::string& name) {
  const auto found = names.find(name);
  return found == names.end() ? name : found->second;
}

/// A Func's calls to itself must be weak references, or the Func would never be freed.
Expr call_self(const ir::Call* call, const ir::Function& self) {
  ir::FunctionPtr pointer = self.get_contents();
  pointer.weaken();
  return ir::Call::make(call->type, self.name(), call->args, ir::Call::Halide, pointer, call->value_index);
}

ir::Dim serial_loop(const std::string& var, ir::DimType type) {
  return {var, ir::ForType::Serial, Halide::DeviceAPI::None, type, Halide::Partition::Auto};
}

/// Defines `func`, which has only a name so far. Whatever the arguments do not give is taken from `model`.
void define(ir::Function func, const ir::Function& model, const std::vector<std::string>& args,
            const ir::FuncSchedule& schedule, const std::vector<ir::Definition>& stages,
            const std::vector<Parameter>& buffers, const std::vector<Halide::ExternFuncArgument>& extern_arguments,
            const Expr& proxy) {
  const std::string name = func.name();
  func.update_with_deserialization(name, name, model.output_types(), {}, Halide::AnyDims, args, schedule, stages[0],
                                   {stages.begin() + 1, stages.end()}, "", buffers, extern_arguments,
                                   model.extern_function_name(), model.extern_definition_name_mangling(),
                                   model.extern_function_device_api(), proxy, false, false, false,
                                   model.get_trace_tags(), false, true);
}

class Copier {
 public:
  explicit Copier(const Renaming& renaming) : renaming_(renaming) {}

  FuncGraph copy(const FuncGraph& graph) {
    FuncGraph result;
    for (const Parameter& input : graph.inputs) result.inputs.push_back(declare(input, input.name()));
    for (const ir::Function& func : graph.funcs) {
      const std::string name = renamed(renaming_.funcs, func.name());
      funcs_.emplace(func.name(), ir::Function(name));
      for (const Parameter& buffer : func.output_buffers()) {
        const std::size_t element = buffer.name().find('.');
        declare(buffer, element == std::string::npos ? name : name + buffer.name().substr(element));
      }
    }
    for (const ir::Function& func : graph.funcs) result.funcs.push_back(copy(func));
    for (const auto& [from, to] : parameters_) constrain(from, to);
    for (const ir::Function& output : graph.outputs) result.outputs.push_back(funcs_.at(output.name()));
    for (const ir::Stmt& requirement : graph.requirements)
      result.requirements.push_back(rewriter().mutate(requirement));
    return result;
  }

 private:
  Parameter declare(const Parameter& old, const std::string& name) {
    return parameters_[old] = Parameter(old.type(), old.is_buffer(), old.dimensions(), name);
  }

  void constrain(const Parameter& from, Parameter to) {
    Rewriter copy = rewriter();
    if (!from.is_buffer()) {
      if (from.min_value().defined()) to.set_min_value(copy.mutate(from.min_value()));
      if (from.max_value().defined()) to.set_max_value(copy.mutate(from.max_value()));
      to.set_estimate(from.estimate());
      to.set_default_value(from.default_value());
      return;
    }
    to.set_host_alignment(from.host_alignment());
    for (int d = 0; d < from.dimensions(); ++d) {
      to.set_min_constraint(d, copy.mutate(from.min_constraint(d)));
      to.set_extent_constraint(d, copy.mutate(from.extent_constraint(d)));
      to.set_stride_constraint(d, copy.mutate(from.stride_constraint(d)));
      to.set_min_constraint_estimate(d, copy.mutate(from.min_constraint_estimate(d)));
      to.set_extent_constraint_estimate(d, copy.mutate(from.extent_constraint_estimate(d)));
    }
  }

  Expr copy_variable(const ir::Variable* variable, const ir::ReductionDomain& domain) const {
    if (variable->param.defined()) {
      const auto found = parameters_.find(variable->param);
      if (found == parameters_.end()) return {};
      const std::string field = variable->name.substr(variable->param.name().size());
      return ir::Variable::make(variable->type, found->second.name() + field, found->second);
    }
    if (variable->image.defined()) return {};
    const std::string name = renamed(renaming_.vars, variable->name);
    if (domain.defined() && std::ranges::count(domain.domain(), name, &ir::ReductionVariable::var) > 0) {
      return ir::Variable::make(variable->type, name, domain);
    }
    return ir::Variable::make(variable->type, name);
  }

  Expr copy_call(const ir::Call* call, const std::string& self) const {
    if (call->param.defined() && parameters_.contains(call->param)) {
      return ir::Call::make(parameters_.at(call->param), call->args);
    }
    if (call->call_type != ir::Call::Halide) return {};
    const ir::Function& callee = funcs_.at(call->name);
    return call->name == self ? call_self(call, callee) : ir::Call::make(callee, call->args, call->value_index);
  }

  Rewriter rewriter(const std::string& self = "", const ir::ReductionDomain& domain = {}) const {
    return Rewriter([this, self, domain](const Expr& expr) -> Expr {
      if (const auto* variable = expr.as<ir::Variable>()) return copy_variable(variable, domain);
      if (const auto* call = expr.as<ir::Call>()) return copy_call(call, self);
      return {};
    });
  }

  ir::Definition copy(const ir::Definition& old, const ir::Function& func, const std::vector<std::string>& args) {
    ir::StageSchedule schedule;
    for (const ir::ReductionVariable& rvar : old.schedule().rvars()) {
      schedule.rvars().push_back(
          {renamed(renaming_.vars, rvar.var), rewriter().mutate(rvar.min), rewriter().mutate(rvar.extent)});
    }
    Rewriter copy = rewriter(func.name(), schedule.rvars().empty() ? ir::ReductionDomain() : schedule.rvars());
    const auto copy_all = [&](std::vector<Expr> exprs) {
      for (Expr& expr : exprs) expr = copy.mutate(expr);
      return exprs;
    };
    // The predicate's RVars carry no domain, so that rfactor can move the predicate to another domain.
    const Expr predicate = rewriter(func.name()).mutate(old.predicate());
    ir::Definition result(old.is_init(), predicate, copy_all(old.args()), copy_all(old.values()), schedule, {});

    std::vector<ir::Dim>& loops = result.schedule().dims();
    for (const ir::ReductionVariable& rvar : schedule.rvars()) {
      const bool pure = ir::can_parallelize_rvar(rvar.var, funcs_.at(func.name()).name(), result);
      loops.push_back(serial_loop(rvar.var, pure ? ir::DimType::PureRVar : ir::DimType::ImpureRVar));
    }
    for (std::size_t d = 0; d < args.size(); ++d) {
      const auto* variable = result.args()[d].as<ir::Variable>();
      if (!variable || variable->name != args[d] || variable->param.defined()) continue;
      loops.push_back(serial_loop(args[d], ir::DimType::PureVar));
      if (func.has_extern_definition()) loops.back().for_type = ir::ForType::Extern;
    }
    loops.push_back(serial_loop(Halide::Var::outermost().name(), ir::DimType::PureVar));
    return result;
  }

  ir::Function copy(const ir::Function& old) {
    std::vector<std::string> args;
    ir::FuncSchedule schedule;
    for (const std::string& arg : old.args()) {
      args.push_back(renamed(renaming_.vars, arg));
      schedule.storage_dims().push_back({args.back()});
    }
    for (const ir::Bound& estimate : old.schedule().estimates()) {
      schedule.estimates().push_back(
          {renamed(renaming_.vars, estimate.var), rewriter().mutate(estimate.min), rewriter().mutate(estimate.extent)});
    }
    std::vector<ir::Definition> stages;
    for (const ir::Definition& stage : stages_of(old)) stages.push_back(copy(stage, old, args));
    std::vector<Parameter> buffers;
    for (const Parameter& buffer : old.output_buffers()) buffers.push_back(parameters_.at(buffer));
    std::vector<Halide::ExternFuncArgument> extern_arguments = old.extern_arguments();
    for (Halide::ExternFuncArgument& argument : extern_arguments) {
      if (argument.is_func()) argument.func = funcs_.at(ir::Function(argument.func).name()).get_contents();
      if (argument.is_expr()) argument.expr = rewriter().mutate(argument.expr);
      if (argument.is_image_param()) argument.image_param = parameters_.at(argument.image_param);
    }
    const ir::Function& func = funcs_.at(old.name());
    define(func, old, args, schedule, stages, buffers, extern_arguments,
           rewriter().mutate(old.extern_definition_proxy_expr()));
    return func;
  }

  const Renaming& renaming_;
  std::map<std::string, ir::Function> funcs_;  ///< By their old names.
  std::map<Parameter, Parameter> parameters_;
};

}  // namespace

FuncGraph copy_unscheduled(const FuncGraph& graph, const Renaming& renaming) { return Copier(renaming).copy(graph); }

ir::Function copy_func(const ir::Function& func, const std::string& name) {
  ir::Function result(name);
  Rewriter redirect([&](const Expr& expr) -> Expr {
    const auto* call = expr.as<ir::Call>();
    return call && call->call_type == ir::Call::Halide && call->name == func.name() ? call_self(call, result) : Expr();
  });
  std::vector<ir::Definition> stages;
  for (const ir::Definition& stage : stages_of(func)) {
    stages.push_back(stage.get_copy());
    stages.back().mutate(&redirect);
  }
  std::map<ir::FunctionPtr, ir::FunctionPtr> wrappers;
  for (const auto& [consumer, wrapper] : func.wrappers()) wrappers[wrapper] = wrapper;
  ir::FuncSchedule schedule = func.schedule().deep_copy(wrappers);
  schedule.wrappers().clear();
  define(result, func, func.args(), schedule, stages, {}, func.extern_arguments(), func.extern_definition_proxy_expr());
  result.create_output_buffers(func.output_types(), func.dimensions());
  return result;
}

}  // namespace weft
