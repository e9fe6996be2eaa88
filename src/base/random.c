#include "base/random.h"

#include "base/encoding.h"
#include "base/hash.h"

#include <string.h>

uint64_t random_next(struct random *random)
{
    random->state[1]++;
    return hash_keyed(random->state, NULL, 0);
}

uint64_t random_below(struct random *random, uint64_t bound)
{
    return bound ? random_next(random) % bound : 0;
}

struct uuid random_uuid(struct random *random)
{
    uint64_t halves[2];
    halves[0] = random_next(random);
    halves[1] = random_next(random);
    return uuid_from_bytes((const uint8_t *)halves);
}

static const struct uuid uuid_shape = {"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"};

struct uuid uuid_from_bytes(const uint8_t bytes[16])
{
    struct uuid uuid = uuid_shape;
    size_t digit = 0;
    for (char *at = uuid.text; *at; at++) {
        if (*at == 'x') {
            *at = "0123456789abcdef"[bytes[digit / 2] >> (digit % 2 ? 0 : 4) & 15];
            digit++;
        }
    }
    return uuid;
}

bool uuid_is_valid(const char *text)
{
    if (!text || strlen(text) != sizeof uuid_shape.text - 1)
        return false;
    for (size_t i = 0; text[i]; i++)
        if (uuid_shape.text[i] == '-' ? text[i] != '-' : hex_digit_value(text[i]) < 0)
            return false;
    return true;
}
