/* Amounts of bytes as people write them. */
#pragma once

#include "base/mem.h"

/* "0", "1500", "1.5 MB", "100GB", "2GiB", in any case. */
bool byte_size_parse(const char *text, uint64_t *out);

struct byte_size_text {
    char text[24];
};

/* "999 B", "1.5 MB". */
struct byte_size_text byte_size_text(uint64_t bytes);
