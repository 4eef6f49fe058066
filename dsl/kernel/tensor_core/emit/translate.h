#pragma once

#include <weft/schedule.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "dsl/kernel/algorithm/float_bits.h"

namespace weft::tensor_core {

/// The CUDA type of an element in memory, and of its value in an expression.
std::string stored_type(const Halide::Type& type);
std::string value_type(const Halide::Type& type);
/// Whether a value is held in a wider type than it is stored in. A float of one byte is held as its bits.
inline bool is_widened(const Halide::Type& type) { return type.is_float() && type.bits() == 16; }

/// A user's name, made safe for a line comment.
std::string comment(const std::string& name);

/// Turns scalar Halide expressions into CUDA statements over kernels/scalar_math.cuh, one for each distinct operation.
class Translator {
 public:
  /// `read` gives the CUDA for a variable or a load. A mistake is reported at `span`.
  Translator(std::function<std::string(const Expr&)> read, bool fast_math, Span span)
      : read_(std::move(read)), fast_math_(fast_math), span_(std::move(span)) {}

  /// Returns a literal, or the name of a variable that holds the value once `lines()` have run.
  std::string translate(const Expr& expr);
  const std::vector<std::string>& lines() const { return lines_; }

 private:
  std::string compute(const Expr& expr);
  std::string arithmetic(const Expr& expr);
  /// Translates an operation that C++ leaves undefined for some operands, by way of the `steps` that define it.
  std::string defined(const Expr& operation, const Expr& steps);
  std::string intrinsic(const ir::Call& call);
  std::string math_function(const ir::Call& call);
  /// `format` with each operand's value in place of {0}, {1} and so on.
  std::string fill(const std::string& format, const std::vector<Expr>& operands);
  [[noreturn]] void reject(const std::string& what) const;

  std::function<std::string(const Expr&)> read_;
  bool fast_math_;
  Span span_;
  bool in_definition_ = false;
  std::map<Expr, std::string, ir::IRGraphDeepCompare> names_;
  std::vector<std::string> lines_;
};

}  // namespace weft::tensor_core
