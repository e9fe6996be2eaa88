/* SipHash-2-4. */
#pragma once

#include "base/mem.h"

uint64_t hash_keyed(const uint64_t key[2], const void *data, size_t len);
/* SipHash-1-3: quicker, and enough where the key is secret and no hash is shown. */
uint64_t hash_for_table(const uint64_t key[2], const void *data, size_t len);

/* The same on every machine and in every release: for IDs, fingerprints and checksums. */
uint64_t hash_stable(const void *data, size_t len);

/* Mixes one more part into a stable hash (start from 0). Where one part ends and the next begins
 * matters: "ab", "c" differs from "a", "bc". NULL is the empty string. */
uint64_t hash_add_text(uint64_t hash, const char *text);
