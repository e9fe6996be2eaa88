/* Who the node is to its servers. Both parts are made at its first start, and never change. */
#pragma once

#include "base/error.h"
#include "base/fields.h"

struct identity {
    int64_t version;
    char *id, *secret;
};

extern const struct type type_identity;
DEFINE_CLEAR(identity_clear, struct identity, type_identity)

/* Reads the file in that directory, or makes it. It blocks. */
int identity_load(const char *state_dir, struct identity *out, struct error *err);
