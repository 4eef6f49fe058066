// Time and memory grow in step with the input.

#include "tests/formats/growth.h"

#include <fmt/ranges.h>

#include "tests/formats/helpers.h"

namespace weft::test {
namespace {

/// `count` copies of a format, in which {0} counts from 0 and {1} from 1.
std::string series(int count, const char* format, const char* separator) {
  std::vector<std::string> items(count);
  for (int i = 0; i < count; ++i) items[i] = fmt::format(fmt::runtime(format), i, i + 1);
  return fmt::to_string(fmt::join(items, separator));
}

TEST_SUITE("full_growth") {
  TEST_CASE_FIXTURE(Workspace, "schedule files") {
    for (const char* line : {"int a{0} = {1};", "param p{0} = 1 in 1..8;", "blur_y.reorder(x, y);"}) {
      check_growth(line, 3000, [&](int lines) {
        write_file(*this / "s.sched", series(lines, line, "\n"));
        return weft({"explain", "blur", "-s", "s.sched", "--show", "loops"});
      });
    }
  }

  TEST_CASE_FIXTURE(Workspace, "graphs") {
    for (const std::string command : {"plan", "passes", "run"}) {
      check_growth("graph " + command, 300, [&](int nodes) {
        write_file(
            *this / "g.json",
            fmt::format(R"({{"inputs": ["v0"], "outputs": ["v{}"], "shapes": {{"v0": [4, 8]}}, "nodes": [{}]}})", nodes,
                        series(nodes, R"({{"op": "softmax", "inputs": ["v{0}"], "outputs": ["v{1}"]}})", ",")));
        return weft({"graph", command, "g.json"});
      });
    }
  }

  TEST_CASE_FIXTURE(Workspace, "a graph's parameters in one file") {
    check_growth("parameters", 300, [&](int count) {
      std::vector<TensorFile> files(count, {*this / "w.safetensors", "", Tensor::random(DType::f32, {4}, 1)});
      for (int i = 0; i < count; ++i) files[i].name = fmt::format("w{}", i);
      write_tensors(files);
      write_file(*this / "g.json", fmt::format(R"({{"outputs": ["w0"], "nodes": [], "params": {{{}}}}})",
                                               series(count, R"("w{0}": "w.safetensors")", ",")));
      return weft({"graph", "run", "g.json", "--interpret"});
    });
  }

  TEST_CASE_FIXTURE(Workspace, "tensors") {
    for (const std::string file : {"t.npy", "t.safetensors", "t.png"}) {
      check_growth(file, 1024, [&](int rows) {
        write_random(file, DType::u8, {rows, 2048});
        return weft({"run", "blur", "-i", file, "-o", "blurred " + file});
      });
    }
  }
}

}  // namespace
}  // namespace weft::test
