// The pieces from which the emitter writes the functions of an operand's struct.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/emit/scalars.h"
#include "dsl/kernel/tensor_core/match/fused_product.h"

namespace weft::tensor_core {

/// The body of a CUDA function that has the parameters `args` and `batch`, and perhaps `index` along one axis.
class FunctionBody {
 public:
  FunctionBody(const FusedProduct& fusion, Region region, Scalars& scalars);

  /// A variable that stands for some CUDA of this function, such as a further parameter.
  Expr variable(const Halide::Type& type, const std::string& text);

  /// Makes the depth follow this parameter, in place of `index`.
  void set_depth(std::string parameter) { depth_ = std::move(parameter); }

  /// The host computes each integer that is the same for the whole launch.
  std::string translate(const Expr& expr);

  std::string statements() const;

 private:
  bool is_hoistable(const Expr& expr) const;
  std::string read(const Expr& leaf);

  const Region region_;
  Scalars& scalars_;
  Translator translator_;
  std::set<std::string> known_;
  std::string depth_ = "index";
};

/// The values that depend on only one of an operand's two axes, as a struct and the function that fills it.
class Half {
 public:
  Half(std::string type, std::string name) : type_(std::move(type)), name_(std::move(name)) {}

  /// Returns a variable that stands for the value in `user`.
  Expr field_for(const Expr& value, FunctionBody& user);

  bool reads_data() const;
  std::string source(FunctionBody& body) const;

 private:
  std::string type_, name_;
  std::vector<Expr> values_;
};

/// An element's address, with the terms that depend on only one axis added up first.
Expr address_in_halves(const BufferAccess& access, int side);

}  // namespace weft::tensor_core
