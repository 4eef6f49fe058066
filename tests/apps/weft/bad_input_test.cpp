#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/device.h>

#include "tests/support/golden.h"
#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

TEST_CASE_FIXTURE(Workspace, "bad input is exit 2, with the file and the values, and leaves no output") {
  for (const char* name : {"cut.png", "cut.npy", "cut.safetensors"}) {
    write_random(name, DType::u8, {40, 50});
    std::filesystem::resize_file(*this / name, 1000);
  }
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2000000, 2000000)}\n";
  write_file(*this / "huge.npy", std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header);
  write_random("doubles.npy", DType::f64, {3, 5});
  write_random("mask.npy", DType::boolean, {3, 5});
  write_random("halves.npy", DType::f16, {5, 2});
  write_random("row.npy", DType::f32, {5});
  write_random("rank4.npy", DType::f32, {2, 3, 4, 5});
  write_random("3x5.npy", DType::f32, {3, 5});
  write_random("5x2.npy", DType::f32, {5, 2});
  write_random("2x3x5.npy", DType::f32, {2, 3, 5});
  write_random("4x5x2.npy", DType::f32, {4, 5, 2});
  write_file(*this / "plain.sched", "");

  const std::vector<std::vector<std::string>> commands = {
      {"run", "blur", "-i", "missing.png", "-o", "out.png"},
      {"run", "blur", "-i", "cut.png", "-o", "out.png"},
      {"run", "blur", "-i", "cut.npy", "-o", "out.npy"},
      {"run", "blur", "-i", "cut.safetensors", "-o", "out.npy"},
      {"run", "blur", "-i", "huge.npy", "-o", "out.npy"},
      {"run", "blur", "-i", "doubles.npy", "-o", "out.npy"},
      {"run", "blur", "-i", "mask.npy", "-o", "out.npy"},
      {"run", "blur", "-i", "row.npy", "-o", "out.npy"},
      {"run", "blur", "-i", "rank4.npy", "-o", "out.npy"},
      {"run", "blur", "-i", "2x3x5.npy", "-o", "out.png", "-s", "plain.sched"},
      {"run", "blur", "-i", "3x5.npy", "-o", "out.npy", "-s", "missing.sched"},
      {"run", "blur", "-i", "3x5.npy", "--size", "5x3"},
      {"run", "blur", "--size", "0x3", "-s", "plain.sched"},
      {"run", "box_chain", "-D", "stages=0"},
      {"run", "gemm", "-i", "3x5.npy", "-i", "3x5.npy", "-o", "out.npy"},
      {"run", "gemm", "-i", "2x3x5.npy", "-i", "4x5x2.npy", "-o", "out.npy"},
      {"run", "gemm", "-i", "3x5.npy", "-i", "halves.npy", "-o", "out.npy"},
      {"run", "gemm", "-i", "3x5.npy", "-i", "rank4.npy", "-o", "out.npy"},
      {"run", "gemm", "-i", "3x5.npy", "--size", "3x4x6"},
      {"run", "gemm", "-i", "c=3x5.npy"},
      {"run", "gemm_bias_gelu", "-i", "3x5.npy", "-i", "5x2.npy", "-i", "row.npy", "-o", "out.npy"},
      {"compare", "blur", "--target", "gpu"},
      {"list", "blur", "--target", "host-vulkan"},
      {"list", "blur", "--target", "host-vector_bits_x"},
  };
  std::string transcript;
  for (const std::vector<std::string>& command : commands) {
    transcript += fmt::format("$ weft {}\n{}", fmt::join(command, " "), fails(command));
  }
  check_golden("tests/apps/weft/bad_input.txt", transcript);
}

TEST_CASE_FIXTURE(Workspace, "an output's folder must exist") {
  CHECK(fails({"run", "blur", "--size", "5x3", "-o", "nowhere/out.npy"})
            .starts_with("error: nowhere/out.npy: cannot write"));
}

TEST_CASE_FIXTURE(Workspace, "a misspelt name gets the nearest one") {
  CHECK(fails({"comapre"}).find("did you mean compare?") != std::string::npos);
  CHECK(fails({"run", "blurr"}).find("did you mean blur?") != std::string::npos);
  CHECK(fails({"run", "blur", "-s", "roots"}).find("did you mean root?") != std::string::npos);
}

TEST_CASE_FIXTURE(Workspace, "asking for CUDA with no GPU is exit 3" * doctest::skip(has_gpu())) {
  CHECK(fails({"run", "blur", "--target", "cuda", "--size", "5x3", "-o", "out.npy"}, 3).find("GPU") !=
        std::string::npos);
  fails({"compare", "blur", "--target", "cuda"}, 3);
  succeeds({"list", "blur", "--target", "cuda"});
}

}  // namespace
}  // namespace weft::test
