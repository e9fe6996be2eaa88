/* What Consul's routes ask of a token, in the words of Nomad's policies. docs/security.md has the mapping. */
#pragma once

#include "api/consul/api.h"

/* The last step of a `before` hook: see guard_admit. */
bool consul_authorize(struct http_request *request, const struct catalog *catalog);

/* Whether a list may show that key to the caller; with `and_value`, its value too. */
bool question_shows_key(const struct question *question, const char *key, bool and_value);
