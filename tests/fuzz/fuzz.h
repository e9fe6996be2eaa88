/* A fuzz target is tests/fuzz/fuzz_NAME.c, which defines this one function and returns 0.
 * Its saved inputs are the files in tests/fuzz/inputs/NAME/. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `data` is exactly `size` bytes long: it has no terminator. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
