#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/emit/translate.h"
#include "dsl/kernel/tensor_core/match/access.h"

namespace weft::tensor_core {

/// The words that end a kernel's arguments, and the CUDA that reads through them.
class Scalars {
 public:
  /// That many come before any that are added here.
  explicit Scalars(int reserved) : reserved_(reserved) {}

  /// The value of a parameter.
  std::string read(const Expr& parameter);
  /// An element at any indices.
  std::string gather(const Access& access, Translator& translator);

  const std::vector<Expr>& words() const { return words_; }
  int count() const { return reserved_ + static_cast<int>(words_.size()); }

 private:
  std::string add(const Expr& word);

  int reserved_;
  std::vector<Expr> words_;
};

}  // namespace weft::tensor_core
