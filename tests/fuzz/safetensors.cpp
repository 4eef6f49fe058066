#include "runtime/io/safetensors.h"

#include "tests/fuzz/fuzz.h"

void weft::fuzz::try_input(const std::string& input) {
  try_tensor_file("t.safetensors", "", "", safetensors_header_offset, input);
}
