#include "proxy/relay.h"

#include "base/log.h"
#include "net/lookup.h"
#include "proxy/mesh_tls.h"
#include "proxy/path_filter.h"
#include "proxy/wire.h"

#include <errno.h>
#include <string.h>

#define SET_UP_LIMIT (10 * SECOND)
#define DIAL_LIMIT (5 * SECOND)
#define COMPLAINT_GAP SECOND

enum {
    DIALS_MAX = 3
};

enum relay_state {
    RELAY_WAITING, /* For the agent to say what it needs to know. */
    RELAY_GREETING,
    RELAY_DIALLING,
    RELAY_INTRODUCING,
    RELAY_CARRYING,
};

struct relay {
    struct lane *lane;
    enum relay_state state;
    struct ip caller;
    struct wire near, far; /* Accepted, and dialled. */
    char *target;          /* "host:port" */
    uint16_t target_port;
    size_t first_turn, dials;
    struct path_filter *filter;
    struct lookup lookup;
    struct timer timer;
    struct link waiting;
};

static struct list waiting;

static void on_near(struct fd_watch *watch, unsigned events);
static void on_far(struct fd_watch *watch, unsigned events);
static void on_timeout(struct timer *timer);
static void dial(struct relay *relay);

static void relay_free(struct relay *relay)
{
    relay->lane->traffic.open--;
    wire_close(&relay->near);
    wire_close(&relay->far);
    path_filter_free(relay->filter);
    lookup_cancel(&relay->lookup);
    timer_stop(&relay->timer);
    link_remove(&relay->waiting);
    free(relay->target);
    free(relay);
}

/* Counts the connection's end and says why; but a flood of bad connections is not a flood of lines. */
static void abandon(struct relay *relay, uint64_t *counter, const char *format, ...) PRINTF(3, 4);
static void abandon(struct relay *relay, uint64_t *counter, const char *format, ...)
{
    static nanos quiet_until;
    static char *last;
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *why = text_vformat(format, args);
    va_end(args);
    if (clock_monotonic() >= quiet_until || !text_equal(why, last)) {
        log_warn("proxy", "connection from %s to port %u: %s", ip_text(&relay->caller).text,
                 relay->lane->port, why);
        quiet_until = clock_monotonic() + COMPLAINT_GAP;
        text_replace(&last, TAKE(why));
    }
    ++*counter;
    relay_free(relay);
}

/* ---- Carrying ---- */

static bool wants_input(const struct wire *wire, const struct wire *other)
{
    return !wire->has_ended && other->unsent.len == 0;
}

/* False when the path filter refuses it. */
static bool carry(struct relay *relay, struct wire *from, struct wire *to)
{
    bool is_request = from == &relay->near;
    struct wire_bytes bytes = wire_receive(from);
    if (is_request && relay->filter && !path_filter_admits(relay->filter, bytes.data, bytes.len))
        return false;
    *(is_request ? &relay->lane->traffic.bytes_in : &relay->lane->traffic.bytes_out) += bytes.len;
    wire_send(to, bytes);
    if (from->has_ended)
        wire_send_end(to);
    return true;
}

static bool is_finished(const struct wire *wire, const struct wire *other)
{
    /* What a peer sent before it reset the connection, such as an error page, is still delivered. */
    return (wire->has_failed || (wire->has_ended && other->has_ended && !wire->unsent.len)) &&
           (!other->unsent.len || other->has_failed);
}

static void carry_on(struct relay *relay, unsigned near_events, unsigned far_events)
{
    struct wire *near = &relay->near, *far = &relay->far;
    if (near_events & FD_WRITABLE)
        wire_flush(near);
    if (far_events & FD_WRITABLE)
        wire_flush(far);
    if ((near_events & FD_READABLE) && wants_input(near, far) && !carry(relay, near, far)) {
        abandon(relay, &relay->lane->traffic.refused, "it is not HTTP/2 for an exposed path");
        return;
    }
    if ((far_events & FD_READABLE) && wants_input(far, near))
        carry(relay, far, near);

    bool is_broken = near->has_failed || far->has_failed;
    if (is_broken) {
        mesh_tls_problem(NULL);
        buf_clear(near->has_failed ? &near->unsent : &far->unsent);
    }
    if (is_finished(near, far) || is_finished(far, near)) {
        relay_free(relay);
        return;
    }
    wire_watch(near, !is_broken && wants_input(near, far), false, on_near);
    wire_watch(far, !is_broken && wants_input(far, near), false, on_far);
}

