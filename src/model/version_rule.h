/* The `version` and `semver` operators: rules such as ">= 1.2, < 2" and "~> 1.4". */
#pragma once

#include <stdbool.h>

enum version_style {
    VERSION_LOOSE,    /* A pre-release only meets a rule that names one of the same version. */
    VERSION_SEMANTIC, /* Pre-releases are ordered as Semantic Versioning 2.0 says, and there is no "~>". */
};

bool version_rule_is_valid(const char *rule, enum version_style style);
/* False as well when either cannot be read. */
bool version_rule_allows(const char *rule, const char *version, enum version_style style);
