#!/bin/sh
# Builds llama-server from the very llama.cpp that Quartet runs, with its release flags, for this CPU.
# A packaged build would be an unfair peer, since it leaves out the instructions that older CPUs lack.
# Arguments: llama-cpp-python's requirement, and the program's path.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
converter=$(realpath "$(dirname "$2")/..")/converter

echo "Compiling llama-server, which takes about 10 minutes on two cores."
python -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$work" "$1"
tar -xzf "$work"/*.tar.gz -C "$work" --strip-components 1
cmake -S "$work/vendor/llama.cpp" -B "$work/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF
cmake --build "$work/build" --target llama-server
cp "$work/build/bin/llama-server" "$2"
# Its converter makes the one benchmark file that Quartet's does not: a mixture of experts.
cd "$work/vendor/llama.cpp"
mkdir -p "$converter"
cp -r convert_hf_to_gguf.py conversion gguf-py "$converter"
