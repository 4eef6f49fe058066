#pragma once

#include <weft/device.h>

#include <any>
#include <typeinfo>

#include "dsl/worker/wire.h"

/// A job is an ordinary function whose parameters and result can be written to a message. Passing it to a Worker
/// registers it in every program that links the calling file, and weft-worker links each library that is marked JOBS in
/// dsl/CMakeLists.txt. A first parameter of type `std::any&` is not sent: it is what the worker keeps between jobs.
namespace weft {

/// What a worker must take over from its host, beyond the environment and the current folder.
struct WorkerOptions {
  int threads = thread_count();
  std::optional<int> gpu;              ///< The CUDA device's ordinal.
  std::string nvrtc;                   ///< The path of the library, which the host may have found by its own RPATH.
  std::vector<std::string> libraries;  ///< Those that define the extern functions of kernels.
  /// Starts no process, and runs the jobs on the calling thread with no limits. This is for kernels that call a
  /// function of the host's executable, which no other process can load.
  bool in_caller = false;
};
WEFT_WIRE_FIELDS(WorkerOptions, threads, gpu, nvrtc, libraries, in_caller)

using JobHandler = void (*)(wire::Reader& request, wire::Writer& reply, std::any& kept);
bool register_job(const char* name, JobHandler handler);

/// Runs the job of a request, which holds optional WorkerOptions, the job's name and its arguments. The reply holds an
/// optional Error, and otherwise the result.
Descriptor serve_request(Descriptor file, std::any& kept);

/// Whether this process is a worker, and so may be changed or crashed at no cost to a user's program.
bool& is_worker_process();

template <auto function, class Result, class... Arguments>
struct JobOf {
  using Reply = Result;

  static void write_request(wire::Writer& request, const Arguments&... arguments) {
    static_cast<void>(is_registered);  // This use instantiates it.
    request.write(std::string(typeid(JobOf).name()), arguments...);
  }

  static void serve(wire::Reader& request, wire::Writer& reply, std::any& kept) {
    const auto call = [&](const Arguments&... arguments) {
      if constexpr (std::is_invocable_v<decltype(function), Arguments...>) {
        return function(arguments...);
      } else {
        return function(kept, arguments...);
      }
    };
    const auto arguments = request.read<std::tuple<Arguments...>>();
    if constexpr (std::is_void_v<Result>) {
      std::apply(call, arguments);
    } else {
      reply.write(std::apply(call, arguments));
    }
  }

  static inline const bool is_registered = register_job(typeid(JobOf).name(), serve);
};

template <auto function, class = decltype(function)>
struct Job;
template <auto function, class Result, class... Parameters>
struct Job<function, Result (*)(Parameters...)> : JobOf<function, Result, std::remove_cvref_t<Parameters>...> {};
template <auto function, class Result, class... Parameters>
struct Job<function, Result (*)(std::any&, Parameters...)>
    : JobOf<function, Result, std::remove_cvref_t<Parameters>...> {};

}  // namespace weft