static void start_carrying(struct relay *relay)
{
    timer_stop(&relay->timer);
    relay->state = RELAY_CARRYING;
    relay->lane->traffic.carried++;
    /* Data that came with the end of a handshake is inside TLS already, and wakes no watch. */
    carry_on(relay, FD_READABLE, relay->far.ssl && SSL_has_pending(relay->far.ssl) ? FD_READABLE : 0);
}

/* ---- Dialling ---- */

static void dial_failed(struct relay *relay, const char *why)
{
    const struct mesh_upstream *upstream = relay->lane->upstream;
    wire_close(&relay->far);
    lookup_cancel(&relay->lookup);
    if (upstream && relay->dials < MIN((size_t)DIALS_MAX, upstream->instances.healthy.len))
        dial(relay);
    else
        abandon(relay, &relay->lane->traffic.failed, "%s at %s: %s",
                upstream ? upstream->service : relay->lane->settings->service, relay->target, why);
}

static void introduce(struct relay *relay)
{
    if (!wire_handshake(&relay->far)) {
        if (relay->far.has_failed)
            dial_failed(relay, text_or(mesh_tls_problem(relay->far.ssl), "it hung up during the handshake"));
        else
            wire_watch(&relay->far, true, false, on_far);
        return;
    }
    const struct mesh_upstream *upstream = relay->lane->upstream;
    struct mesh_name peer;
    struct error err;
    if (mesh_tls_peer(relay->far.ssl, &peer, &err) < 0) {
        dial_failed(relay, err.message);
    } else if (!upstream || !text_equal_nocase(peer.service, upstream->service) ||
               !text_equal_nocase(peer.datacenter, text_or(upstream->datacenter, mesh_tls_datacenter()))) {
        error_set(&err, "its certificate is for \"%s\" in %s", peer.service, peer.datacenter);
        dial_failed(relay, err.message);
    } else {
        start_carrying(relay);
    }
}

static void on_connected(struct relay *relay)
{
    int problem = 0;
    getsockopt(relay->far.fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    if (problem) {
        dial_failed(relay, strerror(problem));
    } else if (relay->lane->kind == LANE_UPSTREAM) {
        relay->state = RELAY_INTRODUCING;
        wire_use_tls(&relay->far, mesh_tls_connect(relay->target));
        introduce(relay);
    } else {
        start_carrying(relay);
    }
}

static void connect_to(struct relay *relay, const struct ip *ip)
{
    struct sockaddr_storage address;
    socklen_t len = ip_to_sockaddr(ip, relay->target_port, &address);
    int fd = socket(ip->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        wire_open(&relay->far, fd);
    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, len) < 0 && errno != EINPROGRESS))
        dial_failed(relay, strerror(errno));
    else
        wire_watch(&relay->far, false, true, on_far);
}

static void on_looked_up(struct lookup *lookup, const struct ip_list *addresses, const char *problem)
{
    struct relay *relay = CONTAINER_OF(lookup, struct relay, lookup);
    if (problem)
        dial_failed(relay, problem);
    else
        connect_to(relay, &addresses->items[0]);
}

/* The host and port of the next attempt. */
static struct mesh_instance next_target(struct relay *relay)
{
    struct lane *lane = relay->lane;
    if (lane->upstream) {
        if (relay->dials == 0)
            relay->first_turn = lane->turn++;
        const struct mesh_instances *instances = &lane->upstream->instances;
        return instances->healthy.items[(relay->first_turn + relay->dials) % instances->healthy.len];
    }
    if (lane->kind == LANE_HTTP2)
        vec_each (path, &lane->settings->paths)
            if (path->listener_port == lane->port)
                return (struct mesh_instance){"127.0.0.1", path->local_path_port};
    return (struct mesh_instance){lane->settings->local_address, lane->settings->local_port};
}

static void dial(struct relay *relay)
{
    struct mesh_instance target = next_target(relay);
    const char *host = text_or_empty(target.address);
    relay->state = RELAY_DIALLING;
    relay->dials++;
    relay->target_port = (uint16_t)target.port;
    text_replace(&relay->target, host_port_join(host, target.port));
    timer_set_after(&relay->timer, DIAL_LIMIT, on_timeout);
    struct ip ip;
    if (ip_parse(host, &ip))
        connect_to(relay, &ip);
    else
        lookup_start(&relay->lookup, host, on_looked_up);
}

