#include "dsl/kernel/algorithm/registry.h"

#include <weft/algorithm.h>

#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/algorithm/names.h"

namespace weft {
namespace {

constexpr const char* yielding_suffix = "_weft_builtin";

using Factories = std::map<const std::string, ir::GeneratorFactory>;

// Halide's registry cannot rename a generator and aborts on a duplicate name, so this reaches its private map.
Factories& factories();

template <auto registry, auto member>
struct RegistryAccess {
  friend Factories& factories() { return registry().*member; }
};
template struct RegistryAccess<&ir::GeneratorRegistry::get_registry, &ir::GeneratorRegistry::factories>;

}  // namespace

std::unique_lock<std::recursive_mutex> lock_generators() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

std::vector<std::string> adopt_generators(const std::string& tag, const std::function<void()>& load) {
  const auto lock = lock_generators();
  reserve_low_names();  // A file may have Vars at namespace scope.
  Factories brought;
  factories().swap(brought);
  try {
    load();
  } catch (...) {
    factories().swap(brought);
    throw;
  }
  factories().swap(brought);
  std::vector<std::string> keys;
  for (const auto& [name, factory] : brought) factories()[keys.emplace_back(name + "@" + tag)] = factory;
  return keys;
}

std::string generator_name(const std::string& key) { return key.substr(0, key.find('@')); }

std::string registered_key(const std::string& name) {
  const auto lock = lock_generators();
  return !factories().contains(name) && factories().contains(name + yielding_suffix) ? name + yielding_suffix : name;
}

std::vector<std::string> generator_names() {
  const auto lock = lock_generators();
  std::vector<std::string> names = ir::GeneratorRegistry::enumerate();
  for (std::string& key : names) {
    const std::string name = key.substr(0, key.rfind(yielding_suffix));
    if (name != key) key = key == registered_key(name) ? name : name + "@";
  }
  std::erase_if(names, [](const std::string& key) { return generator_name(key) != key; });
  return names;
}

}  // namespace weft
