#include <weft/bundle.h>

#include <algorithm>
#include <optional>

#include "runtime/bundle/bundle.h"
#include "runtime/cuda/context.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/kernel/library.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/dlpack.h"

namespace weft {
namespace {

template <class Function>
Function* function_of(const Library& library, const std::string& name) {
  return reinterpret_cast<Function*>(library.symbol(name));
}

}  // namespace

Bundle load_bundle(const std::filesystem::path& folder) {
  const BundleManifest manifest = read_bundle_manifest(folder);
  const std::string& name = manifest.name;
  const Library library(folder / ("lib" + name + ".so"));
  // The entry point does not check the number or kinds of its arguments, so the manifest must match the library.
  if (parse_bundle_manifest(function_of<const char*()>(library, name + "_manifest")()).targets != manifest.targets) {
    throw Error(Error::bad_file, fmt::format("{}: manifest.json is not that of lib{}.so", folder.string(), name),
                "compile the bundle again");
  }
  const auto error = function_of<const char*()>(library, name + "_error");
  const char* chosen = function_of<const char*()>(library, name + "_target")();
  const auto target = std::ranges::find(manifest.targets, chosen ? chosen : "", &Manifest::target);
  if (target == manifest.targets.end()) fail(Error::missing_dependency, "{}", error());

  function_of<int(int)>(library, name + "_set_threads")(thread_count());
  const auto entry = function_of<int(void**, void*)>(library, name + "_dlpack_argv");
  const auto wait = library.has_symbol(name + "_wait") ? function_of<int(void*)>(library, name + "_wait") : nullptr;
  const auto call = [library, entry, wait, error](const CallBinding& binding, Stream stream) {
    std::vector<dlpack::View> views;
    views.reserve(binding.arguments().size());
    std::vector<void*> arguments;
    for (const BoundArgument& bound : binding.arguments()) {
      const bool is_scalar = bound.is(Argument::Kind::scalar);
      arguments.push_back(is_scalar ? bound.tensor->data() : &views.emplace_back(dlpack::view_of(*bound.tensor)));
    }
    // The bundle works in whatever context is current, which must be that of our tensors.
    std::optional<cuda::ContextScope> scope;
    for (dlpack::View& view : views) {
      if (view.device_type != dlpack::DeviceType::cuda) continue;
      if (!scope) scope.emplace();
      view.device_id = cuda::current_device();
    }
    int code = entry(arguments.data(), stream);
    // Only the bundle's own wait reports its index errors. Any stream but the default may be under graph capture, where
    // waiting is illegal.
    if (code == 0 && wait != nullptr && stream == nullptr) code = wait(stream);
    if (code != 0) throw Error(error(), static_cast<Error::Kind>(code));
  };
  return {name, target->target, manifest.is_graph, delegating_kernel(*target, call)};
}

}  // namespace weft
