#!/bin/sh
# Makes FOLDER/bin/python: Debian's Python for 64-bit Arm, with Quartet's requirements, run by qemu-user.
# It changes nothing outside FOLDER, and skips the steps that are finished. PYTHON is this machine's, with pip and uv.
set -eu
usage="usage: build.sh PYTHON FOLDER"
python=${1:?$usage}
mkdir -p "${2:?$usage}/bin"
folder=$(cd "$2" && pwd)
project=$(cd "$(dirname "$0")/../.." && pwd)

for program in aarch64-linux-gnu-g++ mmdebstrap qemu-aarch64; do
    command -v $program >/dev/null || {
        echo "On Debian, first run: apt-get install g++-aarch64-linux-gnu mmdebstrap qemu-user" >&2
        exit 1
    }
done

# The release is this machine's, since the cross compiler links against that release's C library.
if [ ! -d "$folder/root" ]; then
    rm -rf "$folder/root.partial"
    mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=arm64 \
        --include=python3,libgomp1,libstdc++6 "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$folder/root.partial"
    mv "$folder/root.partial" "$folder/root"
fi
version=$(readlink "$folder/root/usr/bin/python3" | tr -d a-z)
packages=$folder/lib/python$version/site-packages

# qemu looks for each file under root/ first, and would otherwise show the host's CPU here.
mkdir -p "$folder/root/proc"
cat >"$folder/root/proc/cpuinfo" <<END
processor	: 0
Features	: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp
CPU implementer	: 0x41
CPU architecture: 8
CPU part	: 0xd0c

END

# The script passes its own path as the program's name. So it is sys.executable, and workers are emulated too.
echo "home = $folder/root/usr/bin" >"$folder/pyvenv.cfg"
cat >"$folder/bin/python" <<END
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L "$folder/root" -0 "\$0" "$folder/root/usr/bin/python$version" "\$@"
END
chmod +x "$folder/bin/python"

# pip takes this build for one of the host's, so it must stay out of pip's cache.
llama=$(grep -o '^llama-cpp-python==[0-9.]*' "$project/requirements.txt")
if [ ! -d "$packages/llama_cpp_python-${llama#*==}.dist-info" ]; then
    echo "Compiling llama.cpp for Arm."
    CMAKE_ARGS="-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
        -DGGML_NATIVE=OFF -DGGML_CPU_ARM_ARCH=armv8.2-a+dotprod+fp16 \
        -DCMAKE_PROJECT_INCLUDE='$project/native/quick-build.cmake'" \
        "$python" -m pip install --quiet --no-cache-dir --no-deps --upgrade --target "$packages" "$llama"
fi

# All the rest must exist as wheels, for the oldest C library that Quartet supports. llama_cpp imports diskcache.
{ grep -v '^llama-cpp-python' "$project/requirements.txt" && echo diskcache; } |
    "$python" -m uv pip install --quiet --only-binary :all: --target "$packages" \
        --python-platform aarch64-manylinux_2_31 --python-version "$version" --requirements -
