#!/bin/sh
# Usage: wheel.sh BUILD PYTHON. Installs the package in each way, in fresh environments outside the checkout.
set -eu
. tests/delivery/expect.sh

source=$PWD
build=$(cd "$1" && pwd)
python=$(command -v "$2")
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
export PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH PYTHONDONTWRITEBYTECODE WEIR_PLUGIN_PATH

# Usage: install_in NAME REQUIREMENT...
install_in() {
  environment="$place/the $1" && shift
  [ -e "$environment" ] || "$python" -m venv --without-pip "$environment"
  succeeds "$python" -m pip --python "$environment/bin/python" install --no-compile "$@"
}

runs() {
  succeeds "$environment/bin/weir" demo --device cpu --chunks 1
  said "values are correct"
  succeeds "$environment/bin/python" -c '
import ctypes, weir
with weir.Device("cpu") as device, device.create_stream() as stream:
    kernel = device.load_module(weir.PREFIX / "lib/weir/kernels/demo").get_kernel("triple_plus_one")
    number = ctypes.c_uint32(5)
    weir.launch(stream, 1, kernel, weir.Buffer.wrap(device, number), ctypes.c_uint32(1))
print("the kernel gave", number.value, "in", weir.PREFIX)'
  said "the kernel gave 16 in $(cd "$environment" && pwd -P)"
}

# The wheel has all that this machine builds. It takes the objects that are there, which the other two ways compile.
before=$(ls -AR tools/python && ls -A)
succeeds env WEIR_MAKE_ARGS="BUILD=$1" "$python" -m hatchling build --directory "$place"
[ "$(ls -AR tools/python && ls -A)" = "$before" ] || fail 'building left files in the source'
cd "$place"
install_in wheel ./weir_hal-*-cp311-abi3-linux_*.whl numpy
runs
package=$("$environment/bin/python" -c 'import weir; print(weir.PREFIX)')
for file in "$build"/lib/weir/weir-*.so; do succeeds ls "$package/lib/weir/${file##*/}"; done
if readelf -S "$package"/*.so "$package"/lib/*.so.* "$package"/lib/weir/*.so "$package"/bin/* | grep -q debug_info; then
  fail 'the wheel has debug information'
fi

# The manual's page has a kernel from source, and a vendor's wheel in `weir conform`.
cat >"$environment/bin/pip" <<END
#!/bin/sh
exec "$python" -m pip --python "$environment/bin/python" "\$@"
END
chmod +x "$environment/bin/pip"
PATH="$environment/bin:$PATH" MAKEFLAGS='' "$python" -B "$source/tests/manual/follow.py" "$source/docs/python.md" manual

# A vendor's compiler and kernels travel in its wheel.
succeeds "$environment/bin/weir" new-plugin my-chip
# shellcheck disable=SC2016 # the compiler's own arguments
printf '#!/bin/sh\ncase $1 in language) echo opencl ;; *) cp "$2" "$3" ;; esac\n' >my-chip/weir-my-chip.chip.compiler
chmod +x my-chip/weir-my-chip.chip.compiler
MAKEFLAGS='' install_in wheel ./my-chip
rm -r my-chip
succeeds "$environment/bin/weir" build-kernel --unchecked --for my-chip --output demo "$package/share/weir/demo.c"
[ -s demo.chip ]
[ -s "$package/../weir_my_chip_plugin/kernels/my-chip/conformance.chip" ]

# From nothing, and as on a machine with a C compiler alone.
export WEIR_MAKE_ARGS="CFLAGS=-O0 WITHOUT='cuda hip opencl clang mpi' REQUIRE= PKG_CONFIG=false" MAKEFLAGS=''
install_in sdist --no-cache-dir ./weir_hal-*.tar.gz
runs
install_in clone --no-cache-dir "git+file://$source"
runs
echo "The wheel, the sdist and the git URL: passed"