/* ---- Accepting ---- */

static void greet(struct relay *relay)
{
    uint64_t *refused = &relay->lane->traffic.refused;
    if (!wire_handshake(&relay->near)) {
        const char *problem = relay->near.has_failed ? mesh_tls_problem(relay->near.ssl) : NULL;
        if (problem)
            abandon(relay, refused, "refused in the TLS handshake: %s", problem);
        else if (relay->near.has_failed)
            relay_free(relay); /* A TCP check. */
        else
            wire_watch(&relay->near, true, false, on_near);
        return;
    }
    struct mesh_name peer;
    struct error err;
    if (mesh_tls_peer(relay->near.ssl, &peer, &err) < 0) {
        abandon(relay, refused, "refused: %s", err.message);
    } else if (!mesh_intentions_allow(&relay->lane->settings->intentions, peer.service)) {
        abandon(relay, refused, "refused: intentions do not let \"%s\" connect", peer.service);
    } else {
        wire_watch(&relay->near, false, false, on_near);
        dial(relay);
    }
}

static void start_upstream(struct relay *relay)
{
    const struct mesh_upstream *upstream = relay->lane->upstream;
    if (!upstream)
        relay_free(relay);
    else if (!mesh_tls_is_loaded() || !upstream->instances.are_known)
        list_append(&waiting, &relay->waiting);
    else if (upstream->instances.healthy.len == 0)
        abandon(relay, &relay->lane->traffic.failed, "%s has no healthy instance", upstream->service);
    else
        dial(relay);
}

void relay_accept(int fd, const struct ip *peer, void *context)
{
    struct relay *relay = NEW(struct relay);
    struct lane *lane = relay->lane = context;
    relay->caller = *peer;
    lane->traffic.open++;
    wire_open(&relay->near, fd);
    timer_set_after(&relay->timer, SET_UP_LIMIT, on_timeout);
    switch (lane->kind) {
    case LANE_INBOUND:
        relay->state = RELAY_GREETING;
        wire_use_tls(&relay->near, mesh_tls_accept());
        greet(relay);
        break;
    case LANE_UPSTREAM:
        start_upstream(relay);
        break;
    case LANE_HTTP2:
        relay->filter = path_filter_new(lane->settings, lane->port);
        dial(relay);
        break;
    }
}

void relays_wake(void)
{
    struct list woken = {0};
    list_each (relay, &waiting, struct relay, waiting) {
        link_remove(&relay->waiting);
        list_append(&woken, &relay->waiting);
    }
    list_each (relay, &woken, struct relay, waiting) {
        link_remove(&relay->waiting);
        start_upstream(relay);
    }
}

/* ---- Events ---- */

static void on_near(struct fd_watch *watch, unsigned events)
{
    struct relay *relay = CONTAINER_OF(watch, struct relay, near.watch);
    if (relay->state == RELAY_CARRYING) {
        carry_on(relay, events, 0);
        return;
    }
    wire_flush(&relay->near);
    if (relay->state == RELAY_GREETING)
        greet(relay);
    else if (relay->near.has_failed)
        relay_free(relay);
    else
        wire_watch(&relay->near, false, false, on_near);
}

static void on_far(struct fd_watch *watch, unsigned events)
{
    struct relay *relay = CONTAINER_OF(watch, struct relay, far.watch);
    if (relay->state == RELAY_CARRYING) {
        carry_on(relay, 0, events);
    } else if (relay->state == RELAY_DIALLING) {
        on_connected(relay);
    } else {
        wire_flush(&relay->far);
        introduce(relay);
    }
}

static void on_timeout(struct timer *timer)
{
    struct relay *relay = CONTAINER_OF(timer, struct relay, timer);
    if (relay->state == RELAY_WAITING)
        abandon(relay, &relay->lane->traffic.failed, "the agent has sent no certificate or no instances yet");
    else if (relay->state == RELAY_GREETING)
        abandon(relay, &relay->lane->traffic.refused, "refused: the TLS handshake timed out");
    else
        dial_failed(relay, "it timed out");
}
