/* The rules for constraints, affinities and spreads. */
#include "base/dict.h"
#include "lang/regex.h"
#include "model/job_validator.h"
#include "model/version_rule.h"

#include <inttypes.h>

/* What a constraint and an affinity have in common. */
struct comparison {
    const char *block;
    char *const *attribute, *const *operand, *const *value;
};

static void validate_value(const struct validator *v, struct comparison c, enum operator_kind kind)
{
    const char *value = text_or_empty(*c.value);
    struct error err;
    int64_t limit;
    if (kind == OPERATOR_DISTINCT_HOSTS)
        return;
    if (kind == OPERATOR_DISTINCT_PROPERTY) {
        if (*value && (!text_to_int(value, &limit) || limit < 1))
            validator_refuse(v, c.value, "distinct_property takes a count of 1 or more, not \"%s\"", value);
    } else if (kind == OPERATOR_IS_SET || kind == OPERATOR_IS_NOT_SET) {
        if (*value)
            validator_refuse(v, c.value, "the operator \"%s\" takes no value", *c.operand);
    } else if (kind == OPERATOR_REGEXP) {
        AUTO(free_regex) struct regex *regex = regex_compile(value, &err);
        if (!regex)
            validator_refuse(v, c.value, "%s: %s", c.block, err.message);
    } else if (!*value) {
        validator_refuse(v, c.value, "%s with the operator \"%s\" needs a value", c.block, *c.operand);
    } else if ((kind == OPERATOR_VERSION || kind == OPERATOR_SEMVER) &&
               !version_rule_is_valid(value, kind == OPERATOR_SEMVER ? VERSION_SEMANTIC : VERSION_LOOSE)) {
        validator_refuse(v, c.value, "the operator \"%s\" takes a rule such as \">= 1.2, < 2\", not \"%s\"",
                         *c.operand, value);
    }
}

static enum operator_kind validate_comparison(const struct validator *v, struct comparison c)
{
    enum operator_kind kind = operator_of(*c.operand);
    if (kind == OPERATOR_UNKNOWN)
        validator_refuse(v, c.operand, "unknown operator \"%s\"%s", text_or_empty(*c.operand),
                         hint_for(operator_suggest(*c.operand)).text);
    else
        validate_value(v, c, kind);
    if (kind != OPERATOR_DISTINCT_HOSTS && text_is_empty(*c.attribute))
        validator_refuse(v, c.attribute, "%s needs an attribute", c.block);
    return kind;
}

static bool is_distinct(enum operator_kind kind)
{
    return kind == OPERATOR_DISTINCT_HOSTS || kind == OPERATOR_DISTINCT_PROPERTY;
}

static void validate_affinity(const struct validator *v, const struct affinity *affinity)
{
    enum operator_kind kind = validate_comparison(
        v, (struct comparison){"an affinity", &affinity->attribute, &affinity->operand, &affinity->value});
    if (is_distinct(kind) || kind == OPERATOR_IS_SET || kind == OPERATOR_IS_NOT_SET)
        validator_refuse(v, &affinity->operand, "only a constraint can have the operator \"%s\"",
                         affinity->operand);
    require_range(v, &affinity->weight, "an affinity's weight", -100, 100);
    if (affinity->weight == 0)
        validator_refuse(v, &affinity->weight, "an affinity's weight cannot be 0");
    if (v->job->type == JOB_SYSTEM)
        validator_refuse(v, affinity, "a system job runs on every node, so it cannot have an affinity");
}

static void validate_spread(const struct validator *v, const struct spread *spread)
{
    AUTO(dict_clear) struct dict seen = {0};
    int64_t total = 0;
    require_text(v, &spread->attribute, "a spread's attribute");
    require_range(v, &spread->weight, "a spread's weight", 1, 100);
    vec_each (target, &spread->targets) {
        if (dict_put(&seen, text_or_empty(target->value), target))
            validator_refuse(v, target, "the spread has the target \"%s\" twice",
                             text_or_empty(target->value));
        require_range(v, &target->percent, "percent", 0, 100);
        if (target->percent >= 0 && target->percent <= 100)
            total += target->percent;
    }
    if (total > 100)
        validator_refuse(v, spread, "the spread's targets add up to %" PRId64 " percent", total);
    if (v->job->type == JOB_SYSTEM)
        validator_refuse(v, spread, "a system job runs on every node, so it cannot have a spread");
}

void validate_placement(const struct validator *v, const struct constraints *constraints,
                        const struct affinities *affinities, const struct spreads *spreads)
{
    vec_each (constraint, constraints) {
        enum operator_kind kind =
            validate_comparison(v, (struct comparison){"a constraint", &constraint->attribute,
                                                       &constraint->operand, &constraint->value});
        if (v->task && is_distinct(kind))
            validator_refuse(v, constraint, "%s belongs in a job or a group, not in a task",
                             constraint->operand);
    }
    vec_each (affinity, affinities)
        validate_affinity(v, affinity);
    vec_each (spread, spreads)
        validate_spread(v, spread);
}
