#include <doctest/doctest.h>
#include <weft/checkpoint.h>
#include <weft/error.h>
#include <weft/tensor_io.h>

#include <cstring>
#include <fstream>

#include "tests/support/scratch_folder.h"

namespace weft::test {
namespace {

using doctest::Contains;

TEST_CASE("a checkpoint reads tensors from its shards into one block") {
  const ScratchFolder folder;
  const Tensor a = Tensor::random(DType::bf16, {3, 7}, 1), b = Tensor::random(DType::i32, {33}, 2);
  const Tensor other = Tensor::random(DType::bf16, {3, 7}, 3);
  write_tensors({{folder / "1.safetensors", "a", a},
                 {folder / "2.safetensors", "b", b},
                 {folder / "2.safetensors", "twin", a},
                 {folder / "2.safetensors", "other", other}});

  const Checkpoint checkpoint(folder.path());
  CHECK(checkpoint.tensors().size() == 4);
  CHECK(checkpoint.tensors().at("a").dtype == "BF16");
  CHECK(checkpoint.are_identical("a", "twin"));
  CHECK_FALSE(checkpoint.are_identical("a", "other"));
  CHECK_THROWS_WITH_AS(checkpoint.read({"a", "c"}), Contains("no tensor is called \"c\""), Error);

  // Its files stay open, so one that is replaced meanwhile does no harm.
  write_tensors({{folder / "1.safetensors", "a", b}});
  const std::vector<Tensor> read = checkpoint.read({"b", "a"});
  REQUIRE((describe(read[0]) == describe(b) && describe(read[1]) == describe(a)));
  CHECK(std::memcmp(read[0].data(), b.data(), b.bytes()) == 0);
  CHECK(std::memcmp(read[1].data(), a.data(), a.bytes()) == 0);
  CHECK(read[1].data<char>() - read[0].data<char>() == 256);

  write_tensors({{folder / "3.safetensors", "a", a}});
  CHECK_THROWS_WITH(Checkpoint(folder.path()), Contains("the tensor \"a\" is also in"));
  std::ofstream(folder / "model.safetensors.index.json") << R"({"weight_map": {"a": "3.safetensors"}})";
  CHECK(Checkpoint(folder.path()).tensors().size() == 1);
  CHECK(Checkpoint(folder / "2.safetensors").tensors().size() == 3);
}

}  // namespace
}  // namespace weft::test
