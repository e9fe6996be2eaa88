/* The rules for networks and ports. */
#include "base/dict.h"
#include "model/job_validator.h"

#include <inttypes.h>

static void validate_network_list(const struct validator *v, const struct networks *networks)
{
    if (networks->len > 1)
        validator_refuse(v, &networks->items[1],
                         "there can be only one network block: move these ports to the first");
    vec_each (network, networks) {
        if (network_mode_of(network->mode) == NETWORK_UNKNOWN)
            validator_refuse(
                v, &network->mode,
                "a network's mode is \"host\", \"bridge\", \"none\" or \"cni/<name>\", not \"%s\"",
                network->mode);
        if (network->mbits != 0)
            validator_warn(v, &network->mbits, "mbits has no effect");
        if (v->task)
            validator_warn(v, network, "a network in a task's resources is deprecated: move it to the group");
    }
}

/* Two tasks may each have a port of one label in their own resources, but not share one with the group. */
static void validate_port(const struct validator *v, const struct port *port, struct dict *labels,
                          struct dict *numbers)
{
    require_name(v, &port->label, "a port's label");
    require_range(v, &port->value, "a static port", 0, UINT16_MAX);
    require_range(v, &port->to, "to", -1, UINT16_MAX);

    const struct group_port *namesake = dict_get(labels, text_or_empty(port->label));
    if (namesake && (!namesake->task || namesake->task == v->task))
        validator_refuse(v, port, "there are two ports labelled \"%s\"", text_or_empty(port->label));

    AUTO(free_text) char *number = text_format("%" PRId64 " %s", port->value, port->host_network);
    const struct port *rival = port->value ? dict_put(numbers, number, (void *)port) : NULL;
    if (rival)
        validator_refuse(v, &port->value, "static port %" PRId64 " is already taken by port \"%s\"",
                         port->value, text_or_empty(rival->label));
}

void validate_networks(const struct validator *v)
{
    struct validator inner = *v;
    validate_network_list(v, &v->group->networks);
    vec_each (task, &v->group->tasks) {
        inner.task = task;
        validate_network_list(&inner, &task->resources->networks);
    }

    AUTO(free_vec) struct group_ports ports = {0};
    AUTO(dict_clear) struct dict labels = {0};
    AUTO(dict_clear) struct dict numbers = {0};
    group_list_ports(v->group, &ports);
    vec_each (entry, &ports) {
        inner.task = entry->task;
        validate_port(&inner, entry->port, &labels, &numbers);
        dict_put(&labels, text_or_empty(entry->port->label), entry);
    }
}
