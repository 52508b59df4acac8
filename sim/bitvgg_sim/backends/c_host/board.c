/* A board whose registers, clock and cache are the simulator's. */
#define _POSIX_C_SOURCE 200809L

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link.h"

static const char *setting(const char *name) {
  const char *value = getenv(name);
  if (!value) {
    fprintf(stderr, "error: %s is not set\n", name);
    exit(EXIT_FAILURE);
  }
  return value;
}

/* The end of either pipe means that the simulator has closed. */
void link_receive(void *data, size_t bytes) {
  for (ssize_t got; bytes; bytes -= (size_t)got, data = (char *)data + got)
    if ((got = read(atoi(setting("BITVGG_REPLIES")), data, bytes)) <= 0) _exit(EXIT_SUCCESS);
}

static void write_all(const void *data, size_t bytes) {
  for (ssize_t put; bytes; bytes -= (size_t)put, data = (const char *)data + put)
    if ((put = write(atoi(setting("BITVGG_CALLS")), data, bytes)) <= 0) _exit(EXIT_SUCCESS);
}

uint32_t link_call(uint32_t call, uint32_t first, uint32_t second) {
  const uint32_t message[] = {call, first, second};
  uint32_t reply;
  write_all(message, sizeof message);
  link_receive(&reply, sizeof reply);
  return reply;
}

void link_send(const void *data, size_t bytes) {
  link_call(CALL_SEND, (uint32_t)bytes, 0);
  write_all(data, bytes);
}

static uint32_t read_register(void *context, uint32_t offset) {
  (void)context;
  return link_call(CALL_READ, offset, 0);
}

static void write_register(void *context, uint32_t offset, uint32_t value) {
  (void)context;
  link_call(CALL_WRITE, offset, value);
}

static void flush(void *memory, void *start, size_t bytes) {
  link_call(CALL_FLUSH, (uint32_t)((char *)start - (char *)memory), (uint32_t)bytes);
}

static void invalidate(void *memory, void *start, size_t bytes) {
  link_call(CALL_INVALIDATE, (uint32_t)((char *)start - (char *)memory), (uint32_t)bytes);
}

static void wait_cycles(void *context, uint32_t cycles) {
  (void)context;
  link_call(CALL_WAIT, cycles, 0);
}

static void wait_for_interrupt(void *context, uint32_t most_cycles) {
  (void)context;
  link_call(CALL_WAIT_FOR_INTERRUPT, most_cycles, 0);
}

/* The memory ends a file that the simulator shares. One more page is mapped, where an access faults. */
bool board_open(bitvgg_platform *platform, bitvgg_memory *memory, size_t bytes) {
  static char *mapping;
  static size_t mapped;
  if (mapping) munmap(mapping, mapped);
  const size_t file_bytes = link_call(CALL_ALLOCATE, (uint32_t)bytes, 0);
  const int file = open(setting("BITVGG_MEMORY"), O_RDWR);
  mapped = file_bytes + (size_t)sysconf(_SC_PAGESIZE);
  mapping = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (mapping == MAP_FAILED) return false;
  *memory = (bitvgg_memory){mapping + file_bytes - bytes, link_call(CALL_ADDRESS, 0, 0), bytes};
  memory->address |= (uint64_t)link_call(CALL_ADDRESS, 32, 0) << 32;
  *platform = (bitvgg_platform){
      .context = memory->start,
      .read = read_register,
      .write = write_register,
      .flush = flush,
      .invalidate = invalidate,
      .wait = wait_cycles,
      .wait_for_interrupt = link_call(CALL_HAS_INTERRUPT, 0, 0) ? wait_for_interrupt : NULL,
  };
  return true;
}
