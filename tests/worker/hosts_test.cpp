// The worker in hosts that do things to their process.

#include <HalideRuntime.h>
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <weft/run_program.h>

#include <climits>
#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "dsl/kernel/algorithm/registry.h"
#include "dsl/tools/check/check.h"
#include "dsl/tools/tune/tune.h"
#include "dsl/worker/worker.h"
#include "runtime/host/parallel.h"
#include "runtime/io/file.h"
#include "runtime/support/descendants.h"
#include "runtime/support/location.h"

/// Like weft_test_squares, but well behaved, and where no worker can load it.
extern "C" int squares_of_the_executable(halide_buffer_t* out) {
  for (int i = 0; !out->is_bounds_query() && i < out->dim[0].extent; ++i)
    reinterpret_cast<float*>(out->host)[i] = static_cast<float>((out->dim[0].min + i) * (out->dim[0].min + i));
  return 0;
}

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Verdict = SizeResult::Verdict;

Schedule schedule_of(const std::string& text) { return ScheduleFile::parse(text).evaluate(); }

/// While it lives, every compile misses the cache.
struct EmptyCache {
  EmptyCache() { setenv("WEFT_CACHE_DIR", folder.path().c_str(), 1); }
  ~EmptyCache() { setenv("WEFT_CACHE_DIR", before.c_str(), 1); }

  const std::string before = std::getenv("WEFT_CACHE_DIR") ? std::getenv("WEFT_CACHE_DIR") : "";
  const TempDir folder;
};

/// Compiles and runs a kernel, which is a different one for each `variant`.
bool blurs(int variant = 0) {
  static const Algorithm blur("blur");
  const Kernel kernel =
      compile(blur, schedule_of(fmt::format("blur_y.split(y, yo, yi, {}, GuardWithIf);", 2 + variant)));
  const Tensor input(DType::f32, {5, 3});
  std::fill_n(input.data<float>(), input.size(), 9.0f);
  return std::abs(kernel.run({{"input", input}}).at("blur_y").get({4, 2}) - 9) < 1e-5;
}

/// What a check says of an extern stage that aborts.
std::string failure_of_abort() {
  const Algorithm aborts("treacherous", {.params = {{"function", "weft_test_abort"}}});
  return check_schedule(aborts, Schedule(), Target()).sizes.at(0).detail;
}

std::string status_field(pid_t process, const std::string& name) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  std::string word;
  while (status >> word && word != name + ":") {
  }
  return status >> word ? word : "";
}

bool comes_true(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 6000 && !condition(); ++tries) std::this_thread::sleep_for(10ms);
  return condition();
}

TEST_CASE_FIXTURE(EmptyCache, "a host may ignore SIGCHLD, or reap every child") {
  const auto reap = +[](int) {
    const int error = errno;
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    errno = error;
  };
  int variant = 0;
  for (const auto handler : {SIG_IGN, reap}) {
    const auto usual = std::signal(SIGCHLD, handler);
    CHECK(blurs(variant++));
    CHECK(failure_of_abort() == "the reference crashed (Aborted)");
    CHECK(run_program({"echo", "$0; *"}).output == "$0; *\n");
    CHECK(!run_program({"false"}).succeeded);
    std::signal(SIGCHLD, usual);
  }
}

TEST_CASE_FIXTURE(EmptyCache, "a host may have closed its standard streams") {
  std::fflush(nullptr);
  std::vector<Descriptor> saved;
  for (int stream = 0; stream < 3; ++stream) saved.push_back(keep_descriptor(dup(stream)));
  for (int stream = 0; stream < 3; ++stream) close(stream);
  bool has_blurred = false;
  std::string failure;
  try {
    has_blurred = blurs();
  } catch (const Error& error) {
    failure = error.what();
  }
  for (int stream = 0; stream < 3; ++stream) dup2(saved[stream].get(), stream);
  CHECK_MESSAGE(has_blurred, failure);
}

/// Lowers one of this process's limits while it lives.
class LoweredLimit {
 public:
  LoweredLimit(int resource, rlim_t value) : resource_(resource) {
    getrlimit(resource, &usual_);
    const rlimit lowered{value, usual_.rlim_max};
    setrlimit(resource, &lowered);
  }
  LoweredLimit(const LoweredLimit&) = delete;
  LoweredLimit& operator=(const LoweredLimit&) = delete;
  ~LoweredLimit() { setrlimit(resource_, &usual_); }

 private:
  int resource_;
  rlimit usual_{};
};

TEST_CASE("a host that is short of descriptors gets an Error, and loses none") {
  const auto count_open = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto open_before = count_open();
  int refusals = 0;
  for (rlim_t limit = 3; limit < static_cast<rlim_t>(open_before) + 16; ++limit) {
    try {
      const LoweredLimit lowered(RLIMIT_NOFILE, limit);
      const Worker worker;
    } catch (const Error&) {
      ++refusals;
    }
  }
  CHECK(refusals > 0);
  CHECK(count_open() == open_before);
  CHECK(descendants().empty());
}

