/* One-time tokens, by which `muster ui -authenticate` signs a browser in without a lasting secret in its
 * history. They are kept only in the leader's memory: one that is lost costs running the command again. */
#pragma once

#include "base/nanos.h"
#include "base/vec.h"

struct one_time_token {
    char *secret_hash;
    nanos expires_at; /* Monotonic. */
};

/* By the accessor ID of the token that each stands for, so a token has one at most. */
struct one_time_tokens {
    MAP_OF(struct one_time_token);
};

void one_time_tokens_clear(struct one_time_tokens *tokens);
