# shellcheck shell=bash
# `./dev bench`, which sources this file. Each part_NAME makes some figures of docs/benchmarks.md, and takes its program's flags.

readonly bench_parts=(cpu gpu graphs mma_settings stages pictures
  torch_peers torch_shapes torch_operands torch_low_precision torch_graphs torch_attention torch_layer torch_models torch_programs python_calls
  llama_cpu llama_quantised llama_gpu llama_decode tune_cpu tune_gpu)
readonly llama_cpp_wheels=(llama_cpp_python==0.3.38 gguf==0.19.0)
readonly opencv_wheel=opencv_python_headless==5.1.0.95
readonly llama_model=HuggingFaceTB/SmolLM2-135M-Instruct

# Says what the running part leaves out and why, now and again at the end.
skip() {
  say "skipping $part: $*"
  echo "skipped $part: $*" >>"$bench_summary"
}

# Runs one of Weft's programs, which has a status of its own for a missing GPU.
on_gpu() {
  local status=0 no_gpu=3
  "$@" || status=$?
  ((status == no_gpu)) || return "$status"
  skip "its GPU figures need a CUDA GPU"
}

# Takes the name of a script in bench/, and its flags.
script() {
  configure_python
  build weft weft_python
  local preload=${LD_PRELOAD:-} sleef=$cache/torch/lib/libsleef.so
  if [[ -e $sleef ]]; then preload+=" $sleef"; fi # Without it, conda-forge's torch.compile makes scalar code.
  LD_PRELOAD=$preload PYTHONPATH=build/python "$torch_python" "bench/$1.py" ${WEFT_BENCH_ROUNDS:+--rounds "$WEFT_BENCH_ROUNDS"} "${@:2}"
}

script_on_gpu() {
  if ! python3 -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
    skip "its GPU figures need a CUDA GPU, and a python3 whose PyTorch finds it"
    return
  fi
  script "$@"
}

