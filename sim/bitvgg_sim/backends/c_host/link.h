/* The line from a C program to the simulator. program.py is the other end, and defines each CALL_. */
#ifndef LINK_H
#define LINK_H

#include "example_board.h"

uint32_t link_call(uint32_t call, uint32_t first, uint32_t second);
void link_receive(void *data, size_t bytes);
void link_send(const void *data, size_t bytes);

#endif