TEST_CASE("a check throws if it cannot send a size to its worker, and does not skip that size") {
  const Algorithm blur("blur");
  const CheckInputs large{.given = {{"input", Tensor::random(DType::f32, {1000, 1000}, 1)}}};
  const auto usual = std::signal(SIGXFSZ, SIG_IGN);
  std::optional<Error::Code> code;
  try {
    const LoweredLimit lowered(RLIMIT_FSIZE, 2 << 20);
    check_schedule(blur, Schedule(), Target(), {}, large);
  } catch (const Error& error) {
    code = error.code();
  }
  std::signal(SIGXFSZ, usual);
  CHECK(code == Error::cannot_write);
}

TEST_CASE_FIXTURE(EmptyCache, "a check whose cache cannot be written does not compile again for each size") {
  // This linker counts its runs.
  write_file(folder.path() / "ld", "#!/bin/sh\nprintf x >>\"$0.runs\"\nPATH=${PATH#*:} exec ld \"$@\"\n");
  fs::permissions(folder.path() / "ld", fs::perms::owner_all);
  const std::string path = std::getenv("PATH");
  setenv("PATH", (folder.path().string() + ":" + path).c_str(), 1);
  setenv("WEFT_CACHE_DIR", (folder.path() / "ld" / "cache").c_str(), 1);
  const CheckResult result = check_schedule(Algorithm("blur"), Schedule(), Target(), {.seconds = INT_MAX});
  setenv("PATH", path.c_str(), 1);
  CHECK(result.count(Verdict::agrees) > 1);
  // The host builds the kernel twice, and then both it and the worker build the guarded variant and the reference.
  CHECK(fs::file_size(folder.path() / "ld.runs") <= 7);
}

TEST_CASE("a thread finds the built-in generators while another loads a file") {
  std::future<Algorithm> blur;
  adopt_generators("tag", [&] {
    blur = std::async(std::launch::async, [] { return Algorithm("blur"); });
    blur.wait_for(100ms);
  });
  CHECK(blur.get().name() == "blur");
}

TEST_CASE("a worker inherits no descriptor, mask or disposition, and ends with its owner") {
  const Descriptor stray(fcntl(Descriptor(open("/dev/zero", O_RDONLY)).get(), F_DUPFD, 100));
  sigset_t blocked, usual_mask;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &blocked, &usual_mask);
  const auto usual = std::signal(SIGUSR1, SIG_IGN);
  {
    const Worker worker;
    REQUIRE(descendants().size() == 1);
    const pid_t process = *descendants().begin();
    CHECK(comes_true([&] { return !fs::exists(fmt::format("/proc/{}/fd/{}", process, stray.get())); }));
    CHECK((std::stoull(status_field(process, "SigBlk"), nullptr, 16) & 1 << (SIGTERM - 1)) == 0);
    CHECK((std::stoull(status_field(process, "SigIgn"), nullptr, 16) & 1 << (SIGUSR1 - 1)) == 0);
  }
  CHECK(descendants().empty());
  std::signal(SIGUSR1, usual);
  pthread_sigmask(SIG_SETMASK, &usual_mask, nullptr);
}

TEST_CASE("the host of an endless kernel" * doctest::skip()) {
  check_schedule(Algorithm("endless"), Schedule(), Target());
}

TEST_CASE("a busy worker ends when its host is killed") {
  // With the kernels in the cache, the host's only worker is the one that runs them.
  REQUIRE(!check_schedule(Algorithm("endless"), Schedule(), Target(), {.seconds = 1}).passed());
  const pid_t host = spawn({fs::canonical("/proc/self/exe"), "--no-skip", "--test-case=the host of an endless kernel"},
                           {null_device, null_device, null_device}, /*is_detached=*/false);
  REQUIRE(comes_true([] { return descendants().size() == 2; }));
  std::set<pid_t> both = descendants();
  both.erase(host);
  const pid_t worker = *both.begin();
  std::this_thread::sleep_for(500ms);
  kill(host, SIGKILL);
  wait_for_exit(host);
  CHECK(comes_true([&] { return status_field(worker, "State").empty() || status_field(worker, "State") == "Z"; }));
}

TEST_CASE("the host of one compile" * doctest::skip()) {
  const EmptyCache cache;
  blurs();
}

TEST_CASE("a worker that is missing, broken or of another version is named") {
  const TempDir folder;
  fs::copy(runtime_library(), folder.path() / "libweft_runtime.so");
  fs::create_directory(folder.path() / "weft");
  const auto error_with = [&](const std::string& script) {
    if (!script.empty()) {
      write_file(folder.path() / "weft/weft-worker", "#!/bin/sh\n" + script);
      fs::permissions(folder.path() / "weft/weft-worker", fs::perms::owner_all);
    }
    return run_program({"env", "LD_LIBRARY_PATH=" + folder.path().string(), fs::canonical("/proc/self/exe"),
                        "--no-skip", "--test-case=the host of one compile"})
        .output;
  };
  CHECK(error_with("").find("weft-worker, cannot be run: No such file") != std::string::npos);
  CHECK(error_with("exit 127").find("weft-worker, does not start") != std::string::npos);
  CHECK(error_with("printf older >&3").find("weft-worker, is of another version") != std::string::npos);
}