# On both devices, unless the flags choose one.
script_on_each_device() {
  local flags=" ${*:2} "
  flags=${flags//=/ }
  [[ $flags == *' --device cuda '* ]] || script "$@"
  [[ $flags == *' --device cpu '* ]] || script_on_gpu "$@" --device cuda
}

part_cpu() {
  prepare_peers
  build weft_cpu_bench weft_generators_bench
  # These would keep OpenBLAS from choosing its best kernels.
  env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE build/bin/weft_cpu_bench "$@"
}

part_gpu() {
  build weft_gpu_bench
  on_gpu build/bin/weft_gpu_bench "$@"
}

part_graphs() {
  build weft_graphs_bench
  build/bin/weft_graphs_bench "$@"
}

part_mma_settings() {
  build weft
  on_gpu build/bin/weft compare gemm_relu --target cuda --type f16 --size 512x512x512 "$@"
}

# Takes the size for rows, the size for rope, and flags.
compare_stages() {
  local stage size
  for stage in softmax rms_norm 'rms_norm -D add_residual=true' rope 'rope -D halves=true'; do
    if [[ $stage == rope* ]]; then size=$2; else size=$1; fi
    echo "weft compare $stage --size $size ${*:3}"
    # shellcheck disable=SC2086 # A stage has its flags with it.
    build/bin/weft compare $stage -s default --size "$size" "${@:3}" || return
  done
}

part_stages() {
  build weft
  compare_stages 4096x4096 128x4096x32x1 "$@"
  on_gpu compare_stages 4096x8192 128x4096x32x2 --target cuda --type bf16 "$@"
}

# OpenCV's wheel has newer codecs than Debian's build.
part_pictures() {
  build weft
  [[ -x $cache/opencv/bin/python ]] || python3 -m venv "$cache/opencv"
  "$cache/opencv/bin/python" -m pip install --quiet --disable-pip-version-check "$opencv_wheel"
  "$cache/opencv/bin/python" bench/pictures.py ${WEFT_BENCH_ROUNDS:+--rounds "$WEFT_BENCH_ROUNDS"} "$@"
}

part_torch_peers() { script_on_gpu torch_peers "$@"; }
part_torch_shapes() { script_on_gpu torch_shapes "$@"; }
part_torch_operands() { script_on_gpu torch_operands "$@"; }
part_torch_low_precision() { script_on_gpu torch_low_precision "$@"; }
part_torch_graphs() { script_on_each_device torch_graphs "$@"; }
part_torch_attention() { script_on_each_device torch_attention "$@"; }
part_torch_layer() { script_on_gpu torch_layer "$@"; }
part_torch_programs() { script_on_each_device torch_programs "$@"; }
part_python_calls() { script_on_each_device python_calls "$@"; }

part_torch_models() {
  need_torch "$transformers_wheel"
  script_on_each_device torch_models "$@"
}

# pip compiles llama.cpp for this processor. It has an environment of its own, away from PyTorch's OpenMP.
find_llama_cpp() {
  llama_cpp_python=$cache/llama-cpp/bin/python
  "$llama_cpp_python" -c 'import gguf, llama_cpp' 2>/dev/null && return
  say "building llama.cpp in $cache/llama-cpp, which takes some minutes"
  python3 -m venv "$cache/llama-cpp" && CMAKE_BUILD_PARALLEL_LEVEL=$jobs \
    "$llama_cpp_python" -m pip install --quiet --disable-pip-version-check "${llama_cpp_wheels[@]}"
}

part_llama_cpu() { llama_on_cpu llama_cpu "$@"; }
part_llama_quantised() { llama_on_cpu llama_quantised "$@"; }

llama_on_cpu() {
  need_torch "$transformers_wheel"
  local model peer=()
  if ! model=$("$torch_python" -c "import huggingface_hub as hub
print(hub.snapshot_download('$llama_model', allow_patterns=['*.json', '*.safetensors']))"); then
    skip "$llama_model could not be downloaded"
    return
  fi
  if find_llama_cpp; then
    peer=(--llama-cpp "$llama_cpp_python")
  else
    skip "the figures of llama.cpp, which could not be installed"
  fi
  build weft-llama weft_bandwidth_bench
  script "$1" "$model" "${peer[@]}" "${@:2}"
}

part_llama_gpu() { llama_on_gpu llama_gpu "$@"; }
part_llama_decode() { llama_on_gpu llama_decode "$@"; }

llama_on_gpu() {
  if ! python3 -c 'import torch, transformers; assert torch.cuda.is_available()' 2>/dev/null; then
    skip "it needs a CUDA GPU, and a python3 with transformers whose PyTorch finds it"
    return
  fi
  build weft-llama
  script_on_gpu "$1" --program build/bin/weft-llama "${@:2}"
}

part_tune_cpu() {
  build weft
  python3 bench/tune_pipelines.py build/tuned "$@"
}

# Its rounds are fixed.
part_tune_gpu() { WEFT_BENCH_ROUNDS='' script_on_gpu tune_gpu build/tuned "$@"; }

command_bench() {
  local parts=() part status failed=0
  while (($#)) && [[ $1 != -* ]]; do
    [[ " ${bench_parts[*]} " == *" $1 "* ]] || die "'$1' is not a part of the benchmarks; they are ${bench_parts[*]}"
    parts+=("$1")
    shift
  done
  if ((${#parts[@]} == 0)); then
    # Flags with no part are Google Benchmark's, so they go to the programs that know them.
    if (($#)); then parts=(cpu graphs gpu); else parts=("${bench_parts[@]}"); fi
  fi
  need_toolchain libbenchmark-dev time
  configure_bench weft_gpu_bench
  bench_summary=$(mktemp)
  trap 'rm -f "$bench_summary"' EXIT
  for part in "${parts[@]}"; do
    say "bench $part"
    # A failure ends only its own part. As the left side of ||, the subshell would not stop at one.
    set +e
    (
      set -e
      "part_$part" "$@"
    )
    status=$?
    set -e
    if ((status != 0)); then
      echo "FAILED $part, with status $status" >>"$bench_summary"
      failed=1
    fi
  done
  while read -r line; do say "$line"; done <"$bench_summary"
  return "$failed"
}
