#include "proxy/sidecar.h"

#include "base/log.h"
#include "net/loop.h"
#include "proxy/mesh_tls.h"

#define RETRY_DELAY SECOND

static struct {
    struct mesh_settings settings;
    struct doors doors;
    struct timer retry;
} sidecar;

const struct doors *sidecar_doors(void)
{
    return &sidecar.doors;
}

static struct door *want_door(enum door_kind kind, enum lane_kind lane, const char *address, int64_t port,
                              const char *name)
{
    struct door *door = NULL;
    vec_each (each, &sidecar.doors)
        if ((*each)->kind == kind && (*each)->lane.kind == lane && (*each)->lane.port == port &&
            text_equal((*each)->address, address) && text_equal((*each)->name, name))
            door = *each;
    if (!door) {
        door = NEW(struct door);
        *door =
            (struct door){kind, text_dup(address), text_dup(name), {lane, (uint16_t)port, &sidecar.settings}};
        vec_push(&sidecar.doors, door);
    }
    door->is_wanted = true;
    return door;
}

static void want_metrics(const char *address)
{
    AUTO(free_text) char *host = NULL;
    uint16_t port = 0;
    if (host_port_split(address, &host, &port) && port)
        want_door(DOOR_METRICS, LANE_INBOUND, text_or(host, "0.0.0.0"), port, NULL);
    else
        log_error("proxy", "envoy_prometheus_bind_addr is \"%s\", which is no address and port", address);
}

static void choose_doors(const struct mesh_settings *settings)
{
    vec_each (door, &sidecar.doors) {
        (*door)->is_wanted = false;
        (*door)->lane.upstream = NULL;
    }
    /* The sidecar's TCP check passes once this port is open, so it stays shut until it can be of use. */
    if (mesh_tls_is_loaded() && settings->intentions.are_known)
        want_door(DOOR_RELAY, LANE_INBOUND, settings->bind_address, settings->bind_port, settings->service);
    vec_each (upstream, &settings->upstreams)
        want_door(DOOR_RELAY, LANE_UPSTREAM, upstream->bind_address, upstream->bind_port, upstream->service)
            ->lane.upstream = upstream;
    vec_each (path, &settings->paths) {
        bool is_http2 = text_equal(path->protocol, "http2") || text_equal(path->protocol, "grpc");
        want_door(is_http2 ? DOOR_RELAY : DOOR_EXPOSED_HTTP, LANE_HTTP2, settings->bind_address,
                  path->listener_port, settings->service);
    }
    if (!text_is_empty(settings->metrics_address))
        want_metrics(settings->metrics_address);
}

static int open_door(struct door *door, struct error *err)
{
    struct listen_address address = {.port = door->lane.port};
    if (!ip_parse(text_or_empty(door->address), &address.ip))
        return error_set(err, "cannot listen on \"%s\", which is no IP address",
                         text_or_empty(door->address));
    if (door->kind == DOOR_RELAY)
        return (door->listener = listener_open(&address, relay_accept, &door->lane, err)) ? 0 : -1;
    if (!(door->http = http_server_open(&(struct http_server_options){address}, err)))
        return -1;
    http_server_mount(door->http,
                      &(struct mount){door->kind == DOOR_METRICS ? metrics_routes : exposed_routes, door});
    return 0;
}

static void open_doors(struct timer *retry)
{
    vec_each (each, &sidecar.doors) {
        struct door *door = *each;
        struct error err;
        if (!door->is_wanted || door->listener || door->http)
            continue;
        if (open_door(door, &err) == 0) {
            log_info("proxy", "listening on %s port %u for %s", door->address, door->lane.port,
                     text_or(door->name, "metrics"));
            continue;
        }
        if (!door->has_complained)
            log_error("proxy", "%s", err.message);
        door->has_complained = true;
        timer_set_after(retry, RETRY_DELAY, open_doors);
    }
}

static void renew_identity(const struct mesh_identity *identity)
{
    struct error err;
    if (text_is_empty(identity->key) || type_equal(&type_mesh_identity, identity, &sidecar.settings.identity))
        return;
    if (mesh_tls_load(identity, &err) < 0)
        log_error("proxy", "%s", err.message);
    else
        log_info("proxy", "the certificate is valid until %s", time_text(mesh_tls_expiry() * SECOND).text);
}

void sidecar_apply(struct mesh_settings *settings)
{
    mesh_settings_inherit(settings, &sidecar.settings);
    renew_identity(&settings->identity);
    mesh_settings_clear(&sidecar.settings);
    sidecar.settings = *settings;
    *settings = (struct mesh_settings){0};

    choose_doors(&sidecar.settings);
    vec_each (door, &sidecar.doors)
        if (!(*door)->is_wanted) {
            listener_close(TAKE((*door)->listener));
            http_server_close(TAKE((*door)->http));
        }
    open_doors(&sidecar.retry);
    relays_wake();
}
