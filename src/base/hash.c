#include "base/hash.h"

#include <endian.h>
#include <string.h>

static uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

/* Inlined and unrolled, the state stays in registers. */
__attribute__((always_inline)) static inline void mix(uint64_t v[4], int rounds)
{
#pragma GCC unroll 4
    for (int i = 0; i < rounds; i++) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

__attribute__((always_inline)) static inline void absorb(uint64_t v[4], uint64_t word, int rounds)
{
    v[3] ^= word;
    mix(v, rounds);
    v[0] ^= word;
}

__attribute__((always_inline)) static inline uint64_t sip_hash(const uint64_t key[2], const void *data,
                                                               size_t len, int rounds, int last_rounds)
{
    uint64_t v[4] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d, key[0] ^ 0x6c7967656e657261,
                     key[1] ^ 0x7465646279746573};
    const char *bytes = data;
    size_t at = 0;
    uint64_t word;
    for (; len - at >= sizeof word; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        absorb(v, le64toh(word), rounds);
    }
    word = 0;
    if (at < len)
        memcpy(&word, bytes + at, len - at);
    absorb(v, le64toh(word) | (uint64_t)(len & 0xff) << 56, rounds);
    v[2] ^= 0xff;
    mix(v, last_rounds);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t hash_keyed(const uint64_t key[2], const void *data, size_t len)
{
    return sip_hash(key, data, len, 2, 4);
}

uint64_t hash_for_table(const uint64_t key[2], const void *data, size_t len)
{
    return sip_hash(key, data, len, 1, 3);
}

uint64_t hash_stable(const void *data, size_t len)
{
    return hash_keyed((const uint64_t[]){0, 0}, data, len);
}

uint64_t hash_add_text(uint64_t hash, const char *text)
{
    size_t len = text ? strlen(text) : 0;
    return hash_keyed((const uint64_t[]){hash, len}, text, len);
}
