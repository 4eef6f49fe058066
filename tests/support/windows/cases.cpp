#include "tests/support/windows/cases.h"

#include <fmt/ranges.h>

namespace weft::test {

std::string WindowCase::name() const {
  return fmt::format("{} {} in {}, {} columns, {} interleaved", generator, params, to_string(type), columns, channels);
}

Algorithm WindowCase::algorithm() const { return Algorithm(generator, {.type = type, .params = params}); }

Schedule WindowCase::schedule() const {
  const std::string output = generator == "blur" ? "blur_y" : "output";
  std::string text = fmt::format("{}.gpu_window(x, y, {}, 5, {});", output, columns, ahead);
  if (channels > 0) {
    text +=
        fmt::format("for (auto b : {{input, {0}}}) b.dim(0).set_stride({1}).dim(2).set_stride(1).set_bounds(0, {1});",
                    output, channels);
  }
  return ScheduleFile::parse(text).evaluate();
}

std::vector<Tensor> WindowCase::inputs() const {
  // Three and a half warps make sure of one that is at neither end.
  const std::int64_t wide = 112 * columns / std::max(channels, 1) / 16 * 16;
  const std::int64_t least = generator == "cropped_step" ? 4 : 2;
  std::vector<Tensor> images;
  for (const auto& [height, width] :
       {std::pair<std::int64_t, std::int64_t>{7, wide}, {31, wide + 1}, {4, 16}, {9, 7}, {least, least}}) {
    const std::int64_t planes = channels > 0 ? channels : height < 9 && width > 2 ? 2 : 1;
    const Tensor image = Tensor::random(type, {height, width, planes}, images.size() + 1);
    images.push_back(channels > 0 ? image : image.permute({2, 0, 1}).dense().permute({1, 2, 0}));
  }
  return images;
}

std::vector<WindowCase> window_cases() {
  return {{"box_chain", DType::f32, 4, 0, {}, 4},
          {"blur", DType::u8, 16, 3},
          {"unsharp", DType::u16, 4, 2},
          {"bordered_steps", DType::i32, 4, 0, {{"border", "mirror"}, {"each", "true"}, {"steps", "2"}}},
          {"weighted_steps", DType::f32, 2, 0, {}, 1},
          {"mixed_steps", DType::u8, 4, 3},
          {"cropped_step", DType::f64, 4, 0, {}, 3}};
}

std::vector<WindowCase> more_window_cases() {
  std::vector<WindowCase> cases = {
      {"mixed_steps", DType::u8}, {"weighted_steps", DType::f32, 4, 2}, {"cropped_step", DType::u8, 8, 3}};
  for (const char* border : {"edge", "mirror", "interior", "wrap", "constant"}) {
    for (const char* each : {"false", "true"})
      cases.push_back({"bordered_steps", DType::f32, 4, each[0] == 'f' ? 0 : 2, {{"border", border}, {"each", each}}});
  }
  for (const DType type : {DType::i8, DType::u16, DType::f16, DType::bf16, DType::u32, DType::i64}) {
    for (const int columns : {1, 2, 4, 8, 16})
      cases.push_back({"bordered_steps", type, columns, 0, {{"steps", "1"}}, 1});
  }
  return cases;
}

}  // namespace weft::test
