#include "scheduler/feasibility.h"

#include "model/vault.h"
#include "model/version_rule.h"
#include "scheduler/fit.h"

#include <string.h>

const char *target_value(const struct node *node, const char *target)
{
    const char *name = text_after(target, "${");
    if (!name || !text_ends_with(name, "}"))
        return text_or_empty(target);
    AUTO(free_text) char *bare = mem_dup(name, strlen(name) - 1);
    return node_property(node, bare);
}

/* As whole numbers if both are, else as fractions if both are, else as text. */
static int order_of(const char *left, const char *right)
{
    int64_t left_int, right_int;
    double left_float, right_float;
    if (text_to_int(left, &left_int) && text_to_int(right, &right_int))
        return COMPARE(left_int, right_int);
    if (text_to_float(left, &left_float) && text_to_float(right, &right_float))
        return COMPARE(left_float, right_float);
    return text_compare(left, right);
}

static bool pattern_matches(struct matcher *matcher, const char *pattern, const char *text)
{
    if (!map_find(&matcher->patterns, pattern))
        *map_put(&matcher->patterns, pattern) = regex_compile(pattern, NULL);
    struct regex *regex = *map_find(&matcher->patterns, pattern);
    return regex && regex_matches(regex, text, NULL) > 0;
}

static bool set_contains(const char *have, const char *wanted, bool all)
{
    AUTO(strlist_clear) struct strlist members = {0};
    AUTO(strlist_clear) struct strlist asked = {0};
    strlist_split(&members, have, ',');
    strlist_split(&asked, wanted, ',');
    vec_each (member, &members)
        text_trim(*member);
    vec_each (item, &asked)
        if (strlist_has(&members, text_trim(*item)) != all)
            return !all;
    return all;
}

bool matcher_holds(struct matcher *matcher, const struct node *node, const char *attribute,
                   const char *operand, const char *value)
{
    const char *left = target_value(node, attribute), *right = target_value(node, value);
    bool both = left && right;
    switch (operator_of(operand)) {
    case OPERATOR_EQUAL:
        return both && text_equal(left, right);
    case OPERATOR_NOT_EQUAL:
        return both ? !text_equal(left, right) : left != right;
    case OPERATOR_LESS:
        return both && order_of(left, right) < 0;
    case OPERATOR_LESS_OR_EQUAL:
        return both && order_of(left, right) <= 0;
    case OPERATOR_GREATER:
        return both && order_of(left, right) > 0;
    case OPERATOR_GREATER_OR_EQUAL:
        return both && order_of(left, right) >= 0;
    case OPERATOR_REGEXP:
        return both && pattern_matches(matcher, right, left);
    case OPERATOR_VERSION:
        return both && version_rule_allows(right, left, VERSION_LOOSE);
    case OPERATOR_SEMVER:
        return both && version_rule_allows(right, left, VERSION_SEMANTIC);
    case OPERATOR_SET_CONTAINS_ALL:
        return both && set_contains(left, right, true);
    case OPERATOR_SET_CONTAINS_ANY:
        return both && set_contains(left, right, false);
    case OPERATOR_IS_SET:
        return left != NULL;
    case OPERATOR_IS_NOT_SET:
        return left == NULL;
    case OPERATOR_DISTINCT_HOSTS:
    case OPERATOR_DISTINCT_PROPERTY:
        return true;
    case OPERATOR_UNKNOWN:
        return false;
    }
    abort();
}

void matcher_clear(struct matcher *matcher)
{
    vec_each (pattern, &matcher->patterns)
        free_regex(&pattern->value);
    map_clear(&matcher->patterns);
}

bool node_is_in_pool(const struct node *node, const struct job *job)
{
    return text_equal(job->node_pool, "all") ||
           text_equal(text_or(job->node_pool, "default"), node->node_pool);
}

bool node_is_in_datacenters(const struct node *node, const struct job *job)
{
    vec_each (datacenter, &job->datacenters)
        if (wildcard_matches(text_or_empty(*datacenter), node->datacenter))
            return true;
    return job->datacenters.len == 0;
}

static bool rule_out(struct buf *reason, const char *text)
{
    buf_add_text(reason, text);
    return false;
}

static bool meets_constraints(struct matcher *matcher, const struct node *node,
                              const struct constraints *constraints, struct buf *reason)
{
    vec_each (constraint, constraints) {
        if (matcher_holds(matcher, node, constraint->attribute, constraint->operand, constraint->value))
            continue;
        buf_printf(reason, "%s %s %s", text_or_empty(constraint->attribute),
                   text_or_empty(constraint->operand), text_or_empty(constraint->value));
        return false;
    }
    return true;
}

static bool has_volumes(const struct node *node, const struct task_group *group)
{
    vec_each (entry, &group->volumes) {
        const struct volume_request *wanted = &entry->value;
        const struct node_host_volume *volume = map_find(&node->host_volumes, text_or_empty(wanted->source));
        if (!text_equal(text_or(wanted->type, "host"), "host") || !volume ||
            (volume->read_only && !wanted->read_only))
            return false;
    }
    return true;
}

static bool has_network_mode(const struct node *node, const struct task_group *group)
{
    enum network_mode mode = group_network_mode(group);
    if (mode == NETWORK_HOST || mode == NETWORK_NONE)
        return true;
    vec_each (network, &node->resources.networks)
        if (text_equal(network->mode, group->networks.items[0].mode))
            return true;
    return false;
}

static bool has_host_networks(const struct node *node, const struct task_group *group, struct buf *reason)
{
    AUTO(free_vec) struct group_ports ports = {0};
    group_list_ports(group, &ports);
    vec_each (wanted, &ports) {
        if (port_address(node, wanted->port))
            continue;
        buf_printf(reason, "missing host network \"%s\" for port \"%s\"",
                   text_or(wanted->port->host_network, "default"), wanted->port->label);
        return false;
    }
    return true;
}

bool node_suits_group(struct matcher *matcher, const struct node *node, const struct job *job,
                      const struct task_group *group, struct buf *reason)
{
    if (!meets_constraints(matcher, node, &job->constraints, reason))
        return false;
    vec_each (task, &group->tasks) {
        if (text_equal(task->driver, CONNECT_PROXY_DRIVER))
            continue; /* It comes with muster. */
        const struct node_driver *driver = map_find(&node->drivers, task->driver);
        if (!driver || !driver->detected || !driver->healthy)
            return rule_out(reason, "missing drivers");
        if (task->vault && !strmap_get(&node->attributes, VAULT_ENABLED_ATTRIBUTE))
            return rule_out(reason, "missing vault { enabled = true }");
    }
    if (!meets_constraints(matcher, node, &group->constraints, reason))
        return false;
    vec_each (task, &group->tasks)
        if (!meets_constraints(matcher, node, &task->constraints, reason))
            return false;
    if (!has_volumes(node, group))
        return rule_out(reason, "missing compatible host volumes");
    if (!has_network_mode(node, group))
        return rule_out(reason, "missing network");
    return has_host_networks(node, group, reason);
}
