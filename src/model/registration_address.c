#include "model/registration_address.h"

#include "model/allocation.h"
#include "model/driver_config.h"
#include "model/job.h"

const struct allocated_port *registration_find_port(const struct allocation *allocation,
                                                    const struct task_view *task, const char *label)
{
    const struct allocated_port *found = NULL;
    vec_each (port, &allocation->resources.shared.ports) {
        if (!text_equal(port->label, label))
            continue;
        if (task && text_equal(port->task, task->task->name))
            return port;
        if (!found || text_is_empty(port->task))
            found = port;
    }
    return found;
}

int64_t registration_inner_port(const struct allocated_port *port)
{
    return port->to > 0 ? port->to : port->value;
}

static int read_numeric_port(const char *label, int64_t *port, struct error *err)
{
    if (text_is_empty(label))
        return 0;
    if (!text_to_int(label, port))
        return error_of_kind(err, ERROR_INVALID, "port \"%s\" is neither a port's label nor a number", label);
    if (*port < 1 || *port > UINT16_MAX)
        return error_of_kind(err, ERROR_INVALID, "port %s is not between 1 and 65535", label);
    return 0;
}

int registration_resolve_address(const struct address_request *request, struct service_address *out,
                                 struct error *err)
{
    const char *label = text_or_empty(request->port_label);
    const struct allocated_port *port =
        registration_find_port(request->view->allocation, request->task, label);
    const struct driver_network *network = request->task ? request->task->network : NULL;
    bool is_custom = !text_is_empty(request->address);

    enum address_mode mode = request->mode;
    if (mode == ADDRESS_MODE_AUTO && !is_custom && network && network->auto_advertise)
        mode = ADDRESS_MODE_DRIVER;

    struct service_address found = {0};
    switch (mode) {
    case ADDRESS_MODE_AUTO:
    case ADDRESS_MODE_HOST:
        if (port)
            found = (struct service_address){port->host_ip, port->value};
        if (mode == ADDRESS_MODE_AUTO && is_custom)
            found.host = request->address;
        break;
    case ADDRESS_MODE_ALLOC:
        if (text_is_empty(request->view->address))
            return error_of_kind(err, ERROR_INVALID,
                                 "address_mode is \"alloc\", but the group has no network of its own");
        found = (struct service_address){request->view->address, port ? registration_inner_port(port) : 0};
        break;
    case ADDRESS_MODE_DRIVER: {
        if (!network || text_is_empty(network->address))
            return error_of_kind(err, ERROR_INVALID,
                                 "address_mode is \"driver\", but the driver gave the task no address");
        const int64_t *mapped = map_find(&network->port_map, label);
        found.host = network->address;
        found.port = mapped ? *mapped : port ? registration_inner_port(port) : 0;
        break;
    }
    }
    if (found.port == 0 && read_numeric_port(label, &found.port, err) < 0)
        return -1;
    *out = found;
    return 0;
}
