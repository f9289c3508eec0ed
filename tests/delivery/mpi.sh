#!/bin/sh
# Usage: mpi.sh PROGRAM KERNELS BACKEND. The all-reduce example with two ranks, on a backend that has two devices.
set -eu
. tests/delivery/expect.sh

ranks() { WEIR_DEVICE=$3:local timeout 60 "${MPIEXEC:-mpiexec}" -n "$4" "$1" "$2"; }

succeeds ranks "$@" 2
said "rank 0: on $3:0" "rank 1: on $3:1" "rank 0: computed 8 layers while" "rank 0: 0 of 524288" "rank 1: 0 of 524288"

fails ranks "$@" 3
said "rank 2: " "is $3:2: no such device; it has 2"
echo "MPI on $3: passed"
