"""Names that C leaves to the programmer, and that OpenCL C, C++, CUDA, HIP, POSIX or a compiler has taken."""

AWKWARD = """
dot min max half kernel global local constant private generic read_only write_only pipe barrier mem_fence uint uchar
ushort ulong float4 int2 uint3 double16 half8 image2d_t sampler_t event_t vec_step get_global_id get_local_id select
step mix clamp length distance normalize cross sign mad any all popcount clz rotate shuffle degrees rsqrt sincos
as_float convert_int vload_half atomic_add atomic_int MAXFLOAT M_PI_F CLK_LOCAL_MEM_FENCE
class new delete this template typename namespace using operator public virtual friend try catch throw export mutable
explicit xor and or not compl bitand nullptr constexpr decltype char16_t std
threadIdx blockIdx blockDim gridDim warpSize dim3 atomicAdd make_float4 uniform
y0 y1 j0 jn gamma index finite significand exp10 random linux unix PATH_MAX work args item group
""".split()

# The standard library has these at file scope only.
AWKWARD_INSIDE = "time exp log pow sin tan free signal div printf memcpy main".split()


class Names:
    """Hands out one kernel's names, each once. `in_file` is shared by all the kernels of a file."""

    def __init__(self, rng, in_file, plain):
        self.rng, self.in_file, self.plain, self.used = rng, in_file, plain, set()

    def inner(self, stem):
        return self._pick(stem, AWKWARD + AWKWARD_INSIDE, 0.3, self.used)

    def outer(self, stem):
        name = self._pick(stem + "_", AWKWARD, 0.6, self.used | self.in_file)
        self.in_file.add(name)
        return name

    def _pick(self, stem, awkward, chance, taken):
        name, number = self.rng.choice(awkward) if self.rng.random() < chance else None, len(taken)
        if self.plain:
            name = None
        while name is None or name in taken:
            name, number = f"{stem}{number}", number + 1
        self.used.add(name)
        return name
