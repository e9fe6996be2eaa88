/* Who a task is: what its token says, and how a node asks for one. See docs/identity.md. */
#pragma once

#include "base/fields.h"

struct signed_token {
    char *jwt;
};
