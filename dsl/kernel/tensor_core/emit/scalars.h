#pragma once

#include <string>
#include <vector>

#include "dsl/kernel/tensor_core/emit/translate.h"
#include "dsl/kernel/tensor_core/match/buffer_access.h"

namespace weft::tensor_core {

/// Collects the 64-bit scalars at the end of a kernel's arguments, and writes the CUDA expressions that read them.
class Scalars {
 public:
  /// The first `reserved` scalars are filled in by the launch.
  explicit Scalars(int reserved) : reserved_(reserved) {}

  /// The value of a launch constant.
  std::string read(const Expr& constant);
  /// The value of a variable at the point of its axis that `index` counts from the start of the region.
  std::string coordinate(const Region& region, int variable, const std::string& index);
  /// The address of an element at arbitrary indices, and a load of it. The buffer's layout is passed as scalars.
  std::string address(const BufferAccess& access, Translator& translator);
  std::string gather(const BufferAccess& access, Translator& translator);

  const std::vector<Expr>& words() const { return words_; }
  int count() const { return reserved_ + static_cast<int>(words_.size()); }

 private:
  std::string add(const Expr& word);

  int reserved_;
  std::vector<Expr> words_;
};

}  // namespace weft::tensor_core
