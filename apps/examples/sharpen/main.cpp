// Sharpens an 8-bit image with a kernel that was compiled with this program. It needs no compiler to run.

#include <HalideBuffer.h>
#include <weft/error.h>
#include <weft/tensor_io.h>

#include <cstdint>
#include <iostream>
#include <string_view>
#include <vector>

#include "apps/exit_status.h"
#include "sharpen.h"

namespace {

constexpr const char* usage = R"(usage: weft-sharpen INPUT.png OUTPUT.png

Sharpens an 8-bit image.

Example:
  weft-sharpen photo.png crisp.png
)";

/// Halide's view of a dense C×H×W tensor.
Halide::Runtime::Buffer<std::uint8_t> view(const weft::Tensor& planes) {
  const weft::Shape& shape = planes.shape();
  return Halide::Runtime::Buffer<std::uint8_t>(planes.data<std::uint8_t>(),
                                               std::vector<int>(shape.rbegin(), shape.rend()));
}

int sharpen_file(const char* from, const char* to) {
  const weft::TensorFile file = weft::read_tensor_file(from);
  const weft::Tensor& image = file.tensor;
  if (image.type() != weft::DType::u8 || (image.rank() != 2 && image.rank() != 3)) {
    throw weft::Error(std::string(from) + " is " + weft::describe(image) + ", not an 8-bit image");
  }
  const weft::Shape shape = {image.shape()[0], image.shape()[1], image.rank() == 3 ? image.shape()[2] : 1};
  const weft::Tensor input = image.reshape(shape).permute({2, 0, 1}).dense();
  const weft::Tensor output(input.type(), input.shape());
  if (sharpen(view(input), 1.5f, view(output)) != 0) return 1;
  weft::write_tensors(
      {{.path = to, .tensor = output.permute({1, 2, 0}).reshape(image.shape()), .picture = file.picture}});
  return 0;
}

int run(int argc, char** argv) {
  const bool wants_help = argc == 2 && (argv[1] == std::string_view("--help") || argv[1] == std::string_view("-h"));
  if (argc != 3) {
    (wants_help ? std::cout : std::cerr) << usage;
    return wants_help ? 0 : 2;
  }
  return sharpen_file(argv[1], argv[2]);
}

}  // namespace

int main(int argc, char** argv) {
  return weft::cli::exit_status_of([&] { return run(argc, argv); });
}
