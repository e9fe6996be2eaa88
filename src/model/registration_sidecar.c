#include "model/registration_sidecar.h"

#include "model/allocation.h"
#include "model/registration_address.h"
#include "model/registration_mark.h"

#include <string.h>

#define LISTENING_INTERVAL (10 * SECOND)

/* Consul takes a null in a proxy's configuration, and then fails every read of that service. */
static struct value without_nulls(const struct value *value)
{
    struct value copy = {.kind = value->kind};
    if (value->kind == VALUE_OBJECT) {
        vec_each (member, &value->object)
            if (member->value.kind != VALUE_NULL)
                value_set(&copy, member->key, without_nulls(&member->value));
    } else if (value->kind == VALUE_LIST) {
        vec_each (item, &value->list)
            if (item->kind != VALUE_NULL)
                value_append(&copy, without_nulls(item));
    } else {
        copy = value_copy(value);
    }
    return copy;
}

static void add_upstream(struct registration_proxy *proxy, const struct upstream *upstream)
{
    *vec_add(&proxy->upstreams) = (struct registration_upstream){
        .destination_type = text_dup(text_or(upstream->destination_type, "service")),
        .destination_name = text_dup(upstream->destination_name),
        .datacenter = text_dup(upstream->datacenter),
        .local_bind_address = text_dup(upstream->local_bind_address),
        .local_bind_port = upstream->local_bind_port,
        .config = without_nulls(&upstream->config),
        .mesh_gateway.mode = upstream->mesh_gateway ? text_dup(upstream->mesh_gateway->mode) : NULL,
    };
}

static int add_declared(const struct allocation *allocation, const struct sidecar_proxy *declared,
                        struct registration_proxy *proxy, struct error *err)
{
    if (!text_is_empty(declared->local_service_address))
        text_set(&proxy->local_service_address, declared->local_service_address);
    if (declared->local_service_port)
        proxy->local_service_port = declared->local_service_port;
    proxy->config = without_nulls(&declared->config);
    vec_each (upstream, &declared->upstreams)
        add_upstream(proxy, upstream);
    if (!declared->expose)
        return 0;

    vec_each (path, &declared->expose->paths) {
        const struct allocated_port *port = registration_find_port(allocation, NULL, path->listener_port);
        if (!port)
            return error_of_kind(err, ERROR_INVALID, "the exposed path \"%s\" names no port of the group",
                                 text_or_empty(path->path));
        *vec_add(&proxy->expose.paths) = (struct registration_path){
            .path = text_dup(path->path),
            .protocol = text_dup(path->protocol),
            .local_path_port = path->local_path_port,
            .listener_port = registration_inner_port(port),
        };
    }
    return 0;
}

static struct health_definition *add_check(struct registration *sidecar, enum health_kind kind, char *name)
{
    struct health_check *check = vec_add(&sidecar->checks);
    check->id = registration_check_id(sidecar->id, kind, name, 0);
    check->name = name;
    check->definition.kind = kind;
    return &check->definition;
}

static void add_checks(const struct sidecar_service *declared, const struct registration *parent)
{
    struct registration *sidecar = parent->sidecar;
    add_check(sidecar, HEALTH_KIND_ALIAS, text_format("Connect Sidecar Aliasing %s", parent->id))
        ->alias_service_id = text_dup(parent->id);
    if (declared->disable_default_tcp_check)
        return;
    struct health_definition *tcp =
        add_check(sidecar, HEALTH_KIND_TCP, text_dup("Connect Sidecar Listening"));
    tcp->host = text_dup(text_or(sidecar->address, "127.0.0.1"));
    tcp->port = sidecar->port;
    tcp->interval = tcp->timeout = LISTENING_INTERVAL;
}

int registration_add_sidecar(const struct allocation_view *view, const struct service *service,
                             const char *port_label, struct registration *parent, struct error *err)
{
    const struct sidecar_service *declared = service_sidecar(service);
    const struct allocated_port *port = registration_find_port(view->allocation, NULL, port_label);
    if (!port)
        return error_of_kind(err, ERROR_INVALID, "the group has no port \"%s\" for its sidecar", port_label);

    struct registration *sidecar = parent->sidecar = NEW(struct registration);
    sidecar->kind = text_dup(REGISTRATION_KIND_PROXY);
    sidecar->id = text_format("%s" REGISTRATION_SIDECAR_SUFFIX, parent->id);
    sidecar->name = text_format("%s" REGISTRATION_SIDECAR_SUFFIX, parent->name);
    sidecar->address = text_dup(text_or(port->host_ip, parent->address));
    sidecar->port = port->value;
    strlist_add_all(&sidecar->tags, declared->tags.len ? &declared->tags : &parent->tags);
    strmap_set_all(&sidecar->meta, declared->meta.len ? &declared->meta : &parent->meta);
    add_checks(declared, parent);

    /* The sidecar is inside the group's network, where a mapped port has its `to` number. */
    const struct allocated_port *own = registration_find_port(view->allocation, NULL, service->port_label);
    struct registration_proxy *proxy = sidecar->proxy = NEW(struct registration_proxy);
    proxy->destination_service_name = text_dup(parent->name);
    proxy->destination_service_id = text_dup(parent->id);
    proxy->local_service_address = text_dup("127.0.0.1");
    proxy->local_service_port = own ? registration_inner_port(own) : parent->port;
    if (declared->proxy && add_declared(view->allocation, declared->proxy, proxy, err) < 0)
        return -1;

    if (!value_get(&proxy->config, "bind_address"))
        value_set(&proxy->config, "bind_address",
                  value_of_string(strchr(text_or_empty(sidecar->address), ':') ? "::" : "0.0.0.0"));
    value_set(&proxy->config, "bind_port",
              (struct value){.kind = VALUE_INT, .integer = registration_inner_port(port)});
    return 0;
}
