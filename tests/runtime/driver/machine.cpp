#include "tests/runtime/driver/machine.h"

#include <dlfcn.h>
#include <weft/catalog.h>
#include <weft/error.h>

#include "tests/support/child_process.h"

namespace weft::test {
namespace {

/// Once it is loaded, the loader gives it for the driver's name.
emulator::Setup& loaded_setup() {
  static void* const library = dlopen(WEFT_EMULATOR, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Error(dlerror());
  return *reinterpret_cast<decltype(&emulator_setup)>(dlsym(library, "emulator_setup"))();
}

}  // namespace

std::string on_machine(const emulator::Setup& setup, const std::function<std::string()>& work) {
  return in_child_process([&] {
    loaded_setup() = setup;
    return work();
  });
}

const std::vector<emulator::LaunchRecord>& launches() { return loaded_setup().launches; }

int modules_loaded() { return loaded_setup().modules_loaded; }

Kernel compile_for(const std::string& arch, const std::string& pipeline, const std::string& schedule, DType type) {
  const Target target("cuda", arch);
  const Algorithm algorithm(pipeline, {.target = target, .ranks = {{"b", 2}}, .type = type});
  const ScheduleContext context = schedule_context(algorithm, target);
  return compile(
      algorithm,
      schedule.ends_with(';') ? ScheduleFile::parse(schedule) : find_schedule(pipeline, schedule, context).file,
      target);
}

void launch_on(const Kernel& kernel, const std::map<std::string, Shape>& shapes, DType type) {
  Tensors arguments;
  for (const auto& [name, shape] : shapes) arguments.emplace(name, Tensor(type, shape, Device::cuda));
  kernel.launch(arguments);
  synchronize();
}

}  // namespace weft::test
