#include "base/entropy.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>

void entropy_fill(void *out, size_t len)
{
    for (size_t filled = 0; filled < len;) {
        ssize_t got = getrandom((char *)out + filled, len - filled, 0);
        if (got >= 0) {
            filled += (size_t)got;
        } else if (errno != EINTR) {
            perror("muster: getrandom");
            abort();
        }
    }
}

struct uuid entropy_uuid(void)
{
    uint8_t bytes[16];
    entropy_fill(bytes, sizeof bytes);
    return uuid_from_bytes(bytes);
}

struct random entropy_seed(void)
{
    struct random random;
    entropy_fill(&random, sizeof random);
    return random;
}
