#include <weft/explanation.h>

#include <algorithm>

#include "runtime/support/fail.h"

namespace weft {

double volume_of(const Region& region) {
  double volume = 1;
  for (const Range& range : region) volume *= static_cast<double>(range.extent);
  return volume;
}

const FuncCounts& Explanation::func(const std::string& name) const {
  const auto found = std::ranges::find(funcs, name, &FuncCounts::name);
  if (found == funcs.end()) fail("the explanation has no Func called '{}'", name);
  return *found;
}

const FuncCounts& Explanation::main_output() const {
  return *std::ranges::max_element(funcs, {},
                                   [](const FuncCounts& f) { return f.is_output ? volume_of(f.region) : -1; });
}

}  // namespace weft
