/* The language of ACL policies: Nomad's, in HCL or JSON. */
#pragma once

#include "base/diagnostics.h"
#include "model/rights.h"

/* Adds the policy's rules to `rules`, and reports each mistake at its place in `name`. Returns -1 if there
 * was one; the rules are then incomplete. */
int acl_policy_parse(const char *name, const char *text, struct rules *rules, struct diagnostics *problems);
