// In assembly, because a compiler takes half a minute over so many functions. Each entry puts its number in a scratch
// register and jumps to code that saves the argument registers. That has unwind records, since kernels throw.
#include "entries.h"

#if defined(__x86_64__)

.macro entry number
  endbr64
  mov $\number, %eax
  jmp .Lgather
.endm

.macro gather
  sub $120, %rsp
  .cfi_adjust_cfa_offset 120
  mov %rdi, 0(%rsp)
  mov %rsi, 8(%rsp)
  mov %rdx, 16(%rsp)
  mov %rcx, 24(%rsp)
  mov %r8, 32(%rsp)
  mov %r9, 40(%rsp)
  .irp real, 0, 1, 2, 3, 4, 5, 6, 7
  movq %xmm\real, 48 + 8 * \real(%rsp)
  .endr
  mov %eax, %edi
  mov %rsp, %rsi
  lea 128(%rsp), %rdx
  call on_entry
  add $120, %rsp
  .cfi_adjust_cfa_offset -120
  ret
.endm

#else

.macro entry number
  hint 34  // `bti c`, which older assemblers do not know
  mov x9, \number
  b .Lgather
.endm

.macro gather
  stp x29, x30, [sp, -144]!
  .cfi_adjust_cfa_offset 144
  .cfi_rel_offset x29, 0
  .cfi_rel_offset x30, 8
  mov x29, sp
  stp x0, x1, [sp, 16]
  stp x2, x3, [sp, 32]
  stp x4, x5, [sp, 48]
  stp x6, x7, [sp, 64]
  stp d0, d1, [sp, 80]
  stp d2, d3, [sp, 96]
  stp d4, d5, [sp, 112]
  stp d6, d7, [sp, 128]
  mov x0, x9
  add x1, sp, 16
  add x2, sp, 144
  bl on_entry
  ldp x29, x30, [sp], 144
  .cfi_adjust_cfa_offset -144
  .cfi_restore x29
  .cfi_restore x30
  ret
.endm

#endif

  .text
  .balign ENTRY_SIZE
  .globl entries
  .hidden entries
  .type entries, %function
entries:
  .cfi_startproc
  .set .Lnumber, 0
  .rept ENTRY_COUNT
  entry .Lnumber
  .balign ENTRY_SIZE
  .set .Lnumber, .Lnumber + 1
  .endr
.Lgather:
  gather
  .cfi_endproc
  .size entries, . - entries

  .section .note.GNU-stack, "", %progbits
