#include "runtime/io/formats.h"

#include "tests/runtime/io/helpers.h"

using namespace weft;
using namespace weft::test;
namespace fs = std::filesystem;

TEST_CASE("every type and rank survives a round trip") {
  const TempDir folder;
  for (int i = 0; i <= static_cast<int>(DType::f64); ++i) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{5}, Shape{2, 3, 4}}) {
      const Tensor tensor = Tensor::random(static_cast<DType>(i), shape, i);
      for (const std::string name : {"a.NPY", "a.SafeTensors"}) {
        if (tensor.type() == DType::bf16 && name == "a.NPY") continue;
        write_tensor(folder.path() / name, tensor);
        const Tensor back = read_tensor(folder.path() / name);
        CHECK(describe(back) == describe(tensor));
        CHECK(bytes_of(back) == bytes_of(tensor));
      }
    }
  }
}

TEST_CASE("a strided tensor of several chunks is written in row-major order") {
  const TempDir folder;
  const Tensor view = Tensor::random(DType::f64, {1001, 703}, 1).permute({1, 0});
  write_tensor(folder.path() / "a.npy", view);
  CHECK(bytes_of(read_tensor(folder.path() / "a.npy")) == bytes_of(view.dense()));
}

TEST_CASE("a file of another format is refused") {
  CHECK_ERROR(read_bytes("0.25 0.5 0.75"),
              "sample: not a JPEG, PNG, .npy or .safetensors file: it starts with \"0.25 0.5 \"");
  CHECK_ERROR(read_bytes("GIF89a and so on"), "but a GIF image\nhint: convert it to PNG");
  CHECK_ERROR(read_bytes("PK\x03\x04 and so on"), "such as a .npz");
}

TEST_CASE("what cannot be written is known in advance") {
  const TempDir folder;
  const fs::path png = folder.path() / "a.png";
  CHECK_ERROR(check_writable(png, DType::f32, {2, 2}), "cannot hold f32[2, 2]: it takes u8 or u16; write a .npy file");
  CHECK_ERROR(check_writable(png, DType::u8, {2, 2, 5}), "it takes 1 to 4 channels");
  CHECK_ERROR(check_writable(png, DType::u8, {2}), "it takes HxW or HxWxC");
  CHECK_ERROR(check_writable(png, DType::u8, {0, 2}), "its sides are 1 to");
  CHECK_ERROR(check_writable(folder.path() / "a.npy", DType::bf16, {2}), "write a .safetensors file instead");
  CHECK_ERROR(check_writable(folder.path() / "a.npy", DType::u8, Shape(65, 1)), "65 axes, and the limit is 64");
  CHECK_ERROR(check_writable(folder.path() / "a.gif", DType::u8, {2, 2}), "end the name in .jpg, .png, .npy or");
  CHECK_ERROR(check_writable(folder.path() / "none/a.npy", DType::u8, {2}), "none does not exist");
  check_writable(png, DType::u16, {2, 2, 4});
  CHECK(fs::is_empty(folder.path()));
}

TEST_CASE("if one of several outputs fails, none is written") {
  const TempDir folder;
  const fs::path first = folder.path() / "a.npy", second = folder.path() / "b.safetensors";
  const Tensor tensor = Tensor::random(DType::u8, {4}, 1);
  write_file(first, "old");
  CHECK_ERROR(write_tensors({{first, "x", tensor}, {second, "__metadata__", tensor}}), "reserves the name");
  CHECK_ERROR(write_tensors({{first, "x", tensor}, {first, "y", tensor}}), R"(both "x" and "y" would go to this file)");
  CHECK(read_file(first, 1000) == "old");
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
}
