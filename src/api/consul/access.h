/* What Consul's routes ask of a token, in the words of Nomad's policies. docs/security.md has the mapping. */
#pragma once

#include "api/consul/api.h"

/* The last step of a `before` hook: see guard_admit. */
bool consul_authorize(struct http_request *request, const struct catalog *catalog);

/* Whether a list may show that key to the caller; with `and_value`, its value too. */
bool question_shows_key(const struct question *question, const char *key, bool and_value);

struct rights;
bool rights_list_key(const struct rights *rights, const char *key);
/* Enough to be given a list, whose keys are then judged one by one. */
bool rights_list_some_keys(const struct rights *rights);
