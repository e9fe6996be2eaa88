/* The rules for a service's `connect` block. */
#include "model/job_validator.h"

#include <inttypes.h>

static bool same_listener(const struct upstream *a, const struct upstream *b)
{
    return a->local_bind_port == b->local_bind_port &&
           text_equal(text_or(a->local_bind_address, "127.0.0.1"),
                      text_or(b->local_bind_address, "127.0.0.1")) &&
           text_equal(a->local_bind_socket_path, b->local_bind_socket_path);
}

/* The group's sidecars share one network, so an earlier service's upstreams count too. */
static const struct upstream *find_earlier_listener(const struct task_group *group,
                                                    const struct upstream *upstream)
{
    vec_each (service, &group->services) {
        const struct sidecar_service *sidecar = service_sidecar(service);
        if (!sidecar || !sidecar->proxy)
            continue;
        vec_each (other, &sidecar->proxy->upstreams)
            if (same_listener(other, upstream))
                return other == upstream ? NULL : other;
    }
    return NULL;
}

static void warn_of_envoy_settings(const struct validator *v, const struct value *config, bool is_proxys)
{
    AUTO(strlist_clear) struct strlist names = {0};
    if (config->kind == VALUE_OBJECT)
        vec_each (member, &config->object)
            if (!is_proxys || (!text_equal(member->key, "envoy_prometheus_bind_addr") &&
                               !text_equal(member->key, "bind_address")))
                strlist_add(&names, member->key);
    AUTO(free_text) char *joined = strlist_join(&names, ", ");
    if (names.len)
        validator_warn(v, config, "the sidecar is muster's own TCP proxy, on which these have no effect: %s",
                       joined);
}

static void validate_proxy(const struct validator *v, const struct sidecar_proxy *proxy)
{
    require_range(v, &proxy->local_service_port, "local_service_port", 0, UINT16_MAX);
    warn_of_envoy_settings(v, &proxy->config, true);
    vec_each (upstream, &proxy->upstreams) {
        warn_of_envoy_settings(v, &upstream->config, false);
        if (upstream->mesh_gateway && !text_equal(text_or(upstream->mesh_gateway->mode, "none"), "none"))
            validator_refuse(v, upstream->mesh_gateway, "muster does not support Connect gateways");
        require_text(v, &upstream->destination_name, "an upstream's destination_name");
        require_range(v, &upstream->local_bind_port, "local_bind_port",
                      text_is_empty(upstream->local_bind_socket_path) ? 1 : 0, UINT16_MAX);
        const struct upstream *rival = find_earlier_listener(v->group, upstream);
        if (rival)
            validator_refuse(v, &upstream->local_bind_port,
                             "local_bind_port %" PRId64 " is already taken by the upstream \"%s\"",
                             upstream->local_bind_port, text_or_empty(rival->destination_name));
    }
    if (!proxy->expose)
        return;
    vec_each (path, &proxy->expose->paths)
        if (!has_interpolation(path->listener_port) &&
            !networks_find_port(&v->group->networks, path->listener_port))
            validator_refuse(v, &path->listener_port,
                             "the exposed path \"%s\" needs the label of one of the group's ports",
                             text_or_empty(path->path));
}

static void validate_sidecar(const struct validator *v, const struct connect *connect)
{
    if (group_network_mode(v->group) != NETWORK_BRIDGE)
        validator_refuse(v, connect->sidecar_service,
                         "a Connect sidecar needs a group network with mode = \"bridge\"");
    if (connect->sidecar_service->proxy)
        validate_proxy(v, connect->sidecar_service->proxy);
    vec_each (check, &v->service->checks)
        if (service_check_kind(check) == SERVICE_CHECK_TCP)
            validator_refuse(v, check,
                             "a tcp check cannot reach a service behind a Connect sidecar: use an http "
                             "check with expose = true");
    const struct sidecar_task *task = connect->sidecar_task;
    if (task && (!text_is_empty(task->driver) || task->config.kind != VALUE_NULL))
        validator_warn(
            v, task, "the sidecar is muster's own proxy, so sidecar_task's driver and config have no effect");
}

void validate_connect(const struct validator *v)
{
    const struct connect *connect = v->service->connect;
    if (v->task)
        validator_refuse(v, connect, "only a group's services can have a connect block");
    else if (connect->native + (connect->sidecar_service != NULL) + (connect->gateway != NULL) != 1)
        validator_refuse(v, connect,
                         "connect takes exactly one of sidecar_service, native = true and gateway");
    else if (connect->sidecar_service)
        validate_sidecar(v, connect);
    else if (connect->native && text_is_empty(v->service->task_name) && v->group->tasks.len > 1)
        validator_refuse(v, connect,
                         "a Connect native service must name its task, since the group has several");
}
