#include "dsl/kernel/algorithm/fingerprint.h"

#include "runtime/cache/cache.h"

namespace weft {
namespace {

/// Halide's printer rounds floats, shows temporaries by their process-wide numbers and leaves out embedded data.
class ExactPrinter : public ir::IRPrinter {
 public:
  explicit ExactPrinter(std::ostream& out) : ir::IRPrinter(out) {}

  void line(const std::string& label, const std::vector<Expr>& exprs) {
    stream << label;
    for (const Expr& expr : exprs) {
      stream << ' ';
      if (expr.defined()) print(expr);
      stream << ';';
    }
    stream << '\n';
  }

  std::string content_of(const Halide::Buffer<>& buffer) {
    const Halide::Buffer<> dense = buffer.copy();
    std::string layout = text_of(buffer.type());
    for (int d = 0; d < buffer.dimensions(); ++d) {
      for (const int field : {dense.dim(d).min(), dense.dim(d).extent(), dense.dim(d).stride()}) {
        layout += " " + std::to_string(field);
      }
    }
    return layout + " " + content_hash({static_cast<const char*>(dense.data()), dense.size_in_bytes()});
  }

 protected:
  using ir::IRPrinter::visit;

  void visit(const ir::FloatImm* constant) override {
    stream << constant->type << ' ' << std::hexfloat << constant->value;
  }

  void visit(const ir::Let* let) override {
    const std::size_t number = temporaries_.try_emplace(let->name, temporaries_.size()).first->second;
    stream << "(let #" << number << " = ";
    print(let->value);
    stream << " in ";
    print(let->body);
    stream << ')';
  }

  void visit(const ir::Variable* variable) override {
    const auto temporary = temporaries_.find(variable->name);
    stream << (temporary == temporaries_.end() ? variable->name : "#" + std::to_string(temporary->second));
  }

  void visit(const ir::Call* call) override {
    stream << call->type << ' ' << (call->image.defined() ? content_of(call->image) : call->name);
    line("[" + std::to_string(call->value_index) + "]", call->args);
  }

 private:
  std::map<std::string, std::size_t> temporaries_;
};

}  // namespace

std::string definitions_text(const FuncGraph& graph) {
  std::ostringstream text;
  ExactPrinter printer(text);
  for (const ir::Function& func : graph.funcs) {
    text << (graph.is_output(func) ? "output " : "func ") << func.name() << ' ' << func.extern_function_name() << '\n';
    for (const ir::Definition& stage : stages_of(func)) {
      for (const ir::ReductionVariable& rvar : stage.schedule().rvars())
        printer.line(rvar.var, {rvar.min, rvar.extent});
      printer.line("where", {stage.predicate()});
      printer.line("at", stage.args());
      printer.line("is", stage.values());
    }
    for (const Halide::ExternFuncArgument& argument : func.extern_arguments()) {
      if (argument.is_func()) text << ir::Function(argument.func).name();
      if (argument.is_image_param()) text << argument.image_param.name();
      if (argument.is_buffer()) text << printer.content_of(argument.buffer);
      printer.line(" argument", {argument.expr});
    }
  }
  return text.str();
}

std::string arguments_text(const FuncGraph& graph) {
  std::ostringstream text;
  ExactPrinter printer(text);
  for (const Halide::Parameter& input : graph.inputs) {
    text << input.name() << ' ' << input.type() << '\n';
    if (input.is_buffer()) continue;
    printer.line("range", {input.min_value(), input.max_value(), input.default_value(), input.estimate()});
  }
  for (const Halide::Parameter& buffer : graph.buffers()) {
    text << buffer.name() << " aligned " << buffer.host_alignment() << '\n';
    for (const Halide::BufferConstraint& d : buffer.buffer_constraints()) {
      printer.line("dimension", {d.min, d.extent, d.stride, d.min_estimate, d.extent_estimate});
    }
  }
  for (const ir::Stmt& requirement : graph.requirements) printer.print(requirement);
  return text.str();
}

}  // namespace weft
