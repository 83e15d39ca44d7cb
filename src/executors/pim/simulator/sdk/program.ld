/* A DPU's code and data are in separate memories. The first 512 bytes of WRAM stand for the
   variables of the SDK's runtime. The stacks follow the data, and the heap follows the stacks. */
ENTRY(main)
SECTIONS {
  . = 512;
  .dpu_host : { KEEP(*(.dpu_host)) }
  .atomic : { *(.atomic) }
  .data : { *(.rodata* .srodata* .data* .sdata*) }
  .bss : { *(.sbss* .bss* COMMON) }
  .text 0x80000000 : { *(.text*) }
  /DISCARD/ : { *(.eh_frame* .comment) }
}
