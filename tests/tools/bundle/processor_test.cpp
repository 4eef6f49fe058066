// Processors that this machine is not, as QEMU shows them to a program.

#include <doctest/doctest.h>
#include <weft/run_program.h>

#include "tests/support/programs/command.h"

#if defined(__x86_64__)

namespace weft::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* emulator = "/usr/bin/qemu-x86_64";

ProgramResult weft_on(const std::string& processor, std::vector<std::string> arguments) {
  const fs::path weft = fs::read_symlink("/proc/self/exe").replace_filename("weft");
  arguments.insert(arguments.begin(), {emulator, "-cpu", processor + ",check=off", weft});
  return run_program(arguments);
}

TEST_SUITE("full") {
  TEST_CASE("a virtual machine that hides features runs kernels and its own bundles" *
            doctest::skip(!fs::exists(emulator))) {
    const Workspace space;
    space.write_random("in.npy", DType::f32, {37, 131});
    space.succeeds({"run", "blur", "-s", "inline", "-i", "in.npy", "-o", "native.npy"});
    const std::string expected = read_file(space / "native.npy", 1 << 20);
    // A Zen 4 with no AVX-512, a Zen 5 with no AVX at all, and a Haswell with no BMI2. All share one cache.
    for (const std::string processor : {"EPYC-Milan,model=17", "EPYC-Milan,family=26,-avx", "Haswell,-bmi2"}) {
      CAPTURE(processor);
      const auto check_run = [&](std::vector<std::string> arguments) {
        arguments.insert(arguments.end(), {"-i", space / "in.npy", "-o", space / "out.npy"});
        const ProgramResult result = weft_on(processor, arguments);
        REQUIRE_MESSAGE(result.succeeded, result.output);
        CHECK(read_file(space / "out.npy", 1 << 20) == expected);
        fs::remove(space / "out.npy");
      };
      check_run({"run", "blur", "-s", "inline"});
      const ProgramResult compiled = weft_on(processor, {"compile", "blur", "-s", "inline", "-o", space / "bundle"});
      REQUIRE_MESSAGE(compiled.succeeded, compiled.output);
      check_run({"run", space / "bundle"});
      fs::remove_all(space / "bundle");
      const ProgramResult refused = weft_on(processor, {"run", "blur", "--target", "host-avx512"});
      CHECK_MESSAGE(refused.output.find("it lacks avx512") != std::string::npos, refused.output);
    }
  }
}

}  // namespace
}  // namespace weft::test

#endif
