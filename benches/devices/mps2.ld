/* The memory of Arm's MPS2 board. QEMU loads every section in place, so nothing is copied at reset. */
ENTRY(reset)
SECTIONS {
  /* The vector table: the top of the stack, and the reset handler. Any fault locks the core up. */
  .text 0 : { LONG(0x20400000) LONG(reset | 1) . = 0x40; *(.text* .rodata*) }
  .data 0x20000000 : { *(.data* .bss*) }
  /DISCARD/ : { *(.ARM.ex*) }
}
