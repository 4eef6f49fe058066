#include "dsl/kernel/schedule/enumerations.h"

#include <algorithm>

namespace weft {

std::span<const Enumeration> enumerations() {
  static const std::vector<Enumeration> table = {
      {"TailStrategy",
       {"Auto", "RoundUp", "GuardWithIf", "Predicate", "PredicateLoads", "PredicateStores", "ShiftInwards",
        "ShiftInwardsAndBlend", "RoundUpAndBlend"}},
      {"Partition", {"Auto", "Never", "Always"}},
      {"DeviceAPI", {"Default_GPU", "CUDA", "OpenCL"}},
      {"PrefetchBoundStrategy", {"Clamp", "GuardWithIf", "NonFaulting"}},
      {"LoopAlignStrategy", {"Auto", "AlignStart", "AlignEnd", "NoAlign"}},
      {"MemoryType", {"Auto", "Heap", "Stack", "Register", "GPUShared"}},
      {"Instruction", {"MmaSync", "Wgmma"}},
      {"WarpPolicy", {"Square", "FullRow", "FullCol"}},
      {"Swizzle", {"None", "Bytes32", "Bytes64", "Bytes128"}},
      {"Consumers", {"Cooperative", "PingPong"}},
  };
  return table;
}

bool Enumeration::holds(const Term& term) const {
  std::string_view text = term.text;
  if (text.starts_with(name) && text.substr(name.size()).starts_with("::")) text.remove_prefix(name.size() + 2);
  return term.kind == Term::Kind::name && std::ranges::find(enumerators, text) != enumerators.end();
}

const Enumeration* find_enumeration(std::string_view name) {
  const auto table = enumerations();
  const auto found = std::ranges::find(table, name, &Enumeration::name);
  return found == table.end() ? nullptr : &*found;
}

bool is_enumerator(const Term& term) {
  return std::ranges::any_of(enumerations(), [&](const Enumeration& enumeration) { return enumeration.holds(term); });
}

Term without_prefixes(Term term) {
  const std::size_t colon = term.text.rfind(':');
  if (colon != std::string::npos && is_enumerator(term)) term.text.erase(0, colon + 1);
  for (Term& operand : term.operands) operand = without_prefixes(std::move(operand));
  return term;
}

}  // namespace weft