TEST_CASE("a hang on an OpenCL device ends only the worker, though the host has used the device") {
  const Target opencl("opencl");
  const Algorithm endless("endless", {.target = opencl});
  const Schedule stored = ScheduleFile::parse("for (Func f : level) f.compute_root(); output.gpu_tile(x, xi, 8);")
                              .evaluate(schedule_context(endless, opencl));
  try {
    compile(endless, stored, opencl).run({{"input", Tensor::random(DType::u32, {8}, 1)}});
  } catch (const Error& error) {
    if (error.code() != Error::no_gpu) throw;
    MESSAGE("skipped: there is no OpenCL device");
    return;
  }
  const CheckResult result = check_schedule(endless, schedule_of("output.gpu_tile(x, xi, 8);"), opencl, {.seconds = 1});
  REQUIRE(result.sizes.size() == 1);
  CHECK(result.sizes[0].detail.starts_with("the kernel did not finish in "));
  CHECK(descendants().empty());
}

TEST_CASE("kernels that call a function of the executable are checked and tuned in the caller") {
  const Algorithm algorithm("treacherous", {.params = {{"function", "squares_of_the_executable"}}});
  const ScheduleFile file =
      ScheduleFile::parse("param n = 2 in {2, 3};\noutput.split(x, xo, xi, n);\nsquares.compute_at(output, xo);\n");
  CHECK(check_schedule(algorithm, file.evaluate(), Target()).passed());
  const tune::Task task{algorithm, Target(), random_inputs(algorithm, {240})};
  const tune::Brief brief{.starts = {tune::start_of("mine", file, task.context())}, .searches_structure = false};
  CHECK(std::ranges::count(tune::search(task, brief, {}).trials, tune::Verdict::timed, &tune::Trial::verdict) == 2);
}

template <class Function>
Function* function_of(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  return handle != nullptr ? reinterpret_cast<Function*>(dlsym(handle, name)) : nullptr;
}

// The libraries are opened by name, so that the tests build without them. `./dev test` installs them.
TEST_CASE_FIXTURE(EmptyCache,
                  "several threads compile while others are busy in OpenBLAS, OpenMP, malloc and the loader") {
  const auto sgemm =
      function_of<void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int)>(
          "libopenblas.so.0", "cblas_sgemm");
  const auto set_blas_threads = function_of<void(int)>("libopenblas.so.0", "openblas_set_num_threads");
  // This is what `#pragma omp parallel` compiles to.
  const auto omp_parallel =
      function_of<void(void (*)(void*), void*, unsigned, unsigned)>("libgomp.so.1", "GOMP_parallel");
  REQUIRE_MESSAGE((sgemm != nullptr && omp_parallel != nullptr), "install libopenblas0-pthread and libgomp1");
  set_blas_threads(2);

  constexpr int n = 256, row_major = 101, as_is = 111;
  const std::vector<float> ones(n * n, 1);
  std::vector<float> product(n * n);
  std::atomic<int> teams = 0;
  const std::function<void()> chores[] = {
      [&] { sgemm(row_major, as_is, as_is, n, n, n, 1, ones.data(), n, ones.data(), n, 0, product.data(), n); },
      [&] { omp_parallel([](void* count) { ++*static_cast<std::atomic<int>*>(count); }, &teams, 2, 0); },
      [] { const std::vector<std::string> blocks(64, std::string(1 << 16, 'x')); },
      [] { dlclose(dlopen("libresolv.so.2", RTLD_NOW)); }};
  {
    std::vector<std::jthread> busy;
    for (const auto& chore : chores) {
      busy.emplace_back([&chore](const std::stop_token& stop) {
        while (!stop.stop_requested()) chore();
      });
    }
    set_thread_count(3);
    CHECK(std::ranges::count(map_in_parallel(6, [](std::size_t i) { return blurs(static_cast<int>(i)); }), true) == 6);
    set_thread_count(0);
  }
  CHECK(product.back() == n);
  CHECK(teams > 0);
}

TEST_CASE("a parallel compile keeps to the thread count, and throws the first error") {
  set_thread_count(1);
  const auto thread_of = [](std::size_t) { return std::this_thread::get_id(); };
  CHECK(std::ranges::count(map_in_parallel(4, thread_of), std::this_thread::get_id()) == 4);
  set_thread_count(4);
  const auto fail_from_two = [](std::size_t i) { return i < 2 ? i : throw Error(std::to_string(i)); };
  CHECK_THROWS_WITH_AS(map_in_parallel(9, fail_from_two), "2", Error);
  set_thread_count(0);
}

}  // namespace
}  // namespace weft::test
