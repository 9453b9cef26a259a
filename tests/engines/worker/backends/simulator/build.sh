#!/bin/sh
# Install Sophgo's compiler and simulator in FOLDER, and compile a tiny Llama there. Finished steps are skipped.
# Needs micromamba, Linux on x86-64, and 4 GB of disk.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: build.sh FOLDER}"
cd "$1"
export PATH="$PWD/env/bin:$PATH"

if [ ! -e installed ]; then
    # tpu-mlir runs on Python 3.10 alone. Of its many dependencies, only these serve language models.
    [ -d env ] || micromamba create -y -p "$PWD/env" -c conda-forge python=3.10 pytorch-cpu 'numpy<2' parallel pip
    pip install --no-compile --no-deps tpu-mlir==1.30.2
    pip install --no-compile transformers==5.6.2 'numpy<2' 'setuptools<80' opencv-python-headless==4.8.0.74 \
        flatbuffers pandas pillow plotly psutil scipy
    ln -sfn env/lib/python3.10/site-packages/tpu_mlir/lib runtime
    # The wheel puts Ubuntu's C and C++ libraries on LD_LIBRARY_PATH, which breaks programs built for newer ones.
    rm -f runtime/third_party/libc.so.6 runtime/third_party/libm.so.6 runtime/third_party/libpthread.so.0
    ln -sf "$PWD/env/lib/libstdc++.so.6" "$PWD/env/lib/libgcc_s.so.1" "$PWD/env/lib/libgomp.so.1" runtime/third_party
    touch installed
fi

[ -e reference.json ] || python "$here/tiny_llama.py" llama

compile() {
    name=$1
    shift
    [ -e "$name.done" ] || llm_convert.py -m llama -o "$name" -c bm1684x -s 64 --max_input_length 32 "$@"
    touch "$name.done"
}
compile greedy -q f16
compile logits -q f16 --do_sample
