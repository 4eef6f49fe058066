#include "dsl/worker/job.h"

#include <dlfcn.h>

#include <map>

#include "runtime/cuda/context.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

std::multimap<std::string, JobHandler>& handlers() {
  static std::multimap<std::string, JobHandler> all;
  return all;
}

void adopt(const WorkerOptions& options) {
  set_thread_count(options.threads);
  if (options.gpu) cuda::keep_to_device(*options.gpu);
  if (!options.nvrtc.empty()) setenv("WEFT_NVRTC", options.nvrtc.c_str(), 1);
  for (const std::string& library : options.libraries) {
    if (dlopen(library.c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr)
      fail(Error::missing_dependency, "the worker cannot load a library of extern functions: {}", dlerror());
  }
}

Descriptor error_reply(const Error& error) {
  wire::Writer reply;
  reply.write(std::optional(error));
  return reply.finish();
}

}  // namespace

bool register_job(const char* name, JobHandler handler) {
  handlers().emplace(name, handler);
  return true;
}

Descriptor serve_request(Descriptor file, std::any& kept) try {
  wire::Reader request(std::move(file));
  if (const auto options = request.read<std::optional<WorkerOptions>>()) adopt(*options);
  const auto name = request.read<std::string>();
  // There are two if two files each have a private function of the same name and type.
  if (handlers().count(name) != 1) fail_internal("the worker has {} jobs called {}", handlers().count(name), name);
  wire::Writer reply;
  reply.write(std::optional<Error>());
  handlers().find(name)->second(request, reply, kept);
  return reply.finish();
} catch (const Error& error) {
  return error_reply(error);
} catch (const std::bad_alloc&) {
  return error_reply(Error(Error::memory_limit, "out of memory"));
} catch (const std::exception& error) {
  return error_reply(Error(Error::internal, error.what()));
}

bool& is_worker_process() {
  static bool is_worker = false;
  return is_worker;
}

}  // namespace weft
