#include "dsl/kernel/compile/compile_job.h"

#include <dlfcn.h>
#include <weft/number.h>

#include <csignal>
#include <cstring>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/tensor_core/emit/nvrtc_api.h"
#include "dsl/kernel/tensor_core/settings.h"
#include "runtime/cuda/context.h"
#include "runtime/host/physical_memory.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

// Its macros would break the enumerators of Halide.h, so it comes last.
#include <link.h>

namespace weft {
namespace {

/// The path of the loaded library that holds an address. It is empty for the executable.
std::string library_of(const void* address) {
  Dl_info info;
  link_map* library = nullptr;
  return dladdr1(address, &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) != 0 ? library->l_name : "";
}

std::string nvrtc_path() try { return library_of(nvrtc::find_symbol(nvrtc::version.name)); } catch (const Error&) {
  return "";  // A job that needs NVRTC reports that it is missing.
}

}  // namespace

JobLimits compile_limits(int default_seconds) {
  const char* setting = std::getenv("WEFT_COMPILE_SECONDS");
  const int seconds = parse_number<int>(setting ? setting : "").value_or(0);
  return {.seconds = static_cast<double>(seconds > 0 ? seconds : default_seconds), .bytes = 0x1p33};
}

WorkerOptions options_to_compile(const Schedule& schedule) {
  return {.nvrtc = std::ranges::any_of(schedule.directives, tensor_core::starts_kernel) ? nvrtc_path() : ""};
}

WorkerOptions options_to_run(const Algorithm& algorithm, const Target& target) {
  WorkerOptions options;
  if (target.api() == Target::Api::cuda) options = {.gpu = cuda::current_device(), .nvrtc = nvrtc_path()};
  const auto add_function = [&](const std::string& name, bool is_mangled) {
    // A name that this process lacks is one that Halide compiles itself, such as sin_f32.
    const void* function = dlsym(RTLD_DEFAULT, name.c_str());
    // A C++ function's symbol is known only after lowering, so its library cannot be found here.
    // One that a generator's file brings is linked into the kernel.
    options.in_caller |= (is_mangled && algorithm.state().extern_archive.empty()) ||
                         (function != nullptr && library_of(function).empty());
    if (function != nullptr) options.libraries.push_back(library_of(function));
  };
  for (const ir::Function& func : algorithm.state().graph.funcs) {
    if (func.has_extern_definition())
      add_function(func.extern_function_name(),
                   func.extern_definition_name_mangling() == Halide::NameMangling::CPlusPlus);
    for_each_node<ir::Call>(func, [&](const ir::Call* call) {
      if (call->is_extern()) add_function(call->name, call->call_type == ir::Call::ExternCPlusPlus);
    });
  }
  return options;
}

void use_cache(const std::filesystem::path& folder) {
  if (!is_worker_process()) return;
  setenv("WEFT_CACHE_DIR", folder.c_str(), 1);
  unsetenv("WEFT_CACHE_MAX_MB");
}

void fail_compile(const WorkerFailure& failure, const Schedule& schedule) {
  const Span blamed = schedule.directives.empty() ? Span() : schedule.directives.front().span;
  if (failure.fault().signal == SIGXFSZ)
    fail(Error::cannot_write, "cannot write the compiled code: {}", std::strerror(EFBIG));
  if (failure.fault().signal == SIGKILL) {
    const double gibibytes = static_cast<double>(physical_memory()) / 0x1p30;
    refuse(blamed,
           fmt::format("the compiler was killed, most likely because {:.1f} GiB of memory is too little", gibibytes),
           "give the machine or its container more, or unroll, vectorise and inline less", failure.code());
  }
  if (failure.code() == Error::crash) {
    refuse(blamed, fmt::format("Halide {} on this schedule", failure.cause()),
           "remove directives until it compiles, to find the one at fault", failure.code());
  }
  const JobLimits limits = compile_limits();
  refuse(blamed,
         failure.code() == Error::time_limit
             ? fmt::format("compiling this schedule passed the limit of {:.0f} seconds", limits.seconds)
             : fmt::format("compiling this schedule passed the limit of {:.0f} GiB of memory", limits.bytes / 0x1p30),
         "unroll, vectorise and inline less; WEFT_COMPILE_SECONDS sets the time limit", failure.code());
}

}  // namespace weft
