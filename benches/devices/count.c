// A QEMU plugin that counts the instructions between two marks, and prints `instructions N` for
// each such stretch. A mark is the system call `getpid` on AArch64, or Thumb's `sev`.
// With the argument `trace=FILE`, it also writes the counted AArch64 opcodes there.

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian ships no header for the interface. This is its first version.
typedef uint64_t plugin_id;
typedef void on_syscall(plugin_id, unsigned, int64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                        uint64_t, uint64_t, uint64_t, uint64_t);
void qemu_plugin_register_vcpu_syscall_cb(plugin_id, on_syscall *);
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *, void (*)(unsigned, void *), int, void *);
size_t qemu_plugin_tb_n_insns(const void *);
void *qemu_plugin_tb_get_insn(const void *, size_t);
size_t qemu_plugin_insn_size(const void *);
const void *qemu_plugin_insn_data(const void *);
int qemu_plugin_version = 1;

enum { GETPID = 172, THUMB_SEV = 0xbf40 };

// A run of instructions that QEMU translated as one.
struct block {
  bool has_mark;
  size_t length;
  uint32_t opcodes[];
};

static bool is_counting;
static uint64_t executed;
static FILE *trace;

static void mark(void) {
  if (is_counting) {
    fprintf(stderr, "instructions %" PRIu64 "\n", executed);
    fflush(NULL);
  }
  is_counting = !is_counting;
  executed = 0;
}

static void system_call(plugin_id id, unsigned cpu, int64_t number, uint64_t a, uint64_t b,
                        uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h) {
  if (number == GETPID) mark();
}

static void execute(unsigned cpu, void *data) {
  const struct block *block = data;
  if (block->has_mark) {
    mark();
  } else if (is_counting) {
    executed += block->length;
    if (trace) fwrite(block->opcodes, sizeof(uint32_t), block->length, trace);
  }
}

static void translate(plugin_id id, void *translated) {
  size_t length = qemu_plugin_tb_n_insns(translated);
  struct block *block = calloc(1, sizeof *block + length * sizeof(uint32_t));
  block->length = length;
  for (size_t index = 0; index < length; index++) {
    const void *instruction = qemu_plugin_tb_get_insn(translated, index);
    size_t size = qemu_plugin_insn_size(instruction);
    memcpy(&block->opcodes[index], qemu_plugin_insn_data(instruction), size < 4 ? size : 4);
    block->has_mark |= size == 2 && block->opcodes[index] == THUMB_SEV;
  }
  qemu_plugin_register_vcpu_tb_exec_cb(translated, execute, 0, block);
}

int qemu_plugin_install(plugin_id id, const void *info, int argc, char **argv) {
  if (argc > 0 && !(trace = fopen(argv[0] + strlen("trace="), "wb"))) return 1;
  qemu_plugin_register_vcpu_syscall_cb(id, system_call);
  qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
  return 0;
}
